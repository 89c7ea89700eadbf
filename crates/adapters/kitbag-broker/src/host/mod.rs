//! The broker's own process: it accepts connections, and exits when it has no clients and no servers.

mod client;
mod relay;
mod server;
mod servers;

use std::{fs, io, pin::pin, sync::Arc, time::Duration};

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::ToolDriver;
use tokio::{
    task::JoinSet,
    time::{Instant, interval, sleep, timeout},
};

use self::servers::Servers;
use crate::{Brokers, place::ANSWER_TIMEOUT, socket::Listener};

/// How often the broker looks for idle servers, and checks that its socket is still there.
const TICK: Duration = Duration::from_millis(500);
/// How long the broker keeps running with nothing to do.
const LINGER: Duration = Duration::from_secs(2);

impl Brokers {
    /// Runs the broker for this build, with `driver` to start the servers. It stops all servers and returns when it is
    /// idle or told to stop, when its folder is deleted, or when `stop` resolves.
    pub async fn serve(&self, driver: impl ToolDriver, stop: impl Future<Output = ()>) -> Result<()> {
        let failed = |error: io::Error| {
            Error::new(
                ErrorCode::Io,
                format!("the broker cannot listen at {}: {error}", self.socket().display()),
            )
            .with_hint("check the permissions of that folder, and whether a broker runs already")
        };
        let (lock, listener) = self.listen().await.map_err(failed)?;
        let (servers, mut clients) = (Servers::new(Arc::new(driver)), JoinSet::new());
        let (mut stop, mut ticks, mut busy_at) = (pin!(stop), interval(TICK), Instant::now());
        let socket_modified_at = || fs::metadata(self.socket()).and_then(|it| it.modified()).ok();
        let own_socket = socket_modified_at();
        loop {
            tokio::select! {
                () = &mut stop => break,
                () = servers.told_to_stop.notified() => break,
                peer = listener.accept() => match peer {
                    Ok(peer) => drop(clients.spawn(client::serve(peer, servers.clone()))),
                    // For example, the process has too many open files.
                    Err(_) => sleep(TICK / 10).await,
                },
                Some(_) = clients.join_next() => busy_at = Instant::now(),
                _ = ticks.tick() => {
                    servers.stop_unwanted();
                    if !clients.is_empty() || !servers.is_empty() {
                        busy_at = Instant::now();
                    }
                    if busy_at.elapsed() > LINGER || socket_modified_at() != own_socket {
                        break;
                    }
                }
            }
        }
        if socket_modified_at() == own_socket {
            let _ = fs::remove_file(self.socket());
        }
        drop((listener, lock));
        servers.stop_all().await;
        // The last replies are still on their way.
        let _ = timeout(TICK, async { while clients.join_next().await.is_some() {} }).await;
        Ok(())
    }

    async fn listen(&self) -> io::Result<(fs::File, Listener)> {
        let deadline = Instant::now() + ANSWER_TIMEOUT;
        let lock = loop {
            match self.try_lock("running")? {
                Some(lock) => break lock,
                None if Instant::now() < deadline => sleep(TICK / 50).await,
                None => return Err(io::ErrorKind::AddrInUse.into()),
            }
        };
        // We hold the lock, so any existing socket was left by a broker that died.
        let _ = fs::remove_file(self.socket());
        Ok((lock, Listener::bind(&self.socket())?))
    }
}
