//! The seam between the protocol and whatever carries its bytes.

mod stdio;

use std::sync::Arc;

use kitbag_core::{Error, ErrorCode, McpTransport, Result};
use kitbag_ports::{Launch, async_trait};
use kitbag_wire::{Closed, Frame, Receipt};

/// The way to one server.
#[async_trait]
pub(crate) trait Link: Send + Sync + 'static {
    /// Queues one message behind all earlier ones, without waiting.
    fn send(&self, message: Vec<u8>) -> Result<Receipt, Closed>;

    /// On a link that is ending, keeps a message from being sent. `false` if the server may have seen it.
    fn withdraw(&self, receipt: Receipt) -> bool;

    /// Adds to an error what the link knows of the server's trouble.
    fn explain(&self, error: Error) -> Error;

    /// Starts to end the link. It takes no more messages.
    fn end(&self, manner: Manner);

    /// Waits until nothing is left of the server.
    async fn gone(&self);
}

/// How a link is ended. A later variant overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Manner {
    /// The server gets time to clean up.
    Graceful,
    /// It does not.
    Abrupt,
}

/// Where a link puts what it receives, one thing at a time and in order.
pub(crate) trait Inbox: Send + Sync + 'static {
    /// Takes one message, or what stood in its place.
    fn receive(&self, frame: Frame<'_>);

    /// The server is lost. Nothing more is sent or received.
    fn lost(&self, cause: Error);
}

/// Starts or reaches a server.
pub(crate) fn open(
    transport: &McpTransport,
    launch: &Launch,
    inbox: Arc<dyn Inbox>,
) -> Result<Box<dyn Link>> {
    match transport {
        McpTransport::Stdio(process) => Ok(Box::new(stdio::StdioLink::open(process, launch, inbox)?)),
        _ => Err(Error::new(ErrorCode::Unsupported, "this driver reaches MCP servers only over stdio")
            .with_hint("set `transport` to `stdio`, and give a `command`")),
    }
}

/// Whether a server's own words may go to Kitbag's log. One that was given secrets may print them.
pub(crate) fn may_quote(launch: &Launch) -> bool {
    launch.credentials.secrets.is_empty()
        && launch.credentials.access_token.is_none()
        && launch.extra_env.is_empty()
}
