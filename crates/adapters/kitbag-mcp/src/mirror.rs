//! What a modern HTTP request repeats in headers, so that a gateway can route it without its body.

use std::collections::HashSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use kitbag_core::JsonText;
use kitbag_net::HeaderName;
use kitbag_ports::Call;
use serde_json::Value;

const KEYWORD: &str = "x-mcp-header";

/// An argument that its schema marks with `x-mcp-header`.
pub(crate) struct Mark {
    header: String,
    /// The keys that lead to the argument in the input.
    path: Vec<String>,
}

/// The marks of an input schema, or what is wrong with one. A tool with a wrong mark must not be offered.
pub(crate) fn marks(schema: &JsonText) -> Result<Vec<Mark>, String> {
    let mut marks = Vec::new();
    if schema.as_str().contains(KEYWORD) {
        let schema = serde_json::from_str(schema.as_str()).map_err(|error| error.to_string())?;
        gather(&schema, Some(&[]), &mut marks)?;
    }
    let mut seen = HashSet::new();
    match marks.iter().find(|mark| !seen.insert(mark.header.to_ascii_lowercase())) {
        Some(mark) => Err(format!("two arguments are marked for the header `{}`", mark.header)),
        None => Ok(marks),
    }
}

/// Collects the marks in `schema`. `path` is `None` below any keyword other than `properties`, where a mark is not
/// allowed.
fn gather(schema: &Value, path: Option<&[&str]>, marks: &mut Vec<Mark>) -> Result<(), String> {
    if let Value::Array(schemas) = schema {
        return schemas.iter().try_for_each(|schema| gather(schema, None, marks));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let mut named = value.as_object().into_iter().flatten();
        match keyword.as_str() {
            KEYWORD => marks.push(mark(value, &schema["type"], path.unwrap_or_default())?),
            "properties" => named.try_for_each(|(name, schema)| {
                gather(schema, path.map(|path| [path, &[name.as_str()]].concat()).as_deref(), marks)
            })?,
            "$defs" | "definitions" | "patternProperties" | "dependentSchemas" | "dependencies" => {
                named.try_for_each(|(_, schema)| gather(schema, None, marks))?;
            }
            "const" | "default" | "dependentRequired" | "enum" | "examples" => {}
            _ => gather(value, None, marks)?,
        }
    }
    Ok(())
}

fn mark(name: &Value, kind: &Value, path: &[&str]) -> Result<Mark, String> {
    if path.is_empty() {
        return Err(format!("an `{KEYWORD}` is not on an argument that `properties` alone leads to"));
    }
    let argument = path.join(".");
    let Some(name) = name.as_str().filter(|name| HeaderName::try_from(*name).is_ok()) else {
        return Err(format!("the `{KEYWORD}` of `{argument}` is no header name"));
    };
    if !matches!(kind.as_str(), Some("string" | "integer" | "boolean")) {
        return Err(format!("`{argument}` has an `{KEYWORD}`, and is no string, integer or boolean"));
    }
    Ok(Mark { header: format!("Mcp-Param-{name}"), path: path.iter().map(|&key| key.to_owned()).collect() })
}

/// `Mcp-Name`, and an `Mcp-Param-*` for each marked argument that has a value.
pub(crate) fn headers(call: &Call) -> Vec<(String, String)> {
    let marks = marks(call.action.definition().schema()).unwrap_or_default();
    let arguments = marks.into_iter().filter_map(|Mark { header, path }| {
        let (first, rest) = path.split_first()?;
        let text = match rest.iter().try_fold(call.input.get(first)?, |value, key| value.get(key))? {
            Value::String(text) => encode(text),
            Value::Bool(flag) => flag.to_string(),
            Value::Number(number) => {
                match number.as_f64().filter(|it| number.is_f64() && it.fract() == 0.0) {
                    // `42.0` and `1e3` are integers to a schema.
                    Some(whole) => format!("{whole:.0}"),
                    None => number.to_string(),
                }
            }
            _ => return None,
        };
        Some((header, text))
    });
    arguments.chain([name(call.action.id().name())]).collect()
}

/// `Mcp-Name`, for a tool, a prompt or a resource.
pub(crate) fn name(name: &str) -> (String, String) {
    ("Mcp-Name".to_owned(), encode(name))
}

/// Encodes text as `=?base64?…?=` if a header cannot carry it unchanged, or if it already looks encoded.
fn encode(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    if is_plain { text.to_owned() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) }
}
