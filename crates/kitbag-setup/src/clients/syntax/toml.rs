//! Edits a config in TOML.

use toml_edit::{Array, DocumentMut, InlineTable, Item, RawString, Table, TableLike, Value};

use super::{Cut, Field, SWITCHES, Syntax};
use crate::clients::OwnEntry;

/// A removed entry is stored as a TOML document of its own, under this key.
const ALONE: &str = "entry";

pub(super) struct Toml(DocumentMut);

impl Toml {
    pub(super) fn parse(text: &str) -> Option<Self> {
        text.parse().ok().map(Self)
    }

    /// The table that holds the last of `keys`, and that key. Missing tables on the way are created.
    fn parent<'k>(&mut self, keys: &'k [String]) -> Option<(&mut dyn TableLike, &'k str)> {
        let (name, parents) = keys.split_last()?;
        let mut table: &mut dyn TableLike = self.0.as_table_mut();
        for key in parents {
            if !table.contains_key(key) {
                table.insert(key, Item::Table(implicit()));
            }
            table = table.get_mut(key)?.as_table_like_mut()?;
        }
        Some((table, name))
    }

    /// Keeps the comments that stood above a removed table, which may be about the file or its neighbours.
    fn keep_comments(&mut self, position: isize, comments: &str) {
        let mut next = None;
        each_table(&mut self.0, &mut |table| {
            next = next.into_iter().chain(table.position().filter(|it| *it > position)).min();
        });
        if next.is_none() {
            let trailing = format!("{comments}{}", raw(Some(self.0.trailing())));
            return self.0.set_trailing(trailing);
        }
        each_table(&mut self.0, &mut |table| {
            if table.position() == next {
                let prefix = format!("{comments}{}", raw(table.decor().prefix()));
                table.decor_mut().set_prefix(prefix);
            }
        });
    }
}

/// A table that has no header of its own.
fn implicit() -> Table {
    let mut table = Table::new();
    table.set_implicit(true);
    table
}

fn raw(text: Option<&RawString>) -> &str {
    text.and_then(RawString::as_str).unwrap_or_default()
}

/// Visits the tables that have a header.
fn each_table(parent: &mut Table, visit: &mut dyn FnMut(&mut Table)) {
    for (_, item) in parent.iter_mut() {
        let tables = match item {
            Item::Table(table) => vec![table],
            Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
            _ => Vec::new(),
        };
        for table in tables {
            if !table.is_implicit() && !table.is_dotted() {
                visit(table);
            }
            each_table(table, visit);
        }
    }
}

fn child<'a>(parent: &'a mut dyn TableLike, key: &str, new: Item) -> Option<&'a mut dyn TableLike> {
    if !parent.get(key).is_some_and(Item::is_table_like) {
        parent.insert(key, new);
    }
    parent.get_mut(key)?.as_table_like_mut()
}

fn set(table: &mut dyn TableLike, key: &str, mut value: Value) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => drop(table.insert(key, Item::Value(value))),
    }
}

impl Syntax for Toml {
    fn has(&self, keys: &[String]) -> bool {
        keys.iter().try_fold(self.0.as_item(), |item, key| item.get(key)).is_some()
    }

    fn put(&mut self, keys: &[String], fields: &[(&str, Field)]) {
        let [section, name] = keys else { return };
        let (parent, mut table) = (implicit(), Table::new());
        if self.0.is_empty() {
            let comments: String =
                raw(Some(self.0.trailing())).lines().flat_map(|line| [line, "\n"]).collect();
            table.decor_mut().set_prefix(comments);
            self.0.set_trailing("");
        }
        let section = child(self.0.as_table_mut(), section, Item::Table(parent));
        let Some(entry) = section.and_then(|section| child(section, name, Item::Table(table))) else {
            return;
        };
        SWITCHES.into_iter().for_each(|key| drop(entry.remove(key)));
        for (key, field) in fields {
            match field {
                Field::Text(text) => set(entry, key, text.into()),
                Field::List(items) => set(entry, key, Array::from_iter(items).into()),
                Field::Table(table) if table.is_empty() && !entry.contains_key(key) => {}
                Field::Table(table) => {
                    let Some(env) = child(entry, key, Item::Value(InlineTable::new().into())) else {
                        continue;
                    };
                    let stale = OwnEntry::VARIABLES.into_iter().filter(|name| !table.contains_key(*name));
                    stale.for_each(|name| drop(env.remove(name)));
                    table.iter().for_each(|(name, value)| set(env, name, value.into()));
                }
            }
        }
    }

    fn remove(&mut self, keys: &[String]) -> Option<Cut> {
        let (name, parents) = keys.split_last()?;
        let root: &mut dyn TableLike = self.0.as_table_mut();
        let section = parents.iter().try_fold(root, |table, key| table.get_mut(key)?.as_table_like_mut())?;
        let index = section.iter().position(|(key, _)| key == name)?;
        let mut removed = section.remove(name)?;
        if let Item::Table(table) = &mut removed
            && let (Some(position), comments) = (table.position(), raw(table.decor().prefix()))
        {
            if comments.contains('#') {
                self.keep_comments(position, comments);
            }
            table.decor_mut().set_prefix("\n");
        }
        let mut alone = DocumentMut::new();
        alone.insert(ALONE, removed);
        Some(Cut { keys: keys.to_vec(), index, text: alone.to_string() })
    }

    fn restore(&mut self, Cut { keys, text, .. }: &Cut) -> Option<()> {
        let mut alone = Self::parse(text)?.0;
        // Without a position, a table is written after its last sibling.
        each_table(&mut alone, &mut |table| table.set_position(None));
        let (section, name) = self.parent(keys)?;
        section.insert(name, alone.remove(ALONE)?);
        Some(())
    }

    fn set(&mut self, keys: &[String], value: &str, _: Option<&str>) -> Option<()> {
        let (table, name) = self.parent(keys)?;
        set(table, name, value.parse().ok()?);
        Some(())
    }

    fn push(&mut self, keys: &[String], item: &str) -> Option<bool> {
        let (table, name) = self.parent(keys)?;
        let list = table.entry(name).or_insert(Item::Value(Array::new().into())).as_array_mut()?;
        let is_new = !list.iter().any(|value| value.as_str() == Some(item));
        if is_new {
            list.push(item);
        }
        Some(is_new)
    }

    fn pull(&mut self, keys: &[String], item: &str) -> bool {
        // `parent` would create the missing tables.
        if !self.has(keys) {
            return false;
        }
        let Some(list) = self.parent(keys).and_then(|(table, name)| table.get_mut(name)?.as_array_mut())
        else {
            return false;
        };
        let index = list.iter().position(|value| value.as_str() == Some(item));
        index.map(|index| list.remove(index)).is_some()
    }

    fn text(&self) -> String {
        self.0.to_string()
    }
}
