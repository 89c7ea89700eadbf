//! Edits of a config's text that leave the rest of it as it was written.

mod json;
mod toml;

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_import::Format;

use serde::{Deserialize, Serialize};

use super::{Client, copies::Addition, entry::Field};

/// The keys with which clients switch an entry off.
const SWITCHES: [&str; 2] = ["disabled", "enabled"];

/// An entry as it was written, and where.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Cut {
    /// The keys that led to it.
    pub(super) keys: Vec<String>,
    /// Its place among its neighbours.
    pub(super) index: usize,
    pub(super) text: String,
}

/// An edit gives `None` if something of another type stands in its way.
pub(super) trait Syntax {
    fn has(&self, keys: &[String]) -> bool;
    /// Sets these fields of an entry and switches it on. Its other keys, and its user's variables, stay.
    fn put(&mut self, keys: &[String], fields: &[(&str, Field)]);
    fn remove(&mut self, keys: &[String]) -> Option<Cut>;
    /// Puts an entry back where it was.
    fn restore(&mut self, entry: &Cut) -> Option<()>;
    /// Sets what `keys` lead to. `value` is JSON, and a new key goes right behind its neighbour `after`.
    fn set(&mut self, keys: &[String], value: &str, after: Option<&str>) -> Option<()>;
    /// Appends to a list, unless that has the item. It gives whether that is a change.
    fn push(&mut self, keys: &[String], item: &str) -> Option<bool>;
    /// Takes an item out of a list. It gives whether that is a change.
    fn pull(&mut self, keys: &[String], item: &str) -> bool;
    fn text(&self) -> String;

    /// Writes `addition`, also over another value. It gives whether that is a change.
    fn overwrite(&mut self, addition: &Addition) -> Option<bool> {
        match addition {
            Addition::Item { keys, text } => self.push(keys, text),
            Addition::Member { keys, value, after } => self.set(keys, value, after.as_deref()).map(|()| true),
            Addition::Policy(_) => None,
        }
    }

    /// The same, but a value that the file has for that key stays.
    fn add(&mut self, addition: &Addition) -> Option<bool> {
        match addition {
            Addition::Member { keys, .. } if self.has(keys) => Some(false),
            _ => self.overwrite(addition),
        }
    }

    /// Takes out what was added. It gives whether that is a change.
    fn withdraw(&mut self, addition: &Addition) -> bool {
        match addition {
            Addition::Item { keys, text } => self.pull(keys, text),
            Addition::Member { keys, .. } => self.remove(keys).is_some(),
            Addition::Policy(_) => false,
        }
    }
}

pub(super) fn parse(client: Client, text: &str) -> Result<Box<dyn Syntax>> {
    let parsed: Option<Box<dyn Syntax>> = match client.format() {
        Format::Toml => toml::Toml::parse(text).map(|it| Box::new(it) as _),
        _ => json::Json::parse(text).map(|it| Box::new(it) as _),
    };
    parsed.ok_or_else(|| {
        Error::new(ErrorCode::InvalidFile, format!("it is not plain {}", client.format()))
            .with_hint("take out what stands before or after the document, such as a Markdown fence")
    })
}
