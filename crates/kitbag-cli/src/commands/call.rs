//! `kitbag call`: one action, through the gate.

mod terminal;

use std::sync::Arc;

use kitbag::{
    ActionId, CallRequest, ErrorCode, ErrorKind, JsonText, LoadoutName, ObjectWriter, PreparedView, Result,
    RunOnceKey, RunReceiver, ScriptState, ToolResult, ViewRequest,
};
use serde_json::Value;

pub(super) use self::terminal::Terminal;
use super::{call_input, list, result::Page, script};
use crate::{
    context::Context,
    failure::{Failure, parsed},
    output,
};

const EXAMPLES: &str = "\
Examples:
  kitbag call git.log count=3
  kitbag call files.read_multiple_files paths=a.txt paths=b.txt
  kitbag call shop.refund order=17 --key refund-17
  kitbag call notes.add --input '{\"title\": \"Milk\"}'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The action's id, such as git.log
    action: String,
    #[command(flatten)]
    input: call_input::InputArgs,
    /// Run the call at most once. For a day, repeating it with the same key and input returns the stored result, in any process
    #[arg(long, value_name = "K", value_parser = parsed::<RunOnceKey>)]
    key: Option<RunOnceKey>,
    #[command(flatten)]
    view: list::ViewArgs,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let view = view_with(&args.action, args.view.loadout.clone().into(), context).await?;
    let action = view.find(&args.action).ok().map(|shown| &shown.action);
    let input = call_input::assemble(action, args.input, &context.limits).await;
    // An unknown action still goes to the gate, even with bad input, so that its refusal is in the audit log.
    let input = if action.is_some() { input? } else { input.unwrap_or_default() };
    let receiver = RunReceiver::asking_in_place();
    let mut request =
        CallRequest::new(args.action, input).with_caller(Arc::new(Terminal)).reporting_run_to(&receiver);
    if let Some(key) = args.key {
        request = request.with_key(key);
    }
    match view.call(request).await {
        Ok(result) => {
            let has_budget = view.loadout().result_budget.is_some();
            if let Some(run) = receiver.take().filter(|run| run.state != ScriptState::Done) {
                if context.json {
                    print_json(&result)?;
                }
                return script::report(&run, view.toolbox(), context).await;
            }
            print(&result, args.view.loadout.as_ref().filter(|_| has_budget), context)
        }
        Err(error) => {
            if context.json && error.kind() == ErrorKind::Failed {
                output::json(&ToolResult::from_error(&error))?;
            }
            Err(error.into())
        }
    }
}

/// Prepares a view for calling `action`. Only the action's tool is loaded, so that a call costs the same in any catalog. The
/// whole view is loaded for a saved script, which calls other tools, and for an unknown id, to suggest a similar one.
async fn view_with(action: &str, request: ViewRequest, context: &Context) -> Result<PreparedView> {
    if let Ok(id) = action.parse::<ActionId>() {
        let view =
            context.toolbox_for(id.tool()).await?.prepare(request.clone().only(id.tool().clone())).await?;
        match view.find(action) {
            Ok(shown) if shown.tool.definition().source.makes_runs() => {
                return context.whole_toolbox().await?.prepare(request).await;
            }
            Err(error) if error.code() == ErrorCode::UnknownAction => {}
            _ => return Ok(view),
        }
    }
    context.toolbox().await?.prepare(request).await
}

/// Prints a result. `budgeted` names the loadout if it has a result budget, in which case the result may be a preview.
pub(super) fn print(
    result: &ToolResult,
    budgeted: Option<&LoadoutName>,
    context: &Context,
) -> Result<(), Failure> {
    let preview = budgeted.and_then(|_| Page::of(result, context));
    let note = result.meta::<String>(ToolResult::NOTE);
    let text = || {
        preview.as_ref().map_or_else(|| readable(result, note.as_deref(), context), |page| page.text.clone())
    };
    if context.json {
        print_json(result)?;
    } else if result.is_error() {
        output::note(format_args!("error: {}", text()));
    } else {
        output::data(&text())?;
    }
    if !context.json {
        if let Some(note) = &note {
            output::note(note);
        }
        if let Some(page) = &preview {
            page.hint_next_page(budgeted, ", or pick from it with `kitbag script run`", context);
        }
    }
    if result.is_error() { Err(Failure::Reported) } else { Ok(()) }
}

/// Prints MCP's result, in which `content` and `isError` are always present.
pub(super) fn print_json(result: &ToolResult) -> Result<(), Failure> {
    output::json(
        &(ObjectWriter::default().with("content", &result.content()))
            .with_members(result.as_json(), &["content", "isError", "resultType"])
            .with("isError", &result.is_error())
            .finish(),
    )
}

/// The result as text, without Kitbag's leading `note` and trailing truncation mark.
fn readable(result: &ToolResult, note: Option<&str>, context: &Context) -> String {
    let block_text = |block: &JsonText| {
        let block = block.to_value(&context.limits).unwrap_or_default();
        let inner = block.get("resource").unwrap_or(&block);
        if let Some(text) = inner["text"].as_str() {
            return text.to_owned();
        }
        let facts: Vec<_> = [&block["type"], &inner["uri"], &inner["mimeType"]]
            .into_iter()
            .filter_map(Value::as_str)
            .collect();
        let has_data = inner.get("data").or(inner.get("blob")).is_some();
        format!("[{}{}]", facts.join(" "), if has_data { "; `--json` prints its data" } else { "" })
    };
    let mut blocks: Vec<_> = result.content().iter().map(block_text).collect();
    if note.is_some() && blocks.first().map(String::as_str) == note {
        blocks.remove(0);
        blocks.pop_if(|_| result.is_truncated());
    }
    match result.structured_content().filter(|_| blocks.is_empty()) {
        Some(structured) => output::indented(structured.as_str()),
        None => blocks.join("\n"),
    }
}
