//! Fills a result with text, up to its budget.

use kitbag_core::{ObjectWriter, ToolResult};
use serde_json::Value;

use super::{Budget, META};
use crate::fence::{Fence, text_block};

pub(super) struct Page<'a> {
    pub(super) budget: Budget,
    pub(super) fence: Option<&'a Fence>,
    /// The text of the whole result's note, if it has one.
    pub(super) note: Option<&'a str>,
    pub(super) is_error: bool,
}

impl Page<'_> {
    /// Builds a result from as much of the start of `text` as fits. `describe` gets that length, and gives the `_meta`
    /// and any notice. The notice comes first, since agents cut long results. At least one character is taken, so that
    /// paging always ends.
    pub(super) fn fill(&self, text: &str, describe: impl Fn(usize) -> (Option<String>, Value)) -> ToolResult {
        let build = |length: usize| {
            let (notice, meta) = describe(length);
            let shown =
                self.fence.map_or_else(|| text[..length].to_owned(), |fence| fence.around(&text[..length]));
            let notice = notice.map(|notice| match self.note {
                Some(note) => format!("{notice}\n{note}"),
                None => notice,
            });
            let content: Vec<_> = notice.into_iter().chain([shown]).map(text_block).collect();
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
        // Because of escapes, the page's size is known only once it is written. So shrink the text in proportion until
        // the page fits.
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
