//! Fills a result with text, up to its budget.

use kitbag_core::{ObjectWriter, ToolResult};
use serde_json::{Value, json};

use super::{Budget, META};
use crate::fence::Fence;

pub(super) struct Page<'a> {
    pub(super) budget: Budget,
    pub(super) fence: Option<&'a Fence>,
    /// What the whole result's note says.
    pub(super) note: Option<&'a str>,
    pub(super) is_error: bool,
}

impl Page<'_> {
    /// A notice, unless `text` needs none, and then a start of `text` that fits. The notice comes first, since agents
    /// cut long results. `describe` gives the notice and the `_meta` for that start's length. At least one character
    /// is taken, so that paging always ends.
    pub(super) fn fill(&self, text: &str, describe: impl Fn(usize) -> (Option<String>, Value)) -> ToolResult {
        let build = |length: usize| {
            let (notice, meta) = describe(length);
            let shown =
                self.fence.map_or_else(|| text[..length].to_owned(), |fence| fence.around(&text[..length]));
            let notice =
                notice.map(|notice| self.note.iter().fold(notice, |notice, note| notice + "\n" + note));
            let content: Vec<_> = notice
                .into_iter()
                .chain([shown])
                .map(|text| json!({ "type": "text", "text": text }))
                .collect();
            let writer = ObjectWriter::default()
                .with("content", &content)
                .with_some("isError", self.is_error.then_some(true));
            let meta = ObjectWriter::default().with(META, &meta).with_some(ToolResult::NOTE, self.note);
            writer.with("_meta", &meta.finish()).finish()
        };
        let bytes = self.budget.bytes;
        let most = text.floor_char_boundary(self.fence.map_or(bytes, |_| bytes.min(Fence::MAX_TEXT_BYTES)));
        let last_line = self.budget.lines.and_then(|lines| text[..most].match_indices('\n').nth(lines));
        let most = last_line.map_or(most, |(at, _)| at + 1);
        let least = text.ceil_char_boundary(1);
        let mut length = most.max(least);
        // Escapes make the size of a text in JSON unknown until it is written, so it shrinks by its excess.
        loop {
            let page = build(length);
            let size = Budget::size_of(&page);
            if size <= bytes || length == least {
                return ToolResult::from_json(page).unwrap_or_else(|error| ToolResult::from_error(&error));
            }
            let share = (length as u64 * bytes as u64 / size as u64) as usize;
            length = text.floor_char_boundary(share).max(least);
        }
    }
}
