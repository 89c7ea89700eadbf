//! The top level of a message that cannot be kept or parsed whole, gathered as its bytes go by.

/// The longest top-level string that is kept.
const MAX_STRING: usize = 1024;
/// The most that is kept in all.
const MAX_OUTLINE: usize = 8 * MAX_STRING;

/// A JSON object with its nested values emptied: `{"result":{},"id":7}`.
#[derive(Debug, Default)]
pub(crate) struct Outline {
    kept: Vec<u8>,
    depth: usize,
    /// Inside a string: the length of `kept` just after its opening quote.
    string: Option<usize>,
    is_escaped: bool,
}

impl Outline {
    pub(crate) fn feed(&mut self, mut bytes: &[u8]) {
        while let Some((&byte, rest)) = bytes.split_first() {
            bytes = match self.string {
                Some(start) => self.feed_string(start, bytes),
                None => {
                    self.feed_structure(byte);
                    rest
                }
            };
        }
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.kept
    }

    fn feed_structure(&mut self, byte: u8) {
        if matches!(byte, b'}' | b']') {
            self.depth = self.depth.saturating_sub(1);
        }
        if !byte.is_ascii_whitespace() {
            self.keep(&[byte]);
        }
        match byte {
            b'{' | b'[' => self.depth += 1,
            b'"' => self.string = Some(self.kept.len()),
            _ => {}
        }
    }

    /// Takes the next run of a string, and returns what follows it.
    fn feed_string<'a>(&mut self, start: usize, bytes: &'a [u8]) -> &'a [u8] {
        let was_escaped = std::mem::take(&mut self.is_escaped);
        let stop = if was_escaped { Some(0) } else { memchr::memchr2(b'"', b'\\', bytes) };
        let (run, rest) = bytes.split_at(stop.map_or(bytes.len(), |at| at + 1));
        self.keep(run);
        match run.last().filter(|_| !was_escaped) {
            Some(b'\\') => self.is_escaped = true,
            Some(b'"') => {
                self.string = None;
                if self.kept.len() - start > MAX_STRING {
                    self.kept.truncate(start);
                    self.kept.push(b'"');
                }
            }
            _ => {}
        }
        rest
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.depth <= 1 {
            let room = MAX_OUTLINE.saturating_sub(self.kept.len());
            self.kept.extend_from_slice(&bytes[..bytes.len().min(room)]);
        }
    }
}
