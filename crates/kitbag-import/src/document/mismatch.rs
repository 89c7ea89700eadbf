//! What serde finds wrong with a value, in a user's words.

use std::fmt;

use kitbag_core::{Error, ErrorCode, nearest};
use serde::de::{self, Expected, Unexpected};

use super::shown;

/// A value that does not fit its type. Its path grows as it travels out of the tree.
#[derive(Debug)]
pub(super) struct Mismatch(pub(super) Error);

impl Mismatch {
    pub(super) fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self(Error::new(ErrorCode::InvalidDefinition, message).with_hint(hint))
    }

    pub(super) fn under(self, step: impl Into<kitbag_core::Step>) -> Self {
        Self(self.0.under(step))
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Mismatch {}

impl de::Error for Mismatch {
    fn custom<T: fmt::Display>(message: T) -> Self {
        let message = message.to_string();
        Error::from_serde(&message).map_or_else(|| Self::new(message, "correct the value"), Self)
    }

    fn invalid_type(found: Unexpected<'_>, wanted: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Seq => "a list",
            Unexpected::Map => "an object",
            Unexpected::Str(_) => "a string",
            Unexpected::Bool(_) => "a boolean",
            Unexpected::Unit => "null",
            _ => "a number",
        };
        Self::new(format!("expected {wanted}, but found {found}"), format!("write {wanted}"))
    }

    fn invalid_value(found: Unexpected<'_>, _: &dyn Expected) -> Self {
        match found {
            Unexpected::Unsigned(0) => {
                Self::new("the number cannot be 0", "write 1 or more, or leave the key out for its default")
            }
            _ => Self::new("the value is out of range", "write a smaller one, or leave the key out"),
        }
    }

    fn unknown_variant(value: &str, known: &'static [&'static str]) -> Self {
        Self::new(format!("unknown value `{}`", shown(value)), suggest(value, known, "use one of"))
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::new(format!("unknown key `{}`", shown(key)), suggest(key, known, "the keys here are"))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::new(format!("`{key}` is missing"), format!("add `{key}`, with a value"))
    }

    fn duplicate_field(key: &'static str) -> Self {
        Self::new(format!("`{key}` is given twice"), "keep one of them")
    }
}

fn suggest(word: &str, known: &[&str], otherwise: &str) -> String {
    match nearest(word, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("{otherwise} `{}`", known.join("`, `")),
    }
}
