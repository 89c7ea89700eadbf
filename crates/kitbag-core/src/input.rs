//! The arguments of one call.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Error, ErrorCode, JsonText, Limits, Result};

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
