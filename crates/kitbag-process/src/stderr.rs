//! Reads a process's stderr: keeps its start and its end, and reports its lines.
//!
//! Redaction happens later, and finds only whole secrets. So no line is cut inside a word, and a line that holds only a
//! part of a secret with white space in it is withheld.

use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::{
    Child,
    printed::{Printed, plain},
};

const LINE_BYTES: usize = 4096;
const CUT_MARK: &str = "[…]";

pub(crate) type LineHandler = Arc<dyn Fn(&str) + Send + Sync>;

/// The reader of one process's stderr.
pub(crate) struct Stderr {
    pub(crate) printed: Printed,
    /// The secrets that a cut between words could split.
    phrases: Vec<String>,
    on_line: Option<LineHandler>,
}

impl Stderr {
    pub(crate) fn new(secrets: Vec<String>, on_line: Option<LineHandler>) -> Self {
        let phrases = secrets.iter().filter(|secret| secret.contains(is_gap)).cloned().collect();
        Self { printed: Printed::new(Child::STDERR_BYTES, secrets), phrases, on_line }
    }

    /// Reads `pipe` to its end.
    pub(crate) async fn drain(&self, mut pipe: impl AsyncRead + Unpin) {
        let mut chunk = vec![0; 8192];
        let mut line = Vec::new();
        while let Ok(count @ 1..) = pipe.read(&mut chunk).await {
            self.printed.push(&chunk[..count]);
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

    fn report(&self, line: &[u8]) {
        let Some(on_line) = &self.on_line else { return };
        let mut text = plain(line);
        if line.len() > LINE_BYTES {
            text = format!("{}{CUT_MARK}", &text[..text.rfind(is_gap).map_or(0, |gap| gap + 1)]);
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
}

fn is_gap(c: char) -> bool {
    c.is_ascii_whitespace()
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[tokio::test]
    async fn lines_are_reported_whole_or_cut_between_words_and_without_parts_of_secrets() {
        let lines = Arc::new(Mutex::new(Vec::new()));
        let seen = lines.clone();
        let secret = "first-half\nsecond-half".to_owned();
        let handler: LineHandler = Arc::new(move |line| seen.lock().unwrap().push(line.to_owned()));
        let text = format!("one\r\n\nlong {}\n{secret}\nlast", "x".repeat(20_000));
        Stderr::new(vec![secret], Some(handler)).drain(text.as_bytes()).await;
        assert_eq!(*lines.lock().unwrap(), ["one", "long […]", "[…]", "[…]", "last"]);
    }
}
