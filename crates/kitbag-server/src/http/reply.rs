//! MCP responses: plain JSON if there is only the answer, and otherwise a stream of server-sent events.

use std::{
    convert::Infallible,
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use axum::{
    body::{Body, Bytes},
    http::{HeaderName, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures_util::{
    FutureExt, StreamExt,
    future::{BoxFuture, Fuse},
    stream,
};
use kitbag_core::{Era, JsonText};
use kitbag_wire::{Id, RpcError, code, encode, is_large};
use serde_json::value::RawValue;
use tokio::{sync::mpsc, time::sleep};

use crate::mcp::{MAX_NOTIFICATION_BACKLOG, Outlet, panicked};

pub(super) const JSON: &str = "application/json";
/// The headers of a JSON response that must not be cached.
pub(super) const UNCACHED_JSON: [(HeaderName, &str); 2] =
    [(header::CONTENT_TYPE, JSON), (header::CACHE_CONTROL, "no-store")];
pub(super) const EVENT_STREAM: &str = "text/event-stream";

/// Proxies and clients give up on a silent response, and only a write detects a client that has gone.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// A request that is not served, with the JSON-RPC error that says why.
#[derive(Debug)]
pub(super) struct Refusal {
    status: StatusCode,
    id: Option<Id>,
    error: Box<RpcError>,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self::rpc(status, RpcError::new(code::INVALID_REQUEST, message))
    }

    pub(super) fn rpc(status: StatusCode, error: RpcError) -> Self {
        Self { status, id: None, error: Box::new(error) }
    }

    pub(super) fn of(self, id: Option<&RawValue>) -> Self {
        Self { id: id.map(Id::from), ..self }
    }
}

/// A message that fails the protocol's checks.
impl From<RpcError> for Refusal {
    fn from(error: RpcError) -> Self {
        let is_unknown = error.code == code::METHOD_NOT_FOUND;
        Self::rpc(if is_unknown { StatusCode::NOT_FOUND } else { StatusCode::BAD_REQUEST }, error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = json(self.status, encode::error(self.id, &self.error));
        if self.status == StatusCode::TOO_MANY_REQUESTS {
            response.headers_mut().insert(header::RETRY_AFTER, 1.into());
        }
        response
    }
}

/// The encoded answer to a request that was served.
pub(super) enum Answer {
    Whole(StatusCode, Vec<u8>),
    /// A large result with the JSON-RPC text before and after it, kept in pieces to avoid copying it.
    Pieces([Bytes; 3]),
}

struct Shared(JsonText);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        self.0.as_str().as_bytes()
    }
}

impl Answer {
    /// Errors for a legacy client have status 200. It treats any other as a transport failure, and 404 as a lost session.
    pub(super) fn new(id: &Id, outcome: Result<JsonText, RpcError>, era: Era) -> Self {
        let error = match outcome {
            Ok(result) if is_large(result.as_str().len()) => {
                let (before, after) = encode::around_result(id);
                return Self::Pieces([before.into(), Bytes::from_owner(Shared(result)), after.into()]);
            }
            Ok(result) => return Self::Whole(StatusCode::OK, encode::result(id, result)),
            Err(error) => error,
        };
        let status = match (era, error.code) {
            (Era::Modern, code::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
            (Era::Modern, code::MISSING_CLIENT_CAPABILITY) => StatusCode::BAD_REQUEST,
            _ => StatusCode::OK,
        };
        Self::Whole(status, encode::error(id, &error))
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        match self {
            Self::Whole(status, line) => json(status, line),
            Self::Pieces(pieces) => {
                let length: usize = pieces.iter().map(Bytes::len).sum();
                let mut response =
                    json(StatusCode::OK, Body::from_stream(stream::iter(pieces.map(Ok::<_, Infallible>))));
                response.headers_mut().insert(header::CONTENT_LENGTH, length.into());
                response
            }
        }
    }
}

fn json(status: StatusCode, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(JSON));
    response
}

enum Event {
    Message(Vec<u8>),
    Answer(Answer),
    KeepAlive,
    End,
}

/// The sending end of one response.
pub(super) struct Sender {
    events: mpsc::UnboundedSender<Event>,
    backlog: Arc<AtomicUsize>,
    takes_events: bool,
}

impl Sender {
    /// Sends the outcome of `work` as the answer to `id`. Dropping the future ends the response without one.
    pub(super) fn answer(
        self: Arc<Self>,
        id: Id,
        era: Era,
        work: impl Future<Output = Result<JsonText, RpcError>>,
    ) -> impl Future<Output = ()> {
        let ending = EndOnDrop(self);
        AssertUnwindSafe(work).catch_unwind().map(move |outcome| {
            let outcome = outcome.unwrap_or_else(|_| Err(panicked()));
            let _ = ending.0.events.send(Event::Answer(Answer::new(&id, outcome, era)));
            drop(ending);
        })
    }
}

/// Ends a response when dropped, even if others still hold its sender.
pub(super) struct EndOnDrop(pub(super) Arc<Sender>);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        let _ = self.0.events.send(Event::End);
    }
}

impl Outlet for Sender {
    fn notify(&self, message: Vec<u8>) {
        if self.backlog.load(Ordering::Relaxed) <= MAX_NOTIFICATION_BACKLOG {
            self.deliver(message);
        }
    }

    fn deliver(&self, message: Vec<u8>) -> bool {
        self.backlog.fetch_add(message.len(), Ordering::Relaxed);
        self.takes_events && self.events.send(Event::Message(message)).is_ok()
    }
}

/// The receiving end of one response.
pub(super) struct Reply {
    events: mpsc::UnboundedReceiver<Event>,
    backlog: Arc<AtomicUsize>,
    takes_events: bool,
    work: Fuse<BoxFuture<'static, ()>>,
}

impl Reply {
    /// Without `takes_events`, the client gets only the answer.
    pub(super) fn channel(takes_events: bool) -> (Arc<Sender>, Self) {
        let ((sender, events), backlog) = (mpsc::unbounded_channel(), Arc::default());
        let sender = Sender { events: sender, backlog: Arc::clone(&backlog), takes_events };
        (Arc::new(sender), Self { events, backlog, takes_events, work: Fuse::terminated() })
    }

    /// Runs `work` as part of the response, so that it is cancelled when the client disconnects.
    pub(super) fn driving(self, work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { work: work.boxed().fuse(), ..self }
    }

    /// Waits for the first thing to send, which decides the response's form.
    pub(super) async fn respond(mut self) -> Response {
        match self.next().await {
            Event::Answer(answer) => answer.into_response(),
            Event::End if !self.takes_events => StatusCode::NO_CONTENT.into_response(),
            first => self.stream_from(first),
        }
    }

    /// A stream of events, whose head is sent at once.
    pub(super) fn stream(self) -> Response {
        self.stream_from(Event::KeepAlive)
    }

    fn stream_from(self, first: Event) -> Response {
        let frames = stream::unfold(Some((self, Some(first))), |state| async move {
            let (mut reply, first) = state?;
            let event = match first {
                Some(first) => first,
                None => reply.next().await,
            };
            match event {
                Event::Message(line) => Some((frame(&[&line]), Some((reply, None)))),
                Event::KeepAlive => Some((Bytes::from_static(b":\n\n"), Some((reply, None)))),
                Event::Answer(Answer::Whole(_, line)) => Some((frame(&[&line]), None)),
                Event::Answer(Answer::Pieces([before, result, after])) => {
                    Some((frame(&[&before, &result, &after]), None))
                }
                Event::End => None,
            }
        });
        let headers =
            [("content-type", EVENT_STREAM), ("cache-control", "no-cache"), ("x-accel-buffering", "no")];
        (headers, Body::from_stream(frames.map(Ok::<_, Infallible>))).into_response()
    }

    async fn next(&mut self) -> Event {
        let event = loop {
            tokio::select! {
                biased;
                () = &mut self.work => {}
                event = self.events.recv() => break event.unwrap_or(Event::End),
                () = sleep(KEEP_ALIVE), if self.takes_events => break Event::KeepAlive,
            }
        };
        if let Event::Message(line) = &event {
            self.backlog.fetch_sub(line.len(), Ordering::Relaxed);
        }
        event
    }
}

/// Wraps an encoded message, which is one line with its newline, as a server-sent event.
fn frame(line: &[&[u8]]) -> Bytes {
    [&[&b"event: message\ndata: "[..]], line, &[b"\n"]].concat().concat().into()
}
