//! The interface between the protocol and its transports: stdio, HTTP and memory.

mod http;
mod memory;
mod stdio;

use std::{collections::BTreeMap, fmt, sync::Arc};

use kitbag_core::{Error, ErrorCode, McpSource, McpTransport, Result};
use kitbag_net::Net;
use kitbag_ports::{Call, Credentials, Launch, async_trait};
use kitbag_wire::{Closed, Frame};
use tokio::sync::watch;

use crate::exchange::Failure;

/// The transport to one server.
#[async_trait]
pub(crate) trait Link: Send + Sync + 'static {
    /// Queues a message that has no reply, without waiting.
    fn send(&self, message: Vec<u8>) -> Result<(), Closed>;

    /// Queues a request, without waiting.
    fn request(&self, request: Outgoing<'_>) -> Result<Box<dyn InFlightRequest>, Closed>;

    /// Adds what the link knows about the server's failure, such as its stderr, to an error.
    fn explain(&self, error: Error) -> Error {
        error
    }

    /// Starts to end the link. It takes no more messages.
    fn end(&self, mode: EndMode);

    /// The server's process, if Kitbag has started one.
    fn process_id(&self) -> Option<u32> {
        None
    }

    /// Waits until nothing is left of the server.
    async fn gone(&self);
}

/// A request, with the details that an HTTP link puts in headers.
pub(crate) struct Outgoing<'a> {
    pub(crate) id: u64,
    pub(crate) method: &'a str,
    pub(crate) message: Vec<u8>,
    pub(crate) origin: Option<Origin<'a>>,
}

/// What comes with a request that is made for a caller.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub(crate) credentials: &'a Arc<Credentials>,
    pub(crate) subject: Option<Subject<'a>>,
    pub(crate) trace: Option<&'a kitbag_ports::TraceContext>,
}

/// What a request is about.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Call(&'a Call),
    /// The resource or the prompt with this URI or name.
    Named(&'a str),
}

/// What links are made from.
#[derive(Clone, Default)]
pub(crate) struct Transports {
    pub(crate) net: Net,
    pub(crate) servers: BTreeMap<String, memory::Factory>,
}

impl fmt::Debug for Transports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transports").field("net", &self.net).field("servers", &self.servers.keys()).finish()
    }
}

/// A request that a link has taken. Dropping it changes nothing.
pub(crate) trait InFlightRequest: Send + Sync {
    /// Keeps the request from being sent, on a link that is ending. Returns `false` if the server may already have seen
    /// it.
    fn withdraw(&self) -> bool;

    /// Gives up the request, and returns whether the server needs a cancellation notification.
    fn abandon(&self) -> bool;
}

/// How a link is ended. A later variant overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EndMode {
    /// The server gets time to clean up.
    Graceful,
    /// The server gets no time to clean up.
    Abrupt,
}

impl EndMode {
    /// Tells a link's tasks to end this way, unless they have been told to end more abruptly.
    fn signal(self, ending: &watch::Sender<Option<Self>>) {
        ending.send_modify(|current| *current = Some(self).max(*current));
    }
}

/// Where a link puts what it receives, one thing at a time and in order.
pub(crate) trait Inbox: Send + Sync + 'static {
    /// Takes one message, or the notice of a message that was too large.
    fn receive(&self, frame: Frame<'_>);

    /// Takes a message that came on the response stream of the request `id`.
    fn receive_for(&self, id: u64, message: &[u8]);

    /// Whether the request `id` still waits for its reply.
    fn is_waiting(&self, id: u64) -> bool;

    /// Whether any call waits for its reply.
    fn has_calls(&self) -> bool;

    /// Fails one request, if it still waits. The link lives on.
    fn fail(&self, id: u64, failure: Failure);

    /// The server is lost. Nothing more is sent or received.
    fn lost(&self, cause: Error);
}

/// Starts or reaches a server.
pub(crate) fn open(
    source: &McpSource,
    launch: &Launch,
    transports: &Transports,
    inbox: Arc<dyn Inbox>,
) -> Result<Box<dyn Link>> {
    match &source.transport {
        McpTransport::Stdio(process) => Ok(Box::new(stdio::StdioLink::open(process, launch, inbox)?)),
        McpTransport::Http(endpoint) | McpTransport::Sse(endpoint) => {
            let remote = http::Remote::new(endpoint, source, launch, &transports.net, inbox);
            Ok(Box::new(http::HttpLink::open(remote)))
        }
        McpTransport::InProcess(name) => match transports.servers.get(name) {
            Some(factory) => Ok(Box::new(memory::MemoryLink::open(factory, launch, inbox))),
            None => {
                Err(Error::new(ErrorCode::StartFailed, format!("this program has no server named `{name}`"))
                    .with_hint("give it to the driver with `McpDriver::with_server`"))
            }
        },
        _ => Err(Error::new(ErrorCode::Unsupported, "this driver does not know the server's transport")
            .with_hint("set `transport` to `stdio`, `http` or `sse`")),
    }
}

/// Whether a server's output may be quoted in Kitbag's log. A server that was given secrets may print them, and a
/// server on the network can be given a token with any call.
pub(crate) fn may_quote(launch: &Launch) -> bool {
    launch.credentials.secrets.is_empty()
        && launch.credentials.access_token.is_none()
        && launch.extra_env.is_empty()
        && launch.tool.definition().source.endpoint().is_none()
}

/// Whether the server is reached over the network, and so is not Kitbag's to start.
pub(crate) fn is_remote(source: &McpSource) -> bool {
    matches!(source.transport, McpTransport::Http(_) | McpTransport::Sse(_))
}
