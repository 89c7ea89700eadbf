//! Infers a shape from an actual result. The shape holds names and types, and never a value.

use indexmap::{IndexMap, IndexSet};
use serde_json::value::RawValue;

use super::{ANY_KEY, MAX_DEPTH, MORE, ResultShape};
use crate::JsonText;

/// The type of the items of an empty array.
const UNKNOWN: &str = "unknown";
/// How many items of an array, or values of a map, are looked at.
const SAMPLES: usize = 5;
/// An object with more members is taken for a map.
const MAX_MEMBERS: usize = 120;

impl ResultShape {
    /// The shape of one value.
    pub fn of_value(value: &JsonText) -> Self {
        of(value.as_raw(), 2 * MAX_DEPTH).within(Self::KEPT_BYTES)
    }

    /// A shape that covers the values of both `self` and `other`.
    #[must_use]
    pub fn merged(self, other: Self) -> Self {
        match (self, other) {
            (Self::List(one), Self::List(other)) => Self::List(Box::new(one.merged(*other))),
            (Self::Object(one), Self::Object(other)) => Self::Object(merged_members(one, other)),
            (Self::Named(unknown), known) | (known, Self::Named(unknown)) if unknown == UNKNOWN => known,
            (Self::Named(one), Self::Named(other)) => {
                let words: IndexSet<_> = one.split('|').chain(other.split('|')).collect();
                Self::Named(Vec::from_iter(words).join("|"))
            }
            (Self::Named(_), nested) | (nested, Self::Named(_)) | (nested, _) => nested,
        }
    }
}

fn of(value: &RawValue, depth: usize) -> ResultShape {
    let (text, named) = (value.get(), |name: &str| ResultShape::Named(name.to_owned()));
    let common = |values: Vec<&RawValue>| {
        values
            .into_iter()
            .take(SAMPLES)
            .map(|value| of(value, depth - 1))
            .fold(named(UNKNOWN), ResultShape::merged)
    };
    match text.as_bytes().first() {
        Some(b'[' | b'{') if depth == 0 => named("any"),
        Some(b'[') => ResultShape::List(Box::new(common(serde_json::from_str(text).unwrap_or_default()))),
        Some(b'{') => {
            let members: IndexMap<String, &RawValue> = serde_json::from_str(text).unwrap_or_default();
            if members.len() <= MAX_MEMBERS && members.keys().all(|key| is_name(key)) {
                let shapes: Vec<_> =
                    members.iter().map(|(name, it)| (name.clone(), of(it, depth - 1))).collect();
                return match &shapes[..] {
                    [] => named("object"),
                    // Three or more objects of one shape are probably a map whose keys are data, such as user names.
                    [(_, first @ ResultShape::Object(_)), _, _, ..]
                        if shapes.iter().all(|(_, it)| it == first) =>
                    {
                        ResultShape::Object(vec![(ANY_KEY.to_owned(), first.clone())])
                    }
                    _ => ResultShape::Object(shapes),
                };
            }
            ResultShape::Object(vec![(ANY_KEY.to_owned(), common(members.into_values().collect()))])
        }
        Some(b'"') => named("string"),
        Some(b't' | b'f') => named("boolean"),
        Some(b'n') => named("null"),
        _ => named("number"),
    }
}

/// Whether a key is what a programmer would call a field, and not an id, an address, a date or a phrase.
fn is_name(key: &str) -> bool {
    key.len() <= 40
        && key.starts_with(|c: char| c.is_ascii_alphabetic() || "_@$".contains(c))
        && key.bytes().skip(1).all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        && key.bytes().filter(u8::is_ascii_digit).count() <= 3
}

type Members = Vec<(String, ResultShape)>;

fn merged_members(one: Members, other: Members) -> Members {
    let is_cut = [&one, &other].iter().any(|members| members.iter().any(|(name, _)| name == MORE));
    // Each member's shape, whether it can be missing, and on how many of the two sides it is.
    let mut all = IndexMap::<String, (Option<ResultShape>, bool, usize)>::new();
    for (name, shape) in one.into_iter().chain(other) {
        let (known, is_optional, sides) = all.entry(name.trim_end_matches('?').to_owned()).or_default();
        let is_named = |shape: &ResultShape| matches!(shape, ResultShape::Named(_));
        *is_optional |=
            name.ends_with('?') || known.as_ref().is_some_and(|it| is_named(it) != is_named(&shape));
        *known = known.take().into_iter().chain([shape]).reduce(ResultShape::merged);
        *sides += 1;
    }
    all.sort_by_cached_key(|name, _| name == MORE);
    let member = |(name, (shape, is_optional, sides)): (String, (Option<ResultShape>, bool, usize))| {
        let is_optional = is_optional || (sides == 1 && !is_cut);
        Some((if is_optional { name + "?" } else { name }, shape?))
    };
    all.into_iter().filter_map(member).collect()
}
