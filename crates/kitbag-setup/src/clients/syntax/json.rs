//! Edits a config in JSON with comments.

use jsonc_parser::{
    ParseOptions,
    cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode},
};

use super::{Cut, Field, SWITCHES, Syntax};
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

    /// The object that holds the last of `keys`, and that key. Missing objects on the way are created.
    fn parent<'k>(&self, keys: &'k [String]) -> Option<(CstObject, &'k str)> {
        let (name, parents) = keys.split_last()?;
        let root = self.0.object_value_or_create()?;
        Some((parents.iter().try_fold(root, |object, key| object.object_value_or_create(key))?, name))
    }
}

fn set(object: &CstObject, key: &str, value: CstInputValue) {
    match object.get(key) {
        Some(property) => property.set_value(value),
        None => drop(object.append(key, value)),
    }
}

/// Raw JSON, passed off as a number, since that is the only kind of value that the library writes unchanged.
fn verbatim(json: &str) -> CstInputValue {
    CstInputValue::Number(json.to_owned())
}

fn find(list: &CstArray, item: &str) -> Option<CstNode> {
    let is_item = |node: &CstNode| {
        node.as_string_lit().is_some_and(|text| text.decoded_value().is_ok_and(|text| text == item))
    };
    list.elements().into_iter().find(is_item)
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

    fn put(&mut self, keys: &[String], fields: &[(&str, Field)]) {
        let entry =
            keys.iter().fold(self.0.object_value_or_set(), |object, key| object.object_value_or_set(key));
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

    fn remove(&mut self, keys: &[String]) -> Option<Cut> {
        let property = self.property(keys)?;
        let (index, text) = (property.property_index(), property.value()?.to_string());
        property.remove();
        Some(Cut { keys: keys.to_vec(), index, text })
    }

    fn restore(&mut self, Cut { keys, index, text }: &Cut) -> Option<()> {
        let (section, name) = self.parent(keys)?;
        section.insert(section.properties().len().min(*index), name, verbatim(text));
        Some(())
    }

    fn set(&mut self, keys: &[String], value: &str, after: Option<&str>) -> Option<()> {
        let (object, name) = self.parent(keys)?;
        match after.and_then(|after| object.get(after)).filter(|_| object.get(name).is_none()) {
            Some(neighbour) => drop(object.insert(neighbour.property_index() + 1, name, verbatim(value))),
            None => set(&object, name, verbatim(value)),
        }
        Some(())
    }

    fn push(&mut self, keys: &[String], item: &str) -> Option<bool> {
        let (object, name) = self.parent(keys)?;
        let list = object.array_value_or_create(name)?;
        let is_new = find(&list, item).is_none();
        if is_new {
            list.append(item.into());
        }
        Some(is_new)
    }

    fn pull(&mut self, keys: &[String], item: &str) -> bool {
        let list = self.property(keys).and_then(|property| property.array_value());
        list.and_then(|list| find(&list, item)).map(CstNode::remove).is_some()
    }

    fn text(&self) -> String {
        self.0.to_string()
    }
}
