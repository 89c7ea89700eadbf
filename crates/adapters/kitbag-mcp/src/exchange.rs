//! Requests and their replies over one link.

use std::sync::Arc;

use kitbag_core::{Error, ErrorCode, JsonText, McpSource, ProtocolError, Remedy, Result};
use kitbag_ports::Launch;
use kitbag_wire::{Closed, RpcError, encode};
use serde::Serialize;
use serde_json::json;
use tokio::sync::oneshot;

use crate::{
    link::{self, EndMode, InFlightRequest, Link, Origin, Outgoing, Transports},
    router::{Listener, Reply, Router},
    turns::Turn,
};

pub(crate) const MAY_HAVE_RUN: &str = "it may have run: check its effect before you try again";

/// Owns a link: dropping it ends the server, whoever still holds the [`Exchange`].
pub(crate) struct Connection(Arc<Exchange>);

impl Connection {
    pub(crate) fn open(source: &McpSource, launch: &Launch, transports: &Transports) -> Result<Self> {
        let router = Arc::new(Router::new(launch));
        let link = link::open(source, launch, transports, router.clone())?;
        let exchange = Arc::new(Exchange { link, router });
        exchange.router.attach(&exchange);
        Ok(Self(exchange))
    }

    pub(crate) fn exchange(&self) -> &Arc<Exchange> {
        &self.0
    }

    pub(crate) fn explain(&self, error: Error) -> Error {
        self.0.link.explain(error)
    }

    pub(crate) fn process_id(&self) -> Option<u32> {
        self.0.link.process_id()
    }

    pub(crate) async fn close(&self) {
        self.end(EndMode::Graceful);
        self.0.link.gone().await;
    }

    pub(crate) async fn kill(self) {
        self.end(EndMode::Abrupt);
        self.0.link.gone().await;
    }

    fn end(&self, mode: EndMode) {
        self.0.router.stop();
        self.0.link.end(mode);
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.end(EndMode::Abrupt);
    }
}

/// Why a request has no result.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The server answered with an error.
    Refused(RpcError),
    /// The server gave no usable answer. The error's code says whether the request may have reached it.
    Unanswered(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Unanswered(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(RpcError { code, message, data, .. }) => {
                let details =
                    data.as_ref().map(|data| format!(" ({})", excerpt(data.as_str()))).unwrap_or_default();
                Error::new(
                    ErrorCode::Upstream,
                    format!("the server answered with error {code}: {message}{details}"),
                )
                .with_remedy_in(Remedy::Refresh, |step| {
                    format!("check the input; if the server has changed, {step}")
                })
                .with_protocol_error(ProtocolError::new(code, message, data))
            }
            Failure::Unanswered(error) => error,
        }
    }
}

/// The error for a server that breaks the protocol.
pub(crate) fn server_bug(message: String) -> Error {
    Error::new(ErrorCode::Upstream, message).with_hint("report this to the server's maker")
}

/// Details are shown whole or not at all, since redaction cannot find a secret that was cut in half.
fn excerpt(details: &str) -> &str {
    if details.len() <= 2048 { details } else { "details left out" }
}

pub(crate) struct Exchange {
    link: Box<dyn Link>,
    pub(crate) router: Arc<Router>,
}

impl Exchange {
    /// Sends a request at once. `params` is given the request's id.
    pub(crate) fn request<P: Serialize>(
        self: &Arc<Self>,
        method: &str,
        listener: Listener,
        origin: Option<Origin<'_>>,
        params: impl FnOnce(u64) -> P,
    ) -> Result<Pending> {
        let (id, reply) = self.router.expect(listener).map_err(not_sent)?;
        // Ignore a closed link here. It is about to report the server as lost, with a better reason than we have.
        let message = encode::request(id, method, params(id));
        let in_flight = self.link.request(Outgoing { id, method, message, origin }).ok();
        Ok(Pending { exchange: Arc::clone(self), id, in_flight, reply, is_cancellable: true, turn: None })
    }

    /// Sends a message that has no reply.
    pub(crate) fn send(&self, message: Vec<u8>) -> Result<(), Closed> {
        self.link.send(message)
    }
}

/// A request in flight. Dropping it tells the server to cancel.
pub(crate) struct Pending {
    exchange: Arc<Exchange>,
    id: u64,
    in_flight: Option<Box<dyn InFlightRequest>>,
    reply: oneshot::Receiver<Reply>,
    is_cancellable: bool,
    turn: Option<Turn>,
}

impl Pending {
    /// Sends no cancellation when the request is dropped.
    pub(crate) fn without_cancelling(mut self) -> Self {
        self.is_cancellable = false;
        self
    }

    /// Holds `turn` until the server is done with the request.
    pub(crate) fn holding(mut self, turn: Option<Turn>) -> Self {
        self.turn = turn;
        self
    }

    pub(crate) async fn reply(mut self) -> Result<JsonText, Failure> {
        self.wait().await
    }

    /// Like [`Self::reply`], but dropping the future leaves the request in flight. It completes only once.
    pub(crate) async fn wait(&mut self) -> Result<JsonText, Failure> {
        let reply = (&mut self.reply).await;
        let cause = match reply {
            Ok(Reply::Result(result)) => return Ok(result),
            Ok(Reply::Error(error)) => return Err(Failure::Refused(error)),
            Ok(Reply::Unusable(error)) => return Err(Failure::Unanswered(error)),
            Ok(Reply::Lost(cause)) => cause,
            Err(_) => Error::new(ErrorCode::Upstream, "the connection to the server ended"),
        };
        Err(Failure::Unanswered(match self.in_flight.as_ref().is_some_and(|it| !it.withdraw()) {
            true => (cause.with_code(ErrorCode::Uncertain).context("the request got no answer"))
                .with_hint(MAY_HAVE_RUN),
            false => not_sent(cause),
        }))
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if self.exchange.router.forget(self.id)
            && self.is_cancellable
            && self.in_flight.as_ref().is_some_and(|it| it.abandon())
        {
            if let Some(turn) = self.turn.take() {
                self.exchange.router.wind_down(self.id, turn);
            }
            let params = json!({ "requestId": self.id, "reason": "the caller no longer waits" });
            let _ = self.exchange.send(encode::notification("notifications/cancelled", params));
        }
    }
}

fn not_sent(cause: Error) -> Error {
    cause.with_code(ErrorCode::NotSent).context("the request was not sent")
}
