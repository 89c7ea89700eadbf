//! The handshake: finds out which era of MCP a server speaks, and opens a session in that era.

use std::{pin::pin, sync::Arc, time::Duration};

use kitbag_core::{Era, Error, ErrorCode, McpSource, McpTransport};
use kitbag_wire::Version;
use rmcp::{
    ErrorData, RoleClient, Service,
    model::{
        ClientCapabilities, ClientConfig, ClientResult, Implementation, ServerNotification, ServerPeerInfo,
        ServerRequest,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext,
        RunningService,
    },
};
use tokio::{sync::mpsc, time::timeout};

use crate::{exchange::Exchange, link::is_remote, router, transport::RmcpTransport};

/// How long a server of unknown era has to answer the probe, `server/discover`, before `initialize` is sent as well. A
/// later answer to the probe still counts.
const PROBE_WAIT: Duration = Duration::from_secs(1);

/// Which handshake to try first on a server that has just started.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Opening {
    first: Greeting,
    is_second_start: bool,
}

#[derive(Clone, Copy, Debug)]
enum Greeting {
    Initialize,
    Probe { patience: Duration },
}

impl Opening {
    /// The opening for a server that spoke `era` when it was captured.
    pub(crate) fn first(era: Option<Era>, source: &McpSource) -> Self {
        let start_timeout = source.start_timeout;
        let first = match era {
            _ if matches!(source.transport, McpTransport::Sse(_)) => Greeting::Initialize,
            Some(Era::Legacy) => Greeting::Initialize,
            Some(Era::Modern) => Greeting::Probe { patience: start_timeout / 3 },
            // Over HTTP there is no need for a short wait: even a server that does not know the probe answers with a
            // status.
            None if is_remote(source) => Greeting::Probe { patience: start_timeout / 3 },
            None => Greeting::Probe { patience: PROBE_WAIT.min(start_timeout / 3) },
        };
        Self { first, is_second_start: false }
    }

    /// The opening to try if the server exited on this one.
    pub(crate) fn after_exit(self) -> Option<Self> {
        let first = match self.first {
            Greeting::Initialize => Greeting::Probe { patience: PROBE_WAIT },
            Greeting::Probe { .. } => Greeting::Initialize,
        };
        (!self.is_second_start).then_some(Self { first, is_second_start: true })
    }
}

/// A completed handshake.
pub(crate) struct Session {
    pub(crate) era: Era,
    pub(crate) server: Arc<ServerPeerInfo>,
    pub(crate) client: ClientConfig,
    requests: mpsc::Sender<router::ServerRequest>,
    /// Answers the server's requests for as long as it is held.
    _service: RunningService<RoleClient, LifecycleHandler>,
}

/// Why there is no session.
pub(crate) enum Refusal {
    /// The server is gone.
    Ended(Error),
    /// The server is running, and accepts neither era's handshake.
    Answered(Error),
}

/// Turns the cause of a failed handshake into the error of the start, with a hint for the transport.
pub(crate) fn failed(cause: Error, source: &McpSource) -> Error {
    if matches!(
        cause.code(),
        ErrorCode::Unauthorized | ErrorCode::AddressRefused | ErrorCode::RedirectRefused
    ) {
        return cause;
    }
    let error = cause.with_code(ErrorCode::StartFailed).context("the MCP handshake failed");
    let hint = match &source.transport {
        McpTransport::Http(endpoint) if looks_like_sse(endpoint.url.as_str()) => {
            "the URL looks like that of a server on the older HTTP+SSE transport: set `transport` to `sse`"
        }
        McpTransport::Http(_) | McpTransport::Sse(_) if error.hint().is_some() => return error,
        McpTransport::Http(_) => {
            "check that the URL is a streamable HTTP endpoint; most end in `/mcp`. For a server on the older \
             HTTP+SSE transport, set `transport` to `sse`"
        }
        McpTransport::Sse(_) => "check that the URL is an HTTP+SSE endpoint; most end in `/sse`",
        McpTransport::InProcess(_) => {
            "check that the program's factory serves MCP on the stream that it is given"
        }
        _ => "run the tool's command yourself, and check that it starts an MCP server on stdio",
    };
    error.with_hint(hint)
}

fn looks_like_sse(url: &str) -> bool {
    url.split('?').next().is_some_and(|path| path.trim_end_matches('/').ends_with("/sse"))
}

type Attempt = Result<Session, Box<ClientInitializeError>>;

pub(crate) async fn open(exchange: &Arc<Exchange>, opening: Opening) -> Result<Session, Refusal> {
    let outcome = match opening.first {
        Greeting::Probe { patience } => probe_first(exchange, patience).await,
        Greeting::Initialize => match attempt(exchange, Era::Legacy).await {
            Err(legacy) => attempt(exchange, Era::Modern).await.map_err(|modern| neither(&legacy, &modern)),
            Ok(session) => Ok(session),
        },
    };
    let session =
        outcome.map_err(|it| exchange.router.ended().map_or(Refusal::Answered(it), Refusal::Ended))?;
    exchange.router.route_requests(session.requests.clone());
    Ok(session)
}

async fn probe_first(exchange: &Arc<Exchange>, patience: Duration) -> Result<Session, Error> {
    let mut probe = pin!(attempt(exchange, Era::Modern));
    let mut initialize = pin!(attempt(exchange, Era::Legacy));
    let (legacy, modern) = match timeout(patience, &mut probe).await {
        Ok(Ok(session)) => return Ok(session),
        Ok(Err(modern)) => (initialize.await, Err(modern)),
        Err(_) => tokio::select! {
            legacy = &mut initialize => match legacy {
                Ok(session) => return Ok(session),
                refused => (refused, probe.await),
            },
            modern = &mut probe => match modern {
                // A server of both eras that accepts `initialize` is legacy from then on.
                Ok(session) => return Ok(timeout(patience, initialize).await.ok().and_then(Result::ok).unwrap_or(session)),
                refused => (initialize.await, refused),
            },
        },
    };
    legacy.or_else(|legacy| modern.map_err(|modern| neither(&legacy, &modern)))
}

async fn attempt(exchange: &Arc<Exchange>, era: Era) -> Attempt {
    let mode = match era {
        Era::Legacy => ClientLifecycleMode::Initialize,
        Era::Modern => {
            let modern = Version::ALL.into_iter().rev().filter(|version| version.era() == Era::Modern);
            ClientLifecycleMode::Discover { preferred_versions: modern.filter_map(Version::to_sdk).collect() }
        }
    };
    let (transport, requests) = RmcpTransport::new(Arc::clone(exchange));
    exchange.router.route_requests(requests.clone());
    // rmcp's future is large, and several are held at once.
    let service = Box::pin(LifecycleHandler.serve_with_lifecycle(transport, mode)).await?;
    let server = service.peer_info().ok_or(ClientInitializeError::ExpectedInitResult(None))?;
    let era = if server.protocol_version.has_initialize() { Era::Legacy } else { Era::Modern };
    Ok(Session { era, server, client: LifecycleHandler.get_info(), requests, _service: service })
}

fn neither(legacy: &ClientInitializeError, modern: &ClientInitializeError) -> Error {
    let reason = |error: &ClientInitializeError| match error {
        ClientInitializeError::JsonRpcError(error) => error.message.to_string(),
        other => other.to_string(),
    };
    let (legacy, modern) = (reason(legacy), reason(modern));
    if legacy == modern {
        return Error::new(ErrorCode::StartFailed, legacy);
    }
    let message =
        format!("the server accepts neither `initialize` ({legacy}) nor `server/discover` ({modern})");
    Error::new(ErrorCode::StartFailed, message)
}

/// Answers `ping`, and refuses any other request. Questions never get here, since the router handles them.
struct LifecycleHandler;

impl Service<RoleClient> for LifecycleHandler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        match request {
            ServerRequest::PingRequest(_) => Ok(ClientResult::empty(())),
            _ => Err(ErrorData::new(rmcp::model::ErrorCode::METHOD_NOT_FOUND, "method not found", None)),
        }
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let identity = Implementation::new("kitbag", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), identity)
            .with_protocol_version(Version::NEWEST_LEGACY.to_sdk().unwrap_or_default())
    }
}
