//! Callers with one flaw each, and the cases that catch them.

use std::{future::pending, sync::Arc, thread};

use kitbag_contract::{AttendedHarness, CallerHarness, Heard, RecordingCaller, async_trait};
use kitbag_core::{JsonText, Result};
use kitbag_ports::{Abilities, Caller, ClientId, Progress, Question, ToolLog};

catches! { caller, Broken::new;
    catches_a_caller_whose_id_changes: ChangesId => the_client_never_changes, breaks;
    catches_a_caller_that_makes_answers_up: MakesUp => a_question_beyond_its_abilities_is_refused, breaks;
    catches_a_caller_that_blocks_the_thread: Blocks => reports_do_not_wait_for_a_listener, hangs;
    catches_a_caller_that_reports_late: Late => progress_and_logs_arrive_in_order_before_the_result, breaks;
    catches_a_caller_that_falls_silent: FallsSilent => a_hang_up_fails_the_open_question, hangs;
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    ChangesId,
    MakesUp,
    Blocks,
    Late,
    FallsSilent,
}

#[derive(Clone)]
struct Broken(Flaw, RecordingCaller);

impl Broken {
    fn new(flaw: Flaw) -> Self {
        Self(flaw, RecordingCaller::attended())
    }
}

#[async_trait]
impl Caller for Broken {
    fn client(&self) -> ClientId {
        if self.0 == Flaw::ChangesId { ClientId::unique() } else { self.1.client() }
    }

    fn abilities(&self) -> Abilities {
        self.1.abilities()
    }

    fn progress(&self, progress: Progress) {
        let inner = self.1.clone();
        match self.0 {
            Flaw::Blocks => loop {
                thread::park();
            },
            Flaw::Late => drop(tokio::spawn(async move { inner.progress(progress) })),
            _ => inner.progress(progress),
        }
    }

    fn log(&self, line: ToolLog) {
        self.1.log(line);
    }

    async fn ask(&self, question: Question) -> Result<JsonText> {
        match (self.1.ask(question).await, self.0) {
            (Err(_), Flaw::MakesUp) => JsonText::parse("{}"),
            (Err(_), Flaw::FallsSilent) => pending().await,
            (answer, _) => answer,
        }
    }
}

#[async_trait]
impl CallerHarness for Broken {
    async fn caller(&self) -> Arc<dyn Caller> {
        Arc::new(self.clone())
    }

    async fn hang_up(&self) {
        self.1.leave();
    }
}

#[async_trait]
impl AttendedHarness for Broken {
    async fn question(&self) -> Question {
        self.1.question().await
    }

    async fn answer(&self, answer: JsonText) {
        self.1.answer(answer).await;
    }

    async fn finish(&self) -> Vec<Heard> {
        self.1.finish().await
    }
}
