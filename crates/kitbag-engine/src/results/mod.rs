//! Results that are past their loadout's budget: the agent gets a preview and a handle, and reads on by that.

mod page;
mod query;
mod shelf;

use kitbag_core::{JsonText, RESULT_TOOL, Result, ToolResult};
pub use query::{ResultPart, ResultQuery};
use serde_json::json;
pub(crate) use shelf::Cache;

use self::{page::Page, shelf::Subject};
use crate::{
    LiveView, OfferingRequest, PreparedView,
    gate::{self, Fence},
};

/// The `_meta` key under which a preview or a page has its `handle`, its `bytes` and the `nextOffset`.
const META: &str = "dev.kitbag/result";
/// A server adds a few members to a result, such as `resultType`.
const RESERVE: usize = 32;

/// `result` as its loadout shows it: fenced if it is untrusted, and within the budget.
pub(crate) async fn present(
    view: &PreparedView,
    action: &str,
    result: ToolResult,
    budget: Option<usize>,
    fence: Option<&Fence>,
) -> Result<ToolResult> {
    let (shown, is_cut) = fence.map_or_else(|| (result.clone(), false), |fence| fence.result(&result));
    Ok(match budget.filter(|&budget| is_cut || !fits(&shown, budget)) {
        Some(budget) => preview(view, Subject::action(action), &result, budget, fence).await,
        None => shown,
    })
}

impl LiveView {
    /// Reads a resource or gets a prompt for a client that only knows tools. `convert` makes a tool's result
    /// of MCP's answer, and that is kept within the loadout's budget as any other is.
    pub async fn request_as_result(
        &self,
        request: OfferingRequest,
        convert: impl FnOnce(&JsonText) -> Result<ToolResult>,
    ) -> Result<ToolResult> {
        let ((view, manifest), kind) = (self.newest().await?, request.kind());
        let (answer, lease) = gate::request(view.clone(), manifest, request).await?;
        let (result, tool, loadout) = (convert(&answer)?, lease.tool(), view.loadout());
        let Some(budget) = loadout.result_budget.filter(|&budget| !fits(&result, budget)) else {
            return Ok(result);
        };
        // The answer is fenced as a whole, and a part of it needs a fence of its own.
        let fence = loadout.mark_untrusted.then(|| Fence::new(tool.id().as_str())).transpose()?;
        Ok(preview(&view, Subject::offering(tool.id(), kind), &result, budget, fence.as_ref()).await)
    }
}

fn fits(result: &ToolResult, budget: usize) -> bool {
    result.as_json().as_str().len() + RESERVE <= budget
}

/// Stores `result`, and gives its start and its handle.
async fn preview(
    view: &PreparedView,
    subject: Subject,
    result: &ToolResult,
    budget: usize,
    fence: Option<&Fence>,
) -> ToolResult {
    let text = query::main_text(result);
    let page = Page { budget, fence, is_error: result.is_error() };
    match Box::pin(shelf::put(view, subject, result)).await {
        Ok(handle) => page.fill(&text, |next| {
            let notice = if next < text.len() {
                let query = json!({ "handle": handle, "offset": next });
                format!("[{next} of {} bytes. Read on: {RESULT_TOOL} {query}]", text.len())
            } else {
                // What did not fit is no text, but an image or structured content.
                format!(
                    "[There is more than text: {RESULT_TOOL} {}]",
                    json!({ "handle": handle, "part": "result" })
                )
            };
            (notice, json!({ "handle": handle, "bytes": text.len(), "nextOffset": next }))
        }),
        // The call has run, so its caller gets what there is.
        Err(error) => page.fill(&text, |next| {
            (
                format!("[{next} of {} bytes. The rest could not be kept: {}]", text.len(), error.code()),
                json!({ "bytes": text.len() }),
            )
        }),
    }
}
