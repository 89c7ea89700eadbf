//! The arguments of one call.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Digest, Error, ErrorCode, JsonText, Limits, Result};

/// The arguments of one call: a JSON object.
///
/// It is held parsed, so that what a tool receives is exactly what was validated.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Input(Map<String, Value>);

impl Input {
    /// Parses JSON text. `null` is no arguments.
    pub fn parse(text: &JsonText, limits: &Limits) -> Result<Self> {
        text.to_value(limits)?.try_into()
    }

    /// One argument.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// All arguments.
    pub fn as_map(&self) -> &Map<String, Value> {
        &self.0
    }

    /// The arguments as JSON text.
    pub fn to_json(&self) -> JsonText {
        JsonText::trusted(serde_json::to_string(&self.0).unwrap_or_default())
    }

    /// The length of that text, which is not built.
    pub fn text_len(&self) -> usize {
        struct Counter(usize);
        impl std::io::Write for Counter {
            fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
                self.0 += bytes.len();
                Ok(bytes.len())
            }

            fn flush(&mut self) -> std::io::Result<()> {
                Ok(())
            }
        }
        let mut counter = Counter(0);
        serde_json::to_writer(&mut counter, &self.0).map_or(0, |()| counter.0)
    }

    /// Sets an argument.
    pub fn set(&mut self, name: impl Into<String>, value: Value) {
        self.0.insert(name.into(), value);
    }

    /// A hash that is the same for equal inputs, whatever the order of their keys.
    pub fn digest(&self) -> Digest {
        let mut sorted = Value::Object(self.0.clone());
        sorted.sort_all_objects();
        Digest::of([sorted.to_string()])
    }

    /// Fills each absent argument that has a `default` among the top-level properties of `schema`.
    #[must_use]
    pub fn with_defaults(mut self, schema: &Value) -> Self {
        for (name, property) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
            if let Some(default) = property.get("default") {
                self.0.entry(name).or_insert_with(|| default.clone());
            }
        }
        self
    }
}

impl From<Map<String, Value>> for Input {
    fn from(arguments: Map<String, Value>) -> Self {
        Self(arguments)
    }
}

impl From<Input> for Value {
    fn from(input: Input) -> Self {
        Self::Object(input.0)
    }
}

impl TryFrom<Value> for Input {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        match value {
            Value::Object(arguments) => Ok(Self(arguments)),
            Value::Null => Ok(Self::default()),
            _ => Err(Error::new(ErrorCode::InvalidInput, "the input is not a JSON object")
                .with_hint(r#"pass the arguments by name, such as {"path": "src"}"#)),
        }
    }
}
