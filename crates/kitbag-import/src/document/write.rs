//! Lays JSON out for people, in any of the formats. Numbers are copied as text.

use std::fmt::Write;

use kitbag_core::{Error, ErrorCode, Limits, Place, Result};
use serde::Serialize;

use super::{Members, Node, Value, json, shown, toml};
use crate::Format;

/// A list of scalars, or a TOML value, that is longer than this gets more than one line.
const WIDTH: usize = 80;
/// YAML readers look only 1,024 characters ahead for a key's colon.
const LONGEST_YAML_KEY: usize = 1000;

/// Pretty-prints `value`, which serializes as an object, in `format`. `what` names the value in errors.
pub(crate) fn write(value: &impl Serialize, what: &str, format: Format) -> Result<String> {
    let json = serde_json::to_string(value).map_err(|error| {
        Error::new(ErrorCode::InvalidDefinition, format!("{what} cannot be written as text: {error}"))
            .with_hint("use only paths that are valid Unicode")
    })?;
    let mut limits = Limits::default();
    limits.json_depth = Limits::MAX_JSON_DEPTH;
    let root = json::parse(&json, &limits, &mut super::Leniency::Strict).map_err(|error| {
        // Drop the line number, which refers to intermediate JSON that the user never sees.
        let mut place = Place::default();
        place.path.clone_from(&error.place().path);
        error.with_place(place)
    })?;
    let root = root.map_or(Value::Null, |root| root.value);
    let mut out = String::new();
    match (format, &root) {
        (Format::Toml, Value::Object(members)) => push_toml_table(members, "", 0, &mut out)?,
        (Format::Yaml, _) => push_yaml(&root, "", &mut out),
        _ => push_json(&root, "", &mut out),
    }
    Ok(format!("{}\n", out.trim_matches('\n')))
}

/// A string in double quotes, with only the escapes that all three formats share.
fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str(r"\n"),
            '\t' => out.push_str(r"\t"),
            _ if c.is_control()
                || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') =>
            {
                let _ = write!(out, r"\u{:04x}", u32::from(c));
            }
            _ => out.push(c),
        }
    }
    out + "\""
}

/// A scalar, an empty collection or a short list of scalars, on one line.
fn one_line(value: &Value, string: fn(&str) -> String) -> Option<String> {
    match value {
        Value::Null => Some("null".to_owned()),
        Value::Bool(text) | Value::Number(text) => Some(text.to_string()),
        Value::String(text) => Some(string(text)),
        Value::Object(members) => members.is_empty().then(|| "{}".to_owned()),
        Value::List(items) => {
            let scalars =
                items.iter().map(|item| item.value.text().and_then(|_| one_line(&item.value, string)));
            let line = format!("[{}]", scalars.collect::<Option<Vec<_>>>()?.join(", "));
            (line.len() <= WIDTH).then_some(line)
        }
    }
}

/// The entries of a list or an object, each with its key if it has one.
fn entries(value: &Value) -> Vec<(Option<&str>, &Value)> {
    match value {
        Value::List(items) => items.iter().map(|item| (None, &item.value)).collect(),
        Value::Object(members) => members.iter().map(|(key, member)| (Some(&**key), &member.value)).collect(),
        _ => Vec::new(),
    }
}

fn push_json(value: &Value, indent: &str, out: &mut String) {
    if let Some(line) = one_line(value, quoted) {
        return out.push_str(&line);
    }
    let (open, close) = if matches!(value, Value::List(_)) { ("[", "]") } else { ("{", "}") };
    let inner = format!("{indent}  ");
    for (index, (key, entry)) in entries(value).into_iter().enumerate() {
        out.extend([if index == 0 { open } else { "," }, "\n", &inner]);
        out.extend(key.map(|key| quoted(key) + ": "));
        push_json(entry, &inner, out);
    }
    out.extend(["\n", indent, close]);
}

/// `text` as a YAML scalar. It is left unquoted only if every reader, of YAML 1.1 too, would read it as this string.
fn yaml_string(text: &str) -> String {
    const WORDS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let is_plain = text.starts_with(|c: char| c.is_alphabetic())
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_alphanumeric() || " _-./()".contains(c))
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain { text.to_owned() } else { quoted(text) }
}

/// Writes `value` from the current column, which `indent` reaches on the lines that follow.
fn push_yaml(value: &Value, indent: &str, out: &mut String) {
    if let Some(line) = one_line(value, yaml_string) {
        return out.push_str(&line);
    }
    let inner = format!("{indent}  ");
    for (index, (key, entry)) in entries(value).into_iter().enumerate() {
        if index > 0 {
            out.extend(["\n", indent]);
        }
        match key.map(yaml_string) {
            None => out.push_str("- "),
            Some(key) if key.len() > LONGEST_YAML_KEY => out.extend(["? ", &key, "\n", indent, ": "]),
            Some(key) if one_line(entry, yaml_string).is_some() => out.extend([&key, ": "]),
            Some(key) => out.extend([&key, ":\n", &inner]),
        }
        push_yaml(entry, &inner, out);
    }
}

fn toml_key(key: &str) -> String {
    let is_bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { key.to_owned() } else { quoted(key) }
}

fn not_in_toml(what: &str) -> Error {
    Error::new(ErrorCode::Unsupported, format!("TOML cannot hold {what}"))
        .with_hint("write it as JSON or YAML")
}

fn toml_inline(value: &Value, depth: usize) -> Result<String> {
    let fits = |number: &str| match number.contains(['.', 'e', 'E']) {
        true => number.parse().is_ok_and(f64::is_finite),
        false => number.parse::<i64>().is_ok(),
    };
    match value {
        Value::Null => Err(not_in_toml("`null`")),
        Value::Number(text) if !fits(text) => {
            Err(not_in_toml(&format!("a number as large as {}", shown(text))))
        }
        Value::Bool(text) | Value::Number(text) => Ok(text.to_string()),
        Value::String(text) => Ok(quoted(text)),
        _ if depth + 1 >= toml::MAX_DEPTH => Err(not_in_toml("a value that is nested this deep")),
        Value::List(items) => Ok(format!("[{}]", toml_items(items, depth)?.join(", "))),
        Value::Object(members) if members.is_empty() => Ok("{}".to_owned()),
        Value::Object(members) => {
            let pairs = members.iter().map(|(key, member)| {
                let value = toml_inline(&member.value, depth + 1).map_err(|error| error.under(&**key))?;
                Ok(format!("{} = {value}", toml_key(key)))
            });
            Ok(format!("{{ {} }}", pairs.collect::<Result<Vec<_>>>()?.join(", ")))
        }
    }
}

fn toml_items(items: &[Node], depth: usize) -> Result<Vec<String>> {
    let item = |(index, item): (usize, &Node)| {
        toml_inline(&item.value, depth + 1).map_err(|error| error.under(index))
    };
    items.iter().enumerate().map(item).collect()
}

/// The tables to write under headers for `value`: itself if it is an object, or its items if it is a list of objects.
fn toml_tables(value: &Value) -> Option<Vec<&Members>> {
    let values = match value {
        Value::List(items) => items.iter().map(|item| &item.value).collect(),
        single => vec![single],
    };
    let tables = values.into_iter().map(|value| match value {
        Value::Object(members) if !members.is_empty() => Some(&**members),
        _ => None,
    });
    tables.collect::<Option<Vec<_>>>().filter(|tables| !tables.is_empty())
}

/// Writes a table's members. Key order matters in a schema, and no plain key can follow a header. So only the trailing
/// tables get headers, starting at the first long one. At the top level the order is free, and every table gets a
/// header.
fn push_toml_table(members: &Members, path: &str, depth: usize, out: &mut String) -> Result<()> {
    let mut rows = Vec::new();
    for (key, member) in members {
        let inline = toml_inline(&member.value, depth + 1).map_err(|error| error.under(&**key))?;
        rows.push((toml_key(key), &member.value, inline, toml_tables(&member.value)));
    }
    if depth == 0 {
        rows.sort_by_key(|(.., tables)| tables.is_some());
    }
    let last_plain = rows.iter().rposition(|(.., tables)| tables.is_none());
    let mut has_header = false;
    for (index, (key, value, inline, tables)) in rows.into_iter().enumerate() {
        has_header |= Some(index) > last_plain && (depth == 0 || key.len() + inline.len() > WIDTH);
        match (tables.filter(|_| has_header), value) {
            (Some(tables), _) => {
                let is_list = matches!(value, Value::List(_));
                let (open, close) = if is_list { ("\n[[", "]]\n") } else { ("\n[", "]\n") };
                for table in tables {
                    out.extend([open, path, &key, close]);
                    push_toml_table(table, &format!("{path}{key}."), depth + 1 + usize::from(is_list), out)?;
                }
            }
            (None, Value::List(items)) if inline.len() > WIDTH => {
                out.extend([&key, " = [\n  ", &toml_items(items, depth + 1)?.join(",\n  "), ",\n]\n"]);
            }
            (None, _) => out.extend([&key, " = ", &inline, "\n"]),
        }
    }
    Ok(())
}
