//! Edits of a config's text that leave the rest of it as it was written.

mod json;
mod toml;

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_import::Format;
use serde::{Deserialize, Serialize};

use super::{Client, copies::Addition, entry::Field};

/// The keys with which clients switch an entry off.
const SWITCHES: [&str; 2] = ["disabled", "enabled"];

/// An entry that was cut out of a config: its text, and where it was.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Cut {
    /// The keys that led to it.
    pub(super) keys: Vec<String>,
    /// The entry's index among its siblings.
    pub(super) index: usize,
    pub(super) text: String,
}

/// A parsed config that can be edited. An edit returns `None` if a value of the wrong type is in its way.
pub(super) trait Syntax {
    fn has(&self, keys: &[String]) -> bool;
    /// Sets these fields of an entry and switches it on. Other keys, and variables that the user added, are kept.
    fn put(&mut self, keys: &[String], fields: &[(&str, Field)]);
    fn remove(&mut self, keys: &[String]) -> Option<Cut>;
    /// Puts an entry back where it was.
    fn restore(&mut self, entry: &Cut) -> Option<()>;
    /// Sets what `keys` lead to. `value` is JSON, and a new key goes right behind its neighbour `after`.
    fn set(&mut self, keys: &[String], value: &str, after: Option<&str>) -> Option<()>;
    /// Appends `item` to a list, unless it is already there. Returns whether the list changed.
    fn push(&mut self, keys: &[String], item: &str) -> Option<bool>;
    /// Removes `item` from a list. Returns whether the list changed.
    fn pull(&mut self, keys: &[String], item: &str) -> bool;
    fn text(&self) -> String;

    /// Writes `addition`, replacing any existing value. Returns whether the config changed.
    fn overwrite(&mut self, addition: &Addition) -> Option<bool> {
        match addition {
            Addition::Item { keys, text } => self.push(keys, text),
            Addition::Member { keys, value, after } => self.set(keys, value, after.as_deref()).map(|()| true),
            Addition::Policy(_) => None,
        }
    }

    /// Like [`Self::overwrite`], but keeps an existing value.
    fn add(&mut self, addition: &Addition) -> Option<bool> {
        match addition {
            Addition::Member { keys, .. } if self.has(keys) => Some(false),
            _ => self.overwrite(addition),
        }
    }

    /// Removes `addition`. Returns whether the config changed.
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
