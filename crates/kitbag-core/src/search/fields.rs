//! The texts by which an action is found.

use serde_json::Value;

use crate::{Limits, Visible};

pub(super) const FIELDS: usize = 5;
/// Name, description, tool, parameter names, and parameter descriptions with enums.
pub(super) const WEIGHTS: [f32; FIELDS] = [2.0, 1.0, 0.5, 0.5, 0.5];
/// Parameters below this depth describe the data more than the action.
const PARAMETER_DEPTH: usize = 2;

pub(super) fn of(entry: &Visible) -> [String; FIELDS] {
    let (names, details) = parameters_of(entry);
    let tool = format!("{} {}", entry.tool.id(), entry.tool.definition().description);
    [entry.action.id().name().to_owned(), entry.action.description().to_owned(), tool, names, details]
}

/// The parameters' names, and their descriptions with enums.
pub(super) fn parameters_of(entry: &Visible) -> (String, String) {
    let (mut names, mut details) = (String::new(), String::new());
    if let Ok(schema) = entry.action.input_schema().to_value(&Limits::default()) {
        parameters(&schema, PARAMETER_DEPTH, &mut names, &mut details);
    }
    (names, details)
}

/// The first sentence of the description.
pub(super) fn summary(entry: &Visible) -> &str {
    let line = entry.action.description().trim().split(['\n', '。']).next().unwrap_or_default();
    line.split(". ").next().unwrap_or(line)
}

fn parameters(schema: &Value, depth: usize, names: &mut String, details: &mut String) {
    for (name, property) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
        names.extend([name, " "]);
        let inner = property.get("items").unwrap_or(property);
        let choices = inner.get("enum").and_then(Value::as_array).into_iter().flatten();
        for text in property.get("description").into_iter().chain(choices).filter_map(Value::as_str) {
            details.extend([text, " "]);
        }
        if depth > 1 {
            parameters(inner, depth - 1, names, details);
        }
    }
}
