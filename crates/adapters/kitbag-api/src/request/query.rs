//! Builds the query parameters that come from inputs.

use kitbag_core::{HttpParameter, ParameterPlace, Result, Style};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{
    Member, Members, Plan, refused, reserved,
    style::{Escape, encoded, form_pairs, inline, pairs, reserved_in_query},
};

/// Names, and values that are escaped already.
type Pairs = Vec<(String, String)>;

impl Plan<'_> {
    /// The `name=value` pairs to append to the `fixed` ones. None may repeat a name that the definition sets.
    pub(super) fn query(&self, fixed: &[String], unmapped: &Members) -> Result<Vec<String>> {
        let fixed = fixed.iter().map(|pair| pair.split('=').next().unwrap_or_default());
        let fixed: Vec<_> = (fixed.map(|name| percent_decode_str(name).decode_utf8_lossy()))
            .chain(self.endpoint.secret_query.iter().map(|name| name.as_str().into()))
            .collect();
        // Many servers ignore case, and read `key[]` as `key`.
        let is_fixed = |name: &str| {
            let stem = name.split('[').next().unwrap_or(name).trim();
            fixed.iter().any(|it| it.eq_ignore_ascii_case(name) || it.eq_ignore_ascii_case(stem))
        };
        let (mut query, mut given) = (Vec::new(), Vec::new());
        for parameter in &self.target.parameters {
            let HttpParameter { name, place, style, explode, allow_reserved, .. } = parameter;
            let input = parameter.input();
            let Some(value) = self.given(input) else { continue };
            match (place, *style) {
                // An OpenAPI document may require a parameter that the definition already sets. Ignore the input, so
                // that the action can still be called.
                (ParameterPlace::Query, _) if self.is_imported && is_fixed(name) => {}
                (ParameterPlace::Query, style) => {
                    let escape: Escape = if *allow_reserved { reserved_in_query } else { encoded };
                    given.push((input, pairs(name, value, style.unwrap_or(Style::Form), *explode, escape)));
                }
                (ParameterPlace::Querystring, None | Some(Style::Form)) => {
                    given.push((input, form(input, value)?))
                }
                (ParameterPlace::Querystring, Some(style)) => {
                    query.push(self.whole_query(input, value, style))
                }
                _ => {}
            }
        }
        given.extend(unmapped.iter().map(|&Member { name, value, .. }| {
            let style = if matches!(value, Value::Object(_)) { Style::DeepObject } else { Style::Form };
            (name, pairs(name, value, style, None, encoded))
        }));
        for (input, pairs) in given {
            for (name, value) in pairs {
                if is_fixed(&name) {
                    return Err(reserved(input, &format!("the query parameter `{}`", name.escape_debug())));
                }
                self.sent.note_encoded(input, &name, &value);
                query.push(format!("{}={value}", encoded(&name)));
            }
        }
        Ok(query)
    }

    /// Writes JSON or text as the whole query string. Pins are checked on the fields that a server finds after decoding
    /// it.
    fn whole_query(&self, input: &str, value: &Value, style: Style) -> String {
        match value {
            Value::String(text) => self.sent.note_pairs(input, text),
            Value::Object(members) => {
                members.iter().for_each(|(name, it)| self.sent.note_member(input, name, it))
            }
            _ => {}
        }
        inline(input, value, style, false, encoded)
    }
}

/// The pairs of a form that is given as an object, or as text that is encoded already.
fn form(input: &str, value: &Value) -> Result<Pairs> {
    let decoded = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    match value {
        Value::Object(fields) => {
            Ok(fields.iter().flat_map(|(name, it)| form_pairs(name, it, None, None)).collect())
        }
        Value::String(text) => {
            let pairs = text.trim_start_matches('?').split('&').filter(|pair| !pair.is_empty());
            let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
            Ok(pairs
                .map(|(name, value)| (decoded(name), reserved_in_query(&value.replace('+', " "))))
                .collect())
        }
        _ => Err(refused(format!("the input `{input}` is no object"), "give the query's fields by name")),
    }
}
