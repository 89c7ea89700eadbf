//! The driver: starts a server and completes its handshake within the start timeout.

use std::sync::Arc;

use kitbag_core::{Era, Error, ErrorCode, McpSource, McpTransport, Result, Source};
use kitbag_net::Net;
use kitbag_ports::{Launch, LoggerExt, RunningTool, ToolDriver, async_trait, fields};
use tokio::{
    io::DuplexStream,
    time::{Instant, timeout_at},
};

use crate::{
    exchange::Connection,
    handshake::{self, Opening, Refusal},
    link::{Transports, is_remote},
    server::Server,
};

/// Runs MCP servers: over stdio, streamable HTTP and HTTP+SSE, and inside the embedding program.
#[derive(Clone, Debug, Default)]
pub struct McpDriver {
    transports: Transports,
}

impl McpDriver {
    /// A driver. Each start makes a process or a session of its own.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reaches HTTP servers through `net`. Without it there is no proxy, and the default address policy.
    #[must_use]
    pub fn with_net(mut self, net: Net) -> Self {
        self.transports.net = net;
        self
    }

    /// Registers the server that [`McpTransport::InProcess`] knows as `name`.
    ///
    /// At each start `factory` gets one end of a stream in memory, which carries one JSON-RPC message a line,
    /// as stdio does. Its future is spawned. At a stop the stream is closed, and the future is dropped if it
    /// has not finished a second later.
    ///
    /// ```
    /// use kitbag_core::{McpSource, McpTransport};
    /// use kitbag_mcp::McpDriver;
    /// use kitbag_ports::ToolDriver;
    /// use rmcp::{ServerHandler, ServiceExt};
    ///
    /// struct Notes;
    /// impl ServerHandler for Notes {}
    ///
    /// let driver = McpDriver::new().with_server("notes", |stream| async {
    ///     if let Ok(server) = Notes.serve(stream).await {
    ///         let _ = server.waiting().await;
    ///     }
    /// });
    /// assert!(driver.handles(&McpSource::new(McpTransport::InProcess("notes".into())).into()));
    /// ```
    #[must_use]
    pub fn with_server<F>(
        mut self,
        name: impl Into<String>,
        factory: impl Fn(DuplexStream) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.transports.servers.insert(name.into(), Arc::new(move |stream| Box::pin(factory(stream))));
        self
    }
}

#[async_trait]
impl ToolDriver for McpDriver {
    fn handles(&self, source: &Source) -> bool {
        source.mcp().is_some_and(|mcp| match &mcp.transport {
            McpTransport::Stdio(_) | McpTransport::Http(_) | McpTransport::Sse(_) => true,
            // A server of this name may be registered with another driver.
            McpTransport::InProcess(name) => self.transports.servers.contains_key(name),
            _ => false,
        })
    }

    async fn start(&self, launch: Launch) -> Result<Arc<dyn RunningTool>> {
        let source = launch.tool.definition().source.mcp().ok_or_else(|| {
            Error::new(ErrorCode::Unsupported, format!("`{}` is not an MCP server", launch.tool.id()))
                .with_hint("start it with the driver for its type of source")
        })?;
        let deadline = Instant::now() + source.start_timeout;
        let era = launch.tool.capture().and_then(|capture| capture.era);
        let mut opening = Some(Opening::first(era, source));
        let mut failure = None;
        while let Some(this) = opening {
            let connection = Connection::open(source, &launch, &self.transports)?;
            let refusal = match timeout_at(deadline, handshake::open(connection.exchange(), this)).await {
                Ok(Ok(session)) => {
                    let is_modern = session.era == Era::Modern;
                    launch.logger.debug("MCP server started", fields![modern = is_modern]);
                    return Ok(Arc::new(Server::new(connection, session, source, &launch)?));
                }
                Ok(Err(refusal)) => refusal,
                Err(_) => {
                    let error = connection.explain(too_slow(source));
                    connection.kill().await;
                    return Err(error);
                }
            };
            // Some servers exit when they get the other era's handshake, so a server that exits is started once more.
            (opening, failure) = match refusal {
                Refusal::Ended(error) => (this.after_exit().filter(|_| !is_remote(source)), Some(error)),
                Refusal::Answered(error) => (None, Some(connection.explain(error))),
            };
            connection.kill().await;
        }
        Err(handshake::failed(failure.unwrap_or_else(|| too_slow(source)), source))
    }
}

fn too_slow(source: &McpSource) -> Error {
    let limit = source.start_timeout.as_millis();
    let hint = match source.transport {
        McpTransport::Stdio(_) => {
            "check that the command starts an MCP server on stdio, or raise `startTimeoutMs`"
        }
        McpTransport::InProcess(_) => {
            "check that the program's factory serves MCP, or raise `startTimeoutMs`"
        }
        _ => "check the URL, the `transport` and the network, or raise `startTimeoutMs`",
    };
    Error::new(ErrorCode::StartFailed, format!("the server did not answer within startTimeoutMs, {limit} ms"))
        .with_hint(hint)
}
