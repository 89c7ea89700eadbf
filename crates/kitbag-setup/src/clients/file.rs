//! One of a client's files, while it is edited.

use std::path::{Path, PathBuf};

use kitbag_core::{Error, ErrorCode, Limits, Remedy, Result};
use kitbag_import::clients::own_entries;

use super::{
    Client, OwnEntry, disk,
    installation::read,
    saved::Saved,
    syntax::{self, Syntax},
};

pub(super) struct ConfigFile {
    client: Client,
    pub(super) path: PathBuf,
    limits: Limits,
    /// `None` if there is no file.
    pub(super) before: Option<Vec<u8>>,
    saved: Saved,
    pub(super) syntax: Box<dyn Syntax>,
    /// The entries that started Kitbag before the edit.
    pub(super) own: Vec<OwnEntry>,
    /// How many are to after it.
    pub(super) own_after: usize,
    pub(super) is_changed: bool,
}

impl ConfigFile {
    /// One that does not parse is refused.
    pub(super) fn open(client: Client, path: &Path, limits: &Limits) -> Result<Self> {
        let (before, name) = (read(path, limits)?, path.display().to_string());
        let bytes = before.as_deref().unwrap_or_default();
        let own = own_entries(&name, bytes, client, limits)?;
        let saved = Saved::read(bytes).map_err(|error| error.context(&name))?;
        let syntax = syntax::parse(client, &saved.text()).map_err(|error| error.context(&name))?;
        let (path, own_after) = (path.to_owned(), own.len());
        Ok(Self { client, path, limits: *limits, before, saved, syntax, own, own_after, is_changed: false })
    }

    /// The file as it would be saved, and its entries that start Kitbag.
    pub(super) fn written(&self) -> Result<(Vec<u8>, Vec<OwnEntry>)> {
        let after = self.saved.write(&self.syntax.text());
        let own = own_entries("", &after, self.client, &self.limits);
        Ok((after, own.ok().filter(|own| own.len() == self.own_after).ok_or_else(|| self.unfit())?))
    }

    pub(super) fn unfit(&self) -> Error {
        let message = format!("{} is laid out in a way that an edit would break", self.path.display());
        Error::new(ErrorCode::InvalidFile, message)
            .with_remedy(Remedy::InstallByHand(self.client.to_string()))
    }

    /// Writes it at once or not at all.
    pub(super) fn save(&self) -> Result<()> {
        disk::replace(&self.path, self.before.as_deref(), &self.written()?.0, &self.limits)
    }
}
