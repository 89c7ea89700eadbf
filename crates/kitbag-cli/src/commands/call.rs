//! `kitbag call`: one action, through the gate.

use std::{
    io::{self, IsTerminal},
    sync::Arc,
};

use kitbag::{
    ActionId, CallRequest, ErrorCode, ErrorKind, JsonText, ObjectWriter, PreparedView, Result, ToolResult,
    ViewRequest,
    ports::{Caller, ClientId, Progress},
};
use serde_json::Value;

use super::{call_input, list};
use crate::{context::Context, failure::Failure, output};

const EXAMPLES: &str = "\
Examples:
  kitbag call git.log count=3
  kitbag call files.read_multiple_files paths=a.txt paths=b.txt
  kitbag call notes.add --input '{\"title\": \"Milk\"}'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The action's id, such as git.log
    action: String,
    /// An argument, typed as the schema says. Repeat a name for an array; K:=V takes V as JSON
    #[arg(value_name = "K=V")]
    arguments: Vec<String>,
    /// The arguments as a JSON object, from @FILE, or from stdin with -
    #[arg(long, value_name = "JSON|@FILE|-")]
    input: Option<String>,
    #[command(flatten)]
    view: list::ViewArgs,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let view = view_with(&args.action, args.view.loadout.into(), context).await?;
    let action = &view.find(&args.action)?.action;
    let input = call_input::assemble(action, args.input, &args.arguments, &context.limits).await?;
    let request = CallRequest::new(action.id().as_str(), input).with_caller(Arc::new(Terminal));
    match view.call(request).await {
        Ok(result) => print(&result, context),
        Err(error) => {
            if context.json && error.kind() == ErrorKind::Failed {
                output::json(&ToolResult::from_error(&error))?;
            }
            Err(error.into())
        }
    }
}

/// A view that has `action`, if the loadout grants it. Only its tool is loaded, so that a call costs the
/// same in any catalog; an unknown id gets the whole view, for its suggestion.
async fn view_with(action: &str, request: ViewRequest, context: &Context) -> Result<PreparedView> {
    if let Ok(id) = action.parse::<ActionId>() {
        let view =
            context.toolbox_for(id.tool()).await?.prepare(request.clone().only(id.tool().clone())).await?;
        if !view.find(action).is_err_and(|error| error.code() == ErrorCode::UnknownAction) {
            return Ok(view);
        }
    }
    context.toolbox().await?.prepare(request).await
}

fn print(result: &ToolResult, context: &Context) -> Result<(), Failure> {
    let is_error = result.is_error();
    if context.json {
        let writer = ObjectWriter::default().with("content", &result.content());
        output::json(
            &writer
                .with_members(result.as_json(), &["content", "isError", "resultType"])
                .with("isError", &is_error)
                .finish(),
        )?;
    } else if is_error {
        output::note(format_args!("error: {}", readable(result, context)));
    } else {
        output::data(&readable(result, context))?;
    }
    if is_error { Err(Failure::Reported) } else { Ok(()) }
}

fn readable(result: &ToolResult, context: &Context) -> String {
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
    let blocks: Vec<_> = result.content().iter().map(block_text).collect();
    match result.structured_content().filter(|_| blocks.is_empty()) {
        Some(structured) => output::indented(structured.as_str()),
        None => blocks.join("\n"),
    }
}

/// The person at the command line.
struct Terminal;

impl Caller for Terminal {
    fn client(&self) -> ClientId {
        ClientId::HOST
    }

    fn progress(&self, Progress { done, total, message, .. }: Progress) {
        if io::stderr().is_terminal() {
            let total = total.map(|total| format!("/{total}")).unwrap_or_default();
            output::note(format_args!("[{done}{total}] {}", message.unwrap_or_default()));
        }
    }
}
