//! Keeps open the stream on which a server speaks outside any call.

use std::time::Duration;

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_net::{SseParser, StatusCode};
use kitbag_ports::LoggerExt;
use kitbag_wire::Frame;
use tokio::time::{Instant, sleep};

use super::{
    answer::PAUSE,
    post::Post,
    remote::{EVENTS, Remote},
    session::Session,
};
use crate::exchange::Failure;

const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// After this many failures to connect in a row, which take three seconds, the server counts as gone.
const MISSES: u32 = 5;

/// Paces the attempts to open a stream.
struct Backoff {
    pause: Duration,
    misses: u32,
    since: Instant,
}

impl Backoff {
    fn new() -> Self {
        Self { pause: PAUSE, misses: 0, since: Instant::now() }
    }

    /// Waits for the next attempt, or reports the server as lost and gives `false`.
    async fn wait(&mut self, remote: &Remote, failure: Option<Error>, asked: Option<Duration>) -> bool {
        let code = failure.as_ref().map(Error::code);
        self.misses = if code == Some(ErrorCode::NotSent) { self.misses + 1 } else { 0 };
        // A call in flight can still get its answer on the connection that it has.
        if let Some(cause) = failure.filter(|_| self.misses >= MISSES && !remote.inbox.has_calls()) {
            remote.inbox.lost(cause);
            return false;
        }
        if self.misses == 0 && self.since.elapsed() > LONGEST_PAUSE {
            self.pause = PAUSE;
        }
        sleep(self.pause.max(asked.unwrap_or_default())).await;
        (self.pause, self.since) = ((self.pause * 2).min(LONGEST_PAUSE), Instant::now());
        true
    }
}

/// How a legacy server's stream came to an end.
enum Silence {
    Closed,
    /// There is none for this session.
    Refused,
}

impl Remote {
    /// The GET stream of a legacy server, for each session in turn.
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
        let (mut parser, mut backoff) = (SseParser::new(self.limits.message_bytes), Backoff::new());
        loop {
            let mut credentials = self.credentials.subscribe();
            let failure = match self.hear(session, &mut parser).await {
                Ok(Silence::Refused) => return,
                Ok(Silence::Closed) => None,
                // Only a call brings a newer token.
                Err(error) if error.code() == ErrorCode::Unauthorized => {
                    credentials.changed().await.ok().and(None)
                }
                Err(error) => Some(error),
            };
            if !backoff.wait(self, failure, parser.retry()).await {
                return;
            }
        }
    }

    async fn hear(&self, session: &Session, parser: &mut SseParser) -> Result<Silence> {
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
            return Ok(Silence::Closed);
        }
        if !status.is_success() || response.media_type() != EVENTS {
            return Ok(Silence::Refused);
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
        Ok(Silence::Closed)
    }

    /// The `subscriptions/listen` of a modern server. It has no effect, so it is sent again when it breaks.
    pub(super) async fn subscribe(&self, post: &Post) -> Result<(), Failure> {
        let mut backoff = Backoff::new();
        loop {
            let mut credentials = self.credentials.subscribe();
            let failure = match self.exchange(post).await {
                // A caller brought these credentials, and can bring newer ones.
                Err(failure) if post.credentials.is_some() => return Err(failure),
                Err(Failure::Unanswered(error)) if error.code() == ErrorCode::Unauthorized => {
                    credentials.changed().await.ok().and(None)
                }
                Err(Failure::Unanswered(error)) => Some(error),
                answered => return answered,
            };
            if !backoff.wait(self, failure, None).await {
                return Ok(());
            }
        }
    }
}
