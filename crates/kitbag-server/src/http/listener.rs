//! Accepts connections, and drains them.

use std::{
    collections::VecDeque,
    io,
    net::SocketAddr,
    pin::pin,
    sync::{Arc, Weak},
    time::Duration,
};

use axum::Router;
use hyper::{
    Request,
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket},
    sync::watch,
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};

use super::{App, share::ConnectionSlot};

/// Accepting fails while the process is out of descriptors, and trying again at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// With the usual 128, one owner's burst of connections makes the kernel drop other owners', which retry only after a second.
const BACKLOG: u32 = 4096;

pub(super) fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this would let another program take the port.
    socket.set_reuseaddr(!cfg!(windows))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// The open connections. Dropping this closes them.
pub(super) struct Connections {
    tasks: JoinSet<()>,
    /// On a team server, the connections that may not have authenticated yet, oldest first.
    unauthenticated: VecDeque<(Weak<ConnectionSlot>, AbortHandle)>,
    is_draining: watch::Sender<bool>,
}

/// Serves `routes` until `stop` resolves, and gives the connections that are still open.
pub(super) async fn accept(
    listener: TcpListener,
    app: &App,
    routes: Router,
    stop: impl Future<Output = ()>,
) -> Connections {
    let (limits, taken) = (app.limits, Arc::default());
    let mut open = Connections {
        tasks: JoinSet::new(),
        unauthenticated: VecDeque::new(),
        is_draining: watch::Sender::new(false),
    };
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limits.read_timeout);
    let mut stop = pin!(stop);
    loop {
        let accepted = tokio::select! {
            biased;
            () = &mut stop => return open,
            Some(_) = open.tasks.join_next() => continue,
            accepted = listener.accept() => accepted,
        };
        let Ok((socket, _)) = accepted else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        if open.tasks.len() >= limits.connections && !open.evict_one() {
            let _ = socket.try_write(
                b"HTTP/1.1 503 Too Many Connections\r\nconnection: close\r\nretry-after: 1\r\ncontent-length: 0\r\n\r\n",
            );
            continue;
        }
        // With Nagle's algorithm, an event that follows the headers waits about 40 ms for the client's acknowledgement.
        let _ = socket.set_nodelay(true);
        let (http, routes, mut is_draining) = (http.clone(), routes.clone(), open.is_draining.subscribe());
        let slot = app.members().map(|_| ConnectionSlot::new(&taken));
        let weak_slot = slot.as_ref().map(Arc::downgrade);
        let task = match &app.front.tls {
            None => open.tasks.spawn(serve_connection(http, socket, routes, slot, is_draining)),
            Some(tls) => {
                let handshake = timeout(limits.read_timeout, tls.accept(socket));
                open.tasks.spawn(async move {
                    let shaken =
                        tokio::select! { shaken = handshake => shaken, _ = is_draining.changed() => return };
                    if let Ok(Ok(stream)) = shaken {
                        serve_connection(http, stream, routes, slot, is_draining).await;
                    }
                })
            }
        };
        open.unauthenticated.extend(weak_slot.map(|slot| (slot, task)));
        if open.unauthenticated.len() > 2 * open.tasks.len() {
            open.unauthenticated.retain(|(_, task)| !task.is_finished());
        }
    }
}

async fn serve_connection(
    http: http1::Builder,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    routes: Router,
    slot: Option<Arc<ConnectionSlot>>,
    mut is_draining: watch::Receiver<bool>,
) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(|mut request: Request<Incoming>| {
        if let Some(slot) = &slot {
            request.extensions_mut().insert(Arc::clone(slot));
        }
        routes.call(request)
    });
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        biased;
        _ = &mut connection => return,
        _ = is_draining.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

impl Connections {
    /// Closes the oldest unauthenticated connection, so that idle strangers cannot lock the owners out.
    fn evict_one(&mut self) -> bool {
        let mut oldest_first = std::iter::from_fn(|| self.unauthenticated.pop_front());
        let evicted = oldest_first.find(|(slot, _)| slot.upgrade().is_some_and(|slot| slot.evict()));
        evicted.map(|(_, task)| task.abort()).is_some()
    }

    /// Lets each connection finish its request, for at most `time_limit`.
    pub(super) async fn drain(mut self, time_limit: Duration) {
        self.is_draining.send_replace(true);
        let _ = timeout(time_limit, async { while self.tasks.join_next().await.is_some() {} }).await;
        self.tasks.shutdown().await;
    }
}
