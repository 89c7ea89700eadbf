//! A legacy server that asks for roots by itself, outside any call.
//!
//! Such a server asks right after its handshake, and refuses calls until it has processed the answer. So calls wait for
//! that. A client that can be reached only during a call is asked during one.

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
/// How long calls wait for a server to ask again, after it is told that its roots have changed.
const ASKING_TIME: Duration = Duration::from_secs(1);

/// How far a server has come with its roots.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// The server has not asked outside a call.
    Unwanted,
    /// The question or its answer is on the way. Calls wait for it until this deadline.
    Awaited(Instant),
    /// The server asked, and nobody could answer.
    Unanswered,
    /// The server was sent the answer at this time.
    Answered(Instant),
    /// Calls have nothing to wait for.
    Settled,
}

pub(crate) struct Roots {
    stage: watch::Sender<Stage>,
    /// The caller to ask, if the client can be reached only through a call.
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

    /// Notes that the roots have changed. A server that has asked before will ask again, so calls wait for that.
    pub(crate) fn note_change(&self) {
        if *self.stage.borrow() != Stage::Unwanted {
            self.stage.send_replace(Stage::Awaited(Instant::now() + ASKING_TIME));
        }
    }

    /// Moves to `Settled`, unless the stage has changed from `stage` meanwhile.
    pub(crate) fn settle(&self, stage: Stage) {
        self.stage.send_if_modified(|current| {
            let is_same = *current == stage;
            if is_same {
                *current = Stage::Settled;
            }
            is_same
        });
    }

    /// Waits until the stage is no longer `Awaited`, and returns it.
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
