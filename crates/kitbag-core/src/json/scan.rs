//! Passes over text that is already known to be JSON, without building a tree.

use std::sync::LazyLock;

use memchr::memmem::Finder;

/// Puts `json` on one line and replaces lone surrogate escapes. `None` if there is nothing to mend.
pub(super) fn mend(json: &str) -> Option<String> {
    let joined = memchr::memchr2(b'\n', b'\r', json.as_bytes()).map(|_| without_whitespace(json));
    without_lone_surrogates(joined.as_deref().unwrap_or(json)).or(joined)
}

/// Whether arrays and objects nest more than `limit` deep.
pub(super) fn is_deeper_than(json: &str, limit: usize) -> bool {
    let bytes = json.as_bytes();
    if bytes.len() <= limit * 2 {
        return false;
    }
    let (mut at, mut depth) = (0, 0_usize);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => at = closing_quote(bytes, at),
            b'[' | b'{' if depth == limit => return true,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
    }
    false
}

/// Counts the values and member names in JSON text, at any depth, without parsing it. That estimates the memory that
/// parsing would take: some hundred bytes for each, however short its text is.
pub fn count_values(json: &[u8]) -> usize {
    let (mut at, mut count, mut expects_value) = (0, 0, true);
    while let Some(byte) = json.get(at) {
        match byte {
            b',' | b':' => expects_value = true,
            b']' | b'}' | b' ' | b'\t' | b'\n' | b'\r' => {}
            _ => {
                count += usize::from(expects_value);
                expects_value = matches!(byte, b'[' | b'{');
                if *byte == b'"' {
                    at = closing_quote(json, at);
                }
            }
        }
        at += 1;
    }
    count
}

fn closing_quote(bytes: &[u8], opening: usize) -> usize {
    let mut at = opening + 1;
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if bytes[at + found] == b'"' {
            return at + found;
        }
        at += found + 2;
    }
    bytes.len() - 1
}

fn without_whitespace(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    let mut at = 0;
    while let Some(&byte) = json.as_bytes().get(at) {
        let end = if byte == b'"' { closing_quote(json.as_bytes(), at) } else { at };
        if !byte.is_ascii_whitespace() {
            out.push_str(&json[at..=end]);
        }
        at = end + 1;
    }
    out
}

fn without_lone_surrogates(json: &str) -> Option<String> {
    static ESCAPE: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(br"\u"));
    let unit = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(r"\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut out = None;
    let mut next = 0;
    for at in ESCAPE.find_iter(json.as_bytes()) {
        let backslashes = || json.as_bytes()[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
        if at < next || !matches!(unit(at), Some(0xD800..=0xDFFF)) || backslashes() % 2 == 1 {
            continue;
        }
        if matches!((unit(at), unit(at + 6)), (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF))) {
            next = at + 12;
        } else {
            out.get_or_insert_with(|| json.to_owned()).replace_range(at..at + 6, r"\ufffd");
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_and_names_are_counted_and_what_is_inside_a_string_is_not() {
        for (json, count) in [
            ("-12.5e3", 1),
            ("[ ]", 1),
            ("[[], {}, null]", 4),
            (r#"{"a": [1, true], "b": {"c": ""}}"#, 9),
            (r#"["1,2:[3]\",{", "\\"]"#, 3),
            (r#"["cut sho"#, 2),
        ] {
            assert_eq!(count_values(json.as_bytes()), count, "{json}");
        }
    }
}
