//! One level of a schema, with its references followed and its `allOf` merged.
//!
//! Whatever is not understood is left out, which only ever makes a schema accept more. Nothing here
//! descends into a property or an item, so a cycle costs nothing.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use indexmap::{IndexMap, IndexSet};

use super::{
    Version,
    keywords::{self, Patterns, Types},
    sources::{At, Sources},
};
use crate::document::{Node, Value};

/// The most schemas that are merged into one.
const MAX_PARTS: usize = 256;

/// Schemas that all apply to one value. With none, any value will do.
pub(super) type Parts<'a> = Vec<At<'a>>;

/// What an object may hold beside its properties.
#[derive(Clone)]
pub(super) enum Others<'a> {
    Unstated,
    Refused,
    Allowed(Parts<'a>),
}

pub(super) struct Shape<'a> {
    /// The name of the component, if it is one.
    pub(super) name: &'a str,
    pub(super) types: Types,
    /// Constraints such as `"minimum":1`, each as a member in JSON.
    pub(super) facts: Vec<String>,
    pub(super) properties: IndexMap<&'a str, Parts<'a>>,
    pub(super) required: IndexSet<&'a str>,
    pub(super) others: Others<'a>,
    pub(super) prefix_items: Vec<At<'a>>,
    pub(super) items: Parts<'a>,
    /// The branches of `anyOf` or `oneOf`. Once cut they may overlap, so any number of them may fit.
    pub(super) choices: Vec<At<'a>>,
    /// Whether it stands for the bytes of a file.
    pub(super) is_binary: bool,
}

impl<'a> Shape<'a> {
    pub(super) fn of(types: Types) -> Self {
        Self {
            name: "",
            types,
            facts: Vec::new(),
            properties: IndexMap::new(),
            required: IndexSet::new(),
            others: Others::Unstated,
            prefix_items: Vec::new(),
            items: Vec::new(),
            choices: Vec::new(),
            is_binary: false,
        }
    }

    /// How many schemas it holds.
    pub(super) fn breadth(&self) -> usize {
        let others = matches!(&self.others, Others::Allowed(parts) if !parts.is_empty());
        self.properties.len()
            + self.prefix_items.len()
            + self.choices.len()
            + usize::from(!self.items.is_empty())
            + usize::from(others)
    }
}

/// A shape, with the annotations that it has at one place where it is used.
#[derive(Clone)]
pub(super) struct Usage<'a> {
    pub(super) shape: Rc<Shape<'a>>,
    pub(super) description: Option<&'a str>,
    pub(super) default: Option<&'a Node>,
    pub(super) is_deprecated: bool,
    pub(super) is_read_only: bool,
    pub(super) is_write_only: bool,
}

impl Usage<'_> {
    pub(super) fn of(types: Types) -> Self {
        let shape = Rc::new(Shape::of(types));
        Self {
            shape,
            description: None,
            default: None,
            is_deprecated: false,
            is_read_only: false,
            is_write_only: false,
        }
    }
}

/// The shapes of one import. Each is worked out once.
pub(super) struct Shapes<'a> {
    pub(super) sources: &'a Sources,
    known: HashMap<(Vec<usize>, bool), Rc<Shape<'a>>>,
    pub(super) patterns: Patterns,
    pub(super) unresolved: IndexSet<&'a str>,
}

/// The schemas that a list of parts expands to, once references and `allOf` are followed.
#[derive(Default)]
struct Flat<'a> {
    schemas: Vec<At<'a>>,
    name: &'a str,
    /// Whether some schemas could not be followed, so that there may be more properties than are known.
    is_partial: bool,
}

impl<'a> Shapes<'a> {
    pub(super) fn new(sources: &'a Sources) -> Self {
        Self { sources, known: HashMap::new(), patterns: Patterns::default(), unresolved: IndexSet::new() }
    }

    pub(super) fn usage(&mut self, parts: &[At<'a>]) -> Usage<'a> {
        let flat = self.flatten(parts);
        let nodes = || flat.schemas.iter().map(|schema| schema.node);
        let is = |key| nodes().any(|node| node.flag(key) == Some(true));
        let text = |key| nodes().find_map(|node| node.text_of(key));
        let is_nullable = is("nullable") || is("x-nullable");
        // Before 3.1, what stands beside a reference does not constrain.
        let counts = |schema: &At<'a>| {
            (self.sources.version == Version::V31 || schema.reference().is_none())
                && schema.members().any(|(key, _)| keywords::is_constraint(key))
        };
        let schemas: Vec<_> = flat.schemas.iter().copied().filter(counts).collect();
        let ids = schemas.iter().map(|schema| schema.id()).chain(flat.is_partial.then_some(0)).collect();
        let shape = self.known.entry((ids, is_nullable)).or_insert_with(|| {
            let mut shape = merge(&schemas, is_nullable, &mut self.patterns);
            shape.name = flat.name;
            if flat.is_partial {
                shape.others = Others::Allowed(Vec::new());
            }
            Rc::new(shape)
        });
        // The title of one value among several says what that value means. Other titles repeat a name.
        let title = || text("title").filter(|_| nodes().any(|node| node.get("const").is_some()));
        Usage {
            shape: shape.clone(),
            description: text("description").or_else(title),
            default: nodes().find_map(|node| node.get("default")),
            is_deprecated: is("deprecated"),
            is_read_only: is("readOnly"),
            is_write_only: is("writeOnly"),
        }
    }

    /// One of several choices. `{nullable: true}` alone is how OpenAPI 3.0 spells the choice of null.
    pub(super) fn branch(&mut self, branch: At<'a>) -> Usage<'a> {
        let is_null = branch.node.flag("nullable") == Some(true) && branch.members().count() == 1;
        if is_null { Usage::of(Types::NULL) } else { self.usage(&[branch]) }
    }

    /// The other choice of a schema that is one thing or null, or else the schema itself.
    pub(super) fn without_null(&mut self, usage: Usage<'a>) -> Usage<'a> {
        let ([one, other], 2) = (&usage.shape.choices[..], usage.shape.breadth()) else { return usage };
        match [self.branch(*one), self.branch(*other)] {
            [null, kept] | [kept, null] if null.shape.types == Types::NULL => kept,
            _ => usage,
        }
    }

    fn flatten(&mut self, parts: &[At<'a>]) -> Flat<'a> {
        let mut flat = Flat::default();
        let mut unseen: Vec<_> = parts.iter().rev().copied().collect();
        let mut seen = HashSet::new();
        while let Some(schema) = unseen.pop() {
            if flat.schemas.len() == MAX_PARTS {
                flat.is_partial = true;
                break;
            }
            if !seen.insert(schema.id()) {
                continue;
            }
            flat.schemas.push(schema);
            unseen.extend(schema.items("allOf").rev());
            if let [only] = choices(schema)[..] {
                unseen.push(only);
            }
            let Some(reference) = schema.reference() else { continue };
            if flat.name.is_empty() {
                flat.name = reference.rsplit('/').next().unwrap_or_default();
            }
            match self.sources.target(schema) {
                Some(target) => unseen.push(target),
                None => {
                    self.unresolved.insert(reference);
                    flat.is_partial = true;
                }
            }
        }
        flat
    }
}

fn choices(schema: At<'_>) -> Vec<At<'_>> {
    schema.items(if schema.get("oneOf").is_some() { "oneOf" } else { "anyOf" }).collect()
}

fn merge<'a>(schemas: &[At<'a>], is_nullable: bool, patterns: &mut Patterns) -> Shape<'a> {
    let types = schemas.iter().map(|schema| Types::of(schema.node)).fold(Types::ANY, Types::and);
    let mut shape = Shape::of(if is_nullable { types.or(Types::NULL) } else { types });
    let mut facts = IndexMap::new();
    for schema in schemas {
        keywords::collect(schema.node, patterns, &mut facts);
        add_members(&mut shape, *schema);
        add_items(&mut shape, *schema);
        if shape.choices.len() < 2 {
            shape.choices = choices(*schema);
        }
        let text = |key| schema.node.text_of(key);
        let is_raw = |media| text("contentEncoding").is_none() && !super::media::is_json(media);
        shape.is_binary |=
            [text("type"), text("format")].iter().any(|word| matches!(word, Some("file" | "binary")))
                || text("contentEncoding") == Some("binary")
                || text("contentMediaType").is_some_and(is_raw);
    }
    let values = schemas.iter().find_map(|schema| keywords::values(schema.node, shape.types));
    if values.is_some() || shape.choices.len() < 2 {
        shape.choices.clear();
    }
    if let Some(mut values) = values {
        values.extend(is_nullable.then(|| "null".to_owned()));
        facts.insert("enum", format!("[{}]", Vec::from_iter(values).join(",")));
    }
    // `additionalProperties` is relaxed where it would wrongly apply to the properties of a branch or of a pattern.
    if schemas.iter().any(|schema| schema.get("patternProperties").is_some()) {
        shape.others = Others::Allowed(Vec::new());
    } else if !shape.choices.is_empty() {
        shape.others = Others::Unstated;
    } else if schemas.first().is_some_and(|schema| schema.get("discriminator").is_some()) {
        // A schema with a discriminator stands for the schemas that extend it, which have more properties.
        shape.others = Others::Allowed(Vec::new());
    }
    // Read-only properties are left out of requests, so `minProperties` might become impossible to meet.
    if !shape.properties.is_empty() && facts.get("minProperties").is_some_and(|count| count != "1") {
        facts.shift_remove("minProperties");
    }
    if !shape.types.has(Types::ARRAY) {
        facts.shift_remove("uniqueItems");
    }
    if is_nullable && !shape.choices.is_empty() {
        shape.choices.push(At::null_schema());
    }
    shape.facts = facts.into_iter().map(|(key, json)| format!(r#""{key}":{json}"#)).collect();
    shape
}

fn add_members<'a>(shape: &mut Shape<'a>, schema: At<'a>) {
    shape.required.extend(schema.items("required").filter_map(|name| name.node.as_text()));
    for (name, property) in schema.members_of("properties") {
        shape.properties.entry(name).or_default().push(property);
        shape.required.extend((property.node.flag("required") == Some(true)).then_some(name));
    }
    if let (Others::Unstated, Some(others)) = (&shape.others, schema.get("additionalProperties")) {
        shape.others = match schema.node.flag("additionalProperties") {
            Some(false) => Others::Refused,
            Some(true) => Others::Allowed(Vec::new()),
            None => Others::Allowed(vec![others]),
        };
    }
}

fn add_items<'a>(shape: &mut Shape<'a>, schema: At<'a>) {
    let items = schema.get("items").filter(|items| matches!(items.node.value, Value::Object(_)));
    if shape.prefix_items.is_empty() {
        shape.prefix_items = schema.items("prefixItems").collect();
    }
    shape.items.extend(items);
}
