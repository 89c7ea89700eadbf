//! `kitbag result`: reading a result that was past its budget.

use kitbag::{LoadoutName, ResultPart, ResultQuery, ToolResult};
use serde::Deserialize;

use super::{call, list};
use crate::{context::Context, failure::Failure, output};

const EXAMPLES: &str = "\
Examples:
  kitbag result HANDLE --loadout review --offset 20000
  kitbag result HANDLE --loadout review --pointer /items/0
  kitbag result HANDLE --loadout review --search timeout";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The handle from the result's preview. Give the same --loadout as the original call
    handle: String,
    /// Start at this byte
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: usize,
    /// Read only the value at this JSON pointer
    #[arg(long, value_name = "/PATH")]
    pointer: Option<String>,
    /// List the places where this text occurs, ignoring case
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Read the whole MCP result as JSON, instead of only its text
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    view: list::ViewArgs,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let mut query = ResultQuery::new(args.handle);
    (query.offset, query.pointer, query.search) = (args.offset, args.pointer, args.search);
    query.part = if args.raw { ResultPart::Result } else { ResultPart::Text };
    let view = context.toolbox().await?.follow(args.view.loadout.clone()).await?;
    let result = view.read_result(&query, &call::Terminal).await.map_err(|error| {
        match args.view.loadout.is_none() && error.code() == kitbag::ErrorCode::UnknownHandle {
            true => error.with_hint("give the `--loadout` of the call that returned it"),
            false => error,
        }
    })?;
    if context.json {
        return call::print_json(&result);
    }
    let Some(page) = Page::of(&result, context) else { return output::data(&result.joined_text()) };
    output::data(&page.text)?;
    let is_selected = args.raw || query.pointer.is_some() || query.search.is_some();
    let remark = if is_selected { " and the same other flags" } else { "" };
    page.hint_next_page(args.view.loadout.as_ref(), remark, context);
    Ok(())
}

/// A preview or a page of a stored result. The notice in it is written for an agent, so we print our own instead.
pub(super) struct Page {
    pub(super) text: String,
    position: Position,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Position {
    handle: String,
    bytes: usize,
    next_offset: Option<usize>,
}

impl Page {
    pub(super) fn of(result: &ToolResult, context: &Context) -> Option<Self> {
        let result = result.as_json().to_value(&context.limits).ok()?;
        let position: Position =
            serde_json::from_str(&result["_meta"]["dev.kitbag/result"].to_string()).ok()?;
        let [_notice, shown] = result["content"].as_array()?.as_slice() else { return None };
        // A tool could forge this shape, and the handle goes into a command that a person will copy.
        let is_handle = position.handle.chars().all(|c| c.is_ascii_alphanumeric());
        is_handle.then_some(Self { text: shown["text"].as_str()?.to_owned(), position })
    }

    /// Prints the command that reads the next page, if there is one.
    pub(super) fn hint_next_page(&self, loadout: Option<&LoadoutName>, remark: &str, context: &Context) {
        let Position { handle, bytes, next_offset: Some(next) } = &self.position else { return };
        let loadout = loadout.map(|name| format!(" --loadout {name}")).unwrap_or_default();
        let command = context.command_line(&format!("result {handle}{loadout} --offset {next}"));
        output::note(format_args!("This ends at byte {next} of {bytes}."));
        output::hint(format_args!("read on with `{command}`{remark}"));
    }
}
