//! Turns a run into the result that a model gets.

use indexmap::IndexMap;
use kitbag_core::{ErrorCode, JsonText, ObjectWriter, RUN_TOOL, Remedy, Result, ToolResult};
use kitbag_ports::Caller;
use serde::Serialize;

use super::{CallState, ScriptCall, ScriptRun, ScriptState, ScriptWait};
use crate::{
    PreparedView, Weight,
    fence::Fence,
    results::{self, Budget, Note, SCRIPT_VALUE},
};

/// How many calls that can change something a failed run lists one by one.
const LISTED_CALLS: usize = 100;

/// One call, or several calls of one action with the same outcome.
#[derive(Serialize)]
struct Calls<'a> {
    #[serde(flatten)]
    call: &'a ScriptCall,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<usize>,
}

impl ScriptRun {
    /// What `toolbox_run` gives, before any budget: `{run, state, waits?, error?, value?, logs?}`. What a model needs in
    /// order to go on comes first.
    pub fn to_answer(&self) -> JsonText {
        let wait = |wait: &ScriptWait| {
            let members = JsonText::from_value(&serde_json::json!(wait));
            ObjectWriter::default()
                .with_members(&members, &[])
                .with("hint", &format!("{}; then give `{RUN_TOOL}` only this `run`", self.step_for(wait)))
                .finish()
        };
        let error = self.error.as_ref().map(|fault| {
            let members = JsonText::from_value(&serde_json::json!(fault));
            ObjectWriter::default().with_members(&members, &[]).with("calls", &in_brief(&self.calls)).finish()
        });
        (ObjectWriter::default().with("run", &self.id).with("state", &self.state))
            .with_some(
                "waits",
                (!self.waits.is_empty()).then(|| self.waits.iter().map(wait).collect::<Vec<_>>()),
            )
            .with_some(
                "hint",
                (self.state == ScriptState::Running)
                    .then(|| format!("it goes on; to wait for its end, give `{RUN_TOOL}` only this `run`")),
            )
            .with_some("error", error)
            .with_some(
                "value",
                (self.state == ScriptState::Done && self.error.is_none()).then_some(&self.value),
            )
            .with_some("logs", (!self.logs.is_empty()).then_some(&self.logs))
            .finish()
    }

    /// What has to happen for one of its waits to end, in words.
    pub fn step_for(&self, wait: &ScriptWait) -> String {
        match wait {
            // A person has no command line on the server.
            ScriptWait::Approval { id, .. } if self.person.is_some() => {
                format!(
                    "it needs an approval: tell the user that request {id} waits in Kitbag's console, under Approvals"
                )
            }
            ScriptWait::Answer { .. } if self.person.is_some() => {
                "it has a question: tell the user that it waits in Kitbag's console, under Runs".to_owned()
            }
            ScriptWait::Approval { id, .. } => {
                format!("it needs an approval: {}", Remedy::Approve(id.clone()))
            }
            ScriptWait::Answer { .. } => format!("it has a question: {}", Remedy::AnswerRun(self.id.clone())),
            ScriptWait::Timer { until } => format!("it sleeps until {until:.0}"),
            ScriptWait::Worker => "it can go on".to_owned(),
        }
    }

    /// The run's error code, if it counts as a failure.
    fn failure(&self) -> Option<ErrorCode> {
        let stopped = matches!(self.state, ScriptState::Cancelled | ScriptState::Abandoned);
        self.error.as_ref().map(|fault| fault.code).or(stopped.then_some(ErrorCode::Cancelled))
    }
}

/// Summarizes a failed run's calls. A call that was sent and can change something is listed with its input, and the
/// others are only counted.
fn in_brief(calls: &[ScriptCall]) -> Vec<JsonText> {
    let (mut groups, mut listed) = (IndexMap::new(), 0);
    for (at, call) in calls.iter().enumerate() {
        let is_listed = call.input.is_some()
            && (call.outcome == CallState::Uncertain
                || (call.outcome != CallState::NotSent && listed < LISTED_CALLS));
        listed += usize::from(is_listed);
        let alike = (is_listed.then_some(at), &call.action, call.outcome, call.code);
        let shown = || ScriptCall { input: call.input.clone().filter(|_| is_listed), ..call.clone() };
        groups.entry(alike).or_insert_with(|| (shown(), 0)).1 += 1;
    }
    let shown = |(call, count): &(ScriptCall, usize)| {
        serde_json::json!(Calls { call, count: (*count > 1).then_some(*count) })
    };
    groups.values().map(|group| JsonText::from_value(&shown(group))).collect()
}

fn marked(answer: &JsonText, failure: Option<ErrorCode>) -> ToolResult {
    let result = ToolResult::structured(answer);
    let Some(code) = failure else { return result };
    let failed = ObjectWriter::default().with_members(result.as_json(), &[]).with("isError", &true).finish();
    ToolResult::from_json(failed).unwrap_or(result).with_meta(ToolResult::ERROR_CODE, &code)
}

pub(super) fn as_result(run: &ScriptRun) -> ToolResult {
    marked(&run.to_answer(), run.failure())
}

/// Applies the loadout's budget and fence to a run's result.
pub(super) async fn present(
    view: &PreparedView,
    run: &ScriptRun,
    whole: ToolResult,
    caller: &dyn Caller,
) -> Result<ToolResult> {
    let toolbox = &view.0.toolbox;
    let newest = toolbox.0.state.known();
    let loadouts = [&**view.loadout(), view.current_loadout(&newest)];
    let fence =
        loadouts.iter().any(|loadout| loadout.mark_untrusted).then(|| Fence::new(RUN_TOOL)).transpose()?;
    // A model is told never to act on fenced text, so the step that ends the wait is repeated outside the fence.
    let note = run.waits.first().filter(|_| fence.is_some()).map(|wait| {
        Note::own(format!(
            "[Run {} waits, since {}; then give `{RUN_TOOL}` only that `run`.]",
            run.id,
            run.step_for(wait)
        ))
    });
    let weight = Weight::of_result(whole.as_json().as_str().len());
    let budget = Budget::under(loadouts, caller);
    toolbox.aside(weight, results::present(view, SCRIPT_VALUE, whole, note, budget, fence.as_ref())).await
}

/// The result of a saved script that is done. A string is its text, as any other action's is.
pub(crate) fn value_as_result(run: &ScriptRun) -> ToolResult {
    match (&run.error, &run.value) {
        (Some(fault), _) => ToolResult::from_error(&fault.clone().into()),
        (None, None) => ToolResult::text(""),
        (None, Some(value)) => match serde_json::from_str::<String>(value.as_str()) {
            Ok(text) => ToolResult::text(&text),
            Err(_) => ToolResult::structured(value),
        },
    }
}

/// The result of a saved script that has not returned. It is an error, so that nobody mistakes the run's state for its value.
pub(crate) fn unfinished_as_result(run: &ScriptRun) -> ToolResult {
    let needs_approval = run.waits.iter().any(|wait| matches!(wait, ScriptWait::Approval { .. }));
    let waiting = if needs_approval { ErrorCode::NotApproved } else { ErrorCode::Busy };
    marked(&run.to_answer(), run.failure().or(Some(waiting)))
}
