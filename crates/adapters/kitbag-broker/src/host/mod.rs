//! The broker's own process: it takes connections, and leaves when it has neither those nor servers.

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
use crate::{Brokers, place::PATIENCE, socket::Listener};

/// How often it looks for servers that are idle, and whether its home is still there.
const TICK: Duration = Duration::from_millis(500);
/// How long it stays with nothing to do.
const LINGER: Duration = Duration::from_secs(2);

impl Brokers {
    /// Is this build's broker, with `driver` to start the servers. It returns, with all of them stopped, when it is idle or
    /// told to stop, when its folder is deleted, or when `stop` resolves.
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
        let made = || fs::metadata(self.socket()).and_then(|it| it.modified()).ok();
        let own = made();
        loop {
            tokio::select! {
                () = &mut stop => break,
                () = servers.told_to_stop.notified() => break,
                peer = listener.accept() => match peer {
                    Ok(peer) => drop(clients.spawn(client::serve(peer, servers.clone()))),
                    // Such as when it has too many open files.
                    Err(_) => sleep(TICK / 10).await,
                },
                Some(_) = clients.join_next() => busy_at = Instant::now(),
                _ = ticks.tick() => {
                    servers.stop_unwanted();
                    if !clients.is_empty() || !servers.is_empty() {
                        busy_at = Instant::now();
                    }
                    if busy_at.elapsed() > LINGER || made() != own {
                        break;
                    }
                }
            }
        }
        if made() == own {
            let _ = fs::remove_file(self.socket());
        }
        drop((listener, lock));
        servers.stop_all().await;
        // The last replies are still on their way.
        let _ = timeout(TICK, async { while clients.join_next().await.is_some() {} }).await;
        Ok(())
    }

    async fn listen(&self) -> io::Result<(fs::File, Listener)> {
        let deadline = Instant::now() + PATIENCE;
        let lock = loop {
            match self.try_lock("running")? {
                Some(lock) => break lock,
                None if Instant::now() < deadline => sleep(TICK / 50).await,
                None => return Err(io::ErrorKind::AddrInUse.into()),
            }
        };
        // Whatever is there was left by one that has died.
        let _ = fs::remove_file(self.socket());
        Ok((lock, Listener::bind(&self.socket())?))
    }
}
