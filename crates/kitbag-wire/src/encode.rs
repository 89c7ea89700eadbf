//! Writes messages, each as one line with its newline.
//!
//! A piece is anything that serde can write. A `RawValue` or a `JsonText` is copied without being parsed.

use serde::Serialize;

use crate::RpcError;

const END: &[u8] = b"}\n";

/// A request.
pub fn request(id: impl Serialize, method: &str, params: impl Serialize) -> Vec<u8> {
    Line::new().with("id", id).with("method", method).with("params", params).finish()
}

/// A notification.
pub fn notification(method: &str, params: impl Serialize) -> Vec<u8> {
    Line::new().with("method", method).with("params", params).finish()
}

/// The answer to request `id`.
pub fn result(id: impl Serialize, result: impl Serialize) -> Vec<u8> {
    Line::new().with("id", id).with("result", result).finish()
}

/// The bytes before and after the result in the answer to request `id`, so that the result can be sent without being
/// copied.
pub fn around_result(id: impl Serialize) -> (Vec<u8>, &'static [u8]) {
    let mut before = Line::new().with("id", id).0;
    before.extend_from_slice(br#","result":"#);
    (before, END)
}

/// The failure of request `id`. `None` stands for an id that could not be read, and is written as `null`.
pub fn error(id: impl Serialize, error: &RpcError) -> Vec<u8> {
    Line::new().with("id", id).with("error", error).finish()
}

struct Line(Vec<u8>);

impl Line {
    fn new() -> Self {
        let mut bytes = Vec::with_capacity(512);
        bytes.extend_from_slice(br#"{"jsonrpc":"2.0""#);
        Self(bytes)
    }

    /// A value that cannot be written as JSON becomes `null`, so that the line stays a message.
    fn with(mut self, key: &str, value: impl Serialize) -> Self {
        for piece in [",\"", key, "\":"] {
            self.0.extend_from_slice(piece.as_bytes());
        }
        let start = self.0.len();
        if serde_json::to_writer(&mut self.0, &value).is_err() {
            self.0.truncate(start);
            self.0.extend_from_slice(b"null");
        }
        self
    }

    fn finish(mut self) -> Vec<u8> {
        // A raw piece may span lines. In JSON a line break can only be whitespace.
        let mut at = 0;
        while let Some(found) = memchr::memchr2(b'\n', b'\r', &self.0[at..]) {
            at += found;
            self.0[at] = b' ';
        }
        // Doubling a buffer of megabytes for two bytes would be a waste.
        self.0.reserve_exact(2);
        self.0.extend_from_slice(END);
        self.0
    }
}
