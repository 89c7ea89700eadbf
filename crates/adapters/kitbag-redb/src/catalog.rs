//! Writes commits to the catalog's tables, and reads manifests, tools and history from them.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use kitbag_core::{Change, OwnerId, Revision, Tool, ToolId};
use kitbag_ports::{Commit, Manifest, RevisionInfo, ToolStamp};
use redb::{AccessGuard, ReadTransaction, ReadableTable, Table, WriteTransaction};
use serde::{Deserialize, Serialize};
use serde_json::{from_slice, to_vec};

use crate::{
    checksum::Row,
    fault::Fault,
    format::{self, COMMITS, ENTRIES, HISTORY, META, MetaKey, TOOLS, parse},
    heads, lifetimes,
};

// The kinds of entry in a manifest, as they are stored.
pub(crate) const STAMP: u8 = 0;
pub(crate) const CONNECTION: u8 = 1;
pub(crate) const LOADOUT: u8 = 2;

/// With more changes than this in a revision, or more revisions to catch up on, a manifest is read whole.
const LISTED_CHANGES: usize = 64;

/// A line of history as it is stored.
#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    info: RevisionInfo,
    #[serde(flatten)]
    changes: Changes,
}

#[derive(Serialize, Deserialize)]
struct Changes {
    /// The kind and the name of each entry that the revision changed, and whether it was put. A line may lack this
    /// list, as it does if the revision has more than [`LISTED_CHANGES`] changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    changed: Option<Vec<(u8, String, bool)>>,
}

/// An encoded value, or `None` for a removal.
type Record = Option<Vec<u8>>;

/// A commit, encoded before the write lock is taken, so that other processes do not wait for the encoding. Of several
/// changes to one thing, the last counts.
pub(crate) struct Rows {
    base: Revision,
    info: Vec<u8>,
    tools: BTreeMap<ToolId, Record>,
    entries: BTreeMap<(u8, String), Record>,
}

impl Rows {
    pub(crate) fn encode(commit: &Commit) -> Result<Self, Fault> {
        let (mut tools, mut entries) = (BTreeMap::new(), BTreeMap::new());
        for change in &commit.changes {
            let (kind, name, record) = match change {
                Change::PutTool(tool) => {
                    tools.insert(tool.id().clone(), Some(to_vec(tool)?));
                    (STAMP, tool.id().as_str(), Some(to_vec(&ToolStamp::new(tool, commit.base.next()))?))
                }
                Change::RemoveTool(id) => {
                    tools.insert(id.clone(), None);
                    (STAMP, id.as_str(), None)
                }
                Change::PutConnection(id, connection) => (CONNECTION, id.as_str(), Some(to_vec(connection)?)),
                Change::PutLoadout(name, loadout) => (LOADOUT, name.as_str(), Some(to_vec(loadout)?)),
                Change::RemoveLoadout(name) => (LOADOUT, name.as_str(), None),
            };
            entries.insert((kind, name.to_owned()), record);
        }
        let changed = entries.iter().map(|((kind, name), record)| (*kind, name.clone(), record.is_some()));
        let changed = (entries.len() <= LISTED_CHANGES).then(|| changed.collect());
        let info = to_vec(&Line { info: commit.info(), changes: Changes { changed } })?;
        Ok(Self { base: commit.base, info, tools, entries })
    }

    /// The kind, the name and the record of each change. A tool's record is the tool itself.
    pub(crate) fn changes(&self) -> impl Iterator<Item = (u8, &str, Option<&[u8]>)> {
        let tools = self.tools.iter().map(|(id, record)| (STAMP, id.as_str(), record.as_deref()));
        tools.chain(self.entries().filter(|(kind, ..)| *kind != STAMP))
    }

    fn entries(&self) -> impl Iterator<Item = (u8, &str, Option<&[u8]>)> {
        self.entries.iter().map(|((kind, name), record)| (*kind, &**name, record.as_deref()))
    }

    pub(crate) fn write(
        &self,
        transaction: &WriteTransaction,
        owner: &OwnerId,
        store: &Path,
        start: Start,
    ) -> Result<Revision, Fault> {
        let (mut meta, mut history) = (transaction.open_table(META)?, transaction.open_table(HISTORY)?);
        let head = checked_head(&meta, &history, owner)?;
        if head != self.base && (head != Revision(0) || start == Start::AtTheFirst) {
            return Err(Fault::Conflict { base: self.base, head });
        }
        let (owner, revision) = (owner.as_str(), self.base.next());
        count_commit(&mut meta, store)?;
        meta.insert(format::head_key(owner), revision.0)?;
        history.insert((owner, revision.0), &*Row::History((owner, revision.0)).seal(&self.info))?;
        let mut tools = transaction.open_table(TOOLS)?;
        for (id, record) in &self.tools {
            let key = (owner, id.as_str(), revision.0);
            tools.insert(key, record.as_ref().map(|record| Row::Tool(key).seal(record)).as_deref())?;
        }
        lifetimes::set(transaction, owner, head, revision, self.entries())?;
        Ok(revision)
    }
}

/// Where an owner's history may begin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Start {
    AtTheFirst,
    /// At any revision, as the history of a pruned store does when it is imported.
    Anywhere,
}

/// Raises the count of commits, which makes every process drop its cached [heads].
pub(crate) fn count_commit(meta: &mut Table<'_, MetaKey, u64>, store: &Path) -> Result<(), Fault> {
    let commits = commits_in(meta)? + 1;
    heads::give_notice(store, commits)?;
    meta.insert(COMMITS, commits)?;
    Ok(())
}

fn head_in(meta: &impl ReadableTable<MetaKey, u64>, owner: &OwnerId) -> Result<Revision, Fault> {
    Ok(Revision(meta.get(format::head_key(owner.as_str()))?.map_or(0, |head| head.value())))
}

/// The owner's head, checked against the end of the history. A damaged head could bring an old revision back.
fn checked_head(
    meta: &impl ReadableTable<MetaKey, u64>,
    history: &impl ReadableTable<(&'static str, u64), &'static [u8]>,
    owner: &OwnerId,
) -> Result<Revision, Fault> {
    let last = history.range((owner.as_str(), 0)..=(owner.as_str(), u64::MAX))?.next_back().transpose()?;
    let head = head_in(meta, owner)?;
    if last.map_or(0, |(key, _)| key.value().1) != head.0 {
        return Err(Fault::Damaged("the history does not end at the newest revision".into()));
    }
    Ok(head)
}

fn head(transaction: &ReadTransaction, owner: &OwnerId) -> Result<Revision, Fault> {
    head_in(&format::checked_meta(transaction)?, owner)
}

/// The oldest revision that has not been pruned.
pub(crate) fn oldest(transaction: &ReadTransaction, owner: &OwnerId) -> Result<Revision, Fault> {
    let history = transaction.open_table(HISTORY)?;
    let first = history.range((owner.as_str(), 0)..=(owner.as_str(), u64::MAX))?.next().transpose()?;
    Ok(Revision(first.map_or(0, |(key, _)| key.value().1)))
}

fn commits_in(meta: &impl ReadableTable<MetaKey, u64>) -> Result<u64, Fault> {
    Ok(meta.get(COMMITS)?.map_or(0, |commits| commits.value()))
}

pub(crate) fn head_and_commits(
    transaction: &ReadTransaction,
    owner: &OwnerId,
    generation: u64,
) -> Result<(Revision, u64), Fault> {
    let meta = format::checked_meta(transaction)?;
    format::check_generation(&meta, generation)?;
    Ok((checked_head(&meta, &transaction.open_table(HISTORY)?, owner)?, commits_in(&meta)?))
}

fn check_known(transaction: &ReadTransaction, owner: &OwnerId, at: Revision) -> Result<(), Fault> {
    let head = head(transaction, owner)?;
    if at > head {
        return Err(Fault::UnknownRevision { at, head });
    }
    if at == head || at == Revision(0) {
        return Ok(());
    }
    let oldest = oldest(transaction, owner)?;
    if at < oldest { Err(Fault::Pruned { at, oldest }) } else { Ok(()) }
}

pub(crate) fn manifest(
    transaction: &ReadTransaction,
    owner: &OwnerId,
    at: Revision,
) -> Result<Manifest, Fault> {
    check_known(transaction, owner, at)?;
    let mut manifest = Manifest::default();
    manifest.revision = at;
    lifetimes::visit(transaction, owner.as_str(), at, |kind, name, record| {
        set_entry(&mut manifest, kind, name, Some(record))
    })?;
    Ok(manifest)
}

/// The manifest at `at`, from an earlier one and the changes that the history lists.
pub(crate) fn manifest_after(
    transaction: &ReadTransaction,
    owner: &OwnerId,
    mut known: Manifest,
    at: Revision,
) -> Result<Manifest, Fault> {
    check_known(transaction, owner, at)?;
    let (history, entries) = (transaction.open_table(HISTORY)?, transaction.open_table(ENTRIES)?);
    let format = format::of(transaction)?;
    if at.0.checked_sub(known.revision.0).is_none_or(|behind| behind > LISTED_CHANGES as u64) {
        return manifest(transaction, owner, at);
    }
    while known.revision < at {
        known.revision = known.revision.next();
        let key = (owner.as_str(), known.revision.0);
        let line = history.get(key)?;
        let line = line.as_ref().map(|line| Row::History(key).open(line.value(), format)).transpose()?;
        let Some(Changes { changed: Some(changed) }) = line.map(from_slice).transpose()? else {
            return manifest(transaction, owner, at);
        };
        for (kind, name, is_put) in changed {
            let key = (owner.as_str(), kind, &*name, known.revision.0);
            match entries.get(key)? {
                Some(row) => {
                    set_entry(&mut known, kind, &name, Some(Row::Entry(key).open(row.value(), format)?))?
                }
                None if is_put => return Err(lifetimes::incomplete()),
                None => set_entry(&mut known, kind, &name, None)?,
            }
        }
    }
    Ok(known)
}

/// Puts an entry, or removes it if `record` is `None`.
fn set_entry(manifest: &mut Manifest, kind: u8, name: &str, record: Option<&[u8]>) -> Result<(), Fault> {
    match (kind, record) {
        (STAMP, Some(record)) => _ = manifest.tools.insert(parse(name)?, from_slice(record)?),
        (STAMP, None) => _ = manifest.tools.remove(name),
        (CONNECTION, Some(record)) => _ = manifest.connections.insert(parse(name)?, from_slice(record)?),
        (LOADOUT, Some(record)) => _ = manifest.loadouts.insert(parse(name)?, from_slice(record)?),
        (LOADOUT, None) => _ = manifest.loadouts.remove(name),
        _ => return Err(Fault::Damaged(format!("an entry has the unknown kind {kind}"))),
    }
    Ok(())
}

pub(crate) fn tool(
    transaction: &ReadTransaction,
    owner: &OwnerId,
    id: &ToolId,
    at: Revision,
) -> Result<Option<Arc<Tool>>, Fault> {
    check_known(transaction, owner, at)?;
    Ok(tool_record(transaction, owner.as_str(), id.as_str(), at)?.as_deref().map(from_slice).transpose()?)
}

/// The JSON of a tool at a revision.
pub(crate) fn tool_record(
    transaction: &ReadTransaction,
    owner: &str,
    id: &str,
    Revision(at): Revision,
) -> Result<Option<Vec<u8>>, Fault> {
    let (tools, entries) = (transaction.open_table(TOOLS)?, transaction.open_table(ENTRIES)?);
    let row = tools.range((owner, id, 0)..=(owner, id, at))?.next_back().transpose()?;
    let stamp = entries.range((owner, STAMP, id, 0)..=(owner, STAMP, id, at))?.next_back().transpose()?;
    let (changed, stamped) =
        (row.as_ref().map(|(key, _)| key.value().2), stamp.map(|(key, _)| key.value().3));
    // Each version has a stamp. Comparing with it detects a lost version, which an earlier one would otherwise replace.
    match row.as_ref().and_then(|(key, record)| Some((key.value(), record.value()?))) {
        Some((key, record)) if changed == stamped => {
            Ok(Some(Row::Tool(key).open(record, format::of(transaction)?)?.to_vec()))
        }
        None if stamped.is_none() || stamped < changed => Ok(None),
        _ => Err(Fault::Damaged(format!("a version of {id:?} is missing"))),
    }
}

pub(crate) fn history(
    transaction: &ReadTransaction,
    owner: &OwnerId,
    before: Option<Revision>,
    limit: usize,
) -> Result<Vec<RevisionInfo>, Fault> {
    let end = before.unwrap_or(head(transaction, owner)?.next());
    let history = transaction.open_table(HISTORY)?;
    let rows = history.range((owner.as_str(), 0)..(owner.as_str(), end.0))?;
    let format = format::of(transaction)?;
    let line = |(key, line): (AccessGuard<'_, (&str, u64)>, AccessGuard<'_, &[u8]>)| {
        Ok(from_slice(Row::History(key.value()).open(line.value(), format)?)?)
    };
    rows.rev().take(limit).map(|row| line(row?)).collect()
}
