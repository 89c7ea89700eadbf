//! Keeps open the stream on which a server sends messages that belong to no call.

use std::time::Duration;

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_net::{SseParser, StatusCode};
use kitbag_ports::LoggerExt;
use kitbag_wire::Frame;

use super::{
    post::Post,
    remote::{EVENTS, Remote},
    session::Session,
};
use crate::{backoff::Backoff, exchange::Failure};

/// After this many failures to connect in a row, which take three seconds, the server counts as gone.
const MAX_MISSES: u32 = 5;

/// Paces the attempts to open a stream, and counts those in a row that could not connect.
struct Reconnector {
    backoff: Backoff,
    misses: u32,
}

impl Reconnector {
    fn new() -> Self {
        Self { backoff: Backoff::new(), misses: 0 }
    }

    /// Waits for the next attempt, or reports the server as lost and gives `false`.
    async fn wait(&mut self, remote: &Remote, failure: Option<Error>, asked: Option<Duration>) -> bool {
        let code = failure.as_ref().map(Error::code);
        self.misses = if code == Some(ErrorCode::NotSent) { self.misses + 1 } else { 0 };
        // A call in flight can still get its answer on the connection that it has.
        if let Some(cause) = failure.filter(|_| self.misses >= MAX_MISSES && !remote.inbox.has_calls()) {
            remote.inbox.lost(cause);
            return false;
        }
        if self.misses == 0 {
            self.backoff.reset_if_stable();
        }
        self.backoff.wait(asked.unwrap_or_default()).await;
        true
    }
}

/// How a legacy server's stream came to an end.
enum StreamEnd {
    Closed,
    /// The server offers no stream for this session.
    Refused,
}

impl Remote {
    /// Keeps a legacy server's GET stream open, and moves to each new session.
    pub(super) async fn listen(&self) {
        let mut sessions = self.session.subscribe();
        loop {
            let Some(session) = sessions.borrow_and_update().clone() else { return };
            tokio::select! {
                () = self.listen_to(&session) => drop(sessions.changed().await),
                _ = sessions.changed() => {}
            }
        }
    }

    async fn listen_to(&self, session: &Session) {
        let (mut parser, mut reconnector) = (SseParser::new(self.limits.message_bytes), Reconnector::new());
        loop {
            let mut credentials = self.credentials.subscribe();
            let failure = match self.read_stream(session, &mut parser).await {
                Ok(StreamEnd::Refused) => return,
                Ok(StreamEnd::Closed) => None,
                // Wait for a newer token, which only arrives with a call.
                Err(error) if error.code() == ErrorCode::Unauthorized => {
                    let _ = credentials.changed().await;
                    None
                }
                Err(error) => Some(error),
            };
            if !reconnector.wait(self, failure, parser.retry()).await {
                return;
            }
        }
    }

    async fn read_stream(&self, session: &Session, parser: &mut SseParser) -> Result<StreamEnd> {
        parser.restart();
        let response = self.events(session, parser.last_id()).await;
        session.set_ready();
        let mut response = response?;
        let status = response.status();
        if let Some(error) = response.unauthorized() {
            return Err(error);
        }
        // A conflict means that the server has not yet noticed the end of the previous stream.
        if status.is_server_error() || matches!(status, StatusCode::CONFLICT | StatusCode::TOO_MANY_REQUESTS)
        {
            return Ok(StreamEnd::Closed);
        }
        if !status.is_success() || response.media_type() != EVENTS {
            return Ok(StreamEnd::Refused);
        }
        while let Some(chunk) = response.chunk().await? {
            for event in parser.feed(&chunk).into_iter().filter(|event| event.name == "message") {
                match event.data {
                    Some(data) if data.is_empty() => {}
                    Some(data) => self.inbox.receive(Frame::Line(&data)),
                    None => self.logger.warn("skipped a message of an MCP server that is too large", &[]),
                }
            }
        }
        Ok(StreamEnd::Closed)
    }

    /// Runs a modern server's `subscriptions/listen`. The request changes nothing, so it is sent again when its stream
    /// breaks.
    pub(super) async fn subscribe(&self, post: &Post) -> Result<(), Failure> {
        let mut reconnector = Reconnector::new();
        loop {
            let mut credentials = self.credentials.subscribe();
            let failure = match self.exchange(post).await {
                // These credentials came from a caller, who can retry with newer ones, so report the failure.
                Err(failure) if post.credentials.is_some() => return Err(failure),
                Err(Failure::Unanswered(error)) if error.code() == ErrorCode::Unauthorized => {
                    let _ = credentials.changed().await;
                    None
                }
                Err(Failure::Unanswered(error)) => Some(error),
                answered => return answered,
            };
            if !reconnector.wait(self, failure, None).await {
                return Ok(());
            }
        }
    }
}
