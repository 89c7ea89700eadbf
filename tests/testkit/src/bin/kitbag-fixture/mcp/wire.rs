//! JSON-RPC lines, handled as text so that digits, key order and odd escapes survive.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::value::RawValue;
use serde_json::{Value, json};

pub(super) const METHOD_NOT_FOUND: i32 = -32601;
pub(super) const INVALID_PARAMS: i32 = -32602;
pub(super) const INTERNAL_ERROR: i32 = -32603;

pub(super) const BANNER: &[u8] = b"Fixture server ready!\n\n\xff\xfe not UTF-8\n";

/// A JSON object whose members are not parsed. Anything else reads as an empty one.
#[derive(Default)]
pub(super) struct Object(BTreeMap<String, Box<RawValue>>);

impl Object {
    pub(super) fn parse(text: &str) -> Self {
        Self(serde_json::from_str(text).unwrap_or_default())
    }

    pub(super) fn raw(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|value| value.get())
    }

    pub(super) fn object(&self, key: &str) -> Self {
        self.raw(key).map(Self::parse).unwrap_or_default()
    }

    pub(super) fn string(&self, key: &str) -> Option<String> {
        serde_json::from_str(self.raw(key)?).ok()
    }

    pub(super) fn count(&self, key: &str) -> Option<usize> {
        self.raw(key)?.parse().ok()
    }
}

pub(super) enum Reply {
    /// The members of a result, without its braces: the era adds its own.
    Members(String),
    /// A whole result, sent as it is.
    Verbatim(String),
    Error(Value),
    Silence,
}

impl Reply {
    pub(super) fn error(code: i32, message: impl ToString) -> Self {
        Self::Error(json!({ "code": code, "message": message.to_string() }))
    }
}

pub(super) fn notify(method: &str, params: &str) {
    send(b"", &format!(r#""method":"{method}","params":{params}"#));
}

/// Sends `noise` and then a message with these members, with no other thread's output between.
pub(super) fn send(noise: &[u8], members: &str) {
    let line = format!("{{\"jsonrpc\":\"2.0\",{members}}}\n");
    if io::stdout().lock().write_all(&[noise, line.as_bytes()].concat()).is_err() {
        // The client has gone.
        std::process::exit(0);
    }
}
