//! Keeps the end of a process's stderr, in bounded memory.
//!
//! Redaction happens later, and finds only whole secrets. So no cut made here falls inside a word, or
//! leaves a part of a secret that has several.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::io::{AsyncRead, AsyncReadExt};

const TAIL_BYTES: usize = 4096;
const LINE_BYTES: usize = 4096;
const CUT_MARK: &str = "[…]";

pub(crate) type LineHandler = Arc<dyn Fn(&str) + Send + Sync>;

/// The reader of one process's stderr.
pub(crate) struct Stderr {
    /// Up to twice [`TAIL_BYTES`], so that a longer one shows that the tail is a cut.
    recent: Mutex<Vec<u8>>,
    /// The secrets that a cut between words could split.
    phrases: Vec<String>,
    has_secrets: bool,
    on_line: Option<LineHandler>,
}

impl Stderr {
    pub(crate) fn new<'a>(secrets: impl Iterator<Item = &'a String>, on_line: Option<LineHandler>) -> Self {
        let secrets: Vec<_> = secrets.collect();
        let has_secrets = !secrets.is_empty();
        let phrases = secrets.into_iter().filter(|secret| secret.contains(is_gap)).cloned().collect();
        Self { recent: Mutex::default(), phrases, has_secrets, on_line }
    }

    /// Reads `pipe` to its end.
    pub(crate) async fn drain(&self, mut pipe: impl AsyncRead + Unpin) {
        let mut chunk = vec![0; 8192];
        let mut line = Vec::new();
        while let Ok(count @ 1..) = pipe.read(&mut chunk).await {
            self.keep(&chunk[..count]);
            if self.on_line.is_none() {
                continue;
            }
            for part in chunk[..count].split_inclusive(|&byte| byte == b'\n') {
                line.extend(part.iter().take(LINE_BYTES + 1 - line.len()));
                if part.ends_with(b"\n") {
                    self.report(&line);
                    line.clear();
                }
            }
        }
        self.report(&line);
    }

    fn keep(&self, bytes: &[u8]) {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        recent.extend_from_slice(bytes);
        let excess = recent.len().saturating_sub(2 * TAIL_BYTES);
        recent.drain(..excess);
    }

    fn report(&self, line: &[u8]) {
        let Some(on_line) = &self.on_line else { return };
        let mut text = String::from_utf8_lossy(line);
        if line.len() > LINE_BYTES {
            text = format!("{}{CUT_MARK}", &text[..text.rfind(is_gap).map_or(0, |gap| gap + 1)]).into();
        }
        let text = text.trim_end();
        if text.is_empty() {
            return;
        }
        let holds_a_part = |secret: &String| {
            !text.contains(secret) && secret.split(is_gap).any(|word| word.len() >= 8 && text.contains(word))
        };
        on_line(if self.phrases.iter().any(holds_a_part) { CUT_MARK } else { text });
    }

    pub(crate) fn tail(&self) -> String {
        let recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let cut = recent.len().saturating_sub(TAIL_BYTES);
        let text = String::from_utf8_lossy(&recent[cut..]);
        if cut == 0 {
            return text.trim_end().to_owned();
        }
        let rest = match text.split_once(is_gap) {
            Some((first, rest)) if first.len() < TAIL_BYTES / 2 => rest,
            _ if !self.has_secrets => &text,
            split => split.map_or("", |(_, rest)| rest),
        };
        let remnant = (self.phrases.iter())
            .flat_map(|secret| secret.match_indices(is_gap).map(|(gap, _)| &secret[gap + 1..]))
            .filter(|end| rest.starts_with(end))
            .map(str::len)
            .max();
        format!("{CUT_MARK} {}", &rest[remnant.unwrap_or(0)..]).trim_end().to_owned()
    }
}

fn is_gap(c: char) -> bool {
    c.is_ascii_whitespace()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cut_leaves_a_part_of_a_secret() {
        for secret in ["QQQQQQQQQQQQ", "QQQQ QQQ\nQQQQQ"].map(str::to_owned) {
            for padding in TAIL_BYTES - 30..TAIL_BYTES + 5 {
                let stderr = Stderr::new([&secret].into_iter(), None);
                stderr.keep(format!("the key is {secret} {} end", "x".repeat(padding)).as_bytes());
                let tail = stderr.tail().replace(&secret, "");
                assert!(!tail.contains('Q') && tail.ends_with("end"), "{padding}: {tail}");
            }
        }
    }

    #[tokio::test]
    async fn lines_are_reported_whole_or_cut_between_words_and_without_parts_of_secrets() {
        let lines = Arc::new(Mutex::new(Vec::new()));
        let seen = lines.clone();
        let secret = "first-half\nsecond-half".to_owned();
        let handler: LineHandler = Arc::new(move |line| seen.lock().unwrap().push(line.to_owned()));
        let text = format!("one\r\n\nlong {}\n{secret}\nlast", "x".repeat(20_000));
        Stderr::new([&secret].into_iter(), Some(handler)).drain(text.as_bytes()).await;
        assert_eq!(*lines.lock().unwrap(), ["one", "long […]", "[…]", "[…]", "last"]);
    }
}
