//! A copy of each owner's newest catalog, in files beside the store, from which a damaged store is recovered.
//!
//! Each tool, connection and loadout is one file, so a commit rewrites only what it changed. Nothing is flushed: a copy
//! that has fallen behind is written anew by the next commit, or by a check of the store.

use std::{
    collections::HashSet,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use kitbag_core::{Change, Digest, OwnerId, Revision};
use kitbag_ports::Commit;
use redb::ReadTransaction;
use serde::{Deserialize, Serialize};
use serde_json::{from_slice, to_vec};

use crate::{
    catalog::{self, CONNECTION, Rows, STAMP},
    checksum::Row,
    create::private_folder,
    fault::Fault,
    format::{self, Format, parse},
    lifetimes,
};

/// The file that says which revision an owner's other files are of. It is written last.
const LABEL: &str = "revision";

#[derive(PartialEq, Serialize, Deserialize)]
struct Label {
    owner: OwnerId,
    revision: Revision,
    generation: u64,
    /// The checksum of that revision's line of history, which tells it from that of another store in this place.
    history: u32,
}

impl Label {
    fn of(transaction: &ReadTransaction, owner: &OwnerId, revision: Revision) -> Result<Self, Fault> {
        let line = to_vec(&catalog::history(transaction, owner, Some(revision.next()), 1)?)?;
        let generation = format::generation(&format::checked_meta(transaction)?)?;
        Ok(Self { owner: owner.clone(), revision, generation, history: Row::Copy.checksum(&line) })
    }
}

pub(crate) fn folder(store: &Path) -> PathBuf {
    store.with_added_extension("copy")
}

/// A name that any file system takes, and keeps apart from others.
fn file_name(parts: [&str; 2]) -> String {
    Digest::of(parts).as_str()[..32].to_owned()
}

fn folder_of(store: &Path, owner: &OwnerId) -> PathBuf {
    folder(store).join(file_name(["owner", owner.as_str()]))
}

fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::Builder::new().prefix(".").tempfile_in(path.parent().unwrap_or(path))?;
    draft.write_all(&Row::Copy.seal(contents))?;
    draft.persist(path).map(drop).map_err(io::Error::from)
}

fn read(path: &Path) -> Result<Vec<u8>, Fault> {
    Ok(Row::Copy.open(&fs::read(path)?, Format::Current)?.to_vec())
}

/// Writes the file of one entry, or with no record removes it. It gives the file's name.
fn put(folder: &Path, (kind, name, record): (u8, &str, Option<&[u8]>)) -> io::Result<String> {
    let file = file_name([&kind.to_string(), name]);
    let path = folder.join(&file);
    match record.map(|record| [format!("{kind} {name}\n").as_bytes(), record].concat()) {
        Some(contents) if read(&path).is_ok_and(|stored| stored == contents) => {}
        Some(contents) => write(&path, &contents)?,
        None if path.try_exists()? => fs::remove_file(path)?,
        None => {}
    }
    Ok(file)
}

/// Follows the commit of `rows`, which made revision `head`. The caller holds the write lock.
pub(crate) fn follow(
    store: &Path,
    transaction: &ReadTransaction,
    owner: &OwnerId,
    (rows, head): (&Rows, Revision),
) -> Result<(), Fault> {
    let folder = folder_of(store, owner);
    let before = Label::of(transaction, owner, Revision(head.0 - 1))?;
    if !read(&folder.join(LABEL))
        .is_ok_and(|label| from_slice(&label).is_ok_and(|label: Label| label == before))
    {
        return renew(store, transaction, owner, head);
    }
    rows.changes().try_for_each(|change| put(&folder, change).map(drop))?;
    Ok(write(&folder.join(LABEL), &to_vec(&Label::of(transaction, owner, head)?)?)?)
}

/// Makes the copy agree with the store, for every owner. The caller holds the write lock.
pub(crate) fn renew_all(store: &Path, transaction: &ReadTransaction) -> Result<(), Fault> {
    let heads = format::heads(&format::checked_meta(transaction)?)?;
    heads.iter().try_for_each(|(owner, head)| renew(store, transaction, owner, *head))
}

fn renew(store: &Path, transaction: &ReadTransaction, owner: &OwnerId, head: Revision) -> Result<(), Fault> {
    // Damage must be met before the copy is touched.
    let mut entries = Vec::new();
    lifetimes::visit(transaction, owner.as_str(), head, |kind, name, record| {
        entries.push((kind, name.to_owned(), record.to_vec()));
        Ok(())
    })?;
    let (folder, mut kept) = (folder_of(store, owner), HashSet::from([LABEL.to_owned()]));
    private_folder(&folder)?;
    for (kind, name, entry) in entries {
        let record = if kind == STAMP {
            catalog::tool_record(transaction, owner.as_str(), &name, head)?
        } else {
            Some(entry)
        };
        kept.insert(put(&folder, (kind, &name, record.as_deref()))?);
    }
    for file in fs::read_dir(&folder)? {
        let file = file?;
        if !file.file_name().to_str().is_some_and(|name| kept.contains(name)) {
            fs::remove_file(file.path())?;
        }
    }
    Ok(write(&folder.join(LABEL), &to_vec(&Label::of(transaction, owner, head)?)?)?)
}

/// The store's generation, and for each owner a commit that makes the catalog again, after the revision that it had.
pub(crate) fn read_all(store: &Path) -> Result<(u64, Vec<(OwnerId, Commit)>), Fault> {
    let (mut generation, mut catalogs) = (0, Vec::new());
    for folder in fs::read_dir(folder(store))? {
        let folder = folder?.path();
        // Without a label, the owner's first commit was cut off.
        if !folder.join(LABEL).exists() {
            continue;
        }
        let (label, mut changes) = (from_slice::<Label>(&read(&folder.join(LABEL))?)?, Vec::new());
        for file in fs::read_dir(&folder)? {
            let file = file?;
            if file.file_name() != LABEL && !file.file_name().as_encoded_bytes().starts_with(b".") {
                changes.push(change(&read(&file.path())?)?);
            }
        }
        generation = generation.max(label.generation);
        catalogs.push((label.owner, Commit::new(label.revision, "recover from the copy", changes)));
    }
    Ok((generation, catalogs))
}

fn change(contents: &[u8]) -> Result<Change, Fault> {
    let parts = str::from_utf8(contents).ok().and_then(|text| text.split_once('\n'));
    let parts = parts.and_then(|(head, record)| Some((head.split_once(' ')?, record.as_bytes())));
    let ((kind, name), record) =
        parts.ok_or_else(|| Fault::Damaged("a file of its copy is not valid".into()))?;
    Ok(match parse(kind)? {
        STAMP => Change::PutTool(from_slice(record)?),
        CONNECTION => Change::PutConnection(parse(name)?, from_slice(record)?),
        _ => Change::PutLoadout(parse(name)?, from_slice(record)?),
    })
}
