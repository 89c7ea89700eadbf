//! Edits of a config's text that leave the rest of it as it was written.

mod json;
mod toml;

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_import::Format;

use super::{Client, backup::RemovedEntry, entry::Field};

/// The keys with which clients switch an entry off.
const SWITCHES: [&str; 2] = ["disabled", "enabled"];

pub(super) trait Syntax {
    fn has(&self, keys: &[String]) -> bool;
    /// Sets these fields of an entry and switches it on. Its other keys, and its user's variables, stay.
    fn put(&mut self, section: &str, name: &str, fields: &[(&str, Field)]);
    fn remove(&mut self, keys: &[String]) -> Option<RemovedEntry>;
    /// Puts an entry back where it was. It fails if something else than an object stands on the way there.
    fn restore(&mut self, entry: &RemovedEntry) -> Option<()>;
    fn text(&self) -> String;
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
