//! Adding Kitbag's entry to a client's config, and taking it out.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use kitbag_core::{Error, ErrorCode, Limits, Loadout, Result};
use kitbag_engine::Toolbox;
use kitbag_import::clients::{OWN_NAME, Origin, own_entries, read_config};

use super::{
    Client, Entry, Found, ImportPlan, OwnEntry, Places, disk,
    installation::read,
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
        let own = self.own.iter().find(|own| own.name == OWN_NAME).or(self.own.first());
        if own.is_some_and(|own| entry.is(own)) {
            return Ok(false);
        }
        if own.is_none() && self.syntax.has(section, OWN_NAME) {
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

    /// Takes out the entries that start Kitbag, and gives their names.
    pub fn uninstall(&mut self) -> Vec<String> {
        let names: Vec<_> = self.own.drain(..).map(|own| own.name).collect();
        names.iter().for_each(|name| self.remove(&[self.client.section().to_owned(), name.clone()]));
        self.own_after = 0;
        names
    }

    /// Takes out each entry whose server is connected in the catalog with the same secrets, and is granted
    /// by `loadout` if there is one. It gives the names of those, and of the entries that stay.
    pub async fn remove_imported(
        &mut self,
        toolbox: &Toolbox,
        loadout: Option<&Loadout>,
    ) -> Result<(Vec<String>, Vec<String>)> {
        let (mut removed, mut kept) = (Vec::new(), Vec::new());
        for planned in ImportPlan::new(toolbox, std::slice::from_ref(&self.found)).await?.tools {
            let is_granted = loadout.is_none_or(|loadout| loadout.may_grant_in(&planned.definition.id));
            let is_replaced = is_granted && planned.is_working();
            for keys in &planned.entries {
                if is_replaced {
                    self.remove(keys);
                }
                (if is_replaced { &mut removed } else { &mut kept }).extend(keys.last().cloned());
            }
        }
        Ok((removed, kept))
    }

    fn remove(&mut self, keys: &[String]) {
        self.syntax.remove(keys);
        self.is_changed = true;
    }

    /// Writes the file at once or not at all, and gives the backup of what it held.
    pub fn save(&self) -> Result<Option<PathBuf>> {
        if !self.is_changed {
            return Ok(None);
        }
        let name = self.path.display().to_string();
        let after = self.saved.write(&self.syntax.text()).map_err(|error| error.context(&name))?;
        let own = own_entries(&name, &after, self.client, &self.limits);
        own.ok().filter(|own| own.len() == self.own_after).ok_or_else(|| {
            Error::new(
                ErrorCode::InvalidFile,
                format!("{name} is laid out in a way that an edit would break"),
            )
            .with_hint(format!("edit it by hand; `kitbag install {} --print` gives the entry", self.client))
        })?;
        disk::replace(&self.path, self.before.as_deref(), &after, &self.limits)
    }
}

// The content holds secrets.
impl fmt::Debug for ConfigEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConfigEdit").field("path", &self.path).finish_non_exhaustive()
    }
}
