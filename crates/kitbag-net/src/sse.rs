//! Server-sent events, parsed as their bytes arrive.

use std::{mem::take, time::Duration};

/// Room in a line for its field's name.
const FIELD_BYTES: usize = 16;

/// One event.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SseEvent {
    /// The event's type, which is `message` unless stated.
    pub name: String,
    /// The event's data, which need not be valid UTF-8. `None` if it was larger than the limit.
    pub data: Option<Vec<u8>>,
}

/// Parses one stream. It holds a bounded number of bytes, and skips over an event that is too large.
#[derive(Debug, Default)]
pub struct SseParser {
    limit: usize,
    line: Vec<u8>,
    is_past_first_line: bool,
    is_after_return: bool,
    name: Option<String>,
    /// Each line of data, with a line feed after it.
    data: Vec<u8>,
    is_too_large: bool,
    next_id: Option<String>,
    last_id: Option<String>,
    retry: Option<Duration>,
}

impl SseParser {
    /// A parser for events of up to `limit` bytes of data.
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// Takes the next bytes, and gives the events that they complete.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Vec<SseEvent> {
        let mut events = Vec::new();
        while let Some(&first) = bytes.first() {
            if take(&mut self.is_after_return) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            let room = self.limit.saturating_add(FIELD_BYTES) - self.line.len();
            self.line.extend_from_slice(&bytes[..end.unwrap_or(bytes.len()).min(room)]);
            let Some(end) = end else { break };
            self.is_after_return = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
            events.extend(self.end_line());
        }
        events
    }

    /// Whether the event that has begun is too large already, so that a reader need not wait for its end.
    pub fn is_past_limit(&self) -> bool {
        self.is_too_large || self.line.len() >= self.limit.saturating_add(FIELD_BYTES)
    }

    /// The id of the last whole event, to send as `Last-Event-ID`.
    pub fn last_id(&self) -> Option<&str> {
        self.last_id.as_deref().filter(|id| !id.is_empty())
    }

    /// How long the server wants a client to wait before it reconnects.
    pub fn retry(&self) -> Option<Duration> {
        self.retry
    }

    /// Discards a partly received event, and keeps the last id and the retry delay for the next stream.
    pub fn restart(&mut self) {
        let (last_id, retry) = (self.last_id.take(), self.retry);
        *self = Self { last_id, retry, ..Self::new(self.limit) };
    }

    fn end_line(&mut self) -> Option<SseEvent> {
        let whole = take(&mut self.line);
        let mark: &[u8] = if self.is_past_first_line { b"" } else { b"\xEF\xBB\xBF" };
        self.is_past_first_line = true;
        let line = whole.strip_prefix(mark).unwrap_or(&whole);
        if line.is_empty() {
            return self.end_event();
        }
        let (field, value) =
            memchr::memchr(b':', line).map_or((line, &[][..]), |at| (&line[..at], &line[at + 1..]));
        let value = value.strip_prefix(b" ").unwrap_or(value);
        let text = || String::from_utf8_lossy(value).into_owned();
        match field {
            b"data" if self.data.len() + value.len() > self.limit => self.is_too_large = true,
            b"data" => {
                self.data.extend_from_slice(value);
                self.data.push(b'\n');
            }
            b"event" if !value.is_empty() => self.name = Some(text()),
            b"id" if !value.contains(&0) => self.next_id = Some(text()),
            b"retry" => self.retry = text().parse().ok().map(Duration::from_millis).or(self.retry),
            _ => {}
        }
        None
    }

    fn end_event(&mut self) -> Option<SseEvent> {
        self.last_id = self.next_id.take().or(self.last_id.take());
        let (name, mut data) = (self.name.take(), take(&mut self.data));
        let data = if take(&mut self.is_too_large) {
            None
        } else {
            // This drops the last line feed. An event with no `data` line is not reported.
            data.pop()?;
            Some(data)
        };
        Some(SseEvent { name: name.unwrap_or_else(|| "message".to_owned()), data })
    }
}
