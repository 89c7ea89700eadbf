//! Running a script through a view, as `toolbox_run` and the command line do.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};
use kitbag_core::{Input, RUN_TOOL, Result, RunId, RunOnceKey, ToolResult};
use kitbag_ports::{CallKind, Caller, Manifest, Origin, Unattended};

use super::{
    Launch, ScriptRun, Warrant, answer,
    record::{Stored, unknown_run},
};
use crate::{PreparedView, audit::Found, state};

/// A script to run, or a run to go on with.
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
}

enum Work {
    Code(Arc<str>),
    Resume(RunId),
}

/// Where a run has come to.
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

    /// Goes on with a run that waits or is abandoned. No call is repeated. Any other run is given as it stands.
    pub fn resume(run: RunId) -> Self {
        Self::of(Work::Resume(run))
    }

    fn of(work: Work) -> Self {
        let (input, key, origin, interrupted, held) = Default::default();
        Self {
            work,
            input,
            caller: Arc::new(Unattended),
            key,
            origin,
            warrant: Warrant::Owner,
            interrupted,
            held,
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

    /// Makes it the one run of this key within its loadout: the same key goes on with that run, or gives its end.
    pub fn with_key(self, key: RunOnceKey) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Has it stop when `interrupted` is ready, once its calls under way have ended. It can be resumed. Dropping the
    /// future that runs it does the same.
    pub fn interrupted_by(self, interrupted: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { interrupted: Some(interrupted.boxed()), ..self }
    }

    /// The same request from an agent, which needs a loadout with `scripts`.
    pub(crate) fn for_agent(
        self,
        caller: Arc<dyn Caller>,
        key: Option<RunOnceKey>,
        origin: Origin,
        interrupted: Option<BoxFuture<'static, ()>>,
        held: Option<Arc<dyn Send + Sync>>,
    ) -> Self {
        Self { caller, key, origin, warrant: Warrant::Scripts, interrupted, held, ..self }
    }
}

impl PreparedView {
    /// Runs a script until it ends or waits. Each of its calls passes the gate, on this view.
    ///
    /// A script that fails is an answer. Only a run that began under the same loadout can be resumed, and that keeps
    /// the view which it began with.
    pub async fn run_script(&self, request: ScriptRequest) -> Result<ScriptAnswer> {
        let (newest, caller) = (self.0.toolbox.manifest().await?, request.caller.clone());
        let mut shown = request.input.clone();
        match &request.work {
            Work::Code(code) => shown.set("code", (**code).into()),
            Work::Resume(run) => shown.set("run", run.as_str().into()),
        }
        let mut entry = self.audit_entry(&newest, CallKind::Own, RUN_TOOL, &*caller).with_input(&shown);
        entry.name(RUN_TOOL, request.key.as_ref());
        entry.begin(Found { name: Some(RUN_TOOL), ..Found::default() });
        let outcome = async {
            let run = self.advance(request, &newest).await?;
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
        let ScriptRequest { work, input, caller, key, origin, warrant, interrupted, held } = request;
        // The view is frozen, while its loadout may have been deleted or have lost `scripts` since.
        let exists = self.0.grants.name().is_none_or(|name| state::loadout(newest, name).is_ok());
        if !exists || (warrant == Warrant::Scripts && !self.current_loadout(newest).scripts) {
            return Err(self.unknown(RUN_TOOL));
        }
        let mut launch = Launch::new(self.clone(), caller, warrant);
        (launch.key, launch.origin, launch.interrupted, launch.held) =
            (key, origin, interrupted.map(FutureExt::shared), held);
        match work {
            Work::Code(code) => {
                let begun = launch.find_begun(&code, &input).await?;
                launch.begin_or_go_on(code, input, begun).await
            }
            Work::Resume(id) => {
                let toolbox = &self.0.toolbox;
                let mut stored = Stored::get(toolbox, &id).await?;
                if stored.record.grants.scope() != self.0.grants.scope() {
                    return Err(unknown_run(&id));
                }
                // A saved script that another has called goes on as a part of that one.
                while let Some(parent) =
                    stored.record.parent.clone().filter(|_| !stored.record.status.has_ended())
                {
                    stored = Stored::get(toolbox, &parent).await?;
                }
                launch.go_on(&stored.record.id).await
            }
        }
    }
}
