//! Reading the arguments of a call one by one.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Error, ErrorCode, Input, Result};

/// The arguments of a tool that is a Rust function, read with errors that tell a model how to mend its call.
#[doc(hidden)]
pub struct Arguments {
    tool: &'static str,
    usage: Cow<'static, str>,
    given: Map<String, Value>,
}

impl Arguments {
    /// Wraps the input of `tool`, with `usage` as the hint of each error. An unknown argument is refused: ignoring it
    /// could run an action without what was meant for it.
    pub fn of(
        tool: &'static str,
        usage: impl Into<Cow<'static, str>>,
        input: Input,
        known: &[&str],
    ) -> Result<Self> {
        let given = if let Value::Object(given) = input.into() { given } else { Map::new() };
        let arguments = Self { tool, usage: usage.into(), given };
        match arguments.given.keys().find(|key| !known.contains(&key.as_str())) {
            None => Ok(arguments),
            Some(key) => {
                let (shown, known) =
                    (key[..key.floor_char_boundary(100)].escape_debug(), known.join("` and `"));
                Err(arguments.wrong(format!("takes only `{known}`, not `{shown}`")))
            }
        }
    }

    /// Removes the argument `name` and returns it, or `null` if it is absent.
    pub fn take(&mut self, name: &str) -> Value {
        self.given.remove(name).unwrap_or_default()
    }

    /// Takes a string that is not blank.
    pub fn text(&mut self, name: &str) -> Result<String> {
        match self.take(name) {
            Value::String(text) if !text.trim().is_empty() => Ok(text),
            _ => Err(self.wrong(format!("needs `{name}`, a string that is not empty"))),
        }
    }

    /// Takes a value of any type. `null` counts as left out, since some models fill in every argument.
    pub fn optional<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        let value = self.take(name);
        // Models write `7.0` for 7. Up to 2^53 a float is exact.
        let whole = value.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 2_f64.powi(53));
        let text = whole.map_or_else(|| value.to_string(), |whole| whole.to_string());
        serde_json::from_str(&text).map_err(|error| {
            // A position in text that the model never saw would only mislead it.
            let position = format!(" at line {} column {}", error.line(), error.column());
            let error = error.to_string();
            let cause = error.trim_end_matches(&position);
            self.wrong(format!("cannot take this `{name}`: {}", &cause[..cause.floor_char_boundary(600)]))
        })
    }

    /// Takes `limit`, a whole number from 1 to `most`.
    pub fn limit(&mut self, default: usize, most: usize) -> Result<usize> {
        match self.take("limit") {
            Value::Null => Ok(default),
            limit => (limit.as_f64())
                .filter(|limit| limit.fract() == 0.0 && (1.0..=most as f64).contains(limit))
                .map(|limit| limit as usize)
                .ok_or_else(|| {
                    self.wrong(format!("takes a `limit` that is a whole number from 1 to {most}"))
                }),
        }
    }

    /// An `InvalidInput` error whose message is the tool's name followed by `complaint`, with the usage as its hint.
    pub fn wrong(&self, complaint: impl std::fmt::Display) -> Error {
        Error::new(ErrorCode::InvalidInput, format!("`{}` {complaint}", self.tool)).with_hint(&*self.usage)
    }
}
