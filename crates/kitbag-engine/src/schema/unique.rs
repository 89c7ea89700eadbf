//! `uniqueItems` in linear time. jsonschema hashes a number as a float, so long ids that differ in their last
//! digits all collide, and are then compared pair by pair.

use std::{collections::HashSet, fmt::Write};

use jsonschema::{Keyword, ValidationError, paths::Location};
use serde_json::{Map, Value};

struct UniqueItems {
    is_wanted: bool,
}

pub(super) fn keyword<'a>(
    _: &'a Map<String, Value>,
    wanted: &'a Value,
    _: Location,
) -> Result<Box<dyn for<'i> Keyword<'i>>, ValidationError<'a>> {
    Ok(Box::new(UniqueItems { is_wanted: wanted == true }))
}

impl UniqueItems {
    /// The index of the first item that equals an earlier one.
    fn first_repeat(&self, instance: &Value) -> Option<usize> {
        let items = instance.as_array().filter(|_| self.is_wanted)?;
        let mut seen = HashSet::with_capacity(items.len());
        items.iter().position(|item| {
            let mut text = String::new();
            write_canonical(item, &mut text);
            !seen.insert(text)
        })
    }
}

impl<'i> Keyword<'i> for UniqueItems {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        self.first_repeat(instance).map_or(Ok(()), |index| {
            Err(ValidationError::custom(format!("the items have to be unique, and item {index} is a repeat")))
        })
    }

    fn is_valid(&self, instance: &'i Value) -> bool {
        self.first_repeat(instance).is_none()
    }
}

/// Writes a text that is the same for two values exactly when JSON Schema considers them equal.
fn write_canonical(value: &Value, out: &mut String) {
    match value {
        Value::Number(number) => write_number(&number.to_string(), out),
        Value::Array(items) => {
            out.push('[');
            items.iter().for_each(|item| write_canonical(item, out));
            out.push(']');
        }
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by_key(|(name, _)| *name);
            out.push('{');
            for (name, member) in members {
                write_string(name, out);
                write_canonical(member, out);
            }
            out.push('}');
        }
        Value::String(text) => write_string(text, out),
        Value::Bool(flag) => out.push(if *flag { 't' } else { 'f' }),
        Value::Null => out.push('n'),
    }
}

fn write_string(text: &str, out: &mut String) {
    let _ = write!(out, "s{}:{text}", text.len());
}

/// Writes a number's significant digits and its power of ten. This works on the text, which a float would round.
fn write_number(text: &str, out: &mut String) {
    let (sign, whole, fraction, exponent) = super::split_number(text);
    let all = [whole, fraction].concat();
    let up_to_zeros = all.trim_end_matches('0');
    let shift = up_to_zeros.len() as i128 - whole.len() as i128;
    let _ = match (up_to_zeros.trim_start_matches('0'), exponent.parse::<i64>()) {
        ("", _) => write!(out, "#0;"),
        (digits, Ok(exponent)) => write!(out, "#{sign}{digits}e{};", i128::from(exponent) - shift),
        (digits, Err(_)) => write!(out, "#{sign}{digits}e{exponent},{shift};"),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_equal_as_json_schema_has_it() {
        let repeat =
            |json| UniqueItems { is_wanted: true }.first_repeat(&serde_json::from_str(json).unwrap());
        for equal in [
            "[1, 1.0]",
            "[1200, 1.2e3]",
            "[0.05, 5E-2]",
            "[0, -0.0]",
            r#"[{"a": 1, "b": [2]}, {"b": [2.0], "a": 1}]"#,
        ] {
            assert_eq!(repeat(equal), Some(1), "{equal}");
        }
        for distinct in [
            "[1, -1, 10, 0.1, 101, 11, 0, false, true, null, [], {}]",
            "[9007199254740992, 9007199254740993]",
            r#"["1", 1, ["a", "b"], ["as1:b"], [["a"], "b"], {"a": "b"}, [1, 2], [2, 1], [12]]"#,
        ] {
            assert_eq!(repeat(distinct), None, "{distinct}");
        }
    }
}
