//! The HTTP server: MCP over streamable HTTP for clients of both eras, and the other routes of a team server.
//!
//! A request passes the [`guard`], resolves to a [`Principal`](principal::Principal), and is then routed.

mod body;
mod endpoint;
mod front;
mod guard;
mod headers;
mod health;
mod lifecycle;
mod listener;
mod members;
mod oauth;
mod principal;
mod problem;
mod reply;
mod rest;
mod sessions;
mod share;
mod sign_in;
mod team;

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::{Router, middleware, routing::post};
use futures_util::future::join_all;
use kitbag_core::{Error, ErrorCode, Result};
use kitbag_engine::{LiveView, Toolbox, Worker};
use kitbag_ports::model::Cancellation;
use tokio::{
    net::TcpListener,
    time::{Instant, sleep, timeout},
};

pub use self::{
    front::Front,
    oauth::{ClientDocuments, SignInTerms},
    team::Team,
};
use self::{
    members::Members,
    principal::{Access, Principal},
};

const MCP_PATH: &str = "/mcp";

/// Limits on what HTTP clients can use of the server. A body's size is bounded by the toolbox's limit on a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HttpLimits {
    /// The maximum number of open connections. One owner may use three quarters of those that other owners leave free.
    pub connections: usize,
    /// The most calls that one owner has in flight, counting those that have outlived their connections.
    pub owner_calls: usize,
    /// The maximum total size of one owner's requests in flight. Each JSON value in them counts for 64 extra bytes. A request
    /// of up to 4 KiB is not counted.
    pub owner_bytes: usize,
    /// The maximum number of legacy MCP sessions for one token or sign-in.
    pub sessions: usize,
    /// How long a legacy session, or a token's servers, are kept with no request in flight and no open stream.
    pub session_idle: Duration,
    /// How long a request's head may take to arrive, and then its body.
    pub read_timeout: Duration,
    /// How long requests in flight may still run once the server is told to stop.
    pub drain: Duration,
    /// How long the server keeps serving before it drains, while `/readyz` tells a load balancer to send requests elsewhere.
    pub linger: Duration,
}

impl Default for HttpLimits {
    fn default() -> Self {
        Self {
            connections: 16_384,
            owner_calls: 2500,
            owner_bytes: 128 << 20,
            sessions: 1024,
            session_idle: Duration::from_secs(30 * 60),
            read_timeout: Duration::from_secs(30),
            drain: Duration::from_secs(10),
            linger: Duration::ZERO,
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
    /// Only a team server has a worker.
    worker: Option<Worker>,
}

/// What every route can reach.
struct App {
    access: Access,
    front: Front,
    /// The server's first public URL, or else its bound address.
    origin: String,
    limits: HttpLimits,
    is_stopping: AtomicBool,
    readiness: health::Readiness,
}

impl App {
    fn signs_people_in(&self) -> bool {
        self.team().is_some_and(|team| team.sign_in.is_some())
    }

    /// The tokens in use, or `None` for a server without authentication.
    fn members(&self) -> Option<&Members> {
        match &self.access {
            Access::Open(_) => None,
            Access::Tokens(members) => Some(members),
        }
    }

    fn team(&self) -> Option<&Team> {
        self.members().map(|members| &members.team)
    }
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
        Self::bind(address, Access::Open(Principal::new(live, None, Arc::default()).await?), Front::default())
    }

    /// Binds `address` to serve MCP, REST and the console to the holders of `team`'s tokens. An address
    /// beyond loopback needs a `front` with TLS, or one that is behind a proxy.
    ///
    /// On a runtime with several threads, one owner's large requests hold up no other's. Its threads need 8 MiB of stack.
    pub async fn for_team(mut team: Team, address: SocketAddr, front: Front) -> Result<Self> {
        front.admit(address)?;
        let worker = Some(team.take_worker());
        let members = Members::new(team);
        if members.team.sign_in.is_some() {
            front.admit_sign_in(address)?;
            members.provider()?;
            // Try the vault now, so that an unusable one fails at startup instead of on each sign-in.
            members.probe()?.seal_for_outside(&kitbag_core::JsonText::parse("0")?).await?;
        }
        Ok(Self { worker, ..Self::bind(address, Access::Tokens(Box::new(members)), front)? })
    }

    fn bind(address: SocketAddr, access: Access, front: Front) -> Result<Self> {
        let failed = |error| {
            Error::new(ErrorCode::Io, format!("cannot listen on {address}: {error}"))
                .with_hint("choose another port, or port 0 for any that is free")
        };
        let listener = listener::bind(address).map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let (limits, is_stopping, readiness) = Default::default();
        let origin =
            front.origins.first().cloned().unwrap_or_else(|| format!("{}://{address}", front.scheme()));
        let app = App { access, front, origin, limits, is_stopping, readiness };
        Ok(Self { listener, address, app, worker: None })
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

    /// The server's scheme and bound address, as a URL.
    pub fn origin(&self) -> String {
        format!("{}://{}", self.app.front.scheme(), self.address)
    }

    /// The redirect URI that the identity provider has to allow, if the server signs people in.
    pub fn redirect_uri(&self) -> Option<String> {
        self.app.signs_people_in().then(|| format!("{}{}", self.app.origin, oauth::CALLBACK_PATH))
    }

    /// Where MCP clients connect.
    pub fn url(&self) -> String {
        self.origin() + MCP_PATH
    }

    /// Serves until `stop` resolves. Then it takes no more connections, ends subscriptions and questions,
    /// lets the calls in flight finish within [`HttpLimits::drain`], and stops its clients' servers. A team's
    /// toolboxes are shut down.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let (app, stopping) = (Arc::new(self.app), Cancellation::default());
        let working = async {
            if let Some(worker) = self.worker {
                // The worker fails on a store without wake-ups. Runs then continue only when they are resumed by hand.
                let _ = worker.run(stopping.cancelled()).await;
            }
        };
        let stop = async {
            stop.await;
            stopping.cancel();
            app.is_stopping.store(true, Ordering::Relaxed);
            sleep(app.limits.linger).await;
        };
        let serving = async {
            let connections = listener::accept(self.listener, &app, routes(&app), stop).await;
            app.access.principals().iter().for_each(|principal| principal.wind_down());
            let began = Instant::now();
            connections.drain(app.limits.drain).await;
            // Calls with a run-once key outlive their connections, so wait for them too.
            let (left, toolboxes) =
                (app.limits.drain.saturating_sub(began.elapsed()), app.access.toolboxes());
            let _ = timeout(left, join_all(toolboxes.iter().map(Toolbox::drain))).await;
            join_all(app.access.principals().iter().map(|principal| principal.close())).await;
        };
        let Some(members) = app.members() else { return serving.await };
        tokio::select! {
            _ = futures_util::future::join(serving, working) => {}
            () = members.review_forever(app.limits.session_idle) => {}
        }
        members.shut_down().await;
    }
}

fn routes(app: &Arc<App>) -> Router {
    let guard = middleware::from_fn_with_state(Arc::clone(app), guard::own_site);
    let mcp = Router::new().route(MCP_PATH, post(endpoint::post).get(endpoint::get).delete(endpoint::delete));
    let all = match app.access {
        Access::Open(_) => mcp.layer(guard),
        // Health probes bypass the guard, since they use whatever address they have for the server.
        Access::Tokens(_) => {
            let site = mcp.merge(rest::routes(app)).merge(crate::console::routes()).merge(sign_in::routes());
            site.merge(oauth::routes())
                .fallback(rest::no_route)
                .layer(guard)
                .merge(rest::router(health::table()))
        }
    };
    all.with_state(Arc::clone(app))
}
