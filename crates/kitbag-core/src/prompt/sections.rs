//! Lays out a prompt so that its start has a fair share of every section.

use std::fmt::Write;

/// Claude Code reads this many characters of a server's instructions. Counting bytes is on the safe side of that.
const BYTES_READ_BY_ALL: usize = 2048;
/// A colon and three line breaks.
const PUNCTUATION: usize = ":\n\n\n".len();

pub(super) struct Section {
    heading: String,
    text: String,
}

impl Section {
    pub(super) fn new(heading: String, text: String) -> Self {
        Self { heading, text }
    }

    fn frame_bytes(&self) -> usize {
        self.heading.len() + PUNCTUATION
    }
}

/// Joins Kitbag's `own` text and the sections. If the whole is longer than every agent reads, the start of each
/// section comes first, and the remainders follow for the agents that read on.
pub(super) fn join(own: String, sections: &[Section]) -> String {
    let mut by_size: Vec<_> = sections.iter().enumerate().collect();
    by_size.sort_by_key(|(_, section)| section.frame_bytes() + section.text.len());
    let (mut room, mut starts) = (BYTES_READ_BY_ALL.saturating_sub(own.len()), vec![""; sections.len()]);
    // What a short section does not need goes to the longer ones.
    for (done, (index, section)) in by_size.into_iter().enumerate() {
        let share = room / (sections.len() - done);
        starts[index] = start_of(&section.text, share.saturating_sub(section.frame_bytes()));
        room -= if starts[index].is_empty() { 0 } else { section.frame_bytes() + starts[index].len() };
    }
    let mut text = own;
    for (section, start) in sections.iter().zip(&starts).filter(|(_, start)| !start.is_empty()) {
        let _ = writeln!(text, "{}:\n{}\n", section.heading, start.trim_end());
    }
    for (section, start) in sections.iter().zip(starts) {
        let (rest, also) = (section.text[start.len()..].trim(), if start.is_empty() { "" } else { " too" });
        if !rest.is_empty() {
            let _ = writeln!(text, "{}{also}:\n{rest}\n", section.heading);
        }
    }
    text.pop();
    text
}

/// The first `bytes` of `text`, cut back to the end of a line, a sentence or a word if one lies in the second half.
fn start_of(text: &str, bytes: usize) -> &str {
    let most = &text[..text.floor_char_boundary(bytes)];
    let end_after =
        |mark: &str| most.rfind(mark).map(|at| at + mark.len()).filter(|end| *end > most.len() / 2);
    match ["\n", ". ", " "].into_iter().find_map(end_after) {
        Some(end) if most.len() < text.len() => &most[..end],
        _ => most,
    }
}
