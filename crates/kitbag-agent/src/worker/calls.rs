//! The tool step of a run: makes the open calls in parallel, each through the gate under a run-once key.

use std::{
    pin::pin,
    sync::{Arc, OnceLock},
};

use futures_util::{
    StreamExt,
    future::{Either, select},
    stream,
};
use kitbag_core::{ASK_TOOL, Error, ErrorCode, Input, JsonText, Result, ToolResult};
use kitbag_engine::{CallRequest, Intent, RunReceiver, ScriptRun, ScriptState};
use kitbag_ports::{
    Abilities, ApprovalRequest, Caller, ClientId, Origin, Progress, Question, QuestionKind, ToolLog,
    async_trait,
    sessions::{Ending, Happening, RunState, Wait},
    wake::Job,
};
use serde_json::json;
use url::Url;

use super::{Step, Worker};
use crate::{Update, history::OpenCall, sessions::approval_request, surface};

const PARALLEL_CALLS: usize = 8;

enum Outcome {
    Answer(ToolResult),
    Wait(Wait),
    /// The call's script was abandoned for a reason that the model can do nothing about.
    Fatal(Error),
}

impl Worker<'_> {
    /// Makes the open calls. Nothing is saved until all have returned; after a crash, their keys replay the same
    /// answers.
    pub(super) async fn answer(&mut self, open: Vec<OpenCall>) -> Result<Step> {
        // Calls that waited for approval go first, so that an identical new call cannot use up their approval.
        let (awaited, others): (Vec<_>, Vec<_>) =
            open.iter().partition(|open| self.awaited.contains_key(&open.id));
        let mut outcomes = Vec::new();
        for group in [awaited, others] {
            let calls: Vec<_> = group.iter().map(|open| self.call(open)).collect();
            outcomes.extend(
                group.into_iter().zip(stream::iter(calls).buffered(PARALLEL_CALLS).collect::<Vec<_>>().await),
            );
        }
        let (mut step, mut waits) = (Step::default(), Vec::new());
        let is_cancelled = self.cancellation.is_cancelled();
        let mut requests: Vec<_> = std::mem::take(&mut self.awaited).into_values().collect();
        for (open, outcome) in outcomes {
            let result = match outcome {
                Ok(Outcome::Answer(result)) => result,
                Ok(Outcome::Wait(wait)) if !is_cancelled => {
                    waits.push(wait);
                    continue;
                }
                Ok(Outcome::Wait(wait)) => {
                    requests.extend(approval_request(&wait).cloned());
                    ToolResult::failure("The user cancelled the task. This call did not run.")
                }
                Ok(Outcome::Fatal(error)) => return Err(error),
                // The model cannot fix a store failure, and the run-once key makes it safe to retry the call on resume.
                Err(error) if error.code() == ErrorCode::Store => return Err(error),
                Err(error) => ToolResult::from_error(&error),
            };
            step.additions.messages.push(
                open.answer(
                    surface::content(&result, self.agent.sessions.toolbox.limits()),
                    result.is_error(),
                ),
            );
            step.happenings
                .push(Happening::Answered { tool: open.call.name.clone(), is_error: result.is_error() });
        }
        for request in
            requests.iter().filter(|it| waits.iter().all(|wait| approval_request(wait) != Some(it)))
        {
            self.agent.sessions.withdraw(request).await;
        }
        if is_cancelled {
            step.stop = Some(RunState::Ended(Ending::Cancelled));
        } else if !waits.is_empty() {
            step.stop = Some(RunState::Waiting(waits));
        }
        Ok(step)
    }

    async fn call(&self, open: &OpenCall) -> Result<Outcome> {
        let toolbox = &self.agent.sessions.toolbox;
        let input = surface::input(&open.call, toolbox.limits())?;
        // A question is shown when the run stops for it.
        if !(self.run.may_ask && open.call.name == ASK_TOOL) {
            self.show(Update::Calling(&open.call));
        }
        // The gate uses an existing approval before it asks. So if it asks again about a decided request, the decision
        // was no.
        let was_denied = match self.awaited.get(&open.id) {
            Some(request) => self.agent.sessions.is_decided(&self.lease.session.id, request).await?,
            None => false,
        };
        match self.send_through_gate(open, input.clone(), was_denied).await? {
            Some(outcome) => Ok(outcome),
            None => self.send_through_gate(open, input, true).await?.ok_or_else(|| {
                Error::new(ErrorCode::NotApproved, format!("`{}` was not approved", open.call.name))
            }),
        }
    }

    /// Sends a call through the gate. Returns `None` if the call's approval request was decided before it could be read
    /// back.
    async fn send_through_gate(
        &self,
        open: &OpenCall,
        input: Input,
        was_denied: bool,
    ) -> Result<Option<Outcome>> {
        let toolbox = &self.agent.sessions.toolbox;
        let caller = Arc::new(SessionCaller {
            user: self.agent.caller.clone(),
            who: format!("session {}", self.lease.session.id).into(),
            was_denied,
            root: self.view.workspace().and_then(|it| Url::from_file_path(it.folder()).ok()),
            unanswered: OnceLock::new(),
        });
        let (tools, receiver) = (self.view.own_tools().asking(self.run.may_ask), RunReceiver::default());
        let outcome = match self
            .unless_cancelled(tools.interpret(&open.call.name, input, caller.clone()))
            .await
        {
            Ok(Intent::Ask(question)) => {
                return Ok(Some(Outcome::Wait(Wait::Answer { call: open.id.clone(), question })));
            }
            Ok(Intent::Answered(result)) => Ok(result),
            Ok(Intent::Call(request)) => {
                self.view
                    .call(self.keyed(request, open)?.with_caller(caller.clone()).reporting_run_to(&receiver))
                    .await
            }
            Ok(Intent::Request(request)) => {
                self.unless_cancelled(self.view.request_as_result(request.with_caller(caller.clone()))).await
            }
            Err(error) => Err(error),
        };
        // An unfinished script run resumes when its call is repeated under the same key.
        match receiver.take().filter(|_| !self.cancellation.is_cancelled()) {
            Some(run) if run.state == ScriptState::Waiting => {
                return Ok(Some(Outcome::Wait(Wait::Run {
                    call: open.id.clone(),
                    run: run.id,
                    waits: run.waits,
                })));
            }
            Some(ScriptRun { state: ScriptState::Abandoned, error: Some(fault), .. }) => {
                return Ok(Some(Outcome::Fatal(fault.into())));
            }
            _ => {}
        }
        match (outcome, caller.unanswered.get()) {
            (Err(error), Some(asked)) if error.code() == ErrorCode::NotApproved => {
                let pending = toolbox.approvals().await?.into_iter().find(|pending| {
                    let left = &pending.request;
                    (&left.action, &left.input, &left.loadout, &left.run)
                        == (&asked.action, &asked.input, &asked.loadout, &asked.run)
                });
                let Some(pending) = pending else { return Ok(None) };
                self.agent.sessions.note_request(&self.lease.session.id, &pending).await?;
                Ok(Some(Outcome::Wait(Wait::Approval { call: open.id.clone(), request: pending.id })))
            }
            (outcome, _) => outcome.map(Outcome::Answer).map(Some),
        }
    }

    /// Drops `work` if the task is cancelled first. Not for calls with a run-once key, which must not be dropped: the
    /// gate cancels those.
    async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        match select(pin!(work), pin!(self.cancellation.cancelled())).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right(_) => Err(Error::new(ErrorCode::Cancelled, "the user cancelled the task")),
        }
    }

    fn keyed(&self, request: CallRequest, open: &OpenCall) -> Result<CallRequest> {
        let (session, mut origin) = (&self.lease.session, Origin::default());
        origin.session = Some(session.id.to_string());
        origin.run = Some(self.run.number.to_string());
        origin.agent = Some(session.model.clone());
        origin.ancestors =
            session.ancestors.iter().cloned().chain([Job::Session(session.id.clone())]).collect();
        let key = format!("{}-{}", session.id, open.id).parse()?;
        Ok(request.with_key(key).with_origin(origin).cancelled_by(self.cancellation.cancelled()))
    }
}

/// Forwards to the user's caller under the session's name, and remembers an approval request that nobody answered.
struct SessionCaller {
    user: Arc<dyn Caller>,
    who: Arc<str>,
    was_denied: bool,
    /// The workspace, which stands in for the user's own roots.
    root: Option<Url>,
    unanswered: OnceLock<ApprovalRequest>,
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl Caller for SessionCaller {
    fn client(&self) -> ClientId {
        self.user.client()
    }

    fn who(&self) -> Arc<str> {
        self.who.clone()
    }

    fn approver(&self) -> Arc<str> {
        self.user.approver()
    }

    fn channel(&self) -> kitbag_ports::Channel {
        self.user.channel()
    }

    fn trace(&self) -> Option<kitbag_ports::TraceContext> {
        self.user.trace()
    }

    async fn approve(&self, request: &ApprovalRequest) -> Option<bool> {
        // Requests from the session's scripts and sub-agents pass through here too, but those track their own denials.
        let is_own = request.run.is_none() && request.who == self.who;
        let verdict = if self.was_denied && is_own { Some(false) } else { self.user.approve(request).await };
        if verdict.is_none() && is_own {
            self.unanswered.get_or_init(|| request.clone());
        }
        verdict
    }

    async fn ask_person(&self, question: &str) -> Option<String> {
        self.user.ask_person(question).await
    }

    fn abilities(&self) -> Abilities {
        let mut abilities = self.user.abilities();
        abilities.roots = self.root.as_ref().map(|_| JsonText::from_value(&json!({}))).or(abilities.roots);
        abilities
    }

    fn is_sole(&self) -> bool {
        self.user.is_sole()
    }

    fn standing(&self) -> Option<Arc<dyn Caller>> {
        self.user.standing().filter(|_| self.root.is_none())
    }

    fn progress(&self, progress: Progress) {
        self.user.progress(progress);
    }

    fn log(&self, line: ToolLog) {
        self.user.log(line);
    }

    async fn ask(&self, question: Question) -> Result<JsonText> {
        match self.root.as_ref().filter(|_| question.kind == QuestionKind::Roots) {
            Some(root) => Ok(JsonText::from_value(&json!({ "roots": [{ "uri": root.as_str() }] }))),
            None => self.user.ask(question).await,
        }
    }
}
