//! Cuts a stream into lines, in bounded memory.

use std::{io, ops::Range};

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::{Id, Message, is_large, outline::Outline};

/// The least room that a read is given.
const READ_BYTES: usize = 16 << 10;
/// A buffer that grew past this for one line is given back afterwards.
const IDLE_BYTES: usize = 256 << 10;

/// One line of a stream.
#[derive(Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    /// The line's bytes, without a byte order mark or surrounding whitespace. It is never empty.
    Line(&'a [u8]),
    /// The line was longer than the limit, and has been discarded.
    Oversized(Oversized),
}

/// A line that owns its bytes, from [`FrameReader::take_line`].
#[derive(Debug)]
pub struct TakenLine {
    bytes: Vec<u8>,
    line: Range<usize>,
}

impl TakenLine {
    /// The line's bytes, as [`Frame::Line`] had them.
    pub fn as_bytes(&self) -> &[u8] {
        trimmed(&self.bytes[self.line.clone()])
    }
}

/// What is known of a line that was past the limit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Oversized {
    /// The line's length.
    pub bytes: usize,
    /// The message's id, which is found even if it came after the limit.
    pub id: Option<Id>,
    /// Whether it was a request, which waits for an answer.
    pub is_request: bool,
}

#[derive(Debug, Default)]
struct Discarded {
    bytes: usize,
    outline: Outline,
}

impl Discarded {
    fn feed(&mut self, bytes: &[u8]) {
        self.bytes = self.bytes.saturating_add(bytes.len());
        self.outline.feed(bytes);
    }

    fn finish(self) -> Oversized {
        let (id, is_request) = match Message::parse(self.outline.as_bytes()) {
            Ok(Message::Request { id, .. }) => (Some(id), true),
            Ok(Message::Response { id, .. }) => (Some(id), false),
            Ok(Message::Error { id, .. }) => (id, false),
            Ok(Message::Notification { .. }) | Err(_) => (None, false),
        };
        Oversized { bytes: self.bytes, id: id.map(Id::from), is_request }
    }
}

/// Reads lines of at most a given length. It does its own buffering.
#[derive(Debug)]
pub struct FrameReader<R> {
    reader: R,
    max_bytes: usize,
    buffer: Vec<u8>,
    /// Where the current line starts.
    start: usize,
    /// No newline lies between `start` and here, so no byte is searched twice.
    searched: usize,
    /// The line that `next` returned last.
    given: Range<usize>,
    discarded: Option<Discarded>,
    has_ended: bool,
}

impl<R: AsyncRead + Unpin> FrameReader<R> {
    /// A reader of lines up to `max_bytes` long.
    pub fn new(reader: R, max_bytes: usize) -> Self {
        Self {
            reader,
            max_bytes,
            buffer: Vec::new(),
            start: 0,
            searched: 0,
            given: 0..0,
            discarded: None,
            has_ended: false,
        }
    }

    /// The next line that is not blank, or `None` at the end. The last line needs no newline.
    ///
    /// It is cancel-safe: dropping the future loses nothing.
    pub async fn next(&mut self) -> io::Result<Option<Frame<'_>>> {
        loop {
            let end = match memchr::memchr(b'\n', &self.buffer[self.searched..]) {
                Some(found) => self.searched + found,
                None if !self.has_ended => {
                    self.fill().await?;
                    continue;
                }
                None if self.start == self.buffer.len() && self.discarded.is_none() => return Ok(None),
                None => self.buffer.len(),
            };
            let line = self.start..end;
            self.start = self.buffer.len().min(end + 1);
            self.searched = self.start;
            if self.discarded.is_some() || line.len() > self.max_bytes {
                let mut discarded = self.discarded.take().unwrap_or_default();
                discarded.feed(&self.buffer[line]);
                return Ok(Some(Frame::Oversized(discarded.finish())));
            }
            if !trimmed(&self.buffer[line.clone()]).is_empty() {
                self.given = line.clone();
                return Ok(Some(Frame::Line(trimmed(&self.buffer[line]))));
            }
        }
    }

    /// Takes ownership of the line that [`Self::next`] has just returned. The buffer is moved, so the line is not copied.
    pub fn take_line(&mut self) -> TakenLine {
        let rest = self.buffer.split_off(std::mem::take(&mut self.start));
        self.searched = 0;
        TakenLine { bytes: std::mem::replace(&mut self.buffer, rest), line: std::mem::take(&mut self.given) }
    }

    async fn fill(&mut self) -> io::Result<()> {
        self.given = 0..0;
        self.buffer.drain(..std::mem::take(&mut self.start));
        if self.discarded.is_some() || self.buffer.len() > self.max_bytes {
            self.discarded.get_or_insert_default().feed(&self.buffer);
            self.buffer.clear();
        }
        if self.buffer.capacity() > IDLE_BYTES && self.buffer.len() < READ_BYTES {
            self.buffer.shrink_to(IDLE_BYTES);
        }
        self.searched = self.buffer.len();
        if is_large(self.buffer.len()) {
            // A quick writer would otherwise keep this thread for the whole of its line.
            tokio::task::yield_now().await;
        }
        self.buffer.reserve(READ_BYTES);
        self.has_ended = self.reader.read_buf(&mut self.buffer).await? == 0;
        Ok(())
    }
}

fn trimmed(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}
