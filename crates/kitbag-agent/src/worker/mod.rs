//! The loop: answer the open calls, ask the model, and save each step before the next.

mod calls;
mod reply;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use kitbag_core::Result;
use kitbag_engine::PreparedView;
use kitbag_ports::{
    model::{Cancellation, ModelProvider},
    sessions::{Additions, Happening, Run, RunState, Session, SessionEvent, Wait},
    wake::Job,
};

use crate::{Agent, Update, history::History, sessions::Lease, surface};

pub(crate) struct Worker<'a> {
    agent: &'a Agent,
    lease: Lease,
    /// The session's run, as it will next be saved.
    run: Run,
    view: PreparedView,
    history: History,
    model: Arc<dyn ModelProvider>,
    cancellation: Cancellation,
    /// The ids of the approval requests that the run has waited for, by call id.
    awaited: HashMap<String, String>,
    /// How many malformed replies have come in a row.
    malformed_replies: u32,
}

/// What one step added to the session. If `stop` is set, the run stops in that state.
#[derive(Default)]
struct Step {
    additions: Additions,
    happenings: Vec<Happening>,
    stop: Option<RunState>,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(agent: &'a Agent, lease: Lease, view: PreparedView, history: History) -> Self {
        let mut run = lease.session.run.clone().unwrap_or_else(|| Run::new(1, 0));
        let waits = match std::mem::replace(&mut run.state, RunState::Running) {
            RunState::Waiting(waits) => waits,
            _ => Vec::new(),
        };
        // Identical calls share one approval request, whose verdict applies to the first call. The others then ask
        // again.
        let mut requests = HashSet::new();
        let awaited = waits.into_iter().filter_map(|wait| match wait {
            Wait::Approval { call, request } if requests.insert(request.clone()) => Some((call, request)),
            _ => None,
        });
        // A sub-agent also spends the budgets of its ancestor sessions, and theirs are checked first.
        let ancestors = lease.session.ancestors.iter().rev();
        let accounts = ancestors.filter_map(|job| if let Job::Session(id) = job { Some(id) } else { None });
        let metered = |model, account| agent.sessions.meter(account).wrap(model, agent.price);
        Self {
            model: [&lease.session.id].into_iter().chain(accounts).fold(agent.model.clone(), metered),
            cancellation: agent.cancellation.child(),
            awaited: awaited.collect(),
            malformed_replies: 0,
            view: surface::fitted(view, agent.model.max_tools(), run.may_ask),
            agent,
            lease,
            run,
            history,
        }
    }

    /// Saves the opening event and messages, and then works until the run ends or waits.
    pub(crate) async fn work(mut self, opening: Happening, additions: Additions) -> Result<Session> {
        let (sessions, id, cancellation) =
            (&self.agent.sessions, self.lease.session.id.clone(), self.cancellation.clone());
        let watch = async {
            sessions.cancel_requested(&id).await;
            cancellation.cancel();
            std::future::pending().await
        };
        let steps = async {
            let mut step = Step { additions, happenings: vec![opening], stop: None };
            while self.save(step).await? {
                let open = self.history.open_calls();
                step = if open.is_empty() { self.reply().await? } else { self.answer(open).await? };
            }
            Ok(self.lease.session)
        };
        tokio::select! { session = steps => session, never = watch => never }
    }

    /// Saves a step as one write, and says whether the run goes on.
    async fn save(&mut self, step: Step) -> Result<bool> {
        let Step { mut additions, mut happenings, stop } = step;
        additions
            .events
            .extend(happenings.iter().map(|what| SessionEvent::new(self.run.number, what.clone())));
        self.lease.session.run = Some(self.run.clone());
        match stop.clone() {
            Some(state) => self.agent.sessions.stop(&mut self.lease, state, additions.clone()).await?,
            None => self.agent.sessions.save(&mut self.lease, additions.clone()).await?,
        }
        self.history.add(additions);
        let goes_on = stop.is_none();
        happenings.extend(stop.map(Happening::Stopped));
        happenings.iter().for_each(|what| self.show(Update::Saved(&self.lease.session, what)));
        Ok(goes_on)
    }

    fn show(&self, update: Update<'_>) {
        (self.agent.observer)(update);
    }
}
