//! One step of the tools: the open calls, in parallel, each through the gate under a run-once key.

use std::sync::{Arc, OnceLock};

use futures_util::{StreamExt, stream};
use kitbag_core::{ErrorCode, JsonText, Result, ToolResult};
use kitbag_engine::{CallRequest, Intent};
use kitbag_ports::{
    Abilities, ApprovalRequest, Caller, ClientId, Origin, Progress, Question, ToolLog, async_trait,
    sessions::{Ending, Happening, RunState, Wait},
};

use super::{Step, Worker};
use crate::{Update, history::OpenCall, surface};

const AT_ONCE: usize = 8;

enum Outcome {
    Answer(ToolResult),
    Wait(Wait),
}

impl Worker<'_> {
    /// Nothing is saved until all have come back. After a crash, their keys give the same answers again.
    pub(super) async fn answer(&self, open: Vec<OpenCall>) -> Result<Step> {
        let calls: Vec<_> = open.iter().map(|open| self.call(open)).collect();
        let outcomes: Vec<_> = stream::iter(calls).buffered(AT_ONCE).collect().await;
        let (mut step, mut waits) = (Step::default(), Vec::new());
        for (open, outcome) in open.iter().zip(outcomes) {
            let result = match outcome {
                Ok(Outcome::Answer(result)) => result,
                Ok(Outcome::Wait(wait)) if !self.cancellation.is_cancelled() => {
                    waits.push(wait);
                    continue;
                }
                Ok(Outcome::Wait(_)) => {
                    ToolResult::failure("The user cancelled the task. This call did not run.")
                }
                // The model can do nothing about the store, and the call's key lets it be asked again.
                Err(error) if error.code() == ErrorCode::Store => return Err(error),
                Err(error) => ToolResult::from_error(&error),
            };
            step.additions.messages.push(open.answer(surface::content(&result), result.is_error()));
            step.happenings
                .push(Happening::Answered { tool: open.call.name.clone(), is_error: result.is_error() });
        }
        step.stop = match self.cancellation.is_cancelled() {
            true => Some(RunState::Ended(Ending::Cancelled)),
            false => (!waits.is_empty()).then_some(RunState::Waiting(waits)),
        };
        Ok(step)
    }

    async fn call(&self, open: &OpenCall) -> Result<Outcome> {
        self.show(Update::Calling(&open.call));
        let toolbox = &self.agent.sessions.toolbox;
        let input = surface::input(&open.call, toolbox.limits())?;
        if self.run.may_ask && open.call.name == surface::ASK_TOOL {
            return Ok(Outcome::Wait(Wait::Answer {
                call: open.id.clone(),
                question: surface::question(input)?,
            }));
        }
        // The gate spends an approval before it asks, so it asks about a request that is gone only after a no.
        let was_denied = match self.awaited.get(&open.id) {
            Some(request) => toolbox.approvals().await?.iter().all(|pending| pending.id != *request),
            None => false,
        };
        let caller = Arc::new(OnBehalf {
            user: self.agent.caller.clone(),
            who: format!("session {}", self.lease.session.id).into(),
            was_denied,
            unanswered: OnceLock::new(),
        });
        let request = match self.view.interpret(&open.call.name, input, &*caller).await? {
            Intent::Answered(result) => return Ok(Outcome::Answer(result)),
            Intent::Call(request) => self.keyed(request, open)?.with_caller(caller.clone()),
        };
        match (self.view.call(request).await, caller.unanswered.get()) {
            (Err(error), Some(asked)) if error.code() == ErrorCode::NotApproved => {
                let pending = toolbox.approvals().await?.into_iter().find(|pending| {
                    let left = &pending.request;
                    (&left.action, &left.input, &left.loadout)
                        == (&asked.action, &asked.input, &asked.loadout)
                });
                let request = pending.ok_or(error)?.id;
                Ok(Outcome::Wait(Wait::Approval { call: open.id.clone(), request }))
            }
            (outcome, _) => outcome.map(Outcome::Answer),
        }
    }

    fn keyed(&self, request: CallRequest, open: &OpenCall) -> Result<CallRequest> {
        let (session, mut origin) = (&self.lease.session, Origin::default());
        origin.session = Some(session.id.to_string());
        origin.run = Some(self.run.number.to_string());
        origin.agent = Some(session.model.clone());
        let key = format!("{}-{}", session.id, open.id).parse()?;
        Ok(request.with_key(key).with_origin(origin).cancelled_by(self.cancellation.cancelled()))
    }
}

/// The user's caller, under the session's name. It notes an approval that nobody was there to give.
struct OnBehalf {
    user: Arc<dyn Caller>,
    who: Arc<str>,
    was_denied: bool,
    unanswered: OnceLock<ApprovalRequest>,
}

#[async_trait]
impl Caller for OnBehalf {
    fn client(&self) -> ClientId {
        self.user.client()
    }

    fn who(&self) -> Arc<str> {
        self.who.clone()
    }

    async fn approve(&self, request: &ApprovalRequest) -> Option<bool> {
        let verdict = if self.was_denied { Some(false) } else { self.user.approve(request).await };
        if verdict.is_none() {
            self.unanswered.get_or_init(|| request.clone());
        }
        verdict
    }

    fn abilities(&self) -> Abilities {
        self.user.abilities()
    }

    fn is_sole(&self) -> bool {
        self.user.is_sole()
    }

    fn standing(&self) -> Option<Arc<dyn Caller>> {
        self.user.standing()
    }

    fn progress(&self, progress: Progress) {
        self.user.progress(progress);
    }

    fn log(&self, line: ToolLog) {
        self.user.log(line);
    }

    async fn ask(&self, question: Question) -> Result<JsonText> {
        self.user.ask(question).await
    }
}
