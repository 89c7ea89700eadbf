//! Reads what a POST is answered with: a status, one JSON message or a stream of events.

use std::time::Duration;

use kitbag_core::{Error, ErrorCode, JsonText, Result};
use kitbag_net::{Response, SseParser, StatusCode};
use kitbag_wire::{Message, RpcError, code};
use tokio::time::{sleep, timeout};

use super::{
    remote::{EVENTS, JSON, Remote},
    session::Session,
};
use crate::{
    backoff::MIN_PAUSE,
    exchange::{Failure, MAY_HAVE_RUN},
};

const REJECTION_BYTES: usize = 64 * 1024;
/// The longest body that an error quotes. A longer one is left out whole, since redaction cannot find a secret that was
/// cut in half.
const QUOTED_BYTES: usize = 2000;
/// How many times in a row resuming a stream may fail.
const MAX_RESUMPTIONS: usize = 3;
/// How long a stream gets to end after its reply, which frees its connection for the next request.
const LINGER: Duration = Duration::from_secs(1);
/// The message, in lower case, with which older Python SDKs and the TypeScript SDK's examples reject an unknown
/// session.
const UNKNOWN_SESSION_MESSAGE: &str = "bad request: no valid session id provided";

/// Why a server did not take a request.
pub(super) enum Rejection {
    /// The server no longer knows the session, and so ran nothing.
    UnknownSession,
    /// The server may have forgotten the session. The protocol prescribes 404 for that, but many servers use another
    /// status.
    MaybeUnknownSession {
        failure: Failure,
        blames_session: bool,
    },
    Other(Failure),
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self::Other(error.into())
    }
}

impl From<Rejection> for Failure {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::Other(failure) | Rejection::MaybeUnknownSession { failure, .. } => failure,
            Rejection::UnknownSession => {
                Error::new(ErrorCode::NotSent, "the server forgets each new session")
                    .with_hint("if it runs as several instances, have them share their sessions")
                    .into()
            }
        }
    }
}

/// Returns a response whose status is 2xx, and classifies any other.
pub(super) async fn accepted(response: Response, session: Option<&Session>) -> Result<Response, Rejection> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    if let Some(error) = response.unauthorized() {
        return Err(error.into());
    }
    let (origin, is_html) =
        (response.url().origin().ascii_serialization(), response.media_type() == "text/html");
    let body = response.bytes(REJECTION_BYTES).await.unwrap_or_default();
    let error = reply_in(&body).and_then(Result::err);
    let text = String::from_utf8_lossy(body.trim_ascii());
    let has_session = session.is_some_and(|session| session.id.is_some());
    let is_about_method = error.as_ref().is_some_and(|error| error.code == code::METHOD_NOT_FOUND);
    let words = error.as_ref().map_or(&*text, |error| &error.message).to_lowercase();
    let failure =
        error.map_or_else(|| failed_status(&origin, status, &text, is_html).into(), Failure::Refused);
    Err(match status.as_u16() {
        _ if !has_session || is_about_method => Rejection::Other(failure),
        404 => Rejection::UnknownSession,
        400 if words == UNKNOWN_SESSION_MESSAGE => Rejection::UnknownSession,
        400 | 410 | 422 => {
            let blames_session = ["session", "not initialized"].iter().any(|it| words.contains(it));
            Rejection::MaybeUnknownSession { failure, blames_session }
        }
        _ => Rejection::Other(failure),
    })
}

fn failed_status(origin: &str, status: StatusCode, text: &str, is_html: bool) -> Error {
    let mut message = format!("{origin} answered with HTTP {status}");
    if !is_html && (1..=QUOTED_BYTES).contains(&text.len()) {
        message = format!("{message}: {text}");
    }
    let (code, hint) = match status.as_u16() {
        404 | 405 => (ErrorCode::HttpStatus, "check that the URL is a streamable HTTP endpoint"),
        429 | 503 => (ErrorCode::HttpStatus, "wait, and try again"),
        500.. => (ErrorCode::Uncertain, MAY_HAVE_RUN),
        _ => (ErrorCode::HttpStatus, "check the tool's URL, headers and credentials"),
    };
    Error::new(code, message).with_hint(hint).with_http_status(status.as_u16())
}

/// The result or the error, if `message` is a reply.
pub(super) fn reply_in(message: &[u8]) -> Option<Result<JsonText, RpcError>> {
    match Message::parse(message).ok()? {
        Message::Response { result, .. } => Some(Ok(result.into())),
        Message::Error { error, .. } => Some(Err(RpcError::parse(error))),
        _ => None,
    }
}

impl Remote {
    /// Passes each message of the response to `take`, until `take` returns true to say that it got the reply.
    pub(super) async fn read<F: Future<Output = bool>>(
        &self,
        response: Response,
        session: Option<&Session>,
        mut take: impl FnMut(Vec<u8>) -> F,
    ) -> Result<()> {
        let (status, media_type) = (response.status(), response.media_type());
        let origin = response.url().origin().ascii_serialization();
        if media_type == EVENTS {
            return self.read_events(response, session, take).await;
        }
        let body = response.bytes(self.limits.message_bytes).await;
        let body = body.map_err(|it| if it.code() == ErrorCode::TooLarge { self.too_large() } else { it })?;
        let is_empty = body.is_empty();
        if !is_empty && media_type != "text/html" && take(body).await {
            return Ok(());
        }
        let what = match media_type.as_str() {
            _ if is_empty => format!("HTTP {status} and no body"),
            "text/html" => "a web page".to_owned(),
            JSON => "other JSON".to_owned(),
            _ => "something else".to_owned(),
        };
        let message = format!("{origin} answered with {what}, and not with an MCP reply");
        Err(Error::new(ErrorCode::Upstream, message)
            .with_hint("check that the URL is a streamable HTTP endpoint"))
    }

    async fn read_events<F: Future<Output = bool>>(
        &self,
        mut response: Response,
        session: Option<&Session>,
        mut take: impl FnMut(Vec<u8>) -> F,
    ) -> Result<()> {
        let mut parser = SseParser::new(self.limits.message_bytes);
        loop {
            while let Ok(Some(chunk)) = response.chunk().await {
                for event in parser.feed(&chunk).into_iter().filter(|event| event.name == "message") {
                    let data = event.data.ok_or_else(|| self.too_large())?;
                    // An empty event only gives the stream an id.
                    if !data.is_empty() && take(data).await {
                        tokio::spawn(timeout(LINGER, response.bytes(REJECTION_BYTES)));
                        return Ok(());
                    }
                }
                if parser.is_past_limit() {
                    return Err(self.too_large());
                }
            }
            parser.restart();
            response = self.resume(session, &parser).await.ok_or_else(|| {
                let message = format!("the stream from {} ended before the reply", self.origin());
                Error::new(ErrorCode::Uncertain, message).with_hint(MAY_HAVE_RUN)
            })?;
        }
    }

    /// Reopens a broken stream after its last event. The cause of a failure is dropped on purpose: the request has
    /// already arrived, so a 401 or a 404 here must not cause it to be sent again.
    async fn resume(&self, session: Option<&Session>, parser: &SseParser) -> Option<Response> {
        let (session, after) = (session?, parser.last_id()?);
        for _ in 0..MAX_RESUMPTIONS {
            sleep(parser.retry().unwrap_or_default().max(MIN_PAUSE)).await;
            match self.events(session, Some(after)).await {
                Ok(response) if response.status().is_success() => {
                    return (response.media_type() == EVENTS).then_some(response);
                }
                Ok(response) if matches!(response.status().as_u16(), 400 | 404 | 405) => return None,
                _ => {}
            }
        }
        None
    }

    fn too_large(&self) -> Error {
        self.limits.message_too_large("the server's answer").with_code(ErrorCode::TooLarge)
    }
}
