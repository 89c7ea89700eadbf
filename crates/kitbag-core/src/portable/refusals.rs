//! What the APIs of models refuse in a listed action. One such action fails every request that lists it.
//!
//! The rules are those that the APIs' own error messages state. Most faults never reach an API, since
//! [`portable_schema`] mends them; these are the ones that it cannot.

use std::fmt;

use serde_json::Value;

use super::{names, portable_schema};
use crate::{Action, JsonType, Limits};

const MAX_TOOL_NAME: usize = 64;
const ANTHROPIC: &str = "Anthropic";
const OPENAI: &str = "OpenAI";
const GEMINI: &str = "Gemini";

/// One reason for which some models' APIs refuse an action.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ApiRefusal {
    /// The vendors whose APIs refuse the action.
    pub apis: &'static [&'static str],
    /// What they refuse.
    pub reason: String,
}

impl fmt::Display for ApiRefusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.reason, self.apis.join(", "))
    }
}

impl Action {
    /// What a model's API would refuse in the action's name or input schema, as they are listed.
    pub fn api_refusals(&self) -> Vec<ApiRefusal> {
        let mut found = Vec::new();
        let mut refuse =
            |apis: &'static [&'static str], reason: String| found.push(ApiRefusal { apis, reason });
        let name = self.exposed_name();
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')) {
            refuse(
                &[ANTHROPIC, OPENAI],
                "its name has a character other than a letter, a digit, `_` or `-`".to_owned(),
            );
        }
        if name.len() > MAX_TOOL_NAME {
            refuse(&[OPENAI, GEMINI], format!("its name is longer than {MAX_TOOL_NAME} characters"));
        }
        if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            refuse(&[GEMINI], "its name does not start with a letter or `_`".to_owned());
        }
        let schema = portable_schema(self.input_schema()).to_value(&Limits::default()).unwrap_or_default();
        for keyword in
            ["allOf", "anyOf", "oneOf", "enum", "not"].into_iter().filter(|it| schema.get(it).is_some())
        {
            let apis: &[&str] = if keyword.ends_with("Of") { &[ANTHROPIC, OPENAI] } else { &[OPENAI] };
            refuse(apis, format!("its schema has `{keyword}` at the top"));
        }
        let mut arguments = schema["properties"].as_object().into_iter().flat_map(|all| all.keys());
        if arguments.any(|name| !names::is_safe(name)) {
            refuse(&[ANTHROPIC], "the name of an argument is not within `[A-Za-z0-9_.-]{1,64}`".to_owned());
        }
        if let Some(keyword) = malformed(&schema) {
            refuse(
                &[ANTHROPIC, OPENAI],
                format!("its schema has a `{keyword}` that is not valid in JSON Schema 2020-12"),
            );
        }
        found
    }
}

/// Finds a keyword, at any depth, whose value has one of the invalid forms that some servers and older drafts use.
fn malformed(schema: &Value) -> Option<&str> {
    let is_type = |name: &Value| JsonType::ALL.iter().any(|kind| name == kind.as_str());
    schema.as_object()?.iter().find_map(|(keyword, value)| {
        let is_valid = match keyword.as_str() {
            "type" => value.as_array().map_or_else(|| is_type(value), |names| names.iter().all(is_type)),
            "required" => value.as_array().is_some_and(|names| names.iter().all(Value::is_string)),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
            "enum" | "allOf" | "anyOf" | "oneOf" => value.is_array(),
            "items" | "additionalProperties" => value.is_object() || value.is_boolean(),
            "properties" => {
                value.as_object().is_some_and(|all| all.values().all(|it| it.is_object() || it.is_boolean()))
            }
            _ => true,
        };
        match keyword.as_str() {
            keyword if !is_valid => Some(keyword),
            "properties" | "$defs" | "definitions" => value.as_object()?.values().find_map(malformed),
            "allOf" | "anyOf" | "oneOf" | "prefixItems" => value.as_array()?.iter().find_map(malformed),
            "items" | "additionalProperties" | "not" => malformed(value),
            _ => None,
        }
    })
}
