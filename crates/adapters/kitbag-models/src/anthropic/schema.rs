//! Reduces a JSON Schema to the subset that Anthropic's structured output can enforce.

use serde_json::{Map, Value};

const FORMATS: [&str; 10] =
    ["date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uri", "uuid"];

/// Forbids additional properties, and moves unsupported rules into the description, where the model can still read
/// them. The answer is later checked against the original schema.
pub(super) fn narrowed(schema: Value) -> Value {
    let Value::Object(keywords) = schema else { return schema };
    let kind = keywords.get("type").cloned().unwrap_or_default();
    let is_object = kind == "object"
        || kind.as_array().is_some_and(|kinds| kinds.iter().any(|kind| kind == "object"))
        || keywords.contains_key("properties");
    let has_any_of = keywords.contains_key("anyOf");
    let (mut kept, mut rules) = (Map::new(), Vec::new());
    for (keyword, value) in keywords {
        let value = match (keyword.as_str(), value) {
            ("$schema" | "$id" | "$comment", _) | ("additionalProperties", Value::Bool(_)) => continue,
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.into_iter().map(|(name, schema)| (name, narrowed(schema))).collect()
            }
            ("oneOf", Value::Array(schemas)) if !has_any_of => {
                kept.insert("anyOf".to_owned(), schemas.into_iter().map(narrowed).collect());
                continue;
            }
            ("anyOf" | "allOf", Value::Array(schemas)) => schemas.into_iter().map(narrowed).collect(),
            ("items", schema @ Value::Object(_)) => narrowed(schema),
            (_, value) if is_enforced(&keyword, &value) => value,
            (_, value) => {
                rules.push(format!("{keyword}: {value}"));
                continue;
            }
        };
        kept.insert(keyword, value);
    }
    if is_object {
        kept.entry("type").or_insert("object".into());
        kept.entry("properties").or_insert(Map::new().into());
        kept.insert("additionalProperties".to_owned(), false.into());
    }
    if kept.contains_key("enum") || kept.contains_key("const") {
        kept.remove("type");
    }
    if !rules.is_empty() {
        let before = kept.get("description").and_then(Value::as_str).map(|text| format!("{text}\n\n"));
        kept.insert(
            "description".to_owned(),
            format!("{}{{{}}}", before.unwrap_or_default(), rules.join(", ")).into(),
        );
    }
    kept.into()
}

fn is_enforced(keyword: &str, value: &Value) -> bool {
    let is_scalar = |value: &Value| !value.is_object() && !value.is_array();
    match keyword {
        "type" | "title" | "description" | "required" | "$ref" => true,
        "const" => is_scalar(value),
        "enum" => value.as_array().is_some_and(|values| values.iter().all(is_scalar)),
        "format" => value.as_str().is_some_and(|format| FORMATS.contains(&format)),
        "minItems" => matches!(value.as_u64(), Some(0 | 1)),
        _ => false,
    }
}
