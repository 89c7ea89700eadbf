//! A copy of each owner's newest catalog, in files apart from the store, from which a damaged store is recovered.
//!
//! Each tool, connection and loadout is one file, so a commit rewrites only what it changed. Nothing is flushed: a copy
//! that has fallen behind is written anew by the next commit, or by a check of the store. The store orders the writers.
//!
//! This crate is internal to Kitbag's stores. A file that is damaged gives an error of the kind `InvalidData`.

use std::{
    collections::HashSet,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use kitbag_core::{Change, Digest, OwnerId, Revision};
use kitbag_ports::Commit;
use serde::{Deserialize, Serialize};
use serde_json::to_vec;

/// The file that says which revision an owner's other files belong to. It is written last.
const LABEL: &str = "revision";
/// A `#`, and eight hex digits.
const TRAILER_BYTES: usize = 9;

/// Identifies the store and the revision that a copy was made from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    /// Whose catalog it is.
    pub owner: OwnerId,
    /// The revision.
    pub revision: Revision,
    /// The store's generation, which rises each time that all of the store is replaced.
    pub generation: u64,
    /// The [`checksum`] of that revision's line of history, which tells it from the same revision of another store at
    /// this location.
    pub history: u32,
}

/// The kind of an entry. The numbers are written in the files, so they must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Kind {
    Tool = 0,
    Connection = 1,
    Loadout = 2,
}

/// An entry's kind, its name, and its JSON unless it is removed.
pub type Entry<'a> = (Kind, &'a str, Option<&'a [u8]>);

/// The folder with the copies of one store's catalogs.
#[derive(Clone, Debug)]
pub struct Copies(PathBuf);

impl Copies {
    /// The copies in `folder`, which is made when it is first written to.
    pub fn in_folder(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// The folder.
    pub fn folder(&self) -> &Path {
        &self.0
    }

    fn folder_of(&self, owner: &OwnerId) -> PathBuf {
        self.0.join(file_name(["owner", owner.as_str()]))
    }

    /// Whether the owner's copy is of this revision.
    pub fn is_at(&self, label: &Label) -> bool {
        read_label(&self.folder_of(&label.owner)).is_ok_and(|stored| stored == *label)
    }

    /// Applies one revision's `changes` to a copy that [is at](Self::is_at) the revision before.
    pub fn follow<'a>(&self, label: &Label, mut changes: impl Iterator<Item = Entry<'a>>) -> io::Result<()> {
        let folder = self.folder_of(&label.owner);
        changes.try_for_each(|change| put(&folder, change).map(drop))?;
        write(&folder.join(LABEL), &to_vec(label)?)
    }

    /// Makes the owner's copy hold these entries and no others.
    pub fn renew<'a>(&self, label: &Label, entries: impl Iterator<Item = Entry<'a>>) -> io::Result<()> {
        let (folder, mut kept) = (self.folder_of(&label.owner), HashSet::from([LABEL.to_owned()]));
        let mut folders = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(&folder)?;
        for entry in entries {
            kept.insert(put(&folder, entry)?);
        }
        for file in fs::read_dir(&folder)? {
            let file = file?;
            if !file.file_name().to_str().is_some_and(|name| kept.contains(name)) {
                fs::remove_file(file.path())?;
            }
        }
        write(&folder.join(LABEL), &to_vec(label)?)
    }

    /// For each owner, its label and a commit that recreates its catalog. The commit's base is the label's revision.
    pub fn read_all(&self) -> io::Result<Vec<(Label, Commit)>> {
        let mut catalogs = Vec::new();
        for folder in fs::read_dir(&self.0)? {
            let folder = folder?.path();
            // Without a label, the owner's first commit was cut off.
            if !folder.join(LABEL).exists() {
                continue;
            }
            let (label, mut changes) = (read_label(&folder)?, Vec::new());
            for file in fs::read_dir(&folder)? {
                let file = file?;
                if file.file_name() != LABEL && !file.file_name().as_encoded_bytes().starts_with(b".") {
                    changes.push(change(&read(&file.path())?).ok_or_else(|| damaged(&file.path()))?);
                }
            }
            let commit = Commit::new(label.revision, "recover from the copy", changes);
            catalogs.push((label, commit));
        }
        Ok(catalogs)
    }
}

/// What a recovery brought back, of all owners.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recovered {
    /// Tools, each with its connection and so with its secrets and its login.
    pub tools: usize,
    /// Loadouts.
    pub loadouts: usize,
    /// Records: tokens, run-once keys, approvals, sessions, audit entries and the like.
    pub records: usize,
    /// Whether every record of the damaged store was recovered.
    pub has_all_records: bool,
    /// Where the file that was replaced is now, if the store is a file.
    pub set_aside: Option<PathBuf>,
}

impl Recovered {
    /// Counts the tools and loadouts of a commit from [`Copies::read_all`].
    #[doc(hidden)]
    pub fn count(&mut self, commit: &Commit) {
        self.tools += commit.changes.iter().filter(|it| matches!(it, Change::PutTool(_))).count();
        self.loadouts += commit.changes.iter().filter(|it| matches!(it, Change::PutLoadout(..))).count();
    }
}

/// The checksum that the files and labels use.
pub fn checksum(bytes: &[u8]) -> u32 {
    crc32fast::hash(bytes)
}

/// A file name that is valid, and distinct from the others, on any file system.
fn file_name(parts: [&str; 2]) -> String {
    Digest::of(parts).as_str()[..32].to_owned()
}

fn trailer(contents: &[u8]) -> String {
    format!("#{:08x}", checksum(contents))
}

fn damaged(file: &Path) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the copy `{}` is damaged", file.display()))
}

fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::Builder::new().prefix(".").tempfile_in(path.parent().unwrap_or(path))?;
    draft.write_all(&[contents, trailer(contents).as_bytes()].concat())?;
    draft.persist(path).map(drop).map_err(io::Error::from)
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut contents = fs::read(path)?;
    let end = contents.split_off(contents.len().saturating_sub(TRAILER_BYTES));
    if end == trailer(&contents).as_bytes() { Ok(contents) } else { Err(damaged(path)) }
}

fn read_label(folder: &Path) -> io::Result<Label> {
    let file = folder.join(LABEL);
    serde_json::from_slice(&read(&file)?).map_err(|_| damaged(&file))
}

/// Writes the file of one entry, or removes it. It gives the file's name.
fn put(folder: &Path, (kind, name, record): Entry<'_>) -> io::Result<String> {
    let kind = (kind as u8).to_string();
    let file = file_name([&kind, name]);
    let path = folder.join(&file);
    match record.map(|record| [format!("{kind} {name}\n").as_bytes(), record].concat()) {
        Some(contents) if read(&path).is_ok_and(|stored| stored == contents) => {}
        Some(contents) => write(&path, &contents)?,
        None if path.try_exists()? => fs::remove_file(path)?,
        None => {}
    }
    Ok(file)
}

fn change(contents: &[u8]) -> Option<Change> {
    let (head, record) = str::from_utf8(contents).ok()?.split_once('\n')?;
    let (kind, name) = head.split_once(' ')?;
    let kinds = [Kind::Tool, Kind::Connection, Kind::Loadout];
    Some(match kinds.into_iter().find(|it| kind.parse() == Ok(*it as u8))? {
        Kind::Tool => Change::PutTool(serde_json::from_str(record).ok()?),
        Kind::Connection => Change::PutConnection(name.parse().ok()?, serde_json::from_str(record).ok()?),
        Kind::Loadout => Change::PutLoadout(name.parse().ok()?, serde_json::from_str(record).ok()?),
    })
}
