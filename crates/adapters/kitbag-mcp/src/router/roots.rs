//! A legacy server that asks for roots by itself, outside any call.
//!
//! Such a server asks right after its handshake, and refuses calls until it has taken the answer in. So
//! calls wait for that, and a client that can be reached only during a call is asked during one.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use kitbag_ports::Caller;
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

/// How long calls wait for the client's answer.
const ANSWER_TIME: Duration = Duration::from_secs(5);
/// How long they wait for a server to ask again, once it is told that its roots have changed.
const ASKING_TIME: Duration = Duration::from_secs(1);

/// How far a server has come with its roots.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// It has not asked outside a call.
    Unwanted,
    /// Its question or the answer is on the way. Calls wait until then at the latest.
    Awaited(Instant),
    /// It asked, and nobody could answer.
    Unanswered,
    /// It was sent the answer at this time.
    Answered(Instant),
    /// Calls have nothing to wait for.
    Settled,
}

pub(crate) struct Roots {
    stage: watch::Sender<Stage>,
    /// Whose call the question is put to, if the client cannot be reached otherwise.
    caller: Mutex<Option<Arc<dyn Caller>>>,
}

impl Roots {
    pub(super) fn new(caller: Option<Arc<dyn Caller>>) -> Self {
        Self { stage: watch::Sender::new(Stage::Unwanted), caller: Mutex::new(caller) }
    }

    pub(super) fn caller(&self) -> Option<Arc<dyn Caller>> {
        self.caller.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn ask_through(&self, caller: &Arc<dyn Caller>) {
        *self.caller.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::clone(caller));
    }

    pub(super) fn note_question(&self) {
        self.stage.send_replace(Stage::Awaited(Instant::now() + ANSWER_TIME));
    }

    pub(super) fn note_answer(&self, has_roots: bool) {
        self.stage.send_replace(if has_roots { Stage::Answered(Instant::now()) } else { Stage::Unanswered });
    }

    /// A server that has asked before will ask again.
    pub(crate) fn note_change(&self) {
        if *self.stage.borrow() != Stage::Unwanted {
            self.stage.send_replace(Stage::Awaited(Instant::now() + ASKING_TIME));
        }
    }

    /// Ends the wait for `stage`, unless another has begun.
    pub(crate) fn settle(&self, stage: Stage) {
        self.stage.send_if_modified(|now| *now == stage && std::mem::replace(now, Stage::Settled) == stage);
    }

    /// The stage, once nothing is awaited.
    pub(crate) async fn wait(&self) -> Stage {
        loop {
            let stage = *self.stage.borrow();
            let Stage::Awaited(deadline) = stage else { return stage };
            if timeout_at(deadline, self.stage.subscribe().wait_for(|now| *now != stage)).await.is_err() {
                self.settle(stage);
            }
        }
    }
}
