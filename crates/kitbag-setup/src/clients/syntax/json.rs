//! JSON with comments.

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode},
};

use super::{Field, RemovedEntry, SWITCHES, Syntax};
use crate::clients::OwnEntry;

pub(super) struct Json(CstRootNode);

impl Json {
    pub(super) fn parse(text: &str) -> Option<Self> {
        CstRootNode::parse(text, &ParseOptions::default()).ok().map(Self)
    }

    fn property(&self, keys: &[String]) -> Option<CstObjectProp> {
        let (name, parents) = keys.split_last()?;
        parents.iter().try_fold(self.0.object_value()?, |object, key| object.object_value(key))?.get(name)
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
    fn has(&self, keys: &[String]) -> bool {
        self.property(keys).is_some()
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

    fn remove(&mut self, keys: &[String]) -> Option<RemovedEntry> {
        let property = self.property(keys)?;
        let (index, text) = (property.property_index(), property.value()?.to_string());
        property.remove();
        Some(RemovedEntry { keys: keys.to_vec(), index, text })
    }

    fn restore(&mut self, RemovedEntry { keys, index, text }: &RemovedEntry) -> Option<()> {
        let (name, parents) = keys.split_last()?;
        let root = self.0.object_value_or_create()?;
        let section = parents.iter().try_fold(root, |object, key| object.object_value_or_create(key))?;
        // A number is the one value that the library writes exactly as it is given.
        section.insert(section.properties().len().min(*index), name, CstInputValue::Number(text.clone()));
        Some(())
    }

    fn text(&self) -> String {
        self.0.to_string()
    }
}
