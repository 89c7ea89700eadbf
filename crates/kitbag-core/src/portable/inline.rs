//! Inlines references, drops those that lead nowhere, and gives arrays their `items`.

use std::collections::HashSet;

use crate::{JsonText, ObjectWriter};
use serde_json::value::RawValue;

use super::{MAX_DEPTH, anything, pointer::Pointers};

/// The most bytes that are copied into one schema. References past it stay references.
pub(super) const BUDGET: usize = 64 << 10;

const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];
/// The keywords that hold schemas by name.
const NAMED: &[&str] = &["properties", "patternProperties", "dependentSchemas", "dependencies"];
/// The keywords that hold a schema or a list of them.
const NESTED: &[&str] = &[
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
];
/// The keywords that constrain nothing, and so can be merged with a reference's target.
const NOTES: &[&str] = &[
    "title",
    "description",
    "default",
    "examples",
    "deprecated",
    "readOnly",
    "writeOnly",
    "$comment",
    "$schema",
    "$id",
    "$defs",
    "definitions",
];
/// What must be in a schema only once, and so is left out of copies.
const UNIQUE: &[&str] = &["$anchor", "$dynamicAnchor", "$schema", "$defs", "definitions"];

/// The schema with up to `budget` bytes of references inlined and its faults repaired, or `None` if nothing changes.
pub(super) fn mended(schema: &JsonText, budget: usize) -> Option<JsonText> {
    let text = schema.as_str();
    if !text.contains(r#""$ref""#) && !text.contains(r#""array""#) {
        return None;
    }
    let ids = text.matches(r#""$id""#).count();
    let has_bases = ids > 1 || (ids == 1 && !schema.members().contains_key("$id"));
    let (open, cyclic) = (Vec::new(), HashSet::from(["#".to_owned()]));
    Walk { pointers: Pointers::new(schema), budget, has_bases, open, cyclic }.schema(schema.as_raw(), 0)
}

struct Walk<'a> {
    pointers: Pointers<'a>,
    budget: usize,
    /// Whether the schema has a nested `$id`. That changes what references mean, so they are then left alone.
    has_bases: bool,
    /// The references whose targets are being copied.
    open: Vec<String>,
    cyclic: HashSet<String>,
}

enum Reference {
    Kept,
    Dangling,
    Inlined(JsonText),
}

impl Walk<'_> {
    fn schema(&mut self, raw: &RawValue, depth: usize) -> Option<JsonText> {
        let text = raw.get();
        if depth > MAX_DEPTH || !(text.contains("\"$") || text.contains(r#""array""#)) {
            return None;
        }
        if let Ok(list) = serde_json::from_str::<Vec<&RawValue>>(text) {
            let new: Vec<_> = list.iter().map(|item| self.schema(item, depth + 1)).collect();
            new.iter().flatten().next()?;
            let items: Vec<_> =
                new.iter().zip(list).map(|(new, old)| new.as_ref().map_or(old, JsonText::as_raw)).collect();
            return serde_json::value::to_raw_value(&items).ok().map(JsonText::from);
        }

        let own = JsonText::from(raw);
        let members = own.members();
        let is_bare =
            members.keys().all(|key| key == "$ref" || key.starts_with("x-") || NOTES.contains(&key.as_str()));
        let reference = match members.get("$ref").and_then(|to| serde_json::from_str(to.get()).ok()) {
            Some(to) => self.reference(to, is_bare || !members.contains_key("allOf"), depth),
            None => Reference::Kept,
        };
        let (mut writer, mut is_changed) = (ObjectWriter::default(), false);
        for (key, &value) in &members {
            let key = key.as_str();
            if (key == "$ref" && !matches!(reference, Reference::Kept))
                || (!self.open.is_empty() && UNIQUE.contains(&key))
            {
                is_changed = true;
                continue;
            }
            let new = if DEFINITIONS.contains(&key) {
                // Definitions are kept for what still points to them, and get none of the budget.
                let budget = std::mem::take(&mut self.budget);
                let new = self.named(value, depth);
                self.budget = budget;
                new
            } else if NAMED.contains(&key) {
                self.named(value, depth)
            } else if NESTED.contains(&key) {
                self.schema(value, depth + 1)
            } else {
                None
            };
            is_changed |= new.is_some();
            writer = writer.with(key, new.as_ref().map_or(value, JsonText::as_raw));
        }
        let is_array = members.get("type").is_some_and(|kind| kind.get().contains(r#""array""#));
        if is_array && !members.contains_key("items") && !members.contains_key("unevaluatedItems") {
            (writer, is_changed) = (writer.with("items", &anything()), true);
        }
        match reference {
            Reference::Inlined(target) if is_bare => {
                let overridden: Vec<_> =
                    members.keys().map(String::as_str).filter(|key| *key != "$ref").collect();
                Some(writer.with_members(&target, &overridden).finish())
            }
            Reference::Inlined(target) => Some(writer.with("allOf", &[target]).finish()),
            _ => is_changed.then(|| writer.finish()),
        }
    }

    fn named(&mut self, raw: &RawValue, depth: usize) -> Option<JsonText> {
        let (mut writer, mut is_changed) = (ObjectWriter::default(), false);
        for (name, value) in JsonText::from(raw).members() {
            let new = self.schema(value, depth + 1);
            is_changed |= new.is_some();
            writer = writer.with(&name, new.as_ref().map_or(value, JsonText::as_raw));
        }
        is_changed.then(|| writer.finish())
    }

    fn reference(&mut self, to: String, can_inline: bool, depth: usize) -> Reference {
        let is_anchor = to.starts_with('#') && !to.starts_with("#/");
        if self.has_bases || is_anchor {
            return Reference::Kept;
        }
        let Some(target) = self.pointers.resolve(&to) else { return Reference::Dangling };
        if let Some(at) = self.open.iter().position(|open| *open == to) {
            self.cyclic.extend(self.open[at..].iter().cloned());
        }
        let size = target.get().len();
        if !can_inline || self.cyclic.contains(&to) || size > self.budget || !target.get().starts_with('{') {
            return Reference::Kept;
        }
        self.budget -= size;
        self.open.push(to);
        let copy = self.schema(target, depth + 1).unwrap_or_else(|| target.into());
        match self.open.pop() {
            Some(to) if self.cyclic.contains(&to) => Reference::Kept,
            _ => Reference::Inlined(copy),
        }
    }
}
