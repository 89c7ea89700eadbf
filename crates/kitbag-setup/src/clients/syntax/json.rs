//! JSON with comments.

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstRootNode},
};

use super::{Field, SWITCHES, Syntax};
use crate::clients::OwnEntry;

pub(super) struct Json(CstRootNode);

impl Json {
    pub(super) fn parse(text: &str) -> Option<Self> {
        CstRootNode::parse(text, &ParseOptions::default()).ok().map(Self)
    }
}

fn set(object: &CstObject, key: &str, value: CstInputValue) {
    match object.get(key) {
        Some(property) => property.set_value(value),
        None => drop(object.append(key, value)),
    }
}

fn unset(object: &CstObject, key: &str) {
    if let Some(property) = object.get(key) {
        property.remove();
    }
}

impl Syntax for Json {
    fn has(&self, section: &str, name: &str) -> bool {
        self.0.object_value().and_then(|root| root.object_value(section)?.get(name)).is_some()
    }

    fn put(&mut self, section: &str, name: &str, fields: &[(&str, Field)]) {
        let entry = self.0.object_value_or_set().object_value_or_set(section).object_value_or_set(name);
        SWITCHES.into_iter().for_each(|key| unset(&entry, key));
        for (key, field) in fields {
            match field {
                Field::Text(text) => set(&entry, key, text.as_str().into()),
                Field::List(items) => set(
                    &entry,
                    key,
                    CstInputValue::Array(items.iter().map(|it| it.as_str().into()).collect()),
                ),
                Field::Table(table) if table.is_empty() && entry.get(key).is_none() => {}
                Field::Table(table) => {
                    let env = entry.object_value_or_set(key);
                    let stale = OwnEntry::VARIABLES.into_iter().filter(|name| !table.contains_key(*name));
                    stale.for_each(|name| unset(&env, name));
                    table.iter().for_each(|(name, value)| set(&env, name, value.as_str().into()));
                }
            }
        }
    }

    fn remove(&mut self, keys: &[String]) {
        let (Some(root), Some((name, parents))) = (self.0.object_value(), keys.split_last()) else { return };
        if let Some(section) = parents.iter().try_fold(root, |object, key| object.object_value(key)) {
            unset(&section, name);
        }
    }

    fn text(&self) -> String {
        self.0.to_string()
    }
}
