//! OpenAPI's ways to write a value in a path, a query, a header or a form.

use std::borrow::Cow;

use kitbag_core::Style;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Makes text safe for its place. Delimiters are added afterwards, so none can come from a value.
pub(super) type Escape = fn(&str) -> String;

pub(crate) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// RFC 6570's reserved expansion for a path. What would end the path is still encoded.
pub(super) fn reserved_in_path(text: &str) -> String {
    encoded_except(text, ":/@!$&'()*+,;=")
}

/// RFC 6570's reserved expansion for a query value. Characters that would end the value, or read as a space, are still
/// encoded.
pub(super) fn reserved_in_query(text: &str) -> String {
    encoded_except(text, ":/?@!$()*,=")
}

/// Percent-encodes `text`, except for the characters in `kept` and the escapes that it already has.
fn encoded_except(text: &str, kept: &str) -> String {
    let mut written = String::new();
    for (at, c) in text.char_indices() {
        let digits = text.as_bytes().get(at + 1..at + 3);
        if kept.contains(c) || (c == '%' && digits.is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit))) {
            written.push(c);
        } else {
            written.extend(utf8_percent_encode(c.encode_utf8(&mut [0; 4]), RESERVED));
        }
    }
    written
}

/// A string as it is, and anything else as JSON, which keeps a number's digits.
pub(super) fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    }
}

/// The items of an array, or the members of an object with `between` after each name.
fn joined(value: &Value, delimiter: &str, between: &str, escape: Escape) -> String {
    let parts: Vec<_> = match value {
        Value::Array(items) => items.iter().map(|item| escape(&text(item))).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, it)| format!("{}{between}{}", escape(key), escape(&text(it)))).collect()
        }
        single => return escape(&text(single)),
    };
    parts.join(delimiter)
}

/// A value as one piece of text, for a path or a header.
pub(super) fn inline(name: &str, value: &Value, style: Style, explode: bool, escape: Escape) -> String {
    let between = if explode { "=" } else { "," };
    match style {
        Style::Json => escape(&value.to_string()),
        Style::Segments => match value {
            Value::String(path) => path.split('/').map(escape).collect::<Vec<_>>().join("/"),
            _ => joined(value, "/", "/", escape),
        },
        Style::Label => format!(".{}", joined(value, if explode { "." } else { "," }, between, escape)),
        Style::Matrix => (pairs(name, value, Style::Form, Some(explode), escape).into_iter())
            .map(|(key, value)| {
                format!(";{}{}{value}", escape(&key), if value.is_empty() { "" } else { "=" })
            })
            .collect(),
        Style::SpaceDelimited | Style::PipeDelimited | Style::TabDelimited => {
            let delimiter = delimiter(style, escape);
            joined(value, &delimiter, &delimiter, escape)
        }
        _ => joined(value, ",", between, escape),
    }
}

fn delimiter(style: Style, escape: Escape) -> String {
    match style {
        Style::SpaceDelimited => escape(" "),
        Style::PipeDelimited => escape("|"),
        Style::TabDelimited => escape("\t"),
        _ => ",".to_owned(),
    }
}

/// A value as names and escaped values, for a query, a form or cookies. The names are not yet escaped.
pub(super) fn pairs(
    name: &str,
    value: &Value,
    style: Style,
    explode: Option<bool>,
    escape: Escape,
) -> Vec<(String, String)> {
    let pair = |name: &str, value| (name.to_owned(), escape(&text(value)));
    match (value, style, explode.unwrap_or(style == Style::Form)) {
        (Value::Null, ..) => Vec::new(),
        (_, Style::Json, _) => vec![(name.to_owned(), escape(&value.to_string()))],
        (_, Style::DeepObject, _) => {
            let mut pairs = Vec::new();
            nest(name.to_owned(), value, escape, &mut pairs);
            pairs
        }
        (Value::Array(items), ..) if items.is_empty() => Vec::new(),
        (Value::Array(items), _, true) => items.iter().map(|item| pair(name, item)).collect(),
        (Value::Object(members), _, true) => (members.iter().filter(|(_, member)| !member.is_null()))
            .flat_map(|(key, member)| match member {
                Value::Array(items) => items.iter().map(|item| pair(key, item)).collect(),
                single => vec![pair(key, single)],
            })
            .collect(),
        _ => {
            let delimiter = delimiter(style, escape);
            vec![(name.to_owned(), joined(value, &delimiter, &delimiter, escape))]
        }
    }
}

/// A form field as pairs. If no style is given, OpenAPI says to write an object as JSON.
pub(super) fn form_pairs(
    name: &str,
    value: &Value,
    style: Option<Style>,
    explode: Option<bool>,
) -> Vec<(String, String)> {
    let usual = if value.is_object() && explode.is_none() { Style::Json } else { Style::Form };
    pairs(name, value, style.unwrap_or(usual), explode, encoded)
}

/// OpenAPI defines one level of `deepObject`. Below it, this writes what Rails, PHP and `qs` all read.
fn nest(key: String, value: &Value, escape: Escape, pairs: &mut Vec<(String, String)>) {
    match value {
        Value::Null => {}
        Value::Object(members) => {
            members.iter().for_each(|(name, member)| nest(format!("{key}[{name}]"), member, escape, pairs));
        }
        Value::Array(items) => {
            let key = key.strip_suffix("[]").unwrap_or(&key);
            for (index, item) in items.iter().enumerate() {
                let is_nested = item.is_object() || item.is_array();
                nest(
                    if is_nested { format!("{key}[{index}]") } else { format!("{key}[]") },
                    item,
                    escape,
                    pairs,
                );
            }
        }
        single => pairs.push((key, escape(&text(single)))),
    }
}
