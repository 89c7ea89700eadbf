//! Accepts connections, and drains them.

use std::{pin::pin, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use super::HttpLimits;

/// Accepting fails while the process is out of descriptors, and trying again at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// The open connections. Dropping it closes them.
pub(super) struct Connections {
    tasks: JoinSet<()>,
    is_draining: watch::Sender<bool>,
}

/// Serves `routes` until `stop` resolves, and gives the connections that are still open.
pub(super) async fn accept(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    routes: Router,
    limits: HttpLimits,
    stop: impl Future<Output = ()>,
) -> Connections {
    let mut open = Connections { tasks: JoinSet::new(), is_draining: watch::Sender::new(false) };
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
        if open.tasks.len() >= limits.connections {
            let _ = socket.try_write(
                b"HTTP/1.1 503 Too Many Connections\r\nconnection: close\r\ncontent-length: 0\r\n\r\n",
            );
            continue;
        }
        // Without it, an event that follows the head waits some 40 ms for the client's acknowledgement.
        let _ = socket.set_nodelay(true);
        let (http, routes, mut is_draining) = (http.clone(), routes.clone(), open.is_draining.subscribe());
        let Some(tls) = &tls else {
            open.tasks.spawn(converse(http, socket, routes, is_draining));
            continue;
        };
        let handshake = timeout(limits.read_timeout, tls.accept(socket));
        open.tasks.spawn(async move {
            let shaken = tokio::select! { shaken = handshake => shaken, _ = is_draining.changed() => return };
            if let Ok(Ok(stream)) = shaken {
                converse(http, stream, routes, is_draining).await;
            }
        });
    }
}

async fn converse(
    http: http1::Builder,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    routes: Router,
    mut is_draining: watch::Receiver<bool>,
) {
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)));
    tokio::select! {
        biased;
        _ = &mut connection => return,
        _ = is_draining.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

impl Connections {
    /// Lets each connection finish its request, for at most `patience`.
    pub(super) async fn drain(mut self, patience: Duration) {
        self.is_draining.send_replace(true);
        let _ = timeout(patience, async { while self.tasks.join_next().await.is_some() {} }).await;
        self.tasks.shutdown().await;
    }
}
