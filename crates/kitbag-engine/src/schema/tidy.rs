//! Corrects two habits of models in an input, where the schema shows what they meant: `null` for an argument that they
//! leave out, and `7.0` for an integer.

use kitbag_core::Subschemas;
use serde_json::{Number, Value};

/// A longer integer is left as it was written, so that `1e999999` does not become a megabyte.
const MAX_DIGITS: usize = 64;

pub(crate) fn tidy(schema: &Value, input: &mut Value) {
    if needs_tidying(input) {
        within(&Subschemas::of(schema), input);
    }
}

fn needs_tidying(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Number(number) => !number.is_i64() && !number.is_u64(),
        Value::Array(items) => items.iter().any(needs_tidying),
        Value::Object(members) => members.values().any(needs_tidying),
        _ => false,
    }
}

fn within(schemas: &Subschemas<'_>, value: &mut Value) {
    match value {
        _ if schemas.is_empty() || !schemas.is_complete() => {}
        Value::Number(number) if has_type(schemas, "integer") && !has_type(schemas, "number") => {
            if let Some(whole) = as_integer(&number.to_string()) {
                *number = whole;
            }
        }
        Value::Array(items) => {
            let of_items = schemas.items();
            items.iter_mut().for_each(|item| within(&of_items, item));
        }
        Value::Object(members) => members.retain(|name, member| match member {
            // Where `null` is allowed it can mean something, such as "clear this field".
            Value::Null => is_required(schemas, name) || takes_null(&schemas.member(name)),
            Value::String(_) | Value::Bool(_) => true,
            _ => {
                within(&schemas.member(name), member);
                true
            }
        }),
        _ => {}
    }
}

/// Whether the schema itself requires `name`. A member that only one alternative requires counts as optional.
fn is_required(schemas: &Subschemas<'_>, name: &str) -> bool {
    let own = schemas.iter().next().and_then(|own| own["required"].as_array());
    own.is_some_and(|names| names.iter().any(|required| required == name))
}

fn has_type(schemas: &Subschemas<'_>, name: &str) -> bool {
    schemas
        .iter()
        .map(|schema| &schema["type"])
        .any(|it| it == name || it.as_array().is_some_and(|all| all.iter().any(|it| it == name)))
}

fn takes_null(schemas: &Subschemas<'_>) -> bool {
    let restricts = |schema: &Value| ["type", "enum", "const"].iter().any(|key| schema.get(key).is_some());
    let lists_null = |schema: &Value| {
        schema.get("const").is_some_and(Value::is_null)
            || (schema.get("type").is_none()
                && schema["enum"].as_array().is_some_and(|all| all.contains(&Value::Null)))
    };
    let is_anything =
        |schema: &Value| schema == true || schema.as_object().is_some_and(|keys| keys.is_empty());
    has_type(schemas, "null")
        || !schemas.iter().any(restricts)
        || schemas.iter().any(|schema| lists_null(schema) || is_anything(schema))
}

/// The integer that a number with a fraction or an exponent equals, if it is one. This works on the digits, which a
/// float would round.
fn as_integer(text: &str) -> Option<Number> {
    let (sign, whole, fraction, exponent) = super::split_number(text);
    let digits = format!("{whole}{fraction}");
    if digits.bytes().all(|digit| digit == b'0') {
        return Some(0.into());
    }
    let length =
        whole.len().checked_add_signed(exponent.parse().ok()?).filter(|length| *length <= MAX_DIGITS)?;
    let digits = format!("{digits:0<length$}");
    let (whole, rest) = digits.split_at(length);
    if rest.bytes().any(|digit| digit != b'0') {
        return None;
    }
    format!("{sign}{}", whole.trim_start_matches('0')).parse().ok()
}
