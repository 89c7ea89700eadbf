//! Fills the template of a program's standard input.

use std::borrow::Cow;

use kitbag_core::{Error, ErrorCode, Input, Piece, Pins, Result, SecretName, SentField, Template};
use serde_json::Value;

/// A string passes as it is, and anything else as JSON. An absent input that stands alone gives nothing.
pub(crate) fn fill(
    template: &Template,
    input: &Input,
    pins: &Pins,
    secret: &dyn Fn(&SecretName) -> Result<String>,
) -> Result<String> {
    let has_pin = template.inputs().any(|name| pins.fills(name));
    let mut filled = String::new();
    for piece in template.pieces() {
        match piece {
            Piece::Text(text) => filled.push_str(text),
            Piece::Secret(name) => filled.push_str(&secret(name)?),
            Piece::Input(name) => {
                let text: Cow<'_, str> = match input.get(name).filter(|value| !value.is_null()) {
                    Some(Value::String(text)) => text.into(),
                    Some(other) => other.to_string().into(),
                    None if template.pieces().len() == 1 => continue,
                    None => return Err(missing_input(name)),
                };
                if !pins.is_empty() && !pins.fills(name) {
                    check_pins(name, &text, pins, has_pin)?;
                }
                filled.push_str(&text);
            }
        }
    }
    Ok(filled)
}

/// Refuses caller text that is JSON with another value under a pinned name. If the text shares stdin with a pinned
/// value, it must not hold `name=` or `name:` for a pinned name either.
fn check_pins(input: &str, text: &str, pins: &Pins, is_beside_pin: bool) -> Result<()> {
    for value in serde_json::Deserializer::from_str(text).into_iter::<Value>().map_while(Result::ok) {
        pins.check_within(input, &value)?;
    }
    if !is_beside_pin {
        return Ok(());
    }
    // JSON can spell a name with escapes.
    let unescaped =
        |part: &str| serde_json::from_str(&format!("\"{part}\"")).unwrap_or_else(|_| part.to_owned());
    let text = text.split('"').map(unescaped).collect::<Vec<String>>().join(" ");
    let is_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let assignments = text.split_inclusive(['=', ':']).filter_map(|part| part.strip_suffix(['=', ':']));
    let names = assignments.filter_map(|before| {
        before.trim_end_matches([' ', '\t', '\r', '\n', '\'']).rsplit(|c| !is_name(c)).next()
    });
    let fields: Vec<_> =
        names.filter(|it| !it.is_empty()).map(|it| SentField::new(input, it, None)).collect();
    pins.check_sent(&fields)
}

fn missing_input(name: &str) -> Error {
    Error::new(ErrorCode::InvalidInput, format!("`{name}` has no value, and the program's input needs one"))
        .with_hint(format!("give `{name}`; or, in the definition, give it a `default`"))
}
