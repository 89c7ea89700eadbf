//! The seam between the protocol and whatever carries its bytes.

mod http;
mod memory;
mod stdio;

use std::{collections::BTreeMap, fmt, sync::Arc};

use kitbag_core::{Error, ErrorCode, McpSource, McpTransport, Result};
use kitbag_net::Net;
use kitbag_ports::{Call, Credentials, Launch, async_trait};
use kitbag_wire::{Closed, Frame};

use crate::exchange::Failure;

/// The way to one server.
#[async_trait]
pub(crate) trait Link: Send + Sync + 'static {
    /// Queues a message that has no reply, without waiting.
    fn send(&self, message: Vec<u8>) -> Result<(), Closed>;

    /// Queues a request, without waiting.
    fn request(&self, request: Outgoing<'_>) -> Result<Box<dyn InFlightRequest>, Closed>;

    /// Adds to an error what the link knows of the server's trouble.
    fn explain(&self, error: Error) -> Error;

    /// Starts to end the link. It takes no more messages.
    fn end(&self, manner: Manner);

    /// The server's process, if Kitbag has started one.
    fn process_id(&self) -> Option<u32> {
        None
    }

    /// Waits until nothing is left of the server.
    async fn gone(&self);
}

/// A request, with what a link may have to say about it outside its text.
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
    /// On a link that is ending, keeps it from being sent. `false` if the server may have seen it.
    fn withdraw(&self) -> bool;

    /// Gives it up, and says whether the server needs a notification to learn of that.
    fn abandon(&self) -> bool;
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

    /// Takes a message that came on the own stream of the request `id`.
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
            Ok(Box::new(http::HttpLink::open(endpoint, source, launch, &transports.net, inbox)))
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

/// Whether a server's own words may go to Kitbag's log. One that was given secrets may print them, and
/// one on the network can be given a token at any call.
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
