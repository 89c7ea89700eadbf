//! Exponential back-off for opening a stream again.

use std::time::Duration;

use tokio::time::{Instant, sleep};

/// The shortest wait before reconnecting, whatever a server asks for.
pub(crate) const MIN_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(30);

pub(crate) struct Backoff {
    pause: Duration,
    attempt_began: Instant,
}

impl Backoff {
    pub(crate) fn new() -> Self {
        Self { pause: MIN_PAUSE, attempt_began: Instant::now() }
    }

    /// Goes back to the shortest pause if the last stream stayed open for longer than the longest pause.
    pub(crate) fn reset_if_stable(&mut self) {
        if self.attempt_began.elapsed() > MAX_PAUSE {
            self.pause = MIN_PAUSE;
        }
    }

    /// Sleeps for the current pause, or for `at_least` if that is longer, and doubles the next pause.
    pub(crate) async fn wait(&mut self, at_least: Duration) {
        sleep(self.pause.max(at_least)).await;
        self.pause = (self.pause * 2).min(MAX_PAUSE);
        self.attempt_began = Instant::now();
    }
}
