//! Turns a process's exit and output into a result.

use kitbag_core::{JsonText, Limits, ToolResult};
use kitbag_process::{Child, Excerpt, Printed};

use crate::exchange::Finished;

/// The most bytes of stderr that are shown before the output of a program that succeeded.
const NOTE_BYTES: usize = 2048;
/// The most bytes of each stream that a timeout's error shows.
const SO_FAR_BYTES: usize = 4096;

/// The limits on one call's output, and the command that its errors name.
pub(crate) struct Output<'a> {
    pub(crate) command: &'a str,
    pub(crate) max_bytes: usize,
    pub(crate) limits: &'a Limits,
}

impl Output<'_> {
    pub(crate) fn result(&self, finished: &Finished, child: &Child, stdout: &Printed) -> ToolResult {
        let excerpt = |room| if finished.is_read_whole { stdout.ends(room) } else { stdout.start(room) };
        let marked = |result: ToolResult, shown: &Excerpt| match shown.is_whole && finished.is_read_whole {
            true => result,
            false => result.marked_as_cut(self.max_bytes),
        };
        if let Some(exit) = finished.failure {
            let mut text = format!("`{}` {exit}", self.command);
            let stderr = child.stderr(self.max_bytes.saturating_sub(text.len()) / 2);
            add_stream(&mut text, "stderr", &stderr);
            let shown = excerpt(self.max_bytes.saturating_sub(text.len() + "\nstdout:\n".len()));
            add_stream(&mut text, "stdout", &shown.text);
            return marked(ToolResult::failure(&text), &shown);
        }
        let result = match self.structured(stdout).filter(|_| finished.is_read_whole) {
            Some(json) => ToolResult::structured(&json),
            None => match excerpt(self.max_bytes) {
                // `git push` and its like report on stderr alone.
                Excerpt { text, is_whole: true, .. } if text.is_empty() => {
                    return ToolResult::text(&child.stderr(self.max_bytes));
                }
                shown => marked(ToolResult::text(&shown.text), &shown),
            },
        };
        // Keep stderr as a note, since it can say that the output is incomplete, as in "showing 2 of 900".
        match child.stderr(NOTE_BYTES).trim_start() {
            "" => result,
            stderr => result.with_meta(ToolResult::NOTE, &format!("[stderr: {stderr}]")),
        }
    }

    /// The output as JSON, if it is an object or an array. A lone number or word stays text, since it is rarely meant
    /// as JSON.
    fn structured(&self, stdout: &Printed) -> Option<JsonText> {
        let text = stdout.whole().filter(|text| text.len() <= self.max_bytes)?;
        let text = text.trim_start_matches('\u{feff}').trim();
        if !text.starts_with(['{', '[']) {
            return None;
        }
        let json = JsonText::parse(text).ok()?;
        let may_be_too_deep = text.matches(['{', '[']).nth(self.limits.depth()).is_some();
        (!may_be_too_deep || json.to_value(self.limits).is_ok()).then_some(json)
    }
}

/// Both streams of a program that is still running.
pub(crate) fn so_far(child: &Child, stdout: &Printed) -> String {
    let mut text = String::new();
    add_stream(&mut text, "stderr", &child.stderr(SO_FAR_BYTES));
    add_stream(&mut text, "stdout", stdout.ends(SO_FAR_BYTES).text.trim_end());
    text.trim_start().to_owned()
}

fn add_stream(text: &mut String, name: &str, stream: &str) {
    if !stream.is_empty() {
        text.extend(["\n", name, ":\n", stream]);
    }
}
