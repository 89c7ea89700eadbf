//! Keeps the start and the end of what a program prints, in bounded memory, and gives it as plain text.
//!
//! Redaction happens later, and finds only whole secrets. So no cut made here falls inside one.

use std::{
    collections::VecDeque,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
};

use regex::bytes::Regex;
use tokio::io::{AsyncRead, AsyncReadExt};

/// The most bytes that the `[cut: …]` marker takes.
const MARK_BYTES: usize = 56;
/// How many bytes a cut may move in order to fall between lines or words.
const REACH: usize = 512;

/// One output stream of a program. It can be read while the program still writes.
#[derive(Debug)]
pub struct Printed {
    /// How many bytes are kept of each end: enough past any cut to see a secret that lies across it.
    half: usize,
    secrets: Vec<String>,
    /// The length of the longest secret.
    longest_secret: usize,
    kept: Mutex<Kept>,
}

#[derive(Debug, Default)]
struct Kept {
    start: Vec<u8>,
    end: VecDeque<u8>,
    dropped: u64,
}

impl Printed {
    /// A buffer for excerpts of at most `max_bytes`, from a program that may print `secrets`.
    pub fn new(max_bytes: usize, secrets: impl IntoIterator<Item = String>) -> Self {
        let secrets: Vec<_> = secrets.into_iter().filter(|secret| !secret.is_empty()).collect();
        let longest_secret = secrets.iter().map(String::len).max().unwrap_or(0);
        Self {
            half: (max_bytes / 2).saturating_add(longest_secret + char::MAX_LEN_UTF8),
            secrets,
            longest_secret,
            kept: Mutex::default(),
        }
    }

    /// Reads `pipe` to its end.
    pub async fn read_all(&self, mut pipe: impl AsyncRead + Unpin) {
        let mut chunk = vec![0; 64 << 10];
        while let Ok(count @ 1..) = pipe.read(&mut chunk).await {
            self.push(&chunk[..count]);
        }
    }

    /// Reads `pipe` until it ends or the buffer is full. Returns whether it ended first.
    pub async fn read_start(&self, pipe: impl AsyncRead + Unpin) -> bool {
        let mut start = pipe.take((self.half as u64).saturating_mul(2));
        self.read_all(&mut start).await;
        start.limit() > 0
    }

    pub(crate) fn push(&self, bytes: &[u8]) {
        let mut kept = self.kept();
        let (start, rest) = bytes.split_at(bytes.len().min(self.half - kept.start.len()));
        kept.start.extend(start);
        kept.end.extend(rest);
        let excess = kept.end.len().saturating_sub(self.half);
        kept.end.drain(..excess);
        kept.dropped += excess as u64;
    }

    /// The whole output, if it is valid UTF-8 and nothing was dropped.
    pub fn whole(&self) -> Option<String> {
        let (bytes, dropped) = self.joined();
        String::from_utf8(without_escapes(&bytes)).ok().filter(|_| dropped == 0)
    }

    /// At most the first `max_bytes` of the output, marked as incomplete.
    pub fn start(&self, max_bytes: usize) -> Excerpt {
        let (bytes, dropped) = self.joined();
        let text = plain(if dropped == 0 { &bytes } else { &bytes[..self.half] });
        let cut = self.cut_before(&text, self.share_of(&text, max_bytes), !self.secrets.is_empty());
        Excerpt { text: text[..cut].to_owned(), is_whole: false }
    }

    /// The whole output if it fits in `max_bytes`, and otherwise its start and its end with a marker between them.
    pub fn ends(&self, max_bytes: usize) -> Excerpt {
        let (bytes, dropped) = self.joined();
        let (head, tail) = match dropped {
            0 => (plain(&bytes), None),
            _ => (plain(&bytes[..self.half]), Some(plain(&bytes[self.half..]))),
        };
        if tail.is_none() && head.len() <= max_bytes {
            return Excerpt { text: head, is_whole: true };
        }
        if max_bytes < 2 * MARK_BYTES {
            return self.start(max_bytes);
        }
        let half = (max_bytes - MARK_BYTES) / 2;
        let tail = tail.as_deref().unwrap_or(&head);
        let start = &head[..self.cut_before(&head, self.share_of(&head, half), true)];
        let end = &tail[self.cut_after(tail, tail.len() - self.share_of(tail, half))..];
        let left_out = dropped + bytes.len().saturating_sub(start.len() + end.len()) as u64;
        let start = start.trim_end_matches('\n');
        let text = format!("{start}\n[cut: {left_out} bytes are left out here]\n{end}");
        Excerpt { text, is_whole: false }
    }

    /// How much of a kept `part` to show. What lies next to the gap is never shown, since it may be half of a secret.
    fn share_of(&self, part: &str, most: usize) -> usize {
        most.min(part.len().saturating_sub(self.longest_secret))
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn joined(&self) -> (Vec<u8>, u64) {
        let kept = self.kept();
        let (front, back) = kept.end.as_slices();
        ([&kept.start, front, back].concat(), kept.dropped)
    }

    /// Where to cut `text` at or before `at`. Cutting between words also avoids splitting a secret in Base64 or hex.
    fn cut_before(&self, text: &str, at: usize, between_words: bool) -> usize {
        let mut at = text.floor_char_boundary(at);
        if at < text.len() && between_words {
            let from = text.ceil_char_boundary(at.saturating_sub(REACH));
            let near = &text[from..at];
            at = near.rfind('\n').or_else(|| near.rfind(ends_a_word)).map_or(at, |gap| from + gap + 1);
        }
        while let Some((start, _)) = self.secret_across(text, at) {
            at = start;
        }
        at
    }

    /// Where to cut `text` at or after `at`: between lines or words if possible, and never inside a secret.
    fn cut_after(&self, text: &str, at: usize) -> usize {
        let from = text.ceil_char_boundary(at);
        let near = text[from..text.floor_char_boundary(from + REACH)].trim_end();
        let mut at = near.find('\n').or_else(|| near.find(ends_a_word)).map_or(from, |gap| from + gap + 1);
        while let Some((_, end)) = self.secret_across(text, at) {
            at = end;
        }
        at
    }

    /// The start and the end of a secret that a cut at `at` would split.
    fn secret_across(&self, text: &str, at: usize) -> Option<(usize, usize)> {
        self.secrets.iter().find_map(|secret| {
            let mut starts = at.saturating_sub(secret.len() - 1)..at;
            let start = starts.find(|&start| text.as_bytes()[start..].starts_with(secret.as_bytes()))?;
            Some((start, start + secret.len()))
        })
    }
}

/// What a program printed, or a part of it. It is not redacted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Excerpt {
    /// The text, without colours, and with U+FFFD for what is not UTF-8.
    pub text: String,
    /// Whether nothing is left out.
    pub is_whole: bool,
}

fn ends_a_word(character: char) -> bool {
    character.is_ascii_whitespace() || matches!(character, '"' | '\'' | ',' | '<' | '>')
}

pub(crate) fn plain(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&without_escapes(bytes)).into_owned()
}

/// Takes out a terminal's escape sequences: colours and cursor moves, links and titles, and choices of a character set.
/// Other control characters stay, since programs separate their records with them.
fn without_escapes(bytes: &[u8]) -> Vec<u8> {
    #[allow(clippy::expect_used, reason = "the pattern is a constant")]
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-B]|[78=>])")
            .expect("it is valid")
    });
    if bytes.contains(&0x1b) { ESCAPE.replace_all(bytes, b"").into_owned() } else { bytes.to_vec() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(max_bytes: usize, secret: &str, text: &str) -> Printed {
        let printed = Printed::new(max_bytes, [secret.to_owned()]);
        text.as_bytes().chunks(7).for_each(|chunk| printed.push(chunk));
        printed
    }

    #[test]
    fn no_cut_leaves_a_part_of_a_secret() {
        for secret in ["QQQQQQQQQQQQ", "QQQQ QQQ\nQQQQQ"] {
            for filler in ["x", "é", "x ", "\x1b[1mx"] {
                for before in 0..260 {
                    let text = format!("{}{secret}{}", filler.repeat(before), filler.repeat(260 - before));
                    let printed = printed(200, secret, &text);
                    for Excerpt { text, .. } in [printed.ends(200), printed.ends(120), printed.start(100)] {
                        assert!(
                            text.len() <= 200 && !text.replace(secret, "").contains('Q'),
                            "{before}: {text}"
                        );
                    }
                }
            }
        }
    }

    #[test]
    fn a_long_text_keeps_its_first_and_last_lines_and_counts_the_rest() {
        let text: String = (0..1000).map(|line| format!("line {line:03}\n")).collect();
        let ends = printed(112, "", &text).ends(112).text;
        assert_eq!(
            ends,
            "line 000\nline 001\nline 002\n[cut: 8946 bytes are left out here]\nline 997\nline 998\nline 999\n"
        );
        assert_eq!(printed(9000, "", &text).ends(9000), Excerpt { text, is_whole: true });
    }

    #[test]
    fn escapes_go_and_separators_stay() {
        let text = "\x1b[1;38:5:9mred\x1b(B\x1b[m\x1b[K\0\x1b]8;;http://a\x1b\\link\x1b]8;;\x07\x1f\t\x1b]open\nrest";
        assert_eq!(plain(text.as_bytes()), "red\0link\x1f\t\x1b]open\nrest");
    }
}
