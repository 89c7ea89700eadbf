//! Finds a secret in text, however each of its characters was escaped on the way.

use std::ops::Range;

/// A start of a secret that is at least this long counts too, where text was cut.
const MIN_PART: usize = 8;
/// JSON inside JSON doubles each backslash. This is four levels of it.
const MAX_BACKSLASHES: usize = 16;

/// The next place at or after `from` that holds `secret`, or a start of it that `is_cut` says ends a text.
pub(super) fn find(
    text: &str,
    from: usize,
    secret: &str,
    is_cut: impl Fn(&str) -> bool,
) -> Option<Range<usize>> {
    let first = *secret.as_bytes().first()?;
    let candidates = memchr::memchr3_iter(first, b'%', b'\\', &text.as_bytes()[from..]).map(|at| from + at);
    candidates.into_iter().find_map(|start| {
        let (mut end, mut matched) = (start, 0);
        let mut chars = secret.chars().peekable();
        while let Some(c) = chars.next() {
            match spelling(&text[end..], c, chars.peek().copied()) {
                Some(length) => (end, matched) = (end + length, matched + 1),
                None => return (matched >= MIN_PART && is_cut(&text[end..])).then_some(start..end),
            }
        }
        Some(start..end)
    })
}

/// How many bytes at the start of `text` spell `c`: percent-encoded, escaped as in JSON, or as it is.
fn spelling(text: &str, c: char, next: Option<char>) -> Option<usize> {
    let escaped = match text.as_bytes().first()? {
        b'%' => percent_encoded(text, c),
        b'\\' => backslashed(text, c, next),
        b'+' if c == ' ' => Some(1),
        _ => None,
    };
    escaped.or_else(|| text.starts_with(c).then(|| c.len_utf8()))
}

fn percent_encoded(text: &str, c: char) -> Option<usize> {
    c.encode_utf8(&mut [0; 4]).bytes().try_fold(0, |at, byte| {
        let rest = text.get(at..)?.strip_prefix('%')?;
        // A URL inside a URL is encoded twice.
        let twice = rest.strip_prefix("25").filter(|rest| hex(rest, 2) == Some(byte.into()));
        twice.map(|_| at + 5).or_else(|| (hex(rest, 2) == Some(byte.into())).then_some(at + 3))
    })
}

fn backslashed(text: &str, c: char, next: Option<char>) -> Option<usize> {
    let run = |text: &str| text.bytes().take(MAX_BACKSLASHES).take_while(|&byte| byte == b'\\').count();
    let as_units = c.encode_utf16(&mut [0; 2]).iter().try_fold(0, |at, &unit| {
        let rest = text.get(at..)?;
        let slashes = Some(run(rest)).filter(|&slashes| slashes > 0)?;
        (hex(rest[slashes..].strip_prefix('u')?, 4) == Some(unit)).then_some(at + slashes + 5)
    });
    let slashes = run(text);
    let short = match c {
        // Where the next character is escaped too, it takes the rest of the run.
        '\\' if next.is_some_and(|next| backslashed(&text[1..], next, None).is_some()) => return Some(1),
        '\\' => return as_units.or(Some(slashes)).filter(|&length| length > 0),
        '\n' => 'n',
        '\r' => 'r',
        '\t' => 't',
        '"' | '/' | '\'' => c,
        _ => return as_units,
    };
    as_units.or_else(|| (slashes > 0 && text[slashes..].starts_with(short)).then_some(slashes + 1))
}

fn hex(text: &str, digits: usize) -> Option<u16> {
    u16::from_str_radix(text.get(..digits).filter(|digits| !digits.starts_with('+'))?, 16).ok()
}
