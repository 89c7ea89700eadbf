//! Puts what a model needs in order to go on at the start of every copy of a result.
//!
//! Some agents show their model only the structured content and others only the text, and all cut a long result.

use kitbag_core::{JsonText, ObjectWriter, ToolResult};
use serde_json::json;

use crate::fence::Fence;

const CUT: &str = "[This is only a part: the output is longer than the tool's maxOutputBytes.]";

pub(crate) struct Note {
    text: String,
    /// Structured content that survives a cut is whole, so only a driver's note concerns it.
    is_about_structure: bool,
}

impl Note {
    /// `is_described` says that Kitbag's own driver wrote the result's `_meta`, and not a server.
    pub(crate) fn of(result: &ToolResult, is_described: bool, fence: Option<&Fence>) -> Option<Self> {
        let has_note = is_described && result.as_json().as_str().contains(ToolResult::NOTE);
        let own = has_note.then(|| result.meta::<String>(ToolResult::NOTE)).flatten();
        // It quotes the tool, as in the URL of a next page.
        let own = own.map(|text| fence.map_or_else(|| text.clone(), |fence| fence.around(&text)));
        let is_about_structure = own.is_some();
        let lines: Vec<_> = own.into_iter().chain(result.is_truncated().then(|| CUT.to_owned())).collect();
        (!lines.is_empty()).then(|| Self { text: lines.join("\n"), is_about_structure })
    }

    /// One in Kitbag's own words, which no fence is put around.
    pub(crate) fn own(text: String) -> Self {
        Self { text, is_about_structure: true }
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn put_in(&self, result: &ToolResult) -> ToolResult {
        let mut content = result.content();
        content.insert(0, JsonText::from_value(&json!({ "type": "text", "text": self.text })));
        let structured = result.structured_content().map(|whole| match self.is_about_structure {
            true => (ObjectWriter::default().with(ToolResult::NOTE_MEMBER, &self.text))
                .with_members(&whole, &[ToolResult::NOTE_MEMBER])
                .finish(),
            false => whole,
        });
        let writer =
            (ObjectWriter::default().with("content", &content).with_some("structuredContent", structured))
                .with_members(result.as_json(), &["content", "structuredContent"]);
        let noted =
            ToolResult::from_json(writer.finish()).unwrap_or_else(|error| ToolResult::from_error(&error));
        noted.with_meta(ToolResult::NOTE, &self.text)
    }
}
