//! The shape that a JSON Schema describes.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use serde_json::Value;

use super::{ResultShape, ShapeLevel};
use crate::{JsonType, Subschemas, signature::types};

impl ResultShape {
    /// The shape of the values that fit `schema`.
    pub fn of_schema(schema: &Value) -> Self {
        Self::unfold(Subschemas::of(schema), Self::KEPT_BYTES, level)
    }
}

fn level(here: Subschemas<'_>) -> ShapeLevel<Subschemas<'_>> {
    let names: IndexSet<_> = here.properties().map(|(name, _)| name).collect();
    if !names.is_empty() {
        let member = |name: &String| {
            let member = here.member(name);
            let kinds = types_of(&member);
            let is_optional = kinds.contains(&JsonType::Null)
                && (kinds.contains(&JsonType::Object) || kinds.contains(&JsonType::Array));
            (format!("{name}{}", if is_optional { "?" } else { "" }), member)
        };
        return ShapeLevel::Object(names.into_iter().map(member).collect());
    }
    let (kinds, items, values) = (types_of(&here), here.items(), here.member(""));
    if !items.is_empty() || kinds.contains(&JsonType::Array) {
        return ShapeLevel::List(items);
    }
    if !values.is_empty() {
        return ShapeLevel::Map(values);
    }
    let words: Vec<_> = kinds.into_iter().map(JsonType::as_str).collect();
    ShapeLevel::Named(if words.is_empty() { "any".to_owned() } else { words.join("|") })
}

fn types_of(schemas: &Subschemas<'_>) -> BTreeSet<JsonType> {
    let as_in_scripts = |kind| if kind == JsonType::Integer { JsonType::Number } else { kind };
    schemas.iter().flat_map(types).map(as_in_scripts).collect()
}
