//! The reference of a toolbox file's keys, from its JSON Schema.

use serde_json::Value;

use super::{prose, table};

const OPENING: &str = "\
# Keys of a toolbox file

[The guide](../toolbox-file.md) has an example and the formats, and [calls](calls.md#ids) the rules for ids. `kitbag schema` prints this page as
a JSON Schema, for editors. A boolean is `false` unless its row says otherwise. Keys that end in `Ms` are milliseconds.
";

pub(super) fn page(schema: &Value) -> String {
    let definitions = schema["definitions"].as_object().unwrap();
    let objects = definitions.iter().filter(|(_, node)| node["properties"].is_object());
    let mut page = OPENING.to_owned() + &section(schema, "Top level", schema);
    page.extend(objects.map(|(name, node)| section(schema, name, node)));
    page
}

fn section(schema: &Value, title: &str, object: &Value) -> String {
    let variants = items(&object["allOf"]);
    let rows = object["properties"].as_object().unwrap().iter().map(|(key, node)| {
        let described =
            if node["description"].is_string() { node } else { referred(schema, node).unwrap().1 };
        let meaning = described["description"].as_str().unwrap();
        let required = if lists(&object["required"], key) { " (required)" } else { "" };
        let mut row = vec![format!("`{key}`{required}"), shape(schema, node)];
        if variants.is_empty() {
            row.push(prose(meaning));
        } else {
            row.extend([types_that_take(variants, key), prose(&without_types(meaning))]);
        }
        row
    });
    let header: &[_] = match variants {
        [] => &["key", "value", "meaning"],
        _ => &["key", "value", "for `type`", "meaning"],
    };
    format!("\n## {title}\n\n{}\n{}", prose(object["description"].as_str().unwrap()), table(header, rows))
}

/// What a value looks like, in words.
fn shape(schema: &Value, node: &Value) -> String {
    if let Some((name, target)) = referred(schema, node) {
        let has_section = target["properties"].is_object();
        return if has_section {
            format!("[{name}](#{})", name.to_lowercase())
        } else {
            shape(schema, target)
        };
    }
    if let Some(choices) = node["anyOf"].as_array() {
        return choices.iter().map(|choice| shape(schema, choice)).collect::<Vec<_>>().join(" or ");
    }
    if let Some(values) = node["enum"].as_array() {
        let mut words: Vec<String> = Vec::new();
        for word in values.iter().map(|value| format!("`{}`", value.to_string().trim_matches('"'))) {
            // HTTP methods are listed in both cases.
            if !words.iter().any(|known| known.eq_ignore_ascii_case(&word)) {
                words.push(word);
            }
        }
        return words.join(", ");
    }
    match (node["type"].as_str(), node["minimum"].as_u64()) {
        (Some("array"), _) => format!("list of {}", shape(schema, &node["items"])),
        (Some("object"), _) if node["additionalProperties"].is_object() => {
            format!("map to {}", shape(schema, &node["additionalProperties"]))
        }
        (Some(name), Some(minimum)) => format!("{name} ≥ {minimum}"),
        (Some(name), None) => name.to_owned(),
        // The others in a list of types are those that are read as a string.
        (None, _) => node["type"][0].as_str().unwrap().to_owned(),
    }
}

/// The types of source that allow `key`. Each variant either lists its keys, or lists those that it refuses.
fn types_that_take(variants: &[Value], key: &str) -> String {
    let takes = |variant: &&Value| {
        let names = &variant["then"]["propertyNames"];
        if names["enum"].is_array() { lists(&names["enum"], key) } else { !lists(&names["not"]["enum"], key) }
    };
    let label = |variant: &Value| {
        let name = variant["if"]["properties"]["type"]["const"].as_str().unwrap();
        if lists(&variant["then"]["required"], key) { format!("{name} (required)") } else { name.to_owned() }
    };
    let labels: Vec<_> = variants.iter().filter(takes).map(label).collect();
    if labels.len() == variants.len() { "all".to_owned() } else { labels.join(", ") }
}

/// Drops an opening such as `mcp: `, which editors need and the table has a column for.
fn without_types(description: &str) -> String {
    match description.split_once(": ") {
        Some((_, rest)) if description.starts_with(char::is_lowercase) => {
            rest[..1].to_uppercase() + &rest[1..]
        }
        _ => description.to_owned(),
    }
}

/// The name and the definition that `node` refers to.
fn referred<'a>(schema: &'a Value, node: &'a Value) -> Option<(&'a str, &'a Value)> {
    let name = node["$ref"].as_str()?.strip_prefix("#/definitions/")?;
    Some((name, &schema["definitions"][name]))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn lists(list: &Value, key: &str) -> bool {
    items(list).iter().any(|item| item == key)
}
