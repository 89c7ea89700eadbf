//! Numbers as text. None passes through a float, so none loses a digit.

use kitbag_core::{Error, ErrorCode, Result};

/// Whether an unquoted YAML scalar is a number, by the core schema of YAML 1.2.
pub(super) fn is_yaml_number(text: &str) -> bool {
    let all = |digits: &str, radix| !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix));
    let magnitude = unsigned(text);
    let (mantissa, exponent) = magnitude.split_once(['e', 'E']).unwrap_or((magnitude, "0"));
    let is_decimal = match mantissa.split_once('.') {
        Some(("", digits) | (digits, "")) => all(digits, 10),
        Some((whole, fraction)) => all(whole, 10) && all(fraction, 10),
        None => all(mantissa, 10),
    };
    (is_decimal && all(unsigned(exponent), 10))
        || text.strip_prefix("0x").is_some_and(|digits| all(digits, 16))
        || text.strip_prefix("0o").is_some_and(|digits| all(digits, 8))
        || matches!(magnitude, ".inf" | ".Inf" | ".INF")
        || matches!(text, ".nan" | ".NaN" | ".NAN")
}

/// Respells a number of any of the formats as JSON wants it. One that is JSON already stays as it is.
pub(super) fn to_json(text: &str) -> Result<String> {
    let unwritable = || {
        Error::new(ErrorCode::InvalidFile, format!("JSON has no number like `{}`", super::shown(text)))
            .with_hint("write a finite decimal number, or put it in quotes if it is text")
    };
    let sign = if text.starts_with('-') { "-" } else { "" };
    let magnitude = unsigned(text).replace('_', "");
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = magnitude.strip_prefix(prefix) {
            return Ok(format!("{sign}{}", u128::from_str_radix(digits, radix).map_err(|_| unwritable())?));
        }
    }
    if magnitude.contains(['n', 'N']) {
        return Err(unwritable());
    }
    let (mantissa, exponent) = magnitude.split_at(magnitude.find(['e', 'E']).unwrap_or(magnitude.len()));
    let (whole, fraction) = mantissa.split_at(mantissa.find('.').unwrap_or(mantissa.len()));
    let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
    Ok([sign, whole, if fraction == "." { ".0" } else { fraction }, exponent].concat())
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}
