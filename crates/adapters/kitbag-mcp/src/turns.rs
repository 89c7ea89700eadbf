//! Makes the calls of different clients take turns, on a link where a server's question does not say which call it is
//! for.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use kitbag_ports::{Caller, ClientId};
use tokio::sync::{Notify, oneshot};

/// How long an unanswered question may keep another party waiting. That leaves most of a call's usual timeout.
const QUESTION_TIMEOUT: Duration = Duration::from_secs(20);

/// Callers that may see each other's questions and logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Party(ClientId);

impl Party {
    /// Many people can stand behind one client, and then each of its calls is a party of its own.
    pub(crate) fn of(caller: &dyn Caller) -> Self {
        Self(if caller.is_sole() { caller.client() } else { ClientId::unique() })
    }
}

#[derive(Clone, Copy)]
struct Claim {
    party: Party,
    can_answer: bool,
}

#[derive(Default)]
struct State {
    last_ticket: u64,
    queue: BTreeMap<u64, (Claim, oneshot::Sender<()>)>,
    /// How many calls each party has in flight.
    in_flight: HashMap<Party, usize>,
    /// How many of those can answer a question.
    answering: usize,
}

impl State {
    /// Admits from the front only, so that a busy client cannot starve another.
    fn advance(&mut self) {
        while let Some(first) = self.queue.first_entry() {
            let Claim { party, can_answer } = first.get().0;
            let is_alone = self.in_flight.len() == usize::from(self.in_flight.contains_key(&party));
            if !is_alone && (can_answer || self.answering > 0) {
                return;
            }
            *self.in_flight.entry(party).or_default() += 1;
            self.answering += usize::from(can_answer);
            let _ = first.remove().1.send(());
        }
    }
}

/// The queue in front of one server.
#[derive(Clone, Default)]
pub(crate) struct Turns {
    state: Arc<Mutex<State>>,
    queued: Arc<Notify>,
}

impl Turns {
    /// Waits until the call can run with no risk that a question reaches a party whose call did not cause it.
    pub(crate) async fn take(&self, party: Party, can_answer: bool) -> Turn {
        let (claim, (admit, admitted)) = (Claim { party, can_answer }, oneshot::channel());
        let turn = {
            let mut state = self.lock();
            state.last_ticket += 1;
            let ticket = state.last_ticket;
            state.queue.insert(ticket, (claim, admit));
            state.advance();
            Turn { turns: self.clone(), ticket, claim }
        };
        self.queued.notify_waiters();
        let _ = admitted.await;
        turn
    }

    /// Resolves once [`QUESTION_TIMEOUT`] has passed and another party is waiting in the queue. A slow person cannot be told
    /// from a client that has gone, so a question times out only if it holds somebody up.
    pub(crate) async fn overdue(&self) {
        tokio::time::sleep(QUESTION_TIMEOUT).await;
        loop {
            let queued = self.queued.notified();
            if !self.lock().queue.is_empty() {
                return;
            }
            queued.await;
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A place in the queue, and then among the calls in flight, for as long as it is held.
pub(crate) struct Turn {
    turns: Turns,
    ticket: u64,
    claim: Claim,
}

impl Drop for Turn {
    fn drop(&mut self) {
        let (mut state, Claim { party, can_answer }) = (self.turns.lock(), self.claim);
        if state.queue.remove(&self.ticket).is_none() {
            state.answering -= usize::from(can_answer);
            if let Some(calls @ 2..) = state.in_flight.remove(&party) {
                state.in_flight.insert(party, calls - 1);
            }
        }
        state.advance();
    }
}
