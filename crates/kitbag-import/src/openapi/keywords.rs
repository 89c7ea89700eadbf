//! The keywords of a schema that hold no other schema, respelt for JSON Schema 2020-12.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use crate::document::{Node, Value};

const COUNTS: [&str; 6] =
    ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
const MAX_PATTERN_BYTES: usize = 1000;

pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// A set of JSON's types. `integer` is a part of `number`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Types(u8);

impl Types {
    pub(super) const STRING: Self = Self(1);
    pub(super) const OBJECT: Self = Self(2);
    pub(super) const ARRAY: Self = Self(4);
    const BOOLEAN: Self = Self(8);
    const INTEGER: Self = Self(16);
    const NUMBER: Self = Self(16 | 32);
    pub(super) const NULL: Self = Self(64);
    pub(super) const ANY: Self = Self(127);
    const NAMES: [(&str, Self); 7] = [
        ("string", Self::STRING),
        ("object", Self::OBJECT),
        ("array", Self::ARRAY),
        ("boolean", Self::BOOLEAN),
        ("number", Self::NUMBER),
        ("integer", Self::INTEGER),
        ("null", Self::NULL),
    ];

    /// What the `type` of `schema` allows. A name that is not known allows anything.
    pub(super) fn of(schema: &Node) -> Self {
        let named = |name: &Node| match (name.as_text(), &name.value) {
            (Some("file"), _) => Self::STRING,
            (Some(name), _) => Self::NAMES
                .iter()
                .find(|(known, _)| known.eq_ignore_ascii_case(name))
                .map_or(Self::ANY, |(_, types)| *types),
            (None, Value::Null) => Self::NULL,
            (None, _) => Self::ANY,
        };
        match schema.get("type") {
            Some(name) if name.as_text().is_some() => named(name),
            Some(names) => names.list_items().iter().map(named).reduce(Self::or).unwrap_or(Self::ANY),
            None => Self::ANY,
        }
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The intersection of two sets. An empty intersection is a mistake in the document, so then both sets are allowed.
    pub(super) fn and(self, other: Self) -> Self {
        if self.0 & other.0 == 0 { self.or(other) } else { Self(self.0 & other.0) }
    }

    pub(super) fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether this set equals `other`, ignoring null.
    pub(super) fn is(self, other: Self) -> bool {
        self.or(Self::NULL) == other.or(Self::NULL)
    }

    pub(super) fn names(self) -> Vec<&'static str> {
        let is_named = |types: Self| self.has(types) && (types != Self::INTEGER || !self.has(Self::NUMBER));
        Self::NAMES.iter().filter(|(_, types)| is_named(*types)).map(|(name, _)| *name).collect()
    }

    /// The member `"type":…`, unless any type will do.
    pub(super) fn member(self) -> Option<String> {
        let names = self.names();
        match names[..] {
            _ if self == Self::ANY => None,
            [name] => Some(format!(r#""type":"{name}""#)),
            _ => Some(format!(r#""type":["{}"]"#, names.join(r#"",""#))),
        }
    }

    /// `value` as JSON of one of these types. YAML makes a number of `1.0` where its author meant text.
    pub(super) fn literal(self, value: &Node) -> Option<String> {
        let own = match &value.value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(_) => Self::INTEGER,
            Value::String(_) => Self::STRING,
            Value::List(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        };
        if self.has(own) {
            // A number past a float's range would make the whole schema unreadable.
            return value.to_json().ok().filter(|json| {
                own == Self::STRING || serde_json::from_str::<serde_json::Value>(json).is_ok()
            });
        }
        match value.as_text()? {
            text if self.has(Self::STRING) => Some(quoted(text)),
            text @ ("true" | "false") if self.has(Self::BOOLEAN) => Some(text.to_owned()),
            _ => number(value).filter(|_| self.has(Self::INTEGER)).map(|(json, _)| json),
        }
    }
}

/// A finite number, in quotes or not: with all its digits, and as a float.
fn number(node: &Node) -> Option<(String, f64)> {
    let json = if let Value::String(text) = &node.value { text.to_string() } else { node.to_json().ok()? };
    let float = serde_json::from_str::<f64>(&json).ok().filter(|float| float.is_finite())?;
    Some((json, float))
}

/// The values that `schema` is limited to, as JSON, unless one of them cannot be of its type.
pub(super) fn values(schema: &Node, types: Types) -> Option<IndexSet<String>> {
    let values =
        schema.get("const").map(std::slice::from_ref).or(schema.get("enum").map(Node::list_items))?;
    let values = values.iter().filter(|value| types.has(Types::NULL) || !matches!(value.value, Value::Null));
    values
        .map(|value| types.literal(value))
        .collect::<Option<IndexSet<_>>>()
        .filter(|values| !values.is_empty())
}

/// Remembers which patterns the validator can compile.
#[derive(Default)]
pub(super) struct Patterns(HashMap<String, bool>);

impl Patterns {
    fn is_usable(&mut self, pattern: &str) -> bool {
        // `/^a$/i` is a literal of another language, and as a pattern it matches nothing.
        if pattern.len() > MAX_PATTERN_BYTES || pattern.starts_with("/^") {
            return false;
        }
        let compiles = || jsonschema::options().build(&serde_json::json!({ "pattern": pattern })).is_ok();
        *self.0.entry(pattern.to_owned()).or_insert_with(compiles)
    }

    pub(super) fn dropped(&self) -> usize {
        self.0.values().filter(|compiles| !**compiles).count()
    }
}

/// Adds the bounds, the pattern and the format of `schema` that `found` lacks. Malformed ones are dropped.
pub(super) fn collect(schema: &Node, patterns: &mut Patterns, found: &mut IndexMap<&'static str, String>) {
    let mut add = |key, json: Option<String>| {
        if let Some(json) = json {
            found.entry(key).or_insert(json);
        }
    };
    let numeric = |key| number(schema.get(key)?);
    add("format", schema.text_of("format").filter(|format| format.len() <= 64).map(quoted));
    for (inclusive, exclusive) in [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")] {
        let key = if schema.flag(exclusive) == Some(true) { exclusive } else { inclusive };
        add(key, numeric(inclusive).map(|(json, _)| json));
        add(exclusive, numeric(exclusive).map(|(json, _)| json));
    }
    add("multipleOf", numeric("multipleOf").filter(|(_, float)| *float > 0.0).map(|(json, _)| json));
    for key in COUNTS {
        let count = numeric(key)
            .map(|(_, float)| float)
            .filter(|float| (0.0..1e15).contains(float) && float.fract() == 0.0);
        add(key, count.map(|count| (count as u64).to_string()));
    }
    add("uniqueItems", (schema.flag("uniqueItems") == Some(true)).then(|| "true".to_owned()));
    add("pattern", schema.text_of("pattern").filter(|pattern| patterns.is_usable(pattern)).map(quoted));
}

/// Whether `key` limits the values of a schema, and is not only a note on it.
pub(super) fn is_constraint(key: &str) -> bool {
    COUNTS.contains(&key)
        || matches!(
            key,
            "type"
                | "format"
                | "enum"
                | "const"
                | "pattern"
                | "minimum"
                | "maximum"
                | "exclusiveMinimum"
                | "exclusiveMaximum"
                | "multipleOf"
                | "uniqueItems"
                | "properties"
                | "required"
                | "additionalProperties"
                | "patternProperties"
                | "items"
                | "prefixItems"
                | "anyOf"
                | "oneOf"
                | "contentMediaType"
                | "contentEncoding"
        )
}
