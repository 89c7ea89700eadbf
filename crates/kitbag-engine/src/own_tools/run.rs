//! `toolbox_run`, by which a model runs a script.

use futures_util::future::BoxFuture;
use kitbag_core::{Arguments, DESCRIBE_TOOL, Effect, RUN_TOOL, Result};
use serde_json::json;

use super::{Intent, OwnTools, Row};
use crate::{CallRequest, OwnCall, OwnToolSpec, PreparedView, ScriptRequest};

const USAGE: &str =
    r#"call it like {"code": "return await tools.git.log({count: 3})"}, or {"run": "…"} to go on with a run"#;

pub(super) struct RunTool;

/// The worst effect among the view's saved scripts and agents, if it has any.
fn effect_of_runs(view: &PreparedView) -> Option<Effect> {
    let making_runs =
        view.actions_by_tool().filter(|actions| actions[0].tool.definition().source.makes_runs());
    making_runs.flatten().map(|visible| visible.action.effect()).max()
}

impl Row for RunTool {
    fn name(&self) -> &'static str {
        RUN_TOOL
    }

    fn is_offered(&self, to: &OwnTools) -> bool {
        to.view.offers_scripts() || effect_of_runs(&to.view).is_some()
    }

    fn spec(&self, view: &PreparedView) -> OwnToolSpec {
        if let Some(effect) = effect_of_runs(view).filter(|_| !view.offers_scripts()) {
            let description = "Some actions take long, and answer with a `run`. This goes on with that run, and gives its state, \
                               or its `value` once it is done. No call is repeated.";
            let schema = json!({ "type": "object", "properties": { "run": { "type": "string" } }, "required": ["run"] });
            return OwnToolSpec::new(RUN_TOOL, description, &schema, effect);
        }
        let description = format!(
            "Runs a script that calls your actions, and gives only what it returns. Use it to join many calls, or to pick \
             a little out of large results. `code` is the body of an async function in plain JavaScript:\n\
             const {{ result: issues }} = await tools.tracker.listIssues({{ state: \"open\" }});\n\
             const late = issues.filter(issue => issue.due < \"2030-01-01\");\n\
             await Promise.all(late.map(({{ id }}) => tools.tracker.comment({{ id, body: \"Overdue\" }})));\n\
             return late.map(issue => issue.id);\n\
             `tools.TOOL.ACTION(input)` or `tools.call(id, input)` gives the structured result, with a JSON array under \
             `result`, or else the text. `{DESCRIBE_TOOL}` gives its shape. A failed call throws an Error with a `code`. \
             There are `console.log` and `sleep(ms)`, and no fetch, file or import. If the state is `waiting`, tell the user, and later \
             give only `run`: no call is repeated."
        );
        let schema = json!({
            "type": "object",
            "properties": {
                "code": { "type": "string", "description": "The script" },
                "run": { "type": "string", "description": "In place of `code`: the run to go on with" },
            },
        });
        OwnToolSpec::new(RUN_TOOL, description, &schema, view.worst_effect())
    }

    fn interpret<'a>(&'a self, _: &'a OwnTools, call: OwnCall) -> BoxFuture<'a, Result<Intent>> {
        Box::pin(async move {
            let mut arguments = Arguments::of(RUN_TOOL, USAGE, call.input, &["code", "run", "input"])?;
            // Some models fill in every argument, with an empty string where they mean none.
            let mut text =
                |name| arguments.optional::<String>(name).map(|it| it.filter(|text| !text.trim().is_empty()));
            let request = match (text("code")?, text("run")?) {
                (Some(code), None) => {
                    ScriptRequest::new(code).with_input(arguments.take("input").try_into()?)
                }
                (None, Some(run)) => ScriptRequest::resume(run.trim().parse()?),
                _ => return Err(arguments.wrong("needs either `code` or `run`")),
            };
            Ok(Intent::Call(CallRequest::of_script(request)))
        })
    }
}
