//! The arguments of one call.

use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::{Digest, Error, ErrorCode, JsonText, Limits, Result, count_values};

/// The arguments of one call: a JSON object.
///
/// It is held parsed, so that what a tool receives is exactly what was validated. Clones share it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Input(Arc<Map<String, Value>>);

impl Input {
    /// Parses JSON text. `null` is no arguments.
    pub fn parse(text: &JsonText, limits: &Limits) -> Result<Self> {
        let json = text.as_str().as_bytes();
        if json.len() > limits.input_values && count_values(json) > limits.input_values {
            return Err(limits.too_many_values("the input"));
        }
        text.to_value(limits)?.try_into()
    }

    /// The value of the argument `name`.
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

    /// The length of [`Self::to_json`]'s text, counted without building it.
    #[doc(hidden)]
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
        Arc::make_mut(&mut self.0).insert(name.into(), value);
    }

    /// A hash that is the same for equal inputs, whatever the order of their keys.
    pub fn digest(&self) -> Digest {
        Digest::of(serde_json::to_vec(&Sorted(&*self.0)))
    }

    /// Fills each absent argument that has a `default` among the top-level properties of `schema`.
    #[must_use]
    pub fn with_defaults(mut self, schema: &Value) -> Self {
        for (name, property) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
            if let Some(default) = property.get("default").filter(|_| self.get(name).is_none()) {
                self.set(name, default.clone());
            }
        }
        self
    }
}

/// Writes each object with its keys in order, without a sorted copy of the whole.
struct Sorted<'a, T>(&'a T);

impl Serialize for Sorted<'_, Map<String, Value>> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut members: Vec<_> = self.0.iter().collect();
        members.sort_unstable_by_key(|(name, _)| *name);
        serializer.collect_map(members.into_iter().map(|(name, value)| (name, Sorted(value))))
    }
}

impl Serialize for Sorted<'_, Value> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Object(members) => Sorted(members).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Sorted)),
            other => other.serialize(serializer),
        }
    }
}

impl From<Map<String, Value>> for Input {
    fn from(arguments: Map<String, Value>) -> Self {
        Self(Arc::new(arguments))
    }
}

impl From<Input> for Value {
    fn from(input: Input) -> Self {
        Self::Object(Arc::unwrap_or_clone(input.0))
    }
}

impl TryFrom<Value> for Input {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        match value {
            Value::Object(arguments) => Ok(arguments.into()),
            Value::Null => Ok(Self::default()),
            _ => Err(Error::new(ErrorCode::InvalidInput, "the input is not a JSON object")
                .with_hint(r#"pass the arguments by name, such as {"path": "src"}"#)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored keys and approvals hold such digests.
    #[test]
    fn a_digest_is_of_the_compact_text_with_all_keys_in_order() {
        let text = JsonText::parse(r#"{"z": [{"b": 1.5, "a": "\u00e9"}], "a": null}"#).unwrap();
        let input = Input::parse(&text, &Limits::default()).unwrap();
        assert_eq!(input.digest(), Digest::of([r#"{"a":null,"z":[{"a":"é","b":1.5}]}"#]));
    }
}
