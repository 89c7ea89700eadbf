//! Everything in a store as it was at one moment, for a move to another store.

use std::{collections::BTreeMap, fmt, ops::Bound, path::PathBuf};

use kitbag_core::{Change, JsonText, OwnerId, Result, Revision, ToolId};
use kitbag_ports::{Commit, RevisionInfo, Scan};
use redb::{ReadTransaction, ReadableTable, TableError};
use serde_json::from_slice;

use crate::{
    catalog::{self, CONNECTION, LOADOUT, parse},
    fault::{Fault, contain},
    format::{self, APPENDED, ENTRIES, HISTORY, PAST, RECORDS, TOOLS},
    records,
};

/// A store at one moment. Later writes neither wait for it nor show in it.
pub struct Snapshot {
    pub(crate) transaction: ReadTransaction,
    pub(crate) path: PathBuf,
}

/// One owner's shelf.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredShelf {
    /// Whose it is.
    pub owner: OwnerId,
    /// Its name.
    pub name: String,
    /// The last number that was appended under, or 0.
    pub appended: u64,
}

/// What one revision changed. Tools can be large, so they are only named.
#[derive(Default)]
struct Step {
    tools: Vec<ToolId>,
    others: Vec<Change>,
}

impl Snapshot {
    fn read<T>(&self, read: impl FnOnce(&ReadTransaction) -> Result<T, Fault>) -> Result<T> {
        contain(|| read(&self.transaction)).map_err(|fault| fault.explain(&self.path))
    }

    /// Each owner that has a catalog, with its newest revision.
    pub fn heads(&self) -> Result<BTreeMap<OwnerId, Revision>> {
        self.read(|transaction| {
            let mut heads = BTreeMap::new();
            for row in format::checked_meta(transaction)?.iter()? {
                let (key, head) = row?;
                let (_, owner) = key.value();
                if key.value() == format::head_key(owner) {
                    heads.insert(parse(owner)?, Revision(head.value()));
                }
            }
            Ok(heads)
        })
    }

    /// The commits that make an owner's catalog again, from the first.
    pub fn commits(&self, owner: &OwnerId) -> Result<impl Iterator<Item = Result<Commit>>> {
        let (head, mut steps) =
            self.read(|it| Ok((catalog::head(it, owner)?, steps(it, owner.as_str())?)))?;
        Ok((1..=head.0).map(move |revision| {
            let step = steps.remove(&revision).unwrap_or_default();
            self.read(|transaction| commit(transaction, owner, revision, step))
        }))
    }

    /// Every shelf that has records or has been appended to.
    pub fn shelves(&self) -> Result<Vec<StoredShelf>> {
        self.read(|transaction| {
            let mut shelves = BTreeMap::new();
            if let Some(table) = optional(transaction.open_table(RECORDS))? {
                let mut next = table.first()?.map(|(key, _)| owned(key.value()));
                while let Some((owner, shelf)) = next {
                    // No UTF-8 holds this byte, so the next row is on another shelf.
                    let past = Bound::Excluded((owner.as_str(), shelf.as_str(), &[0xFF_u8][..]));
                    let row = table.range((past, Bound::Unbounded))?.next().transpose()?;
                    next = row.map(|(key, _)| owned(key.value()));
                    shelves.insert((owner, shelf), 0);
                }
            }
            if let Some(table) = optional(transaction.open_table(APPENDED))? {
                for row in table.iter()? {
                    let (key, number) = row?;
                    let (owner, shelf) = key.value();
                    shelves.insert((owner.to_owned(), shelf.to_owned()), number.value());
                }
            }
            let shelves = shelves.into_iter();
            shelves
                .map(|((owner, name), appended)| Ok(StoredShelf { owner: parse(&owner)?, name, appended }))
                .collect()
        })
    }

    /// A shelf's records with their keys, in the order of the keys.
    pub fn records(&self, shelf: &StoredShelf) -> impl Iterator<Item = Result<(String, JsonText)>> {
        let mut scan = Scan::default().limit(1);
        std::iter::from_fn(move || {
            let next = self.read(|it| Ok(records::scan(it, &shelf.owner, &shelf.name, &scan)?.pop()));
            if let Ok(Some((key, _))) = &next {
                scan.after = Some(key.clone());
            }
            next.transpose()
        })
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Snapshot").field(&self.path).finish()
    }
}

fn owned((owner, shelf, _): (&str, &str, &[u8])) -> (String, String) {
    (owner.to_owned(), shelf.to_owned())
}

fn optional<T>(table: Result<T, TableError>) -> Result<Option<T>, Fault> {
    match table {
        Err(TableError::TableDoesNotExist(_)) => Ok(None),
        opened => Ok(Some(opened?)),
    }
}

fn steps(transaction: &ReadTransaction, owner: &str) -> Result<BTreeMap<u64, Step>, Fault> {
    let mut steps = BTreeMap::<u64, Step>::new();
    // An owner holds no NUL, so this is the least that comes after it.
    let next = format!("{owner}\0");
    let next = next.as_str();
    for row in transaction.open_table(TOOLS)?.range((owner, "", 0)..(next, "", 0))? {
        let (key, _) = row?;
        let (_, id, revision) = key.value();
        steps.entry(revision).or_default().tools.push(parse(id)?);
    }
    // A loadout's removal has no row: it is where its last block ends. If it was replaced, the put follows.
    let mut ends = BTreeMap::new();
    for row in transaction.open_table(PAST)?.range((owner, 0, 0, 0, "")..(next, 0, 0, 0, ""))? {
        let (key, since) = row?;
        if let (_, level, number, LOADOUT, name) = key.value() {
            let end = ends.entry((name.to_owned(), since.value())).or_insert(0_u64);
            *end = (*end).max((number + 1) << level);
        }
    }
    for ((name, _), end) in ends {
        steps.entry(end).or_default().others.push(Change::RemoveLoadout(parse(&name)?));
    }
    for row in transaction.open_table(ENTRIES)?.range((owner, 0, "", 0)..(next, 0, "", 0))? {
        let (key, record) = row?;
        let (_, kind, name, revision) = key.value();
        let change = match kind {
            CONNECTION => Change::PutConnection(parse(name)?, from_slice(record.value())?),
            LOADOUT => Change::PutLoadout(parse(name)?, from_slice(record.value())?),
            _ => continue,
        };
        steps.entry(revision).or_default().others.push(change);
    }
    Ok(steps)
}

fn commit(
    transaction: &ReadTransaction,
    owner: &OwnerId,
    revision: u64,
    step: Step,
) -> Result<Commit, Fault> {
    let history = transaction.open_table(HISTORY)?;
    let line = history.get((owner.as_str(), revision))?;
    let line = line.ok_or_else(|| Fault::Damaged("a line of history is missing".into()))?;
    let RevisionInfo { time, summary, .. } = from_slice(line.value())?;
    let mut commit = Commit::new(Revision(revision - 1), summary, step.others);
    commit.time = time;
    for id in step.tools {
        let tool = catalog::tool(transaction, owner, &id, Revision(revision))?;
        commit.changes.push(tool.map_or(Change::RemoveTool(id), Change::PutTool));
    }
    Ok(commit)
}
