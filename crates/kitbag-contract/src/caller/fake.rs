//! A caller that records what it hears, and answers from a script.

use std::{collections::VecDeque, sync::Arc};

use kitbag_core::{Error, ErrorCode, JsonText, Result};
use kitbag_ports::{Abilities, Caller, ClientId, LogLevel, Progress, Question, ToolLog, async_trait};
use serde_json::json;
use tokio::sync::watch;

use super::{AttendedHarness, CallerHarness, Heard};

/// A caller for tests, and its own harness. Clones are the same client, and share their record.
///
/// By default it has a unique client id, wants every log line and answers no question.
#[derive(Clone, Debug)]
pub struct RecordingCaller {
    client: ClientId,
    abilities: Abilities,
    state: watch::Sender<State>,
}

#[derive(Debug, Default)]
struct State {
    heard: Vec<Heard>,
    answers: VecDeque<Result<JsonText>>,
    questions_taken: usize,
    has_gone: bool,
}

impl Default for RecordingCaller {
    fn default() -> Self {
        let mut abilities = Abilities::default();
        abilities.log_level = Some(LogLevel::Debug);
        Self { client: ClientId::unique(), abilities, state: watch::Sender::default() }
    }
}

impl RecordingCaller {
    /// A caller that also answers elicitation.
    pub fn attended() -> Self {
        let mut caller = Self::default();
        caller.abilities.elicitation = Some(JsonText::from_value(&json!({})));
        caller
    }

    /// Sets the client's id.
    #[must_use]
    pub fn with_client(self, client: ClientId) -> Self {
        Self { client, ..self }
    }

    /// Sets which questions the caller answers, and which log lines it wants.
    #[must_use]
    pub fn with_abilities(self, abilities: Abilities) -> Self {
        Self { abilities, ..self }
    }

    /// Adds an answer to the script. A question waits until there is one.
    pub fn will_answer(&self, answer: Result<JsonText>) -> &Self {
        self.state.send_modify(|state| state.answers.push_back(answer));
        self
    }

    /// Disconnects the caller: it hears nothing more, and open and later questions fail.
    pub fn leave(&self) {
        self.state.send_modify(|state| state.has_gone = true);
    }

    /// All that it has heard, in order.
    pub fn heard(&self) -> Vec<Heard> {
        self.state.borrow().heard.clone()
    }

    /// The progress that it has heard.
    pub fn reports(&self) -> Vec<Progress> {
        self.pick(|heard| if let Heard::Progress(progress) = heard { Some(progress) } else { None })
    }

    /// The log lines that it has heard.
    pub fn logs(&self) -> Vec<ToolLog> {
        self.pick(|heard| if let Heard::Log(line) = heard { Some(line) } else { None })
    }

    /// The questions that it was asked, and was able to answer.
    pub fn questions(&self) -> Vec<Question> {
        self.pick(|heard| if let Heard::Question(question) = heard { Some(question) } else { None })
    }

    /// Waits until `holds` is true: `caller.until(|caller| caller.reports().len() == 2).await`.
    pub async fn until(&self, holds: impl Fn(&Self) -> bool) {
        let mut changes = self.state.subscribe();
        while !holds(self) && changes.changed().await.is_ok() {}
    }

    fn pick<T>(&self, pick: impl Fn(Heard) -> Option<T>) -> Vec<T> {
        self.heard().into_iter().filter_map(pick).collect()
    }

    fn hear(&self, heard: Heard) {
        self.state.send_modify(|state| {
            if !state.has_gone {
                state.heard.push(heard);
            }
        });
    }

    fn take_answer(&self) -> Option<Result<JsonText>> {
        let mut answer = None;
        self.state.send_if_modified(|state| {
            let gone = || Err(Error::new(ErrorCode::Cancelled, "the caller has gone away"));
            answer = if state.has_gone { Some(gone()) } else { state.answers.pop_front() };
            false
        });
        answer
    }
}

#[async_trait]
impl Caller for RecordingCaller {
    fn client(&self) -> ClientId {
        self.client
    }

    fn abilities(&self) -> Abilities {
        self.abilities.clone()
    }

    fn progress(&self, progress: Progress) {
        self.hear(Heard::Progress(progress));
    }

    fn log(&self, line: ToolLog) {
        if self.abilities.log_level.is_some_and(|least| line.level >= least) {
            self.hear(Heard::Log(line));
        }
    }

    async fn ask(&self, question: Question) -> Result<JsonText> {
        if !self.abilities.answers(question.kind) {
            return Err(question.unanswerable());
        }
        let mut changes = self.state.subscribe();
        self.hear(Heard::Question(question));
        loop {
            if let Some(answer) = self.take_answer() {
                return answer;
            }
            changes.changed().await.expect("the sender is in `self`");
        }
    }
}

#[async_trait]
impl CallerHarness for RecordingCaller {
    async fn caller(&self) -> Arc<dyn Caller> {
        Arc::new(self.clone())
    }

    async fn hang_up(&self) {
        self.leave();
    }
}

#[async_trait]
impl AttendedHarness for RecordingCaller {
    async fn question(&self) -> Question {
        let taken = self.state.borrow().questions_taken;
        self.until(|caller| caller.questions().len() > taken).await;
        self.state.send_modify(|state| state.questions_taken += 1);
        self.questions().swap_remove(taken)
    }

    async fn answer(&self, answer: JsonText) {
        self.will_answer(Ok(answer));
    }

    async fn finish(&self) -> Vec<Heard> {
        self.pick(|heard| (!matches!(heard, Heard::Question(_))).then_some(heard))
    }
}
