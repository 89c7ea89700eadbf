//! A call's deadline, which progress pushes back.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use kitbag_core::{Error, ErrorCode, JsonText, Result, Source};
use kitbag_ports::{
    Abilities, ApprovalRequest, Caller, Channel, ClientId, OutputSoFar, Progress, Question, ToolLog,
    TraceContext, async_trait,
};
use parking_lot::Mutex;
use tokio::time::Instant;

/// Wraps the caller that a driver gets, in order to see progress and questions, which extend the deadline.
pub(super) struct Deadline {
    caller: Arc<dyn Caller>,
    timeout: Duration,
    max_time: Duration,
    started: Instant,
    last_sign: Mutex<Instant>,
    open_questions: AtomicUsize,
    /// False for a script's calls, whose progress must not be mixed into the script's own.
    passes_progress_on: bool,
}

impl Deadline {
    pub(super) fn start(source: &Source, caller: Arc<dyn Caller>, passes_progress_on: bool) -> Arc<Self> {
        let started = Instant::now();
        let year = Duration::from_secs(365 * 24 * 3600);
        Arc::new(Self {
            caller,
            timeout: source.timeout.min(year),
            max_time: source.max_time.min(year),
            started,
            last_sign: Mutex::new(started),
            open_questions: AtomicUsize::new(0),
            passes_progress_on,
        })
    }

    /// When the call times out, unless it shows progress before then. An open question to a person counts as progress.
    pub(super) fn next(&self) -> Instant {
        let is_asking = self.open_questions.load(Ordering::Relaxed) > 0;
        let since = if is_asking { Instant::now() } else { *self.last_sign.lock() };
        (since + self.timeout).min(self.started + self.max_time)
    }

    pub(super) async fn passed(&self, action: &str, output: &OutputSoFar) -> Error {
        while self.next() > Instant::now() {
            tokio::time::sleep_until(self.next()).await;
        }
        let (what, setting, limit) = match self.started.elapsed() >= self.max_time {
            true => ("did not finish", "maxTimeMs", self.max_time),
            false => ("gave no answer and no progress", "timeoutMs", self.timeout),
        };
        let printed =
            output.read().map(|text| format!(". Its output until then:\n{text}")).unwrap_or_default();
        let message = format!(
            "`{action}` {what} within {setting}, {} ms, and may have run{printed}",
            limit.as_millis()
        );
        Error::new(ErrorCode::Timeout, message)
            .with_hint(format!("check whether it took effect before you repeat it; if it is just slow, raise the tool's {setting}"))
    }
}

/// Counts a question as open until it is answered or dropped.
struct OpenQuestion<'a>(&'a Deadline);

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        *self.0.last_sign.lock() = Instant::now();
        self.0.open_questions.fetch_sub(1, Ordering::Relaxed);
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl Caller for Deadline {
    fn client(&self) -> ClientId {
        self.caller.client()
    }

    fn who(&self) -> Arc<str> {
        self.caller.who()
    }

    fn channel(&self) -> Channel {
        self.caller.channel()
    }

    fn trace(&self) -> Option<TraceContext> {
        self.caller.trace()
    }

    /// A tool must not be able to ask for an approval.
    async fn approve(&self, _: &ApprovalRequest) -> Option<bool> {
        None
    }

    async fn ask_person(&self, _: &str) -> Option<String> {
        None
    }

    fn approver(&self) -> Arc<str> {
        self.caller.approver()
    }

    fn abilities(&self) -> Abilities {
        self.caller.abilities()
    }

    fn is_sole(&self) -> bool {
        self.caller.is_sole()
    }

    fn standing(&self) -> Option<Arc<dyn Caller>> {
        self.caller.standing()
    }

    fn progress(&self, progress: Progress) {
        *self.last_sign.lock() = Instant::now();
        if self.passes_progress_on {
            self.caller.progress(progress);
        }
    }

    fn log(&self, line: ToolLog) {
        self.caller.log(line);
    }

    async fn ask(&self, question: Question) -> Result<JsonText> {
        self.open_questions.fetch_add(1, Ordering::Relaxed);
        let _open = OpenQuestion(self);
        self.caller.ask(question).await
    }
}
