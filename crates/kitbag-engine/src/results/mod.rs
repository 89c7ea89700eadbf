//! Results that are past their loadout's budget: the agent gets a preview, and a handle by which it can read the rest.

mod budget;
mod note;
mod offering;
mod page;
mod query;
mod shelf;

pub(crate) use budget::Budget;
use kitbag_core::{RESULT_TOOL, RUN_TOOL, Result, ToolResult};
pub(crate) use note::{Note, with_note_first};
pub(crate) use offering::{Offered, OfferingAnswer, Shape};
pub(crate) use query::main_text;
pub use query::{ResultPart, ResultQuery};
use serde_json::json;
pub(crate) use shelf::{SCRIPT_VALUE, deletions};

use self::{page::Page, shelf::Subject};
use crate::{PreparedView, fence::Fence};

/// The `_meta` key under which a preview or a page has its `handle`, its `bytes` and the `nextOffset`.
const META: &str = "dev.kitbag/result";

/// Prepares `result` for its caller: fenced if it is untrusted, with its note first, and within the budget.
pub(crate) async fn present(
    view: &PreparedView,
    action: &str,
    result: ToolResult,
    note: Option<Note>,
    budget: Option<Budget>,
    fence: Option<&Fence>,
) -> Result<ToolResult> {
    let (shown, is_cut) = fence.map_or_else(|| (result.clone(), false), |fence| fence.result(&result));
    let shown = note.as_ref().map_or_else(|| shown.clone(), |note| note.put_in(&shown));
    Ok(match budget.filter(|budget| is_cut || !budget.holds(shown.as_json())) {
        Some(budget) => preview(view, Subject::action(action), &result, note.as_ref(), budget, fence).await,
        None => shown,
    })
}

/// Stores `result`, and gives its start and its handle.
async fn preview(
    view: &PreparedView,
    subject: Subject,
    result: &ToolResult,
    note: Option<&Note>,
    budget: Budget,
    fence: Option<&Fence>,
) -> ToolResult {
    let text = query::main_text(result);
    let page = Page { budget, fence, note: note.map(Note::text), is_error: result.is_error() };
    let is_scriptable = view.offers_scripts() && view.get(&subject.id).is_some();
    let or_script =
        if is_scriptable { format!(", or filter it in a script: {RUN_TOOL}") } else { String::new() };
    match Box::pin(shelf::put(view, subject, result)).await {
        Ok(handle) => page.fill(&text, |next| {
            let notice = if next < text.len() {
                let query = json!({ "handle": handle, "offset": next });
                format!(
                    "[The first {next} of {} bytes follow. Read on: {RESULT_TOOL} {query}{or_script}]",
                    text.len()
                )
            } else {
                // All the text fits, so what did not is an image or structured content.
                format!(
                    "[There is more than text: {RESULT_TOOL} {}]",
                    json!({ "handle": handle, "part": "result" })
                )
            };
            (Some(notice), json!({ "handle": handle, "bytes": text.len(), "nextOffset": next }))
        }),
        // The result cannot be stored. The call has run, so its caller still gets the start.
        Err(error) => page.fill(&text, |next| {
            let (bytes, code) = (text.len(), error.code());
            let notice =
                format!("[The first {next} of {bytes} bytes follow. The rest could not be kept: {code}]");
            (Some(notice), json!({ "bytes": bytes }))
        }),
    }
}
