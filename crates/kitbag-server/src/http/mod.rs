//! MCP over streamable HTTP, for many clients of both eras.
//!
//! A request passes the [`guard`], resolves to a [`Principal`](principal::Principal), and is then routed.

mod endpoint;
mod guard;
mod headers;
mod lifecycle;
mod listener;
mod principal;
mod reply;
mod sessions;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, middleware, routing::post};
use kitbag_core::{Error, ErrorCode, Result};
use kitbag_engine::LiveView;
use tokio::{
    net::TcpListener,
    time::{Instant, timeout},
};

use self::principal::{Access, Principal};

const MCP_PATH: &str = "/mcp";

/// What one HTTP client can take of the server. A body is bounded by the toolbox's limit on a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HttpLimits {
    /// The most open connections.
    pub connections: usize,
    /// The most legacy sessions of one principal.
    pub sessions: usize,
    /// How long a legacy session lasts with no request in flight and no open stream.
    pub session_idle: Duration,
    /// How long a request's head may take to arrive, and then its body.
    pub read_timeout: Duration,
    /// How long requests in flight may still run once the server is told to stop.
    pub drain: Duration,
}

impl Default for HttpLimits {
    fn default() -> Self {
        Self {
            connections: 4096,
            sessions: 1024,
            session_idle: Duration::from_secs(30 * 60),
            read_timeout: Duration::from_secs(30),
            drain: Duration::from_secs(10),
        }
    }
}

/// A bound address, ready to serve MCP at `/mcp`.
///
/// ```
/// # use std::sync::Arc;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> kitbag_core::Result<()> {
/// # let toolbox = kitbag_engine::Toolbox::builder(Arc::new(kitbag_contract::MemoryStore::default())).build()?;
/// let live = toolbox.follow(None).await?;
/// let server = kitbag_server::HttpServer::without_auth(live, ([127, 0, 0, 1], 0).into()).await?;
/// assert!(server.url().ends_with("/mcp"));
///
/// let stop = async { /* wait for a signal */ };
/// server.serve(stop).await;
/// # Ok(())
/// # }
/// ```
pub struct HttpServer {
    listener: TcpListener,
    address: SocketAddr,
    app: App,
}

/// What every route can reach.
struct App {
    access: Access,
    limits: HttpLimits,
}

impl HttpServer {
    /// Binds `address` to serve `live` to whoever connects, so the address has to be on loopback.
    pub async fn without_auth(live: LiveView, address: SocketAddr) -> Result<Self> {
        if !address.ip().is_loopback() {
            let message =
                format!("serving without authentication needs a loopback address, and {address} is not");
            return Err(
                Error::new(ErrorCode::Usage, message).with_hint(format!("use 127.0.0.1:{}", address.port()))
            );
        }
        let failed = |error| {
            Error::new(ErrorCode::Io, format!("cannot listen on {address}: {error}"))
                .with_hint("choose another port, or port 0 for any that is free")
        };
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        let access = Access::Open(Principal::new(live).await?);
        let address = listener.local_addr().map_err(failed)?;
        Ok(Self { listener, address, app: App { access, limits: HttpLimits::default() } })
    }

    /// Replaces the default limits.
    #[must_use]
    pub fn with_limits(mut self, limits: HttpLimits) -> Self {
        self.app.limits = limits;
        self
    }

    /// The address that was bound, with its real port.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where MCP clients connect.
    pub fn url(&self) -> String {
        format!("http://{}{MCP_PATH}", self.address)
    }

    /// Serves until `stop` resolves. Then it takes no more connections, ends subscriptions and questions,
    /// lets the calls in flight finish within [`HttpLimits::drain`], and stops its clients' servers.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let app = Arc::new(self.app);
        let routes = Router::new()
            .route(MCP_PATH, post(endpoint::post).get(endpoint::get).delete(endpoint::delete))
            .layer(middleware::from_fn(guard::same_machine))
            .with_state(Arc::clone(&app));
        let connections = listener::accept(self.listener, routes, app.limits, stop).await;
        app.access.principals().for_each(|principal| principal.wind_down());
        let began = Instant::now();
        connections.drain(app.limits.drain).await;
        for principal in app.access.principals() {
            // Keyed calls go on without a connection.
            let left = app.limits.drain.saturating_sub(began.elapsed());
            let _ = timeout(left, principal.modern.live().toolbox().drain()).await;
        }
        for principal in app.access.principals() {
            principal.close().await;
        }
    }
}
