//! The gate's last steps for an action that is a saved script or an agent. The action's run takes the place of the
//! run-once key, the driver and the deadline.

use std::sync::{Arc, atomic::Ordering};

use kitbag_core::{
    Action, ActionId, AgentSource, Effect, Error, ErrorCode, Input, Result, ScriptTarget, SourceKind, Target,
    ToolResult,
};
use kitbag_ports::Caller;
use serde_json::{Value, json};

use super::{
    CallRequest, admit,
    call::{GateCall, Work},
    output, pin, tidy, validate,
};
use crate::{
    PreparedView, RunReceiver, ScriptRun, ScriptState,
    audit::Entry,
    results,
    scripts::{self, Launch, Warrant},
};

/// The scripts that wrap an action in a run: `GIVE_TASK` for an agent that is a tool, and `MAKE_CALL` for any other
/// action that is left to a worker.
const GIVE_TASK: &str = "return await agent(input.request)";
const MAKE_CALL: &str = "return await tools.call(input.id, input.input)";

/// The code of the action's run, and its input.
fn script_for(gated: &GateCall, action: &Action, input: &Input) -> Result<(Arc<str>, Input)> {
    let input = input.clone().with_defaults(&action.input_schema().to_value(gated.toolbox().limits())?);
    let agent = match (&action.definition().target, &gated.tool.definition().source.kind) {
        (Some(Target::Script(ScriptTarget::Code(code))), _) => return Ok((code.clone(), input)),
        (_, SourceKind::Agent(agent)) => agent,
        _ => return Err(gated.unknown()),
    };
    let whole = input.to_json();
    let task = match input.get(AgentSource::TASK) {
        Some(Value::String(text)) if whole.members().len() == 1 => text.clone(),
        _ => format!("{}\n\n{whole}", action.description()),
    };
    let AgentSource { model, instructions, loadout, max_steps, workspace, .. } = agent;
    let (mut input, schema) = (Input::default(), &action.definition().output_schema);
    input.set("request", json!({
        "task": task, "model": model, "instructions": instructions, "loadout": loadout, "maxSteps": max_steps, "schema": schema,
        "workspace": workspace,
    }));
    Ok((GIVE_TASK.into(), input))
}

pub(super) async fn run(gated: &GateCall, entry: &mut Entry) -> Result<ToolResult> {
    let Work::Call(action, input) = &gated.work else { return Err(gated.unknown()) };
    let (code, input) = script_for(gated, action, input)?;
    let mut launch =
        Launch::new(gated.view.clone(), gated.caller.clone(), Warrant::Action(action.id().clone()));
    (launch.key, launch.origin, launch.parent) =
        (gated.key.clone(), gated.origin.clone(), gated.inner.clone());
    (launch.is_reading_only, launch.terms) = (action.effect() == Effect::Read, gated.run_terms.clone());
    launch.answer_remote_callers_early();

    // A run that is resumed was approved and counted against the rate limits when it began.
    let begun = launch.find_begun(&code, &input).await?;
    let mut _permits = (None, None);
    if begun.is_none() {
        if gated.needs_approval() {
            admit::approve(gated, entry).await?;
        }
        if let Some(inner) = &gated.inner {
            _permits.0 = Some(admit::wait_in_run(gated, inner).await?);
        }
        _permits.1 = admit::take_rate_permit(gated).await?;
    }
    if gated.can_change_something() {
        entry.note().await?;
    }
    gated.is_sent.store(true, Ordering::Relaxed);
    let run = launch.begin_or_go_on(code, input, begun).await?;
    entry.in_run(&run.id);
    gated.run_terms.report(&run);
    match (run.state, &gated.inner) {
        (ScriptState::Done, _) => output::finish(gated, scripts::value_as_result(&run).as_json().clone()),
        (_, Some(inner)) => Err(inner.child_stopped(run)),
        (_, None) => Ok(scripts::unfinished_as_result(&run)),
    }
}

impl PreparedView {
    /// Stores a run that makes this call, and leaves it to a [worker](crate::Worker). The call is checked now, and any
    /// approval is asked for when it runs. The same key gives the same run.
    pub async fn start_run(&self, mut request: CallRequest) -> Result<ScriptRun> {
        let gated = self.check_call(&request.name.text, request.input.clone()).await?;
        let receiver = RunReceiver::default();
        request.run_terms.is_detached = true;
        if gated.makes_a_run() && !gated.needs_approval() {
            self.call(request.reporting_run_to(&receiver)).await?;
            return receiver.take().ok_or_else(|| Error::new(ErrorCode::Io, "the run was not stored"));
        }
        let (id, mut input): (ActionId, _) = (gated.subject().parse()?, Input::default());
        input.set("id", id.as_str().into());
        input.set("input", request.input.to_json().to_value(self.toolbox().limits())?);
        let mut launch = Launch::new(self.clone(), request.caller, Warrant::Action(id));
        (launch.key, launch.terms) = (request.key, request.run_terms);
        let begun = launch.find_begun(MAKE_CALL, &input).await?;
        launch.begin_or_go_on(MAKE_CALL.into(), input, begun).await
    }

    /// Fails as the call would at the gate's first three steps, and gives the action's id.
    pub(crate) async fn check(&self, action: &str, input: Input) -> Result<ActionId> {
        self.check_call(action, input).await?.subject().parse()
    }

    async fn check_call(&self, action: &str, input: Input) -> Result<GateCall> {
        let newest = self.toolbox().manifest().await?;
        let mut gated = CallRequest::new(action, input).look_up(self.clone(), &newest)?;
        admit::admit(&gated, &newest)?;
        tidy::apply(&mut gated)?;
        pin::apply(&mut gated)?;
        validate::validate(&mut gated).map(|()| gated)
    }

    /// What the call of `action` would have given, had it waited for `run` to be done.
    pub(crate) async fn result_of(
        &self,
        action: &ActionId,
        run: &ScriptRun,
        caller: Arc<dyn Caller>,
    ) -> Result<ToolResult> {
        let request = CallRequest::new(action.as_str(), Input::default()).with_caller(caller);
        let gated = request.look_up(self.clone(), &*self.toolbox().manifest().await?)?;
        let result = output::finish(&gated, scripts::value_as_result(run).as_json().clone());
        let result = result.unwrap_or_else(|error| ToolResult::from_error(&error));
        let fence = gated.fence()?;
        results::present(self, gated.subject(), result, None, gated.result_budget(), fence.as_ref()).await
    }
}
