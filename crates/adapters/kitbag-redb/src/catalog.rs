//! Catalogs as rows: what a commit writes, and what a read puts together.

use std::{collections::BTreeMap, path::Path, str::FromStr, sync::Arc};

use kitbag_core::{Change, OwnerId, Revision, Tool, ToolId};
use kitbag_ports::{Commit, Manifest, RevisionInfo, ToolStamp};
use redb::{ReadTransaction, ReadableTable, Table, WriteTransaction};
use serde_json::{from_slice, to_vec};

use crate::{
    fault::Fault,
    format::{self, COMMITS, HISTORY, META, MetaKey, TOOLS},
    heads, lifetimes,
};

// The kinds of entry in a manifest, as they are stored.
const STAMP: u8 = 0;
pub(crate) const CONNECTION: u8 = 1;
pub(crate) const LOADOUT: u8 = 2;

/// A record, or nothing for a removal.
type Record = Option<Vec<u8>>;

/// A commit that is encoded ahead, so that other processes do not wait for that. Of several changes to one
/// thing it keeps the last.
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
        Ok(Self { base: commit.base, info: to_vec(&commit.info())?, tools, entries })
    }

    pub(crate) fn write(
        &self,
        transaction: &WriteTransaction,
        owner: &OwnerId,
        store: &Path,
    ) -> Result<Revision, Fault> {
        let mut meta = transaction.open_table(META)?;
        format::check(&meta)?;
        let head = head_in(&meta, owner)?;
        if head != self.base {
            return Err(Fault::Conflict { base: self.base, head });
        }
        let (owner, revision) = (owner.as_str(), head.next());
        count_commit(&mut meta, store)?;
        meta.insert(format::head_key(owner), revision.0)?;
        transaction.open_table(HISTORY)?.insert((owner, revision.0), self.info.as_slice())?;
        let mut tools = transaction.open_table(TOOLS)?;
        for (id, record) in &self.tools {
            tools.insert((owner, id.as_str(), revision.0), record.as_deref())?;
        }
        let entries = self.entries.iter().map(|((kind, name), record)| (*kind, &**name, record.as_deref()));
        lifetimes::set(transaction, owner, revision, entries)?;
        Ok(revision)
    }
}

/// Makes every process read its heads again.
pub(crate) fn count_commit(meta: &mut Table<'_, MetaKey, u64>, store: &Path) -> Result<(), Fault> {
    let commits = commits_in(meta)? + 1;
    heads::give_notice(store, commits)?;
    meta.insert(COMMITS, commits)?;
    Ok(())
}

fn head_in(meta: &impl ReadableTable<MetaKey, u64>, owner: &OwnerId) -> Result<Revision, Fault> {
    Ok(Revision(meta.get(format::head_key(owner.as_str()))?.map_or(0, |head| head.value())))
}

pub(crate) fn head(transaction: &ReadTransaction, owner: &OwnerId) -> Result<Revision, Fault> {
    head_in(&format::checked_meta(transaction)?, owner)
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
    Ok((head_in(&meta, owner)?, commits_in(&meta)?))
}

fn check_known(transaction: &ReadTransaction, owner: &OwnerId, at: Revision) -> Result<(), Fault> {
    let head = head(transaction, owner)?;
    if at <= head { Ok(()) } else { Err(Fault::UnknownRevision { at, head }) }
}

pub(crate) fn parse<T: FromStr>(name: &str) -> Result<T, Fault> {
    name.parse().map_err(|_| Fault::Damaged(format!("the name {name:?} is not valid")))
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
        match kind {
            STAMP => _ = manifest.tools.insert(parse(name)?, from_slice(record)?),
            CONNECTION => _ = manifest.connections.insert(parse(name)?, from_slice(record)?),
            LOADOUT => _ = manifest.loadouts.insert(parse(name)?, from_slice(record)?),
            _ => return Err(Fault::Damaged(format!("an entry has the unknown kind {kind}"))),
        }
        Ok(())
    })?;
    Ok(manifest)
}

pub(crate) fn tool(
    transaction: &ReadTransaction,
    owner: &OwnerId,
    id: &ToolId,
    at: Revision,
) -> Result<Option<Arc<Tool>>, Fault> {
    check_known(transaction, owner, at)?;
    let key = |revision| (owner.as_str(), id.as_str(), revision);
    let tools = transaction.open_table(TOOLS)?;
    let Some((_, record)) = tools.range(key(0)..=key(at.0))?.next_back().transpose()? else {
        return Ok(None);
    };
    Ok(record.value().map(from_slice).transpose()?)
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
    rows.rev().take(limit).map(|row| Ok(from_slice(row?.1.value())?)).collect()
}
