//! What the targets share.

use kitbag_core::{Capture, Limits, ToolDefinition};

/// Splits an input in two at its first NUL, for a target that takes two texts.
pub fn halves(bytes: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(0, bytes).map_or((bytes, &[]), |at| (&bytes[..at], &bytes[at + 1..]))
}

/// Every imported action has to be one that a user could have written for this source.
pub fn assert_writable(source: &str, capture: &Capture) {
    let actions = serde_json::to_string(&capture.actions).unwrap();
    let text = format!(r#"{{"id":"t","source":{source},"actions":{actions}}}"#);
    let tool: ToolDefinition = serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error}: {text}"));
    tool.check(&Limits::default()).unwrap_or_else(|error| panic!("{error}: {text}"));
}
