//! Fills a result with text, up to its budget.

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
    /// Two blocks: a start of `text` that fits, and a notice. `describe` gives the notice and the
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
        let most = self.fence.map_or(self.budget, |_| self.budget.min(Fence::MAX_TEXT_BYTES));
        let least = text.ceil_char_boundary(1);
        let mut length = text.floor_char_boundary(most).max(least);
        // Escapes make the size of a text in JSON unknown until it is written, so it shrinks by its excess.
        loop {
            let page = build(length);
            let size = page.as_str().len() + RESERVE;
            if size <= self.budget || length == least {
                return ToolResult::from_json(page).unwrap_or_else(|error| ToolResult::from_error(&error));
            }
            let share = (length as u64 * self.budget as u64 / size as u64) as usize;
            length = text.floor_char_boundary(share).max(least);
        }
    }
}
