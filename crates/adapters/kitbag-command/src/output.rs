//! Turns what a process left into a result.

use kitbag_core::{JsonText, Limits, ToolResult};

use crate::exchange::Finished;

/// How one call's output is bounded and worded.
pub(crate) struct Output<'a> {
    pub(crate) command: &'a str,
    pub(crate) max_bytes: usize,
    pub(crate) limits: &'a Limits,
    pub(crate) secrets: Vec<&'a str>,
}

impl Output<'_> {
    /// How much of stdout to keep: enough past the bound to see a character or a secret that lies across it.
    pub(crate) fn bytes_needed(&self) -> usize {
        let longest = self.secrets.iter().map(|secret| secret.len()).max().unwrap_or(0);
        self.max_bytes.saturating_add(longest + char::MAX_LEN_UTF8)
    }

    pub(crate) fn result(&self, finished: &Finished) -> ToolResult {
        let stdout = String::from_utf8_lossy(&finished.stdout);
        let result = if let Some(exit) = finished.failure {
            // stdout comes last, since the end is what a cut takes away.
            let mut text = format!("`{}` {exit}", self.command);
            for (name, stream) in [("stderr", &*finished.stderr_tail), ("stdout", &*stdout)] {
                if !stream.is_empty() {
                    text.extend(["\n", name, ":\n", stream]);
                }
            }
            ToolResult::failure(&self.mask_at_cut(text))
        } else if let Some(json) = self.structured(&finished.stdout) {
            ToolResult::structured(&json)
        } else if stdout.is_empty() {
            // `git push` and its like report on stderr alone.
            ToolResult::text(&self.mask_at_cut(finished.stderr_tail.clone()))
        } else {
            ToolResult::text(&self.mask_at_cut(stdout.into_owned()))
        };
        result.bounded(self.max_bytes)
    }

    /// A lone number or word stays text, since a program that prints one rarely means JSON.
    fn structured(&self, stdout: &[u8]) -> Option<JsonText> {
        let text = str::from_utf8(stdout).ok().filter(|text| text.len() <= self.max_bytes)?;
        let text = text.trim_start_matches('\u{feff}').trim();
        let json = JsonText::parse(Some(text).filter(|text| text.starts_with(['{', '[']))?).ok()?;
        let may_be_too_deep = text.matches(['{', '[']).nth(self.limits.depth()).is_some();
        (!may_be_too_deep || json.to_value(self.limits).is_ok()).then_some(json)
    }

    /// Overwrites a secret that the cut would split, as redaction finds only whole ones.
    fn mask_at_cut(&self, mut text: String) -> String {
        if text.len() <= self.max_bytes {
            return text;
        }
        for secret in self.secrets.iter().filter(|secret| !secret.is_empty()) {
            let earliest = self.max_bytes.saturating_sub(secret.len() - 1);
            let is_at = |&start: &usize| text.get(start..).is_some_and(|rest| rest.starts_with(secret));
            if let Some(start) = (earliest..self.max_bytes).find(is_at) {
                text.replace_range(start..start + secret.len(), &"*".repeat(secret.len()));
            }
        }
        text
    }
}
