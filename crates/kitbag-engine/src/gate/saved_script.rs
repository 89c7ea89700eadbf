//! The gate's last steps for an action that is a saved script. Its run stands in for the key, the driver and the deadline.

use std::sync::atomic::Ordering;

use kitbag_core::{Effect, Result, ScriptTarget, Target, ToolResult};

use super::{
    admit,
    call::{GateCall, Work},
    output,
};
use crate::{
    ScriptState,
    audit::Entry,
    scripts::{self, Launch, Warrant},
};

pub(super) async fn run(gated: &GateCall, entry: &mut Entry) -> Result<ToolResult> {
    let Work::Call(action, input) = &gated.work else { return Err(gated.unknown()) };
    let Some(Target::Script(ScriptTarget::Code(code))) = &action.definition().target else {
        return Err(gated.unknown());
    };
    let input = input.clone().with_defaults(&action.input_schema().to_value(gated.toolbox().limits())?);
    let mut launch =
        Launch::new(gated.view.clone(), gated.caller.clone(), Warrant::Action(action.id().clone()));
    (launch.key, launch.origin, launch.parent) =
        (gated.key.clone(), gated.origin.clone(), gated.inner.clone());
    launch.is_reading_only = action.effect() == Effect::Read;
    launch.max_time = Some(gated.tool.definition().source.max_time);

    // A run that goes on has had its approval and its turn.
    let begun = launch.find_begun(code, &input).await?;
    let mut _turns = (None, None);
    if begun.is_none() {
        if gated.needs_approval() {
            admit::approve(gated, entry).await?;
        }
        if let Some(inner) = &gated.inner {
            _turns.0 = Some(admit::wait_in_run(gated, inner).await?);
        }
        _turns.1 = admit::take_turn(gated).await?;
    }
    if gated.can_change_something() {
        entry.note().await?;
    }
    gated.is_sent.store(true, Ordering::Relaxed);
    let run = launch.begin_or_go_on(code.clone(), input, begun).await?;
    entry.in_run(&run.id);
    match (run.state, &gated.inner) {
        (ScriptState::Done, _) => output::finish(gated, scripts::value_as_result(&run).as_json().clone()),
        (_, Some(inner)) => Err(inner.child_stopped(run)),
        (_, None) => Ok(scripts::unfinished_as_result(&run)),
    }
}
