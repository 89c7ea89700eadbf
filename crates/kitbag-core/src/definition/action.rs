//! One callable operation of a tool.

use std::{fmt, sync::LazyLock};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Target, is_default};
use crate::{ActionName, JsonText};

/// What calling an action can do. Later variants can do more harm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// It changes nothing.
    Read,
    /// It changes something.
    #[default]
    Write,
    /// It can lose something for good.
    Destructive,
}

impl Effect {
    /// The effect that an MCP tool's `annotations` claim. MCP specifies that a tool is destructive unless it says
    /// otherwise.
    pub fn of_annotations(annotations: Option<&RawValue>) -> Self {
        let annotations = annotations.map(JsonText::from);
        let hints = annotations.as_ref().map(JsonText::members).unwrap_or_default();
        let hint = |name: &str| hints.get(name).map(|flag| flag.get());
        match (hint("readOnlyHint"), hint("destructiveHint")) {
            (Some("true"), _) => Self::Read,
            (_, Some("false")) => Self::Write,
            _ => Self::Destructive,
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Destructive => "destructive",
        })
    }
}

/// An action, as it was written or discovered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ActionDefinition {
    /// The name within its tool.
    pub name: ActionName,
    /// What the action does, worded for a model.
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// Search queries that should find the action. They are never shown to a model.
    #[serde(default, skip_serializing_if = "is_default")]
    pub example_queries: Vec<String>,
    /// The action's effect, if the definition or the source states one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// The JSON Schema of its input. Without one, it takes any object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_schema: Option<JsonText>,
    /// The JSON Schema of its structured result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<JsonText>,
    /// How a call becomes a command or a request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    /// Further members of its MCP listing, passed on as they are: `title`, `annotations`, `_meta` and so on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listing: Option<JsonText>,
}

impl ActionDefinition {
    /// An action that takes any object.
    pub fn new(name: ActionName, description: impl Into<String>) -> Self {
        Self {
            name,
            description: description.into(),
            example_queries: Vec::new(),
            effect: None,
            input_schema: None,
            output_schema: None,
            target: None,
            listing: None,
        }
    }

    /// States the effect.
    #[must_use]
    pub fn with_effect(mut self, effect: Effect) -> Self {
        self.effect = Some(effect);
        self
    }

    /// Sets the schema of the input.
    #[must_use]
    pub fn with_input_schema(mut self, schema: &serde_json::Value) -> Self {
        self.input_schema = Some(JsonText::from_value(schema));
        self
    }

    /// Sets the target.
    #[must_use]
    pub fn with_target(mut self, target: Target) -> Self {
        self.target = Some(target);
        self
    }

    /// The effect that is stated, or else the one that the target implies, or else `write`.
    #[doc(hidden)]
    pub fn implied_effect(&self) -> Effect {
        self.effect.or_else(|| self.target.as_ref()?.effect()).unwrap_or_default()
    }

    /// The input schema, or a schema that accepts any object if there is none.
    pub fn schema(&self) -> &JsonText {
        static ANY_OBJECT: LazyLock<JsonText> =
            LazyLock::new(|| JsonText::trusted(r#"{"type":"object","properties":{}}"#.to_owned()));
        self.input_schema.as_ref().unwrap_or(&ANY_OBJECT)
    }
}
