//! One of a client's files, while it is edited.

use std::path::{Path, PathBuf};

use kitbag_core::{Error, ErrorCode, Limits, Remedy, Result};
use kitbag_import::clients::own_entries;

use super::{
    Client, OwnEntry, disk,
    encoded_text::EncodedText,
    syntax::{self, Syntax},
};
use crate::files::read_if_present;

pub(super) struct ConfigFile {
    client: Client,
    pub(super) path: PathBuf,
    limits: Limits,
    /// `None` if there is no file.
    pub(super) before: Option<Vec<u8>>,
    original: EncodedText,
    pub(super) syntax: Box<dyn Syntax>,
    /// The entries that started Kitbag before the edit.
    pub(super) own: Vec<OwnEntry>,
    /// How many such entries there should be after the edit.
    pub(super) own_after: usize,
    pub(super) is_changed: bool,
}

impl ConfigFile {
    /// Reads the file at `path`, which need not exist. Fails if it does not parse.
    pub(super) fn open(client: Client, path: &Path, limits: &Limits) -> Result<Self> {
        let (before, name) = (read_if_present(path, limits)?, path.display().to_string());
        let bytes = before.as_deref().unwrap_or_default();
        let own = own_entries(&name, bytes, client, limits)?;
        let original = EncodedText::read(bytes).map_err(|error| error.context(&name))?;
        let syntax = syntax::parse(client, &original.text()).map_err(|error| error.context(&name))?;
        let (path, own_after) = (path.to_owned(), own.len());
        Ok(Self {
            client,
            path,
            limits: *limits,
            before,
            original,
            syntax,
            own,
            own_after,
            is_changed: false,
        })
    }

    /// The file as it would be saved, and its entries that start Kitbag.
    pub(super) fn written(&self) -> Result<(Vec<u8>, Vec<OwnEntry>)> {
        let after = self.original.write(&self.syntax.text());
        let own = own_entries("", &after, self.client, &self.limits);
        Ok((after, own.ok().filter(|own| own.len() == self.own_after).ok_or_else(|| self.cannot_edit())?))
    }

    pub(super) fn cannot_edit(&self) -> Error {
        let message = format!("{} is laid out in a way that an edit would break", self.path.display());
        Error::new(ErrorCode::InvalidFile, message)
            .with_remedy(Remedy::InstallByHand(self.client.to_string()))
    }

    /// Writes the file atomically.
    pub(super) fn save(&self) -> Result<()> {
        disk::replace(&self.path, self.before.as_deref(), &self.written()?.0, &self.limits)
    }
}
