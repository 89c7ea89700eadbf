//! Finds the name that a mistyped word was meant to be, for "did you mean" hints.

use crate::pins::folded;

/// Longer words are not compared, since the distance is quadratic and nobody mistypes them.
const MAX_WORD: usize = 200;

/// The candidate that `word` is most likely a typo of, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > MAX_WORD {
        return None;
    }
    let word = word.to_lowercase();
    let tolerance = (word.chars().count() / 3).clamp(1, 4);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= tolerance * 4)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

/// The name that `word` is almost surely a typo of: one that differs only in case and separators, or one that differs
/// by one letter and for which `is_given` is false. This is stricter than [`nearest`], since a match makes a call
/// fail.
pub fn slip_for<'a>(
    word: &str,
    names: impl IntoIterator<Item = &'a str>,
    is_given: impl Fn(&str) -> bool,
) -> Option<&'a str> {
    if word.len() > MAX_WORD {
        return None;
    }
    // `pageSize` is a slip for `page[size]`, which is listed as `page_size`.
    let folded = |name: &str| folded(&name.replace(['[', ']', '$', '@'], ""));
    let word = folded(word);
    // `tag2` is no slip for `tag1`, nor `ip` for `id`.
    let stem = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    let distances = names.into_iter().filter(|name| name.len() <= MAX_WORD).filter_map(|name| {
        let plain = folded(name);
        let is_typo = || {
            plain.len().max(word.len()) >= 4
                && plain.len().abs_diff(word.len()) <= 1
                && strsim::osa_distance(&word, &plain) == 1
                && stem(&word) != stem(&plain)
                && !is_given(name)
        };
        (plain == word || is_typo()).then_some((plain != word, name))
    });
    distances.min().map(|(_, name)| name)
}

/// A "did you mean" hint for the nearest candidate, or `otherwise` if none is close.
pub(crate) fn hint<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>, otherwise: &str) -> String {
    nearest(word, candidates).map_or_else(|| otherwise.to_owned(), |near| format!("did you mean `{near}`?"))
}
