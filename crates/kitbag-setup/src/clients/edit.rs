//! Adding Kitbag's entry to a client's config, and taking it out.

use std::{
    collections::HashSet,
    fmt,
    path::{Path, PathBuf},
};

use kitbag_core::{Catalog, Error, ErrorCode, Limits, Loadout, Result};
use kitbag_engine::Toolbox;
use kitbag_import::clients::{OWN_NAME, Origin, own_entries, read_config};

use super::{
    Backup, Client, Entry, Found, ImportPlan, OwnEntry, Places,
    backup::RemovedEntry,
    disk,
    installation::read,
    lifted,
    saved::Saved,
    syntax::{self, Syntax},
};

/// A change of one client's user file. Nothing is written until it is [saved](Self::save).
pub struct ConfigEdit {
    client: Client,
    path: PathBuf,
    limits: Limits,
    /// `None` if there is no file.
    before: Option<Vec<u8>>,
    saved: Saved,
    syntax: Box<dyn Syntax>,
    found: Found,
    own: Vec<OwnEntry>,
    /// How many entries are to start Kitbag after the edit.
    own_after: usize,
    is_changed: bool,
    backup: Option<Backup>,
    /// The entries that go into the backup.
    removed: Vec<RemovedEntry>,
    /// The entries that leave it.
    restored: Vec<RemovedEntry>,
}

impl ConfigEdit {
    /// Reads `client`'s user file. One that does not parse is refused.
    pub fn open(client: Client, places: &Places, limits: &Limits) -> Result<Self> {
        let path = places.user_file(client);
        let before = read(&path, limits)?;
        let bytes = before.as_deref().unwrap_or_default();
        let mut origin = Origin::default();
        (origin.name, origin.client) = (path.display().to_string(), Some(client));
        origin.folder = path.parent().map(Path::to_owned);
        let config = read_config(bytes, &origin, places, limits)?;
        let found = Found { label: client.to_string(), client: Some(client), config };
        let own = own_entries(&origin.name, bytes, client, limits)?;
        let saved = Saved::read(bytes).map_err(|error| error.context(&origin.name))?;
        let syntax = syntax::parse(client, &saved.text()).map_err(|error| error.context(&origin.name))?;
        let own_after = own.len();
        Ok(Self {
            client,
            path,
            limits: *limits,
            before,
            saved,
            syntax,
            found,
            own,
            own_after,
            is_changed: false,
            backup: None,
            removed: Vec::new(),
            restored: Vec::new(),
        })
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether saving would change it.
    pub fn is_changed(&self) -> bool {
        self.is_changed
    }

    /// Adds the entry, or brings the one that is there up to date. It gives whether that is a change.
    pub fn install(&mut self, entry: &Entry) -> Result<bool> {
        let section = self.client.section();
        let own = updated(&self.own);
        if own.is_some_and(|own| entry.is(own)) {
            return Ok(false);
        }
        if own.is_none() && self.syntax.has(&[section, OWN_NAME].map(Into::into)) {
            let message =
                format!("{} has an entry `{OWN_NAME}` that does not run `kitbag serve`", self.path.display());
            return Err(
                Error::new(ErrorCode::NameClash, message).with_hint("rename that entry, or take it out")
            );
        }
        self.syntax.put(section, own.map_or(OWN_NAME, |own| &own.name), &entry.fields(self.client));
        (self.own_after, self.is_changed) = (self.own_after.max(1), true);
        Ok(true)
    }

    /// The protections of Kitbag's entry that [installing](Self::install) has lifted, each as a sentence.
    ///
    /// The new entry serves `home`. Its `catalog` is needed to tell whether one loadout is wider than another.
    pub fn lifted(&self, home: &Path, catalog: Option<&Catalog>) -> Result<Vec<String>> {
        let Some(before) = updated(&self.own).filter(|_| self.is_changed) else { return Ok(Vec::new()) };
        let after = self.written()?.1.into_iter().find(|after| after.name == before.name);
        Ok(after.map(|after| lifted::between(before, &after, home, catalog)).unwrap_or_default())
    }

    /// Takes out the entries that start Kitbag, and gives them.
    pub fn uninstall(&mut self) -> Vec<OwnEntry> {
        for own in &self.own {
            self.syntax.remove(&[self.client.section().to_owned(), own.name.clone()]);
            self.is_changed = true;
        }
        self.own_after = 0;
        std::mem::take(&mut self.own)
    }

    /// Puts back the entries that `backup` holds. It gives their names, and the names of those that stay
    /// in the backup because the config has another entry in their place.
    pub async fn restore(&mut self, backup: Backup) -> Result<(Vec<String>, Vec<String>)> {
        let (mut restored, mut displaced) = (Vec::new(), Vec::new());
        // In the opposite order, each finds its neighbours as it left them.
        for entry in backup.entries().await?.into_iter().rev() {
            let name = entry.keys.last().cloned();
            if !self.syntax.has(&entry.keys) && self.syntax.restore(&entry).is_some() {
                self.is_changed = true;
                self.restored.push(entry);
                restored.extend(name);
            } else {
                displaced.extend(name);
            }
        }
        self.backup = Some(backup);
        restored.reverse();
        Ok((restored, displaced))
    }

    /// Takes out each entry whose server is connected in the catalog with the same secrets, and is granted
    /// by `loadout` if there is one. It gives the names of those, and of the entries that stay.
    ///
    /// Saving keeps the removed entries in `backup`.
    pub async fn remove_imported(
        &mut self,
        toolbox: &Toolbox,
        loadout: Option<&Loadout>,
        backup: Backup,
    ) -> Result<(Vec<String>, Vec<String>)> {
        let (mut removed, mut kept) = (Vec::new(), Vec::new());
        for planned in ImportPlan::new(toolbox, std::slice::from_ref(&self.found)).await?.tools {
            let is_granted = loadout.is_none_or(|loadout| loadout.may_grant_in(&planned.definition.id));
            let is_replaced = is_granted && planned.is_working();
            for keys in &planned.entries {
                if is_replaced {
                    self.removed.extend(self.syntax.remove(keys));
                    self.is_changed = true;
                }
                (if is_replaced { &mut removed } else { &mut kept }).extend(keys.last().cloned());
            }
        }
        self.backup = Some(backup);
        Ok((removed, kept))
    }

    /// Writes the file at once or not at all. At every moment, each entry is in the file or in the backup.
    pub async fn save(&self) -> Result<()> {
        if !self.is_changed {
            return Ok(());
        }
        let (after, _) = self.written()?;
        if let Some(backup) = self.backup.as_ref().filter(|_| !self.removed.is_empty()) {
            let keys: HashSet<_> = self.removed.iter().map(|entry| &entry.keys).collect();
            let keep = |entries: &mut Vec<RemovedEntry>| {
                entries.retain(|earlier| !keys.contains(&earlier.keys));
                entries.extend_from_slice(&self.removed);
            };
            backup.update(keep).await?;
        }
        disk::replace(&self.path, self.before.as_deref(), &after, &self.limits)?;
        if let Some(backup) = self.backup.as_ref().filter(|_| !self.restored.is_empty()) {
            let keys: HashSet<_> = self.restored.iter().map(|entry| &entry.keys).collect();
            backup.update(|entries| entries.retain(|entry| !keys.contains(&entry.keys))).await?;
        }
        Ok(())
    }

    /// The file as it would be saved, and its entries that start Kitbag.
    fn written(&self) -> Result<(Vec<u8>, Vec<OwnEntry>)> {
        let name = self.path.display().to_string();
        let after = self.saved.write(&self.syntax.text());
        let own = own_entries(&name, &after, self.client, &self.limits);
        let own = own.ok().filter(|own| own.len() == self.own_after).ok_or_else(|| {
            Error::new(
                ErrorCode::InvalidFile,
                format!("{name} is laid out in a way that an edit would break"),
            )
            .with_hint(format!("edit it by hand; `kitbag install {} --print` gives the entry", self.client))
        })?;
        Ok((after, own))
    }
}

/// The entry that an install updates.
fn updated(own: &[OwnEntry]) -> Option<&OwnEntry> {
    own.iter().find(|own| own.name == OWN_NAME).or(own.first())
}

// The content holds secrets.
impl fmt::Debug for ConfigEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConfigEdit").field("path", &self.path).finish_non_exhaustive()
    }
}
