//! `kitbag show`: one tool or one action in full.

use std::fmt::Write;

use kitbag::{
    Action, ActionId, Error, ErrorCode, SecretSlot, Tool, ToolId, ToolSummary, ViewRequest, nearest,
};
use serde_json::{Value, json};

use super::{edit::manager, status};
use crate::{context::Context, failure::Failure, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The id of a tool or an action
    id: String,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let action_id = args.id.contains('.').then(|| args.id.parse::<ActionId>()).transpose()?;
    let tool_id = action_id.as_ref().map_or_else(|| args.id.parse::<ToolId>(), |id| Ok(id.tool().clone()))?;
    let toolbox = context.toolbox_for(&tool_id).await?;
    let report = manager(toolbox).tool(&tool_id).await?;
    match (action_id.map(|id| find(&report.tool, &id)).transpose()?, context.json) {
        (Some(action), is_json) => {
            let view = toolbox.prepare(ViewRequest::default().only(tool_id)).await?;
            let shape = match view.get(action.id().as_str()) {
                Some(visible) => view.result_shape(visible).await,
                None => report.tool.result_shape(action.id().name()),
            };
            if is_json {
                let mut shown = action_json(action);
                shown["signature"] = action.script_signature(shape.as_ref()).into();
                return output::json(&shown);
            }
            let result = shape.map(|shape| format!("\nResult:\n  {shape}\n")).unwrap_or_default();
            output::data(&output::printable(&(action_text(action) + &result)))
        }
        (None, true) => output::json(&tool_json(&report)),
        (None, false) => output::data(&output::printable(&tool_text(&report))),
    }
}

fn find<'a>(tool: &'a Tool, id: &ActionId) -> Result<&'a Action, Error> {
    tool.action(id.name()).ok_or_else(|| {
        let near = nearest(id.as_str(), tool.actions().map(|action| action.id().as_str()));
        let hint = near.map_or_else(
            || format!("see `kitbag show {}`", tool.id()),
            |near| format!("did you mean `{near}`?"),
        );
        Error::new(ErrorCode::UnknownAction, format!("there is no action `{id}`")).with_hint(hint)
    })
}

fn action_json(action: &Action) -> Value {
    let mut shown = json!({
        "id": action.id(),
        "name": action.exposed_name(),
        "description": action.description(),
        "effect": action.effect(),
        "inputSchema": action.input_schema(),
    });
    if !action.definition().example_queries.is_empty() {
        shown["exampleQueries"] = json!(action.definition().example_queries);
    }
    if let Some(schema) = &action.definition().output_schema {
        shown["outputSchema"] = json!(schema);
    }
    if let Some(target) = &action.definition().target {
        shown["target"] = json!(target);
    }
    shown
}

fn tool_json(report: &ToolSummary) -> Value {
    let tool = &report.tool;
    json!({
        "id": tool.id(),
        "description": tool.description(),
        "status": report.outline.status,
        "reason": report.reason,
        "missingSecrets": report.missing_secrets.iter().map(|secret| &secret.name).collect::<Vec<_>>(),
        "source": tool.definition().source,
        "actions": tool.actions().map(action_json).collect::<Vec<_>>(),
    })
}

fn action_text(action: &Action) -> String {
    let mut text =
        format!("{}\nname:    {}\neffect:  {}\n", action.signature(), action.exposed_name(), action.effect());
    if !action.description().is_empty() {
        let _ = writeln!(text, "\n{}", action.description().trim());
    }
    if !action.definition().example_queries.is_empty() {
        let _ = writeln!(text, "\nExample queries:\n  {}", action.definition().example_queries.join("\n  "));
    }
    let parameters = action.parameters();
    if !parameters.is_empty() {
        text.push_str("\nArguments:\n");
    }
    for parameter in parameters {
        let _ = writeln!(
            text,
            "  {}: {}{}",
            parameter.name,
            parameter.type_text(),
            if parameter.required { ", required" } else { "" }
        );
        for line in parameter.description.trim().lines() {
            let _ = writeln!(text, "      {line}");
        }
    }
    text
}

fn tool_text(report: &ToolSummary) -> String {
    let tool = &report.tool;
    let source = &tool.definition().source;
    let mut text = format!("{}\n", tool.id());
    if !tool.description().is_empty() {
        let _ = writeln!(text, "about:   {}", tool.description().trim());
    }
    let _ = writeln!(
        text,
        "status:  {}\nsource:  {} {}",
        report.outline.status,
        source.type_name(),
        status::address(source)
    );
    if let Some(reason) = &report.reason {
        let _ = writeln!(text, "reason:  {reason}");
    }
    if !tool.secret_slots().is_empty() {
        let shown = |slot: &SecretSlot| {
            format!(
                "{}{}",
                slot.name,
                if report.missing_secrets.iter().any(|it| it.name == slot.name) { " (missing)" } else { "" }
            )
        };
        let _ = writeln!(
            text,
            "secrets: {}",
            tool.secret_slots().iter().map(shown).collect::<Vec<_>>().join(", ")
        );
    }
    text.push_str(if tool.awaits_capture() {
        "\nIts actions are captured when it is connected.\n"
    } else {
        "\nActions:\n"
    });
    for action in tool.actions() {
        let _ = writeln!(text, "  {}", action.signature());
    }
    text
}
