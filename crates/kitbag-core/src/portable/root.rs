//! Flattens a schema whose root is an `anyOf`, `oneOf`, `allOf` or `$ref` into one object schema that accepts at
//! least as much.

use std::collections::HashSet;

use crate::{JsonText, ObjectWriter};
use indexmap::{IndexMap, IndexSet};
use serde_json::value::RawValue;

use super::{MAX_DEPTH, anything, pointer::Pointers};

/// The most bytes that are read through references, which can share their targets.
const BUDGET: usize = 1 << 20;
/// The keywords that the new root replaces, or that would change their meaning beside it.
const REPLACED: &[&str] =
    &["type", "properties", "required", "anyOf", "oneOf", "allOf", "$ref", "unevaluatedProperties"];

pub(super) fn flattened(schema: &JsonText) -> JsonText {
    let shape = Reader { pointers: Pointers::new(schema), budget: BUDGET }.shape(schema.as_raw(), 0);
    let Shape { properties, required, .. } = shape.unwrap_or_default();
    (ObjectWriter::default().with("type", "object").with("properties", &properties))
        .with_some("required", Some(required).filter(|names| !names.is_empty()))
        .with_members(schema, REPLACED)
        .finish()
}

/// What holds for every object that a schema accepts.
#[derive(Default)]
struct Shape {
    properties: IndexMap<String, JsonText>,
    required: IndexSet<String>,
    /// Whether no members beyond `properties` are allowed.
    is_closed: bool,
}

impl Shape {
    /// Combines two shapes that both apply. For a property that both describe, either schema accepts every valid value.
    fn and(&mut self, other: Self) {
        for (name, schema) in other.properties {
            self.properties.entry(name).or_insert(schema);
        }
        self.required.extend(other.required);
        self.is_closed |= other.is_closed;
    }

    fn any_of(branches: &[Self]) -> Self {
        let open = branches.iter().filter(|branch| !branch.is_closed).count();
        // For each property: its schemas, and how many of the open branches describe it.
        let mut all = IndexMap::<&str, (Vec<&JsonText>, usize)>::new();
        let mut seen = HashSet::new();
        for branch in branches {
            for (name, schema) in &branch.properties {
                let (forms, described) = all.entry(name).or_default();
                forms.extend(seen.insert((name, schema.as_str())).then_some(schema));
                *described += usize::from(!branch.is_closed);
            }
        }
        let any = anything();
        let properties = all.into_iter().map(|(name, (mut forms, described))| {
            // An open branch that does not mention a property takes any value for it.
            forms.extend((described < open).then_some(&any));
            let schema = match forms[..] {
                [only] => only.clone(),
                _ => ObjectWriter::default().with("anyOf", &forms).finish(),
            };
            (name.to_owned(), schema)
        });
        let is_always_required =
            |name: &&String| branches.iter().all(|branch| branch.required.contains(*name));
        let required = branches.iter().take(1).flat_map(|first| &first.required).filter(is_always_required);
        Self { properties: properties.collect(), required: required.cloned().collect(), is_closed: open == 0 }
    }
}

struct Reader<'a> {
    pointers: Pointers<'a>,
    budget: usize,
}

impl Reader<'_> {
    /// `None` if the schema accepts no object.
    fn shape(&mut self, raw: &RawValue, depth: usize) -> Option<Shape> {
        if depth > MAX_DEPTH {
            return Some(Shape::default());
        }
        let schema = JsonText::from(raw);
        let members = schema.members();
        let member = |key: &str| members.get(key).map_or("", |value| value.get());
        if members.contains_key("type") && !member("type").contains(r#""object""#) {
            return None;
        }
        let mut shape = Shape {
            properties: serde_json::from_str(member("properties")).unwrap_or_default(),
            required: serde_json::from_str(member("required")).unwrap_or_default(),
            is_closed: member("additionalProperties") == "false"
                && !members.contains_key("patternProperties"),
        };
        let list = |key: &str| serde_json::from_str::<Vec<&RawValue>>(member(key)).unwrap_or_default();
        let target =
            serde_json::from_str::<String>(member("$ref")).ok().and_then(|to| self.pointers.resolve(&to));
        let target = target.filter(|target| target.get().len() <= self.budget);
        self.budget -= target.map_or(0, |target| target.get().len());
        for part in list("allOf").into_iter().chain(target) {
            shape.and(self.shape(part, depth + 1)?);
        }
        for key in ["anyOf", "oneOf"] {
            let branches: Vec<_> =
                list(key).into_iter().filter_map(|branch| self.shape(branch, depth + 1)).collect();
            if !branches.is_empty() {
                shape.and(Shape::any_of(&branches));
            }
        }
        Some(shape)
    }
}
