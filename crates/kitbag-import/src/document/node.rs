//! The tree that JSON, YAML and TOML are all parsed into.

use std::sync::Arc;

use indexmap::IndexMap;
use kitbag_core::{Result, Step};

use super::number;

/// An object's members, in the order in which they were written.
pub(crate) type Members = IndexMap<Arc<str>, Node>;

/// A value and its line. Clones share their content, so a YAML alias costs nothing until it is written out.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// The line, counted from 1. For a member of an object, it is the line of the key.
    pub(crate) line: usize,
    pub(crate) value: Value,
}

/// Booleans and numbers keep their spelling, for the places where text is wanted.
#[derive(Clone, Debug)]
pub(crate) enum Value {
    Null,
    Bool(Arc<str>),
    Number(Arc<str>),
    String(Arc<str>),
    List(Arc<[Node]>),
    Object(Arc<Members>),
}

impl Value {
    /// The value's type, in a user's words. Messages never show the value itself, since it may be a secret.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::List(_) => "a list",
            Self::Object(_) => "an object",
        }
    }

    /// A string, or a number or a boolean as it was spelt.
    pub(crate) fn text(&self) -> Option<&Arc<str>> {
        match self {
            Self::Bool(text) | Self::Number(text) | Self::String(text) => Some(text),
            _ => None,
        }
    }
}

impl Node {
    /// The member `key`, if this is an object that has it.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        if let Value::Object(members) = &self.value { members.get(key) } else { None }
    }

    /// The value that `keys` lead to.
    pub(crate) fn at(&self, keys: &[&str]) -> Option<&Self> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    /// The text of the member `key`, if it is a scalar other than null.
    pub(crate) fn text_of(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_text()
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        self.value.text().map(|text| &**text)
    }

    /// The member `key` as a boolean, in quotes or not.
    pub(crate) fn flag(&self, key: &str) -> Option<bool> {
        match self.text_of(key)? {
            "true" | "True" | "TRUE" | "yes" | "Yes" => Some(true),
            "false" | "False" | "FALSE" | "no" | "No" => Some(false),
            _ => None,
        }
    }

    /// The items of a list. Any other value has none.
    pub(crate) fn list_items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    /// The members of an object. Any other value has none.
    pub(crate) fn object_members(&self) -> impl Iterator<Item = (&str, &Self)> {
        let members = if let Value::Object(members) = &self.value { Some(members.iter()) } else { None };
        members.into_iter().flatten().map(|(key, member)| (&**key, member))
    }

    /// The last node that exists along `path`.
    pub(crate) fn deepest(&self, path: &[Step]) -> &Self {
        let mut node = self;
        for step in path {
            let next = match (step, &node.value) {
                (Step::Index(index), Value::List(items)) => items.get(*index),
                (Step::Index(index), _) => node.get(&index.to_string()),
                (Step::Key(key), _) => node.get(key),
            };
            let Some(next) = next else { break };
            node = next;
        }
        node
    }

    /// Compact JSON, which is the same whichever format and layout the value was written in.
    pub(crate) fn to_json(&self) -> Result<String> {
        let mut json = String::new();
        self.push_json(&mut json)?;
        Ok(json)
    }

    fn push_json(&self, json: &mut String) -> Result<()> {
        match &self.value {
            Value::Null => json.push_str("null"),
            Value::Bool(text) => json.push_str(&text.to_ascii_lowercase()),
            Value::Number(text) => json.push_str(&number::to_json(text)?),
            Value::String(text) => push_quoted(text, json),
            Value::List(items) => {
                json.push('[');
                for (index, item) in items.iter().enumerate() {
                    json.extend((index > 0).then_some(','));
                    item.push_json(json).map_err(|error| error.under(index))?;
                }
                json.push(']');
            }
            Value::Object(members) => {
                json.push('{');
                for (index, (key, member)) in members.iter().enumerate() {
                    json.extend((index > 0).then_some(','));
                    push_quoted(key, json);
                    json.push(':');
                    member.push_json(json).map_err(|error| error.under(&**key))?;
                }
                json.push('}');
            }
        }
        Ok(())
    }
}

fn push_quoted(text: &str, json: &mut String) {
    if text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        json.push_str(&serde_json::Value::from(text).to_string());
    } else {
        json.extend(["\"", text, "\""]);
    }
}
