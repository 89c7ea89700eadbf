//! JSON that is carried as text, and parsed only by whoever has to look inside.

mod scan;
mod writer;

use std::{fmt, sync::Arc};

use indexmap::IndexMap;
pub use scan::count_values;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, value::RawValue};
pub use writer::ObjectWriter;

use crate::{Error, ErrorCode, Limits, Result};

/// One valid JSON value, as its source wrote it: key order, unknown fields and every digit are kept.
///
/// Two things are repaired when it is created. Multi-line text is put on one line, so that it can be framed by lines.
/// An escape for half a surrogate pair, which most parsers reject, becomes U+FFFD.
#[derive(Clone)]
pub struct JsonText(Arc<Box<RawValue>>);

impl JsonText {
    /// Checks that `text` is JSON.
    pub fn parse(text: impl Into<String>) -> Result<Self> {
        RawValue::from_string(text.into()).map(Self::from).map_err(invalid_json)
    }

    /// The text of a value.
    pub fn from_value(value: &Value) -> Self {
        Self::trusted(value.to_string())
    }

    /// Wraps JSON that this crate wrote itself, which needs no repair.
    pub(crate) fn trusted(text: String) -> Self {
        Self(Arc::new(RawValue::from_string(text).unwrap_or_default()))
    }

    /// The text, on one line.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// The text, for embedding with serde.
    pub fn as_raw(&self) -> &RawValue {
        &self.0
    }

    /// Whether the value is an object.
    pub fn is_object(&self) -> bool {
        self.as_str().starts_with('{')
    }

    /// The members of an object in their order, each unparsed. Any other value has none.
    pub fn members(&self) -> IndexMap<String, &RawValue> {
        serde_json::from_str(self.as_str()).unwrap_or_default()
    }

    /// Parses the text. Nesting deeper than `limits` allow is an error.
    pub fn to_value(&self, limits: &Limits) -> Result<Value> {
        if scan::is_deeper_than(self.as_str(), limits.depth()) {
            return Err(limits.too_deep("the JSON"));
        }
        let mut parser = serde_json::Deserializer::from_str(self.as_str());
        parser.disable_recursion_limit();
        Value::deserialize(&mut parser).map_err(invalid_json)
    }
}

fn invalid_json(error: serde_json::Error) -> Error {
    Error::new(ErrorCode::InvalidInput, format!("invalid JSON: {error}"))
}

impl From<Box<RawValue>> for JsonText {
    fn from(raw: Box<RawValue>) -> Self {
        match scan::mend(raw.get()) {
            Some(mended) => Self::trusted(mended),
            None => Self(Arc::new(raw)),
        }
    }
}

impl From<&RawValue> for JsonText {
    fn from(raw: &RawValue) -> Self {
        raw.to_owned().into()
    }
}

impl PartialEq for JsonText {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for JsonText {}

impl fmt::Display for JsonText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for JsonText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for JsonText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for JsonText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(Self::from)
    }
}
