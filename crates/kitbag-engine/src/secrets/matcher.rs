//! Finds a secret in text, however each of its characters was escaped on the way.

use std::ops::Range;

/// Where text was cut, a prefix of a secret also matches if it is at least this long.
const MIN_PART: usize = 8;
/// JSON inside JSON doubles each backslash. This is four levels of it.
const MAX_BACKSLASHES: usize = 16;
/// The most ways of decoding the same text that are followed at once. Only runs of `\` and `%25` have more than one.
const MAX_READINGS: usize = 256;

/// The next range at or after `from` that holds `secret`. A prefix of `secret` matches too if `is_cut` holds for the
/// text after it.
pub(super) fn find(
    text: &str,
    from: usize,
    secret: &str,
    is_cut: impl Fn(&str) -> bool,
) -> Option<Range<usize>> {
    let first = *secret.as_bytes().first()?;
    // If the secret is a URL, its scheme is an ordinary word, and does not count towards the prefix.
    let min_part = MIN_PART + secret.find("://").map_or(0, |at| at + "://".len());
    let (mut ends, mut next) = (Vec::new(), Vec::new());
    let mut starts = memchr::memchr3_iter(first, b'%', b'\\', &text.as_bytes()[from..]).map(|at| from + at);
    starts.find_map(|start| {
        ends.clear();
        ends.push(start);
        for (matched, c) in secret.chars().enumerate() {
            next.clear();
            for &end in &ends {
                spellings(&text[end..], c, |length| next.push(end + length));
            }
            if next.is_empty() {
                let cut = ends.iter().rev().find_map(|&end| {
                    let stub = broken_escape(&text[end..]);
                    [end, end + stub].into_iter().find(|&end| is_cut(&text[end..]))
                });
                return cut.filter(|_| matched >= min_part).map(|end| start..end);
            }
            next.sort_unstable();
            next.dedup();
            next.truncate(MAX_READINGS);
            std::mem::swap(&mut ends, &mut next);
        }
        ends.last().map(|&end| start..end)
    })
}

/// Gives each length at which the start of `text` spells `c`: as it is, percent-encoded, or escaped as in JSON.
fn spellings(text: &str, c: char, mut found: impl FnMut(usize)) {
    if text.starts_with(c) || (c == ' ' && text.starts_with('+')) {
        found(c.len_utf8());
    }
    match text.as_bytes().first() {
        // A URL inside a URL is encoded twice.
        Some(b'%') => {
            ["%", "%25"].into_iter().filter_map(|mark| percent_encoded(text, c, mark)).for_each(found)
        }
        Some(b'\\') => {
            let slashes = backslashes(text);
            let short = match c {
                '\\' => {
                    [2, 4, 8, 16].into_iter().filter(|&run| run <= slashes).for_each(&mut found);
                    None
                }
                '\n' => Some('n'),
                '\r' => Some('r'),
                '\t' => Some('t'),
                '\u{8}' => Some('b'),
                '\u{c}' => Some('f'),
                '"' | '/' | '\'' => Some(c),
                _ => None,
            };
            let short = short.filter(|&short| text[slashes..].starts_with(short)).map(|_| slashes + 1);
            short.into_iter().chain(unicode_escaped(text, c)).for_each(found);
        }
        _ => {}
    }
}

fn backslashes(text: &str) -> usize {
    text.bytes().take(MAX_BACKSLASHES).take_while(|&byte| byte == b'\\').count()
}

fn percent_encoded(text: &str, c: char, mark: &str) -> Option<usize> {
    c.encode_utf8(&mut [0; 4]).bytes().try_fold(0, |at, byte| {
        (hex(text[at..].strip_prefix(mark)?, 2) == Some(byte.into())).then_some(at + mark.len() + 2)
    })
}

fn unicode_escaped(text: &str, c: char) -> Option<usize> {
    c.encode_utf16(&mut [0; 2]).iter().try_fold(0, |at, &unit| {
        let slashes = Some(backslashes(&text[at..])).filter(|&slashes| slashes > 0)?;
        (hex(text[at + slashes..].strip_prefix('u')?, 4) == Some(unit)).then_some(at + slashes + 5)
    })
}

/// The length of an escape at the start of `text` that a cut may have broken off.
fn broken_escape(text: &str) -> usize {
    let is_part = |byte: &u8| byte.is_ascii_hexdigit() || b"%\\u".contains(byte);
    if text.starts_with(['%', '\\']) { text.bytes().take(12).take_while(is_part).count() } else { 0 }
}

fn hex(text: &str, digits: usize) -> Option<u16> {
    u16::from_str_radix(text.get(..digits).filter(|digits| !digits.starts_with('+'))?, 16).ok()
}
