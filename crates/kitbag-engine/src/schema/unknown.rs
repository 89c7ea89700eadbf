//! Finds a member of an input that its schema does not declare, and that should be refused.
//!
//! JSON Schema lets any such member through by default. A tool that ignores a misspelt `dry_run` then does
//! the real thing.

use kitbag_core::{Subschemas, nearest, slip_for};
use serde_json::{Map, Value};

/// Who wrote a schema. That decides whether undeclared members are allowed when the schema does not say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Author {
    /// An object with `properties` takes no others, unless it says so.
    User,
    /// Undeclared members pass, since servers take more than they declare, unless they look like a typo of a declared one.
    Source,
}

/// A member that is refused.
pub(crate) struct Unknown<'a> {
    /// The steps to it, the innermost first.
    steps: Vec<String>,
    /// The declared name that was probably meant.
    pub(crate) nearest: Option<&'a str>,
}

impl Unknown<'_> {
    /// The member's path, such as `options/dryRun`.
    pub(crate) fn path(&self) -> String {
        let path = self.steps.iter().rev().map(String::as_str).collect::<Vec<_>>().join("/");
        path[..path.floor_char_boundary(200)].escape_debug().to_string()
    }

    /// The JSON pointer to the object that has it.
    pub(crate) fn parent_pointer(&self) -> String {
        self.steps.iter().skip(1).rev().flat_map(|step| ["/".to_owned(), super::escape(step)]).collect()
    }

    pub(crate) fn is_nested(&self) -> bool {
        self.steps.len() > 1
    }

    fn under(mut self, step: &impl ToString) -> Self {
        self.steps.push(step.to_string());
        self
    }
}

/// The first member, at any depth of `input`, that is refused.
pub(crate) fn find<'a>(schema: &'a Value, input: &Value, author: Author) -> Option<Unknown<'a>> {
    within(&Subschemas::of(schema), input, author, true)
}

fn within<'a>(schemas: &Subschemas<'a>, value: &Value, author: Author, is_root: bool) -> Option<Unknown<'a>> {
    let can_have_members = |value: &Value| value.is_object() || value.is_array();
    match value {
        _ if schemas.is_empty() => None,
        Value::Array(items) => {
            let of_items = schemas.items();
            let mut items = items.iter().enumerate();
            items.find_map(|(index, item)| Some(within(&of_items, item, author, false)?.under(&index)))
        }
        Value::Object(members) => among(schemas, members, author, is_root).or_else(|| {
            let mut nested = members.iter().filter(|(_, member)| can_have_members(member));
            nested.find_map(|(name, it)| Some(within(&schemas.member(name), it, author, false)?.under(name)))
        }),
        _ => None,
    }
}

fn among<'a>(
    schemas: &Subschemas<'a>,
    members: &Map<String, Value>,
    author: Author,
    is_root: bool,
) -> Option<Unknown<'a>> {
    let is_declared = |name: &str| {
        schemas.iter().any(|schema| {
            schema["properties"].get(name).is_some()
                || schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name))
        })
    };
    let mut undeclared = members.keys().filter(|name| !is_declared(name)).peekable();
    if undeclared.peek().is_none() || !schemas.is_complete() {
        return None;
    }
    let declared: Vec<_> = schemas.properties().map(|(name, _)| name.as_str()).collect();
    let is_closed = is_closed(schemas, author, is_root);
    undeclared.find_map(|name| {
        let slip = slip_for(name, declared.iter().copied(), |meant| members.contains_key(meant));
        let nearest = slip.or_else(|| is_closed.then(|| nearest(name, declared.iter().copied()))?);
        (is_closed || slip.is_some()).then(|| Unknown { steps: vec![name.clone()], nearest })
    })
}

fn is_closed(schemas: &Subschemas<'_>, author: Author, is_root: bool) -> bool {
    let has =
        |schema: &Value, keys: &[&str]| keys.iter().any(|key| schema.get(key).is_some_and(|it| it != false));
    let takes_others = |schema: &Value| {
        let is_any_object =
            schema["type"] == "object" && !has(schema, &["properties", "$ref", "allOf", "anyOf", "oneOf"]);
        is_any_object
            || has(
                schema,
                &["additionalProperties", "unevaluatedProperties", "patternProperties", "propertyNames"],
            )
    };
    let declares =
        |schema: &Value| schema["properties"].as_object().is_some_and(|all| is_root || !all.is_empty());
    match author {
        _ if schemas.iter().any(takes_others) => false,
        Author::User => schemas.iter().any(declares),
        // The validator would refuse the member too, but would not suggest the nearest name.
        Author::Source => schemas.iter().next().is_some_and(|own| own["additionalProperties"] == false),
    }
}
