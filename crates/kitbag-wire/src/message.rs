//! The envelope of a message, read in one pass without building a tree.

use std::{borrow::Cow, fmt};

use kitbag_core::JsonText;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{code, outline::Outline};

/// One JSON-RPC message, borrowed from its text.
#[derive(Clone, Debug)]
pub enum Message<'a> {
    /// A request, which expects an answer.
    Request {
        /// A string or a number, as it was written.
        id: &'a RawValue,
        /// The method.
        method: Cow<'a, str>,
        /// The parameters, unless absent or `null`.
        params: Option<&'a RawValue>,
    },
    /// A notification, which expects no answer.
    Notification {
        /// The method.
        method: Cow<'a, str>,
        /// The parameters, unless absent or `null`.
        params: Option<&'a RawValue>,
    },
    /// A request succeeded.
    Response {
        /// The request's id.
        id: &'a RawValue,
        /// The result.
        result: &'a RawValue,
    },
    /// A request failed.
    Error {
        /// The request's id, if the peer could read it.
        id: Option<&'a RawValue>,
        /// The error object, for [`RpcError::parse`].
        error: &'a RawValue,
    },
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "even_null")]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Method<'a>(#[serde(borrow)] Cow<'a, str>);

/// Keeps `"result": null` apart from an absent `result`, which serde's `Option` would not.
fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    <&RawValue>::deserialize(deserializer).map(Some)
}

impl<'a> Message<'a> {
    /// Reads one message. Nesting costs no stack, and the `jsonrpc` member is not insisted on.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let text = std::str::from_utf8(bytes).map_err(|_| Malformed::unparsed("it is not UTF-8".into()))?;
        if !text.trim_ascii_start().starts_with('{') {
            serde_json::from_str::<&RawValue>(text).map_err(Malformed::from_serde)?;
            return Err(Malformed::invalid(None, "it is not a single JSON object"));
        }
        let Envelope { id, method, params, result, error } = serde_json::from_str(text)
            .map_err(|error| Malformed { id: answered_id(bytes), ..Malformed::from_serde(error) })?;
        if id.is_some_and(|id| !is_id(id)) {
            return Err(Malformed::invalid(None, "its id is neither a string nor a number"));
        }
        if let Some(method) = method {
            let Method(method) = serde_json::from_str(method.get())
                .map_err(|_| Malformed::invalid(id, "its method is not a string"))?;
            return Ok(match id {
                Some(id) => Self::Request { id, method, params },
                None => Self::Notification { method, params },
            });
        }
        match (id, result, error) {
            (id, _, Some(error)) => Ok(Self::Error { id, error }),
            (Some(id), Some(result), None) => Ok(Self::Response { id, result }),
            _ => Err(Malformed::invalid(id, "it has no method, result or error")),
        }
    }
}

/// Recovers the id of a response that is not valid JSON, such as one with Python's `NaN`, so that its request can
/// fail at once.
fn answered_id(bytes: &[u8]) -> Option<Id> {
    let mut outline = Outline::default();
    outline.feed(bytes);
    let envelope: Envelope<'_> = serde_json::from_slice(outline.as_bytes()).ok()?;
    envelope.id.filter(|id| is_id(id) && envelope.method.is_none()).map(Id::from)
}

fn is_id(value: &RawValue) -> bool {
    value.get().starts_with(|c| matches!(c, '"' | '-' | '0'..='9'))
}

/// Why some text is not a message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Malformed {
    /// The message's id, if it could be read.
    pub id: Option<Id>,
    /// The error that a server answers with.
    pub error: RpcError,
}

impl Malformed {
    fn unparsed(reason: String) -> Self {
        Self {
            id: None,
            error: RpcError::new(code::PARSE_ERROR, format!("the message is not JSON: {reason}")),
        }
    }

    fn invalid(id: Option<&RawValue>, reason: &str) -> Self {
        let error = RpcError::new(code::INVALID_REQUEST, format!("the message is not JSON-RPC: {reason}"));
        Self { id: id.map(Id::from), error }
    }

    fn from_serde(error: serde_json::Error) -> Self {
        if error.is_data() {
            Self::invalid(None, &error.to_string())
        } else {
            Self::unparsed(error.to_string())
        }
    }
}

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.error.message)
    }
}

impl std::error::Error for Malformed {}

/// A request's id or a progress token, kept beyond its message. Two are equal if their text is.
#[derive(Clone, Debug)]
pub struct Id(Box<RawValue>);

impl Id {
    /// The JSON, as it was written.
    pub fn as_raw(&self) -> &RawValue {
        &self.0
    }
}

impl From<&RawValue> for Id {
    fn from(raw: &RawValue) -> Self {
        Self(raw.to_owned())
    }
}

impl PartialEq for Id {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

impl Eq for Id {}

impl std::hash::Hash for Id {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.get().hash(state);
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

/// The error object of a failed request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RpcError {
    /// One of [`code`], or the peer's own.
    pub code: i64,
    /// What went wrong.
    pub message: String,
    /// Details.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<JsonText>,
}

impl RpcError {
    /// An error without details.
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    /// Adds details.
    #[must_use]
    pub fn with_data(mut self, data: JsonText) -> Self {
        self.data = Some(data);
        self
    }

    /// Reads a peer's error. A malformed one becomes an internal error whose message is its text.
    pub fn parse(error: &RawValue) -> Self {
        let text = JsonText::from(error);
        serde_json::from_str(text.as_str()).unwrap_or_else(|_| Self::new(code::INTERNAL_ERROR, text.as_str()))
    }
}
