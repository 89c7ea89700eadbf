//! Refuses a text with very many tiny values before it is parsed, since each value takes some 150 bytes in the tree.

use kitbag_core::{Error, ErrorCode, Limits, Result};

/// Real documents have 25 bytes or more for each value, even without their white space.
const BYTES_PER_VALUE: usize = 12;
/// The limit on values never drops below this, however low the limit on bytes is set.
const MIN_VALUE_LIMIT: usize = 1_000_000;

pub(super) fn check(text: &str, limits: &Limits) -> Result<()> {
    let most = (limits.document_bytes / BYTES_PER_VALUE).max(MIN_VALUE_LIMIT);
    if text.len() <= most || values(text) <= most {
        return Ok(());
    }
    Err(Error::new(ErrorCode::LimitExceeded, format!("the file holds more than the limit of {most} values"))
        .with_hint("split it, or raise KITBAG_MAX_DOCUMENT_BYTES, which the limit follows"))
}

/// Roughly how many values there are, in any of the formats: one for each bracket, and one after each run
/// of commas and line breaks.
fn values(text: &str) -> usize {
    let (mut count, mut is_between) = (0, true);
    for byte in text.bytes() {
        match byte {
            b'[' | b'{' => (count, is_between) = (count + 1, true),
            b',' | b'\n' => is_between = true,
            b' ' | b'\t' | b']' | b'}' => {}
            _ => count += usize::from(std::mem::take(&mut is_between)),
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_at_the_limit_passes_and_one_value_more_is_refused() {
        let mut limits = Limits::default();
        limits.document_bytes = 4 << 20;
        let list = |items: usize| format!("[\n{}]", "0,\n".repeat(items));
        assert_eq!(check(&list(MIN_VALUE_LIMIT - 1), &limits), Ok(()));
        let refusal = check(&list(MIN_VALUE_LIMIT), &limits).map_err(|error| error.code());
        assert_eq!(refusal, Err(ErrorCode::LimitExceeded));
    }
}
