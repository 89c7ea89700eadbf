//! Running a script through a view, as `toolbox_run` and the command line do.

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use kitbag_core::{
    ActionId, Error, ErrorCode, Input, RUN_TOOL, Remedy, Result, RunId, RunOnceKey, ToolResult,
};
use kitbag_ports::{CallKind, Caller, Manifest, Origin, Unattended, wake::Job};

use super::{
    Launch, RunTerms, ScriptRun, ScriptState, ScriptWait, Warrant, answer,
    record::{RunRecord, Stored, unknown_run},
    retention,
};
use crate::{PreparedView, audit::Found, state};

/// How long a poll waits for a run that it has resumed.
const POLL_WAIT: Duration = Duration::from_secs(1);

/// A script to run, or a run to resume.
#[must_use]
pub struct ScriptRequest {
    work: Work,
    input: Input,
    caller: Arc<dyn Caller>,
    key: Option<RunOnceKey>,
    origin: Origin,
    warrant: Warrant,
    interrupted: Option<BoxFuture<'static, ()>>,
    held: Option<Arc<dyn Send + Sync>>,
    terms: RunTerms,
}

enum Work {
    Code(Arc<str>),
    Resume(RunId),
}

/// The state in which a run has stopped.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ScriptAnswer {
    /// The run, whole.
    pub run: ScriptRun,
    /// What `toolbox_run` gives for it, within the loadout's budget and fence.
    pub result: ToolResult,
}

impl ScriptRequest {
    /// A new run of the body of an async function.
    pub fn new(code: impl Into<Arc<str>>) -> Self {
        Self::of(Work::Code(code.into()))
    }

    /// A new run that gives a task to the built-in agent, which may ask questions. Its value is the agent's answer.
    pub fn of_task(task: &str) -> Self {
        let mut input = Input::default();
        input.set("task", task.into());
        Self::new("return await agent(input.task, { mayAsk: true })").with_input(input)
    }

    /// Resumes a run, once no other process has it. No call is repeated. A run that has ended is returned as it is.
    pub fn resume(run: RunId) -> Self {
        Self::of(Work::Resume(run))
    }

    fn of(work: Work) -> Self {
        Self {
            work,
            input: Default::default(),
            caller: Arc::new(Unattended),
            key: Default::default(),
            origin: Default::default(),
            warrant: Warrant::Owner,
            interrupted: Default::default(),
            held: Default::default(),
            terms: Default::default(),
        }
    }

    /// Sets a new run's `input`.
    pub fn with_input(self, input: Input) -> Self {
        Self { input, ..self }
    }

    /// Says who makes its calls, and who is asked for approvals.
    pub fn with_caller(self, caller: Arc<dyn Caller>) -> Self {
        Self { caller, ..self }
    }

    /// Makes this the only run of `key` within its loadout. A later request with that key resumes the run, or gets its outcome.
    pub fn with_key(self, key: RunOnceKey) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Stops the run when `interrupted` is ready, once its calls under way have ended. The run can be resumed. Dropping
    /// the future that runs it does the same.
    pub fn interrupted_by(self, interrupted: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { interrupted: Some(interrupted.boxed()), ..self }
    }

    /// Only stores a new run, for a [worker](crate::Worker) to begin.
    pub fn detached(mut self) -> Self {
        self.terms.is_detached = true;
        self
    }

    /// Says that an agent wrote the script, and not the user. It then needs a loadout with `scripts`.
    pub fn by_an_agent(self) -> Self {
        Self { warrant: Warrant::Scripts, ..self }
    }

    /// The same request, as a model's call of `toolbox_run`.
    pub(crate) fn for_agent(
        self,
        caller: Arc<dyn Caller>,
        key: Option<RunOnceKey>,
        origin: Origin,
        interrupted: Option<BoxFuture<'static, ()>>,
        held: Option<Arc<dyn Send + Sync>>,
        terms: RunTerms,
    ) -> Self {
        Self { caller, key, origin, interrupted, held, terms, ..self.by_an_agent() }
    }
}

impl PreparedView {
    /// Runs a script until it ends or waits. Each of its calls passes the gate, on this view.
    ///
    /// A script that fails is reported in the answer, and is not an error. Only a run that began under the same loadout
    /// can be resumed, and it keeps the view that it began with.
    pub async fn run_script(&self, request: ScriptRequest) -> Result<ScriptAnswer> {
        let newest = self.0.toolbox.manifest().await?;
        let caller = request.caller.clone();
        let mut shown = request.input.clone();
        match &request.work {
            Work::Code(code) => shown.set("code", (**code).into()),
            Work::Resume(run) => shown.set("run", run.as_str().into()),
        }
        let mut entry = self.audit_entry(&newest, CallKind::Own, RUN_TOOL, &*caller).with_input(&shown);
        entry.name(RUN_TOOL, request.key.as_ref());
        entry.begin(Found { name: Some(RUN_TOOL), ..Found::default() });
        let outcome = async {
            let terms = request.terms.clone();
            let run = self.advance(request, &newest).await?;
            terms.report(&run);
            entry.in_run(&run.id);
            let whole = answer::as_result(&run);
            if whole.is_error() {
                entry.tool_failed(Some(&whole));
            }
            Ok(ScriptAnswer { result: answer::present(self, &run, whole, &*caller).await?, run })
        };
        let outcome = outcome.await;
        entry.close(outcome.as_ref().map(|answer| answer.result.as_json()));
        outcome
    }

    async fn advance(&self, request: ScriptRequest, newest: &Manifest) -> Result<ScriptRun> {
        let ScriptRequest { work, input, caller, key, origin, warrant, interrupted, held, terms } = request;
        // The view is frozen, while its loadout may have been deleted or have lost `scripts` since.
        let exists = self.0.grants.name().is_none_or(|name| state::loadout(newest, name).is_ok());
        let may_write = warrant == Warrant::Owner || self.allows_scripts(newest);
        if !exists {
            return Err(self.unknown(RUN_TOOL));
        }
        let mut launch = Launch::new(self.clone(), caller, warrant);
        (launch.key, launch.origin, launch.interrupted, launch.held, launch.terms) =
            (key, origin, interrupted.map(FutureExt::shared), held, terms);
        match work {
            Work::Code(code) if may_write => {
                if launch.terms.is_detached {
                    self.0.toolbox.0.script_host.check_syntax(&code, self.0.toolbox.limits()).await?;
                }
                let begun = launch.find_begun(&code, &input).await?;
                launch.begin_or_go_on(code, input, begun).await
            }
            Work::Code(_) => Err(Error::new(ErrorCode::Forbidden, "the loadout does not grant scripts")
                .with_hint("call your actions one by one, or ask the user to grant `scripts`")),
            Work::Resume(id) => {
                let record = self.reachable_run(&id, may_write).await?;
                launch.answer_remote_callers_early();
                match record.outermost() {
                    Job::Run(outermost) if !record.status.has_ended() => {
                        launch.go_on(&self.reachable_run(&outermost, may_write).await?.id).await
                    }
                    Job::Session(session) if !record.status.has_ended() => {
                        Err(Error::new(ErrorCode::Usage, format!("run {id} is a part of session {session}"))
                            .with_remedy(Remedy::ResumeSession(session)))
                    }
                    _ => launch.go_on(&id).await,
                }
            }
        }
    }

    /// The record of a run that began under this view's loadout. A caller who may not write scripts reaches only the
    /// runs of actions that the view has.
    async fn reachable_run(&self, id: &RunId, may_write: bool) -> Result<RunRecord> {
        let record = Stored::get(&self.0.toolbox, id).await?.record;
        let is_own = record.grants.scope_of(record.person.as_ref()) == self.scope();
        let is_reachable = is_own && self.reaches_as(record.action.as_ref(), &record.ancestors, may_write);
        if is_reachable { Ok(record) } else { Err(unknown_run(id)) }
    }

    fn reaches_as(&self, action: Option<&ActionId>, ancestors: &[Job], may_write: bool) -> bool {
        let is_granted =
            ancestors.is_empty() && action.is_some_and(|action| self.get(action.as_str()).is_some());
        // A sub-agent shares its caller's loadout, and must not reach its caller's runs.
        self.0.lineage.is_empty() && (may_write || is_granted)
    }

    /// Whether an agent with this view of a named loadout could have begun `run`.
    pub fn reaches(&self, run: &ScriptRun) -> bool {
        run.loadout.is_some()
            && (run.loadout.as_ref(), &run.person) == (self.0.grants.name(), &self.0.person)
            && self.reaches_as(run.action.as_ref(), &run.ancestors, self.loadout().scripts)
    }

    /// One run, if an agent with this view could have begun it.
    pub async fn script_run(&self, id: &RunId) -> Result<ScriptRun> {
        self.reachable_run(id, self.loadout().scripts).await?;
        self.0.toolbox.script_run(id).await
    }

    /// Cancels a run that [`Self::script_run`] gives, and records that.
    pub async fn cancel_run(&self, id: &RunId, caller: &dyn Caller) -> Result<ScriptRun> {
        let name = format!("toolbox.cancel_run:{id}");
        let entry = self.audit_entry(&*self.0.toolbox.manifest().await?, CallKind::Own, &name, caller);
        let cancelled =
            async { self.0.toolbox.cancel_script_run(&self.script_run(id).await?.id).await }.await;
        entry.close(cancelled.as_ref().map(|run| run.to_answer()).as_ref().map_err(|error| *error));
        cancelled
    }

    /// [`Self::script_run`], for a caller that polls. A run that can go on is advanced here, so that no worker is needed. Once it
    /// has ended, the answer's result is what the call that began it would have given.
    pub async fn poll_run(&self, id: &RunId, caller: Arc<dyn Caller>) -> Result<ScriptAnswer> {
        let (toolbox, mut run) = (&self.0.toolbox, self.script_run(id).await?);
        if run.waits.contains(&ScriptWait::Worker) || run.state == ScriptState::Abandoned {
            Launch::wake(toolbox, id, Some(POLL_WAIT)).await?;
            run = toolbox.script_run(id).await?;
        }
        if run.state.has_ended() {
            toolbox
                .0
                .records
                .write(retention::forget_same_call(&Stored::get(toolbox, id).await?.record))
                .await?;
        }
        let result = match run.action.as_ref().filter(|_| run.state == ScriptState::Done) {
            Some(action) => self.result_of(action, &run, caller).await?,
            None => answer::present(self, &run, answer::as_result(&run), &*caller).await?,
        };
        Ok(ScriptAnswer { run, result })
    }
}
