//! Starts a server, within its time.

use std::sync::Arc;

use kitbag_core::{Era, Error, ErrorCode, McpSource, McpTransport, Result, Source};
use kitbag_ports::{Launch, LoggerExt, RunningTool, ToolDriver, async_trait, fields};
use tokio::time::{Instant, timeout_at};

use crate::{
    exchange::Connection,
    handshake::{self, Opening, Refusal},
    server::Server,
};

/// Runs the MCP servers that Kitbag starts and talks to over their standard streams.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct McpDriver;

impl McpDriver {
    /// A driver. It holds no state: each start makes a server of its own.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl ToolDriver for McpDriver {
    fn handles(&self, source: &Source) -> bool {
        source.mcp().is_some_and(|mcp| matches!(mcp.transport, McpTransport::Stdio(_)))
    }

    async fn start(&self, launch: Launch) -> Result<Arc<dyn RunningTool>> {
        let source = launch.tool.definition().source.mcp().ok_or_else(|| {
            Error::new(ErrorCode::Unsupported, format!("`{}` is not an MCP server", launch.tool.id()))
                .with_hint("start it with the driver for its type of source")
        })?;
        let deadline = Instant::now() + source.start_timeout;
        let era = launch.tool.capture().and_then(|capture| capture.era);
        let mut opening = Some(Opening::first(era, source.start_timeout));
        let mut failure = None;
        while let Some(this) = opening {
            let connection = Connection::open(&source.transport, &launch)?;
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
            // Some servers exit on an opening of the other era, so one that exits gets a second start.
            (opening, failure) = match refusal {
                Refusal::Ended(error) => (this.after_exit(), Some(error)),
                Refusal::Answered(error) => (None, Some(connection.explain(error))),
            };
            connection.kill().await;
        }
        Err(handshake::failed(failure.unwrap_or_else(|| too_slow(source))))
    }
}

fn too_slow(source: &McpSource) -> Error {
    let limit = source.start_timeout.as_millis();
    Error::new(ErrorCode::StartFailed, format!("the server did not answer within startTimeoutMs, {limit} ms"))
        .with_hint("check that the command starts an MCP server on stdio, or raise `startTimeoutMs`")
}
