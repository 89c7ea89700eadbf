//! Adding Kitbag's entry to a client's config, and taking it out.

use std::{
    collections::HashSet,
    fmt,
    path::{Path, PathBuf},
};

use kitbag_core::{Catalog, Error, ErrorCode, Limits, Result};
use kitbag_import::clients::OWN_NAME;

use super::{
    Backup, Client, Entry, Found, OwnEntry, Places,
    backup::{Moves, RemovedEntry},
    copies::Addition,
    disk,
    file::ConfigFile,
    lifted, policy,
    switched_off::WITHOUT,
};
use crate::files::read_if_present;

/// A change of one client's files. Nothing is written until it is [saved](Self::save).
pub struct ConfigEdit {
    pub(super) client: Client,
    pub(super) places: Places,
    pub(super) limits: Limits,
    /// The user's configs, the main one first, and then any other file that is edited.
    pub(super) files: Vec<ConfigFile>,
    user_files: usize,
    /// The servers of the user's configs.
    pub(super) found: Vec<Found>,
    /// The new content of Kitbag's policy file, if it changes. Empty content deletes the file.
    pub(super) policies: Option<String>,
    pub(super) backup: Option<Backup>,
    /// The new record of moved tools and copied rules, if it changes.
    pub(super) moves: Option<Moves>,
    /// The entries that go into the backup.
    pub(super) removed: Vec<RemovedEntry>,
    /// The entries that leave the backup.
    restored: Vec<RemovedEntry>,
}

/// Kitbag's entry, as it stands after the edit.
pub(super) struct Installed {
    pub(super) entry: OwnEntry,
    pub(super) file: PathBuf,
    /// Whether the entry is new or its arguments changed, so that the client may get tools that it did not have.
    pub(super) is_new: bool,
}

impl ConfigEdit {
    /// Reads `client`'s user files. Fails if one does not parse.
    pub fn open(client: Client, places: &Places, limits: &Limits) -> Result<Self> {
        let (main, mut paths) = (places.user_file(client), places.user_files(client));
        paths.retain(|path| *path != main);
        let open = |path| ConfigFile::open(client, path, limits);
        let files = [&main].into_iter().chain(&paths).map(|path| open(path)).collect::<Result<Vec<_>>>()?;
        let contents = files.iter().filter_map(|file| Some((file.path.clone(), file.before.clone()?)));
        let found = Found::of_user_files(client, contents.collect(), places, limits)?;
        Ok(Self {
            client,
            places: places.clone(),
            limits: *limits,
            user_files: files.len(),
            files,
            found,
            policies: None,
            backup: None,
            moves: None,
            removed: Vec::new(),
            restored: Vec::new(),
        })
    }

    /// The main file.
    pub fn path(&self) -> &Path {
        &self.files[0].path
    }

    /// Whether saving would change any file.
    pub fn is_changed(&self) -> bool {
        self.policies.is_some() || self.files.iter().any(|file| file.is_changed)
    }

    /// Adds Kitbag's entry, or updates the existing one. Returns whether anything changed.
    pub fn install(&mut self, entry: &Entry) -> Result<bool> {
        let (client, mut is_changed) = (self.client, false);
        for index in self.entry_files() {
            let file = &mut self.files[index];
            let own = entry_to_update(&file.own).cloned();
            let keys = own.as_ref().map_or_else(|| new_keys(client, file), |own| own.keys.clone());
            if own.is_none() && file.syntax.has(&keys) {
                let message = format!(
                    "{} has an entry `{OWN_NAME}` that does not run `kitbag serve`",
                    file.path.display()
                );
                return Err(
                    Error::new(ErrorCode::NameClash, message).with_hint("rename that entry, or take it out")
                );
            }
            let mut entry = entry.clone();
            let args = own.iter().filter(|_| entry.url.is_none()).flat_map(|own| &own.args);
            entry.args.extend(args.filter(|arg| arg.starts_with(WITHOUT)).cloned());
            if !own.as_ref().is_some_and(|own| entry.is(own)) {
                if entry.url.is_some() && keys.last().is_some_and(|name| name != OWN_NAME) {
                    let message =
                        format!("{} starts Kitbag under another name than `{OWN_NAME}`", file.path.display());
                    return Err(Error::new(ErrorCode::NameClash, message)
                        .with_hint(format!("run `kitbag uninstall {client}` first")));
                }
                for key in own.iter().flat_map(|own| entry.stale_keys(own)) {
                    file.syntax.remove(&[&keys[..], &[(*key).to_owned()]].concat());
                }
                file.syntax.put(&keys, &entry.fields(client)?);
                (file.own_after, file.is_changed, is_changed) = (file.own_after.max(1), true, true);
            }
            if let Some(own) = entry_to_update(&file.written()?.1) {
                for addition in entry.needs.additions(client, own) {
                    is_changed |= file.syntax.overwrite(&addition).ok_or_else(|| file.cannot_edit())?;
                }
            }
            file.is_changed |= is_changed;
        }
        Ok(is_changed)
    }

    /// The indexes of the files that should hold Kitbag's entry. Windsurf needs it in all its files, since each is read
    /// by a different agent.
    fn entry_files(&self) -> Vec<usize> {
        let holds = |index: &usize| self.client == Client::Windsurf || !self.files[*index].own.is_empty();
        let holding: Vec<_> = (0..self.user_files).filter(holds).collect();
        if holding.is_empty() { vec![0] } else { holding }
    }

    pub(super) fn installed(&self) -> Result<Vec<Installed>> {
        let mut installed = Vec::new();
        for file in self.entry_files().into_iter().map(|index| &self.files[index]) {
            let Some(after) = entry_to_update(&file.written()?.1).cloned() else { continue };
            let is_new = entry_to_update(&file.own).is_none_or(|before| before.args != after.args);
            installed.push(Installed { entry: after, file: file.path.clone(), is_new });
        }
        Ok(installed)
    }

    /// The protections of Kitbag's entry that [installing](Self::install) has lifted, each as a sentence.
    ///
    /// The new entry serves `catalog`, from `home`.
    pub fn lifted(&self, home: &Path, catalog: &Catalog) -> Result<Vec<String>> {
        let mut lifted = Vec::new();
        for file in self.files.iter().take(self.user_files).filter(|file| file.is_changed) {
            if let (Some(before), Some(after)) =
                (entry_to_update(&file.own), entry_to_update(&file.written()?.1))
            {
                lifted.extend(lifted::between(before, after, home, catalog));
            }
        }
        Ok(lifted)
    }

    /// Removes the entries that start Kitbag, and returns them.
    pub fn uninstall(&mut self) -> Vec<OwnEntry> {
        let mut removed = Vec::new();
        for file in &mut self.files[..self.user_files] {
            for own in std::mem::take(&mut file.own) {
                file.syntax.remove(&own.keys);
                (file.own_after, file.is_changed) = (0, true);
                removed.push(own);
            }
        }
        removed
    }

    /// Puts back the entries that `backup` holds, and removes the copied rules. Returns the names of the restored
    /// entries, and of those that stay in the backup because another entry has taken their place.
    pub async fn restore(&mut self, backup: Backup) -> Result<(Vec<String>, Vec<String>)> {
        let (mut restored, mut displaced) = (Vec::new(), Vec::new());
        // Restoring in reverse order of removal puts each entry back at its original index.
        for entry in backup.entries().await?.into_iter().rev() {
            let name = entry.cut.keys.last().cloned();
            // The file of a project that was deleted or moved is not recreated.
            let is_there = entry.file.exists() || entry.file == self.path();
            let file = is_there.then(|| self.file(&entry.file)).transpose()?;
            match file.filter(|file| !file.syntax.has(&entry.cut.keys)) {
                Some(file) => {
                    file.syntax.restore(&entry.cut).ok_or_else(|| file.cannot_edit())?;
                    file.is_changed = true;
                    self.restored.push(entry);
                    restored.extend(name);
                }
                None => displaced.extend(name),
            }
        }
        let moves = backup.moves().await?;
        for (path, addition) in &moves.additions {
            // A leftover copy matches no tool, so a missing or broken file is no reason to fail.
            if let Ok(file) = self.file(path) {
                file.is_changed |= file.syntax.withdraw(addition);
            }
        }
        self.moves = (moves != Moves::default()).then(Moves::default);
        self.set_policies(String::new())?;
        self.backup = Some(backup);
        restored.reverse();
        Ok((restored, displaced))
    }

    /// The file at `path`, which is read if it has not been.
    pub(super) fn file(&mut self, path: &Path) -> Result<&mut ConfigFile> {
        let index = self.files.iter().position(|file| file.path == path).unwrap_or(self.files.len());
        if index == self.files.len() {
            self.files.push(ConfigFile::open(self.client, path, &self.limits)?);
        }
        Ok(&mut self.files[index])
    }

    /// Adds `addition` to the file at `path`, unless it is already there. Returns whether the file changed.
    pub(super) fn add(&mut self, path: &Path, addition: &Addition) -> Result<bool> {
        let file = self.file(path)?;
        let is_added = file.syntax.add(addition).ok_or_else(|| file.cannot_edit())?;
        file.is_changed |= is_added;
        Ok(is_added)
    }

    /// The copies in Kitbag's file of policies, as it is on the disk.
    pub(super) fn stored_policies(&self) -> Result<String> {
        let path = policy::file(&self.places);
        let bytes = if self.client == Client::Gemini { read_if_present(&path, &self.limits)? } else { None };
        let text = kitbag_import::decode_text(bytes.as_deref().unwrap_or_default())?.into_owned();
        Ok(text.strip_prefix(policy::HEADER).unwrap_or_default().to_owned())
    }

    pub(super) fn set_policies(&mut self, copies: String) -> Result<()> {
        self.policies = (copies != self.stored_policies()?).then_some(copies);
        Ok(())
    }

    /// Writes each file atomically. At every moment, each entry is in its file or in the backup, and the rules for
    /// Kitbag's tools are in place before those tools are.
    pub async fn save(&self) -> Result<()> {
        let changed: Vec<_> = self.files.iter().filter(|file| file.is_changed).collect();
        changed.iter().try_for_each(|file| file.written().map(drop))?;
        let place = |entry: &RemovedEntry| (entry.file.clone(), entry.cut.keys.clone());
        let without = |gone: &[RemovedEntry], entries: &mut Vec<RemovedEntry>| {
            let gone: HashSet<_> = gone.iter().map(place).collect();
            entries.retain(|entry| !gone.contains(&place(entry)));
        };
        if let Some(backup) = self.backup.as_ref().filter(|_| !self.removed.is_empty()) {
            let keep = |entries: &mut Vec<RemovedEntry>| {
                without(&self.removed, entries);
                entries.extend_from_slice(&self.removed);
            };
            backup.update(keep).await?;
        }
        let is_leaving = self.files.iter().take(self.user_files).all(|file| file.own_after == 0);
        if is_leaving {
            changed.iter().try_for_each(|file| file.save())?;
        }
        if let (Some(backup), Some(moves)) = (&self.backup, &self.moves) {
            backup.set_moves(moves).await?;
        }
        self.save_policies()?;
        if !is_leaving {
            // A project's entries are removed only after Kitbag's entry has been written.
            let (emptied, others): (Vec<_>, Vec<_>) =
                (self.files.iter().enumerate().rev()).filter(|(_, file)| file.is_changed).partition(
                    |(index, file)| *index > 0 && self.removed.iter().any(|entry| entry.file == file.path),
                );
            others.iter().chain(&emptied).try_for_each(|(_, file)| file.save())?;
        }
        match self.backup.as_ref().filter(|_| !self.restored.is_empty()) {
            Some(backup) => backup.update(|entries| without(&self.restored, entries)).await,
            None => Ok(()),
        }
    }

    fn save_policies(&self) -> Result<()> {
        let (Some(copies), path) = (&self.policies, policy::file(&self.places)) else { return Ok(()) };
        let before = read_if_present(&path, &self.limits)?;
        if before.as_ref().is_some_and(|before| !before.starts_with(policy::HEADER.as_bytes())) {
            let message = format!("{} was not written by Kitbag, which needs that name", path.display());
            return Err(Error::new(ErrorCode::NameClash, message).with_hint("rename that file"));
        }
        if copies.is_empty() {
            return disk::remove(&path);
        }
        disk::replace(&path, before.as_deref(), [policy::HEADER, copies].concat().as_bytes(), &self.limits)
    }
}

/// The entry that an install updates.
fn entry_to_update(own: &[OwnEntry]) -> Option<&OwnEntry> {
    own.iter().find(|own| own.name == OWN_NAME).or(own.first())
}

/// Where a new entry goes. A config of OpenCode 2 has its servers one level further down.
fn new_keys(client: Client, file: &ConfigFile) -> Vec<String> {
    let keys = |keys: &[&str]| keys.iter().map(|&key| key.to_owned()).collect::<Vec<_>>();
    let has = |path: &[&str]| file.syntax.has(&keys(path));
    if client == Client::OpenCode && has(&["mcp", "servers"]) && !has(&["mcp", "servers", "type"]) {
        keys(&["mcp", "servers", OWN_NAME])
    } else {
        keys(&[client.section(), OWN_NAME])
    }
}

// Written by hand, since the files' contents hold secrets.
impl fmt::Debug for ConfigEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConfigEdit").field("path", &self.path()).finish_non_exhaustive()
    }
}
