//! Fits as much text into a result as its budget allows.

use kitbag_core::{ObjectWriter, ToolResult};
use serde_json::{Value, json};

use super::{META, RESERVE};
use crate::gate::Fence;

pub(super) struct Page<'a> {
    pub(super) budget: usize,
    pub(super) fence: Option<&'a Fence>,
    pub(super) is_error: bool,
}

impl Page<'_> {
    /// Two blocks: the longest start of `text` that fits, and a notice. `describe` gives the notice and the
    /// `_meta` for that start's length. At least one character is taken, so that paging always ends.
    pub(super) fn fill(&self, text: &str, describe: impl Fn(usize) -> (String, Value)) -> ToolResult {
        let build = |length: usize| {
            let (notice, meta) = describe(length);
            let shown =
                self.fence.map_or_else(|| text[..length].to_owned(), |fence| fence.around(&text[..length]));
            let content = [shown, notice].map(|text| json!({ "type": "text", "text": text }));
            let writer = ObjectWriter::default()
                .with("content", &content)
                .with_some("isError", self.is_error.then_some(true));
            writer.with("_meta", &json!({ META: meta })).finish()
        };
        let fits =
            |length: usize| build(text.floor_char_boundary(length)).as_str().len() + RESERVE <= self.budget;
        // Escapes make the size of a text in JSON unknown until it is written.
        let most = self.fence.map_or(self.budget, |_| self.budget.min(Fence::MAX_TEXT_BYTES));
        let (mut low, mut high) = (text.ceil_char_boundary(1), text.len().min(most));
        if fits(high) {
            low = high.max(low);
        }
        while low + 1 < high {
            let middle = low.midpoint(high);
            if fits(middle) { low = middle } else { high = middle }
        }
        ToolResult::from_json(build(text.floor_char_boundary(low)))
            .unwrap_or_else(|error| ToolResult::from_error(&error))
    }
}
