//! Refuses JSON with too many values, before it is parsed into a tree.

use kitbag_core::{Limits, Result, count_values};

/// Extra values allowed for the request around an input that is just within the limit.
const ENVELOPE_VALUES: usize = 1000;

/// How many values `json` has, or 0 if it is too short for that to matter.
pub(crate) fn count(what: &str, json: &[u8], limits: &Limits) -> Result<usize> {
    let count = if json.len() > ENVELOPE_VALUES { count_values(json) } else { 0 };
    if count.saturating_sub(ENVELOPE_VALUES) > limits.input_values {
        return Err(limits.too_many_values(what));
    }
    Ok(count)
}
