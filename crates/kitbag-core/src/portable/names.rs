//! Substitute names for arguments whose own names a model's API would refuse, such as `page[size]` or `$filter`.
//!
//! Anthropic's API refuses a whole request for one such name among the top-level `properties` of any tool.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, value::RawValue};

use super::MAX_DEPTH;
use crate::{Digest, JsonText, Limits, ObjectWriter, Subschemas};

const MAX_NAME: usize = 64;
const HASH_DIGITS: usize = 6;
/// The keywords whose schemas describe the same object as the schema that holds them.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];

/// Whether every model's API takes `name` for an argument.
pub(super) fn is_safe(name: &str) -> bool {
    (1..=MAX_NAME).contains(&name.len()) && name.chars().all(is_safe_char)
}

fn is_safe_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-')
}

/// The arguments of one schema that are listed under another name than their own.
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct ListedNames {
    /// Maps each such argument's own name to its listed name.
    by_own: BTreeMap<String, String>,
}

impl ListedNames {
    /// Chooses the listed names for `schema`. They depend on which arguments there are, and not on their order.
    pub fn of(schema: &Value) -> Self {
        let whole = Subschemas::of(schema);
        let (safe, others): (BTreeSet<_>, BTreeSet<_>) =
            whole.properties().map(|(name, _)| name.as_str()).partition(|name| is_safe(name));
        let mut claims = HashMap::<_, usize>::new();
        others.iter().for_each(|name| *claims.entry(readable(name)).or_default() += 1);
        let mut taken: BTreeSet<_> = safe.into_iter().map(str::to_owned).collect();
        let by_own = others.into_iter().map(|own| {
            let stem = readable(own);
            let mut listed = stem.clone();
            let mut is_free = is_safe(&stem) && claims.get(&stem) == Some(&1);
            while !(is_free && taken.insert(listed.clone())) {
                let digest = Digest::of([own, &listed]);
                let stem =
                    if stem.is_empty() { "arg" } else { &stem[..stem.len().min(MAX_NAME - HASH_DIGITS - 1)] };
                (listed, is_free) = (format!("{stem}_{}", &digest.as_str()[..HASH_DIGITS]), true);
            }
            (own.to_owned(), listed)
        });
        Self { by_own: by_own.collect() }
    }

    /// Whether every argument is listed under its own name.
    pub fn is_empty(&self) -> bool {
        self.by_own.is_empty()
    }

    /// The name under which the argument `own` is listed.
    pub fn listed<'a>(&'a self, own: &'a str) -> &'a str {
        self.by_own.get(own).map_or(own, String::as_str)
    }

    /// Each argument's own name, and then its listed one.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.by_own.iter().map(|(own, listed)| (own.as_str(), listed.as_str()))
    }

    /// `schema` with the listed names, wherever it speaks of the top-level object.
    fn rename(&self, schema: &RawValue, depth: usize) -> JsonText {
        let schema = JsonText::from(schema);
        if depth > MAX_DEPTH {
            return schema;
        }
        if let Ok(list) = serde_json::from_str::<Vec<&RawValue>>(schema.as_str()) {
            let items = list.into_iter().map(|item| match serde_json::from_str::<String>(item.get()) {
                Ok(name) => JsonText::from_value(&self.listed(&name).into()),
                Err(_) => self.rename(item, depth + 1),
            });
            return JsonText::trusted(serde_json::to_string(&items.collect::<Vec<_>>()).unwrap_or_default());
        }
        if !schema.is_object() {
            return schema;
        }
        let by_name = |named: &RawValue, each: &dyn Fn(&str, &RawValue) -> JsonText| {
            let named = JsonText::from(named);
            let add = |writer: ObjectWriter, (name, value): (String, _)| {
                writer.with(self.listed(&name), &each(&name, value))
            };
            named.members().into_iter().fold(ObjectWriter::default(), add).finish()
        };
        let members = schema.members().into_iter().map(|(key, value)| {
            let value = match key.as_str() {
                "properties" => by_name(value, &|name, property| self.titled(name, property)),
                "dependentRequired" | "dependentSchemas" | "dependencies" => {
                    by_name(value, &|_, dependent| self.rename(dependent, depth + 1))
                }
                key if key == "required" || IN_PLACE.contains(&key) => self.rename(value, depth + 1),
                _ => value.into(),
            };
            (key, value)
        });
        members.fold(ObjectWriter::default(), |writer, (key, value)| writer.with(&key, &value)).finish()
    }

    /// A renamed property keeps its own name as its title, since descriptions and errors use that.
    fn titled(&self, own: &str, property: &RawValue) -> JsonText {
        let property = JsonText::from(property);
        if self.listed(own) == own || !property.is_object() || property.members().contains_key("title") {
            return property;
        }
        ObjectWriter::default().with_members(&property, &[]).with("title", own).finish()
    }
}

/// `shown`, which is `original` or was made from it, with the listed names. `None` if no name changes.
pub(super) fn renamed(original: &JsonText, shown: &JsonText) -> Option<JsonText> {
    let members = shown.members();
    let properties = members.get("properties").map(|&properties| JsonText::from(properties));
    let has_other = properties.is_some_and(|all| all.members().keys().any(|name| !is_safe(name)));
    if !has_other && !IN_PLACE.iter().any(|key| members.contains_key(*key)) {
        return None;
    }
    let names = ListedNames::of(&original.to_value(&Limits::default()).ok()?);
    (!names.is_empty()).then(|| names.rename(shown.as_raw(), 0))
}

/// A readable name of safe characters: `Sent<` gives `Sent_lt`, and `page[size]` gives `page_size`. The result can be
/// empty or too long.
fn readable(name: &str) -> String {
    let spelt = [("<=", "<lte"), (">=", "<gte"), ("!=", "<ne"), ("<", "<lt"), (">", "<gt")];
    let name = match spelt.iter().find(|(sign, _)| name.contains(sign)) {
        Some((sign, word)) => name.replace(sign, &format!("{word}>")),
        None => name.to_owned(),
    };
    name.split(|c| !is_safe_char(c)).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
}
