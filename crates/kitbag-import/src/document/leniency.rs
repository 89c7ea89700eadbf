//! Minor faults that a parser can get past. They are errors in the user's own file, and warnings in a published one.

use std::borrow::Cow;

use kitbag_core::{Error, Place, Result, Warning};

/// Past this many, further warnings tell nothing new.
const MAX_WARNINGS: usize = 20;

pub(super) enum Leniency {
    Strict,
    /// Holds the warnings so far.
    Lenient(Vec<Warning>),
}

impl Leniency {
    /// Fails with `fault` if strict. Otherwise keeps it as a warning that ends in `outcome`.
    pub(super) fn note(&mut self, fault: Error, outcome: &str) -> Result<()> {
        let Self::Lenient(warnings) = self else { return Err(fault) };
        if warnings.len() < MAX_WARNINGS {
            let mut place = Place::default();
            place.line = fault.place().line;
            warnings.push(Warning::new(format!("{}; {outcome}", fault.message())).with_place(place));
        }
        Ok(())
    }

    /// Replaces control characters, and escapes of half a surrogate pair, which no parser takes.
    pub(super) fn repair_characters<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        let Self::Lenient(warnings) = self else { return Cow::Borrowed(text) };
        let (mut mended, mut copied, mut read) = (String::new(), 0, 0);
        let is_suspect = |c: char| c == '\\' || (c.is_control() && c != '\n' && c != '\t');
        for (at, found) in text.match_indices(is_suspect) {
            if at < read {
                continue;
            }
            let (length, is_damaged) = match (code_unit(text, at), code_unit(text, at + 6)) {
                _ if found != "\\" => (found.len(), true),
                (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, false),
                (Some(0xD800..=0xDFFF), _) => (6, true),
                _ => (2, false),
            };
            read = at + length;
            if is_damaged {
                mended.extend([&text[copied..at], "\u{fffd}"]);
                copied = read;
            }
        }
        if copied == 0 {
            return Cow::Borrowed(text);
        }
        warnings
            .push(Warning::new("control characters or halves of surrogate pairs were replaced by U+FFFD"));
        Cow::Owned(mended + &text[copied..])
    }

    pub(super) fn into_warnings(self, file: &str) -> Vec<Warning> {
        let Self::Lenient(warnings) = self else { return Vec::new() };
        let in_file = |warning: Warning| {
            let mut place = warning.place().clone();
            place.file = Some(file.to_owned());
            warning.with_place(place)
        };
        warnings.into_iter().map(in_file).collect()
    }
}

/// The value of the `\uXXXX` at the byte `at`.
fn code_unit(text: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok()
}
