//! The actions: how each is described to a model, and which of them a source has.

mod edit;
mod glob;
mod grep;
mod list;
mod read;
mod write;

use kitbag_core::{ActionDefinition, Effect, FilesSource, Input, Result, ToolResult};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{fault::invalid, job::Job, shell};

/// An action, as a model sees it.
pub(crate) struct Description {
    pub(crate) name: &'static str,
    pub(crate) effect: Effect,
    pub(crate) text: &'static str,
    pub(crate) required: &'static [&'static str],
    pub(crate) properties: fn() -> Value,
}

impl Description {
    pub(crate) fn definition(&self) -> Result<ActionDefinition> {
        let schema = json!({
            "type": "object",
            "properties": (self.properties)(),
            "required": self.required,
            "additionalProperties": false,
        });
        Ok(ActionDefinition::new(self.name.parse()?, self.text)
            .with_effect(self.effect)
            .with_input_schema(&schema))
    }
}

/// How an action is run.
#[derive(Clone, Copy)]
pub(crate) enum Work {
    /// On a thread that may block.
    Files(fn(&Job, Input) -> Result<ToolResult>),
    Shell,
}

/// The actions that `source` has.
pub(crate) fn of(source: &FilesSource) -> impl Iterator<Item = (&'static Description, Work)> {
    let all = [
        (true, &read::DESCRIPTION, Work::Files(read::run)),
        (!source.read_only, &write::DESCRIPTION, Work::Files(write::run)),
        (!source.read_only, &edit::DESCRIPTION, Work::Files(edit::run)),
        (true, &list::DESCRIPTION, Work::Files(list::run)),
        (true, &glob::DESCRIPTION, Work::Files(glob::run)),
        (true, &grep::DESCRIPTION, Work::Files(grep::run)),
        (source.shell, &shell::DESCRIPTION, Work::Shell),
    ];
    all.into_iter().filter_map(|(is_offered, description, work)| is_offered.then_some((description, work)))
}

pub(crate) fn arguments<T: DeserializeOwned>(input: Input) -> Result<T> {
    serde_json::from_value(input.into())
        .map_err(|error| invalid(format!("the input does not fit: {error}"), "see the action's schema"))
}

/// A positive number of lines or entries. To JSON Schema, `2.0` and `1e30` are integers too.
#[derive(Clone, Copy)]
struct Count(usize);

impl Count {
    fn or(count: Option<Self>, default: usize) -> usize {
        count.map_or(default, |count| count.0)
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number = serde_json::Number::deserialize(deserializer)?;
        Ok(Self(number.as_f64().map_or(usize::MAX, |number| number as usize).max(1)))
    }
}

fn count_schema(description: &str, default: usize) -> Value {
    json!({ "type": "integer", "minimum": 1, "default": default, "description": description })
}

fn file_schema() -> Value {
    json!({ "type": "string", "minLength": 1, "description": "The file, relative to the tool's folder" })
}

fn start_schema(what: &str) -> Value {
    json!({ "type": "string", "default": ".", "description": format!("{what}, relative to the tool's folder") })
}

fn include_ignored_schema() -> Value {
    json!({ "type": "boolean", "description": "Also look in .git and in what .gitignore names" })
}
