//! Puts what a model needs in order to go on at the start of every copy of a result.
//!
//! Some agents show their model only the structured content and others only the text, and all cut a long result.

use kitbag_core::{JsonText, ObjectWriter, ToolResult};

use crate::fence::{Fence, text_block};

const CUT: &str = "[This is only a part: the output is longer than the tool's maxOutputBytes.]";

pub(crate) struct Note {
    text: String,
    /// Whether the note also goes into the structured content. A notice of a cut does not, since structured content
    /// that survives a cut is whole.
    is_about_structure: bool,
}

impl Note {
    /// The note that `result` needs, if any. `has_trusted_meta` says that Kitbag's own driver wrote its `_meta`, and
    /// not a server.
    pub(crate) fn of(result: &ToolResult, has_trusted_meta: bool, fence: Option<&Fence>) -> Option<Self> {
        let has_note = has_trusted_meta && result.as_json().as_str().contains(ToolResult::NOTE);
        let own = if has_note { result.meta::<String>(ToolResult::NOTE) } else { None };
        // A driver's note is fenced, since it can quote the tool, as in the URL of a next page.
        let own = own.map(|text| fence.map_or_else(|| text.clone(), |fence| fence.around(&text)));
        let is_about_structure = own.is_some();
        let lines: Vec<_> = own.into_iter().chain(result.is_truncated().then(|| CUT.to_owned())).collect();
        (!lines.is_empty()).then(|| Self { text: lines.join("\n"), is_about_structure })
    }

    /// A note in Kitbag's own words, which needs no fence.
    pub(crate) fn own(text: String) -> Self {
        Self { text, is_about_structure: true }
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn put_in(&self, result: &ToolResult) -> ToolResult {
        let mut content = result.content();
        content.insert(0, JsonText::from_value(&text_block(&self.text)));
        let mut structured = result.structured_content();
        if self.is_about_structure {
            structured = structured.map(|whole| with_note_first(&whole, &self.text));
        }
        let writer =
            (ObjectWriter::default().with("content", &content).with_some("structuredContent", structured))
                .with_members(result.as_json(), &["content", "structuredContent"]);
        let noted =
            ToolResult::from_json(writer.finish()).unwrap_or_else(|error| ToolResult::from_error(&error));
        noted.with_meta(ToolResult::NOTE, &self.text)
    }
}

/// A copy of structured content that has `note` as its first member.
pub(crate) fn with_note_first(structured: &JsonText, note: &str) -> JsonText {
    let writer = ObjectWriter::default().with(ToolResult::NOTE_MEMBER, note);
    writer.with_members(structured, &[ToolResult::NOTE_MEMBER]).finish()
}
