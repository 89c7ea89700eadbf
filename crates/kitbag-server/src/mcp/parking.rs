//! Keeps a call running while a modern client fetches the answers to its questions.
//!
//! The client gets `input_required` and a `requestState`. The state is a random handle to the call, which stays in this
//! process. So there is nothing in the state to read or alter, and it is valid for one retry.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use kitbag_core::{Error, ErrorCode, JsonText, ObjectWriter, Result};
use kitbag_ports::Question;
use kitbag_wire::{RpcError, code};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    time::{sleep, timeout},
};

use super::{
    caller::{OpenCall, gone, method_of},
    once::CancelGuard,
    panicked, refusal,
    request::ToolRequest,
};
use crate::{nonce::nonce, task::Task};

/// How long a parked call waits for its retry.
const RETRY_TIMEOUT: Duration = Duration::from_secs(600);
/// The most calls that one client can have parked.
const MAX_PARKED: usize = 1024;
/// How long to wait for more questions. Those that a server sends together arrive one by one, and would each cost a round trip.
const BATCH_WINDOW: Duration = Duration::from_millis(5);

/// A retry's `inputResponses`.
pub(super) type Answers = HashMap<String, JsonText>;
type Outcome = Result<JsonText, RpcError>;

/// The questions of one call that have no answer yet.
#[derive(Default)]
pub(super) struct Questions {
    state: Mutex<QuestionState>,
    asked: Notify,
}

#[derive(Default)]
struct QuestionState {
    open: Vec<Open>,
    count: u64,
    /// Answers that came with the first request, from a client that knew what the tool would ask.
    early: Answers,
}

struct Open {
    key: String,
    request: JsonText,
    reply: oneshot::Sender<JsonText>,
}

impl Questions {
    /// Asks a question under the tool's own key, if it has one that is free, and otherwise under a generated key.
    pub(super) async fn ask(&self, mut question: Question) -> Result<JsonText> {
        let mut key = question.key.take();
        let request = ObjectWriter::default().with("method", method_of(&question)?);
        let request = request.with("params", &question.params).finish();
        let (reply, answer) = oneshot::channel();
        {
            let mut state = self.state.lock();
            if let Some(early) = key.as_ref().and_then(|key| state.early.remove(key)) {
                return Ok(early);
            }
            let key = loop {
                match key.filter(|key| state.open.iter().all(|open| open.key != *key)) {
                    Some(free) => break free,
                    None => state.count += 1,
                }
                key = Some(format!("input-{}", state.count));
            };
            state.open.push(Open { key, request, reply });
        }
        self.asked.notify_one();
        answer.await.map_err(|_| gone())
    }

    pub(super) fn answer_early(&self, answers: Answers) {
        self.state.lock().early = answers;
    }

    /// Delivers the answers. An answer without a question is ignored, and a question without an answer stays open.
    pub(super) fn answer(&self, mut answers: Answers) {
        let mut state = self.state.lock();
        for open in std::mem::take(&mut state.open) {
            match answers.remove(&open.key) {
                Some(answer) => drop(open.reply.send(answer)),
                None => state.open.push(open),
            }
        }
        if !state.open.is_empty() {
            self.asked.notify_one();
        }
    }

    /// The `inputRequests`, unless the tool has withdrawn them all.
    fn requests(&self) -> Option<JsonText> {
        let mut state = self.state.lock();
        state.open.retain(|open| !open.reply.is_closed());
        let add = |writer: ObjectWriter, open: &Open| writer.with(&open.key, &open.request);
        (!state.open.is_empty()).then(|| state.open.iter().fold(ObjectWriter::default(), add).finish())
    }
}

/// A call that may outlive the request that started it. Dropping this cancels the call, unless it has a run-once key.
pub(super) struct Running {
    asked: Arc<ToolRequest>,
    work: BoxFuture<'static, Outcome>,
    /// Whether `work` only awaits a spawned task, which keeps running while `work` is not polled.
    is_spawned: bool,
    pub(super) cancel_guard: Option<CancelGuard>,
    pub(super) call: OpenCall,
}

impl Running {
    pub(super) fn new(
        asked: Arc<ToolRequest>,
        call: OpenCall,
        cancel_guard: Option<CancelGuard>,
        work: BoxFuture<'static, Outcome>,
    ) -> Self {
        Self { asked, work, is_spawned: false, cancel_guard, call }
    }

    /// Runs the call until it has a result, or parks it when it has questions.
    pub(super) async fn advance(mut self, parking: &Arc<Parking>) -> Outcome {
        let Some(questions) = self.call.questions() else { return self.work.await };
        let requests = loop {
            tokio::select! {
                biased;
                outcome = &mut self.work => return outcome,
                () = questions.asked.notified() => {}
            }
            if let Ok(outcome) = timeout(BATCH_WINDOW, &mut self.work).await {
                return outcome;
            }
            if let Some(requests) = questions.requests() {
                break requests;
            }
        };
        let state = parking.park(self.detached()).map_err(|error| refusal(code::INTERNAL_ERROR, &error))?;
        let result = ObjectWriter::default().with("resultType", "input_required");
        Ok(result.with("inputRequests", &requests).with("requestState", &state).finish())
    }

    fn detached(self) -> Self {
        self.call.stop_reporting();
        if self.is_spawned {
            return self;
        }
        let task = Task::spawn(self.work);
        let work = Box::pin(async move { task.join().await.map_err(|_| panicked())? });
        Self { work, is_spawned: true, ..self }
    }
}

/// One client's parked calls by `requestState`, each with the task that expires it.
#[derive(Default)]
pub(super) struct Parking(Mutex<HashMap<String, (Running, Task)>>);

impl Parking {
    fn park(self: &Arc<Self>, running: Running) -> Result<String> {
        let state = nonce()?;
        let mut parked = self.0.lock();
        if parked.len() >= MAX_PARKED {
            let message = format!("the call was cancelled, because {MAX_PARKED} others wait for input");
            return Err(Error::new(ErrorCode::LimitExceeded, message).with_hint("answer those first"));
        }
        let (parking, expired) = (Arc::downgrade(self), state.clone());
        let expiry = Task::spawn(async move {
            sleep(RETRY_TIMEOUT).await;
            drop(parking.upgrade().and_then(|parking| parking.0.lock().remove(&expired)));
        });
        parked.insert(state.clone(), (running, expiry));
        Ok(state)
    }

    /// Takes the call that `state` stands for. A retry that asks for something else leaves it parked.
    pub(super) fn resume(&self, state: &str, asked: &ToolRequest) -> Result<Running, RpcError> {
        // Comparing large arguments takes too long to do under the lock.
        let first = self.0.lock().get(state).map(|(running, _)| Arc::clone(&running.asked));
        let found = first.filter(|first| first.is_same(asked)).and_then(|_| self.0.lock().remove(state));
        found.map(|(running, _)| running).ok_or_else(|| {
            let message = "the requestState is unknown, expired, used, or that of another request\n\
                           hint: send the request again without it; the first may have run in part";
            RpcError::new(code::INVALID_PARAMS, message)
        })
    }

    pub(super) fn cancel_all(&self) {
        let parked = std::mem::take(&mut *self.0.lock());
        drop(parked);
    }
}
