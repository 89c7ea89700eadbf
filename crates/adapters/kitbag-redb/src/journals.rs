//! Journals: one file of lines for each, in a folder beside the store.
//!
//! An append is one `write` to a file that is kept open. The operating system then has the bytes even if the process
//! dies, and nothing waits for the disk.

use std::{
    collections::{HashMap, hash_map::Entry},
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use kitbag_core::{Digest, Error, ErrorCode, JsonText, OwnerId, Result};
use kitbag_ports::JournalId;

use crate::create::{private_file, private_folder};

pub(crate) struct Journals {
    folder: PathBuf,
    open: Mutex<HashMap<(OwnerId, JournalId), File>>,
}

impl Journals {
    /// The journals of one generation. Each import has its own subfolder, so the journals switch exactly when it commits.
    pub(crate) fn beside(store: &Path, generation: u64) -> Self {
        let mut folder = store.with_added_extension("journals");
        if generation > 0 {
            folder.push(generation.to_string());
        }
        Self { folder, open: Mutex::default() }
    }

    /// Deletes every journal of this generation.
    pub(crate) fn clear(&self) -> Result<()> {
        self.open_files().clear();
        for file in self.unless_absent(fs::read_dir(&self.folder))?.into_iter().flatten().flatten() {
            if file.path().is_file() {
                self.unless_absent(fs::remove_file(file.path()))?;
            }
        }
        // The first generation's folder stays if it holds that of a later one.
        _ = fs::remove_dir(&self.folder);
        Ok(())
    }

    pub(crate) fn append(&self, owner: &OwnerId, journal: JournalId, entry: &JsonText) -> Result<()> {
        // The line break comes first, so that an entry which a full disk cut off cannot spoil the next.
        let line = [b"\n", entry.as_str().as_bytes()].concat();
        let appended = match self.open_files().entry((owner.clone(), journal)) {
            Entry::Occupied(file) => file.into_mut().write_all(&line),
            Entry::Vacant(slot) => {
                self.create(owner, journal).and_then(|file| slot.insert(file).write_all(&line))
            }
        };
        appended.map_err(|cause| self.explain(&cause))
    }

    pub(crate) fn list(&self, owner: &OwnerId) -> Result<Vec<JournalId>> {
        let prefix = prefix(owner);
        let files = self.unless_absent(fs::read_dir(&self.folder))?.into_iter().flatten().flatten();
        let mut journals: Vec<_> = files
            .filter_map(|file| JournalId::named(file.file_name().to_str()?.strip_prefix(&prefix)?))
            .collect();
        journals.sort();
        Ok(journals)
    }

    pub(crate) fn read(&self, owner: &OwnerId, journal: JournalId) -> Result<Vec<JsonText>> {
        let bytes = self.unless_absent(fs::read(self.path(owner, journal)))?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes).lines().filter_map(|line| JsonText::parse(line).ok()).collect())
    }

    pub(crate) fn delete(&self, owner: &OwnerId, journal: JournalId) -> Result<()> {
        self.open_files().remove(&(owner.clone(), journal));
        self.unless_absent(fs::remove_file(self.path(owner, journal))).map(drop)
    }

    fn open_files(&self) -> MutexGuard<'_, HashMap<(OwnerId, JournalId), File>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn create(&self, owner: &OwnerId, journal: JournalId) -> io::Result<File> {
        private_folder(&self.folder)?;
        private_file().append(true).create(true).open(self.path(owner, journal))
    }

    fn path(&self, owner: &OwnerId, journal: JournalId) -> PathBuf {
        self.folder.join(format!("{}{journal}", prefix(owner)))
    }

    fn unless_absent<T>(&self, outcome: io::Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                Ok(None)
            }
            outcome => outcome.map(Some).map_err(|cause| self.explain(&cause)),
        }
    }

    fn explain(&self, cause: &io::Error) -> Error {
        Error::new(ErrorCode::Store, format!("cannot use the folder `{}`: {cause}", self.folder.display()))
            .with_hint("check that you may write to it, and that its disk has room")
    }
}

/// The start of the names of an owner's journals. It is a hash, since an owner's name can hold characters that a file's cannot.
fn prefix(owner: &OwnerId) -> String {
    format!("{:.16}-", Digest::of([owner.as_str()]).as_str())
}
