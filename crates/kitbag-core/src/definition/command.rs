//! How an action's input becomes a program's arguments.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, MapAccess, Visitor, value::MapAccessDeserializer},
};

use super::Template;
use crate::error::Flattened;

/// How a program receives an action's input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum InputMode {
    /// Through the placeholders of its arguments.
    #[default]
    Argv,
    /// As one JSON object on its standard input. Placeholders are filled too.
    JsonStdin,
}

/// The arguments of one action. They follow those of its source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandTarget {
    /// The arguments.
    pub args: Vec<Argument>,
    /// What the program reads on its standard input.
    pub stdin: Option<Template>,
    /// The exit statuses beside 0 that mean success, as 1 does for a `grep` that finds nothing.
    pub success_codes: Vec<i32>,
}

impl CommandTarget {
    /// A target with these arguments, no standard input, and only 0 as success.
    pub fn new(args: Vec<Argument>) -> Self {
        Self { args, stdin: None, success_codes: Vec::new() }
    }
}

/// One entry of a command's arguments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Argument {
    /// One argument. A template that is only the placeholder of an array gives one argument for each item.
    Template(Template),
    /// Arguments that are left out while an input is absent, `null`, `false` or an empty array.
    Group {
        /// The name of the input that the group depends on.
        when: String,
        /// The arguments.
        args: Vec<Argument>,
    },
}

// Implemented by hand, since the error of a derived untagged enum has neither the cause nor its location.
impl<'de> Deserialize<'de> for Argument {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ArgumentVisitor)
    }
}

struct ArgumentVisitor;

impl<'de> Visitor<'de> for ArgumentVisitor {
    type Value = Argument;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string, or an object with `when` and `args`")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Argument, E> {
        text.parse().map(Argument::Template).map_err(|error| E::custom(Flattened::from(error)))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Argument, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Group {
            when: String,
            args: Vec<Argument>,
        }
        let Group { when, args } = Group::deserialize(MapAccessDeserializer::new(map))?;
        Ok(Argument::Group { when, args })
    }
}
