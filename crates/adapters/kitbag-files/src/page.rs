//! An answer of lines, bounded in count and in bytes, that says when it was cut.

use kitbag_core::ToolResult;

/// The most text in one answer, whatever `maxOutputBytes` allows for images.
const MAX_TEXT_BYTES: usize = 256 << 10;
/// The bytes that are reserved for notes.
const NOTE_BYTES: usize = 512;

/// How many bytes of text one answer holds.
pub(crate) fn text_budget(max_output_bytes: usize) -> usize {
    max_output_bytes.saturating_sub(NOTE_BYTES).max(max_output_bytes / 2).min(MAX_TEXT_BYTES)
}

pub(crate) struct Page {
    text: String,
    max_bytes: usize,
    lines: usize,
    max_lines: usize,
    is_cut: bool,
    notes: Vec<String>,
}

impl Page {
    pub(crate) fn new(max_lines: usize, max_output_bytes: usize) -> Self {
        let max_bytes = text_budget(max_output_bytes);
        Self { text: String::new(), max_bytes, lines: 0, max_lines, is_cut: false, notes: Vec::new() }
    }

    /// Adds a line, and says whether there was room for it. A first line that is too long is cut.
    pub(crate) fn push(&mut self, line: &str) -> bool {
        self.is_cut |= self.lines == self.max_lines;
        self.is_cut |= self.lines > 0 && self.text.len() + line.len() >= self.max_bytes;
        if self.is_cut {
            return false;
        }
        self.text.extend([&line[..line.floor_char_boundary(self.max_bytes)], "\n"]);
        if line.len() > self.max_bytes {
            self.note(format!("the line is cut at {} bytes", self.max_bytes));
        }
        self.lines += 1;
        true
    }

    pub(crate) fn lines(&self) -> usize {
        self.lines
    }

    pub(crate) fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// Adds a remark, which follows the lines in brackets.
    pub(crate) fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    pub(crate) fn finish(mut self) -> ToolResult {
        self.text.extend(self.notes.iter().flat_map(|note| ["[", note, "]\n"]));
        self.text.pop();
        ToolResult::text(&self.text)
    }
}
