//! Everything in a store as it was at one moment, for a backup or a move to another store.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fmt,
    ops::Bound,
    path::PathBuf,
};

use kitbag_core::{Change, JsonText, OwnerId, Result, Revision, ToolId};
use kitbag_ports::{
    Commit, JournalId, RevisionInfo, async_trait,
    transfer::{BATCH_BYTES, Export, Part},
};
use redb::{ReadTransaction, ReadableTable};
use serde_json::from_slice;

use crate::{
    catalog::{self, CONNECTION, LOADOUT},
    checksum::Row,
    fault::{Fault, contain},
    file::StoreFile,
    format::{self, APPENDED, ENTRIES, PAST, RECORDS, TOOLS, optional, parse},
    lifetimes, records,
};

/// A store at one moment. Later writes neither wait for it nor show in it.
pub struct RedbSnapshot {
    transaction: ReadTransaction,
    path: PathBuf,
    /// The catalogs that are still to be read, each with its newest revision.
    heads: BTreeMap<OwnerId, Revision>,
    /// The last revision that was read of the first catalog in `heads`, and what each later revision changed.
    revision: u64,
    changed: BTreeMap<u64, Changed>,
    /// The shelves that are still to be read, and the last key that was read from the first of them.
    shelves: VecDeque<(OwnerId, String)>,
    last_key: Option<String>,
    /// Parts that are small, and were read at the start.
    rest: Vec<Part>,
}

/// The names of what one revision changed. The values are read when its turn comes.
#[derive(Default)]
struct Changed {
    tools: Vec<ToolId>,
    ended_loadouts: Vec<String>,
    /// Connections and loadouts, by kind, name and the revision that put them.
    entries: Vec<(u8, String, u64)>,
}

type JournalEntries = BTreeMap<(OwnerId, JournalId), Vec<JsonText>>;

impl RedbSnapshot {
    pub(crate) fn take(file: &StoreFile) -> Result<Self> {
        let open = || contain(|| Self::open(file)).map_err(|fault| fault.explain(&file.path));
        // Journals are files beside the store, and are deleted once the store covers them. Reading them before
        // the snapshot catches those that are deleted meanwhile, and reading them after catches new entries.
        let mut journals = JournalEntries::new();
        open()?.read_journals(file, &mut journals)?;
        let mut snapshot = open()?;
        snapshot.read_journals(file, &mut journals)?;
        snapshot.rest.extend(journals.into_iter().map(|((owner, journal), entries)| {
            let records = (0..).map(|number| journal.record_key(number)).zip(entries).collect();
            Part::Records { owner, shelf: JournalId::SHELF.0.to_owned(), records }
        }));
        Ok(snapshot)
    }

    fn open(file: &StoreFile) -> Result<Self, Fault> {
        let transaction = file.begin_read()?;
        let meta = format::checked_meta(&transaction)?;
        format::check_generation(&meta, file.generation)?;
        Ok(Self {
            heads: format::heads(&meta)?,
            revision: 0,
            changed: BTreeMap::new(),
            shelves: shelves(&transaction)?,
            last_key: None,
            rest: appended(&transaction)?,
            path: file.path.clone(),
            transaction,
        })
    }

    fn read_journals(&self, file: &StoreFile, journals: &mut JournalEntries) -> Result<()> {
        let owners: BTreeSet<_> =
            self.heads.keys().chain(self.shelves.iter().map(|(owner, _)| owner)).collect();
        for owner in owners {
            for journal in file.journals.list(owner)? {
                let entries = file.journals.read(owner, journal)?;
                if !entries.is_empty() {
                    journals.insert((owner.clone(), journal), entries);
                }
            }
        }
        Ok(())
    }

    fn next_revision(&mut self) -> Result<Option<Part>, Fault> {
        let Some((owner, &head)) = self.heads.first_key_value() else { return Ok(None) };
        let owner = owner.clone();
        if self.revision == 0 {
            let Revision(oldest) = catalog::oldest(&self.transaction, &owner)?;
            (self.changed, self.revision) =
                (changes(&self.transaction, owner.as_str(), oldest)?, oldest.saturating_sub(1));
        }
        self.revision += 1;
        let changed = self.changed.remove(&self.revision).unwrap_or_default();
        let commit = commit(&self.transaction, &owner, self.revision, changed)?;
        if self.revision >= head.0 {
            self.heads.pop_first();
            self.revision = 0;
        }
        Ok(Some(Part::Revision { owner, commit }))
    }

    fn next_records(&mut self) -> Result<Option<Part>, Fault> {
        let Some((owner, shelf)) = self.shelves.front().cloned() else { return Ok(None) };
        let after = self.last_key.take();
        let row = |key| (owner.as_str(), shelf.as_str(), key);
        let from =
            after.as_ref().map_or(Bound::Included(row(&[][..])), |key| Bound::Excluded(row(key.as_bytes())));
        let (mut records, mut bytes, format) = (Vec::new(), 0, format::of(&self.transaction)?);
        for found in
            self.transaction.open_table(RECORDS)?.range((from, Bound::Excluded(row(PAST_ALL_KEYS))))?
        {
            if bytes >= BATCH_BYTES {
                self.last_key = records.last().map(|(key, _): &(String, _)| key.clone());
                break;
            }
            let (key, value) = found?;
            bytes += key.value().2.len() + value.value().len();
            records.push(records::decode(key.value(), value.value(), format)?);
        }
        if self.last_key.is_none() {
            self.shelves.pop_front();
        }
        Ok(Some(Part::Records { owner, shelf, records }))
    }
}

#[async_trait]
impl Export for RedbSnapshot {
    async fn next(&mut self) -> Result<Option<Part>> {
        let next = contain(|| match self.next_revision()? {
            None => self.next_records(),
            revision => Ok(revision),
        });
        Ok(next.map_err(|fault| fault.explain(&self.path))?.or_else(|| self.rest.pop()))
    }
}

impl fmt::Debug for RedbSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RedbSnapshot").field(&self.path).finish()
    }
}

/// Sorts after every key, since no UTF-8 holds this byte.
const PAST_ALL_KEYS: &[u8] = &[0xFF];

/// Every shelf that has records.
fn shelves(transaction: &ReadTransaction) -> Result<VecDeque<(OwnerId, String)>, Fault> {
    let mut shelves = VecDeque::new();
    let Some(table) = optional(transaction.open_table(RECORDS))? else { return Ok(shelves) };
    let mut next = table.first()?.map(|(key, _)| owned(key.value()));
    while let Some((owner, shelf)) = next {
        let past = Bound::Excluded((owner.as_str(), shelf.as_str(), PAST_ALL_KEYS));
        next = table.range((past, Bound::Unbounded))?.next().transpose()?.map(|(key, _)| owned(key.value()));
        shelves.push_back((parse(&owner)?, shelf));
    }
    Ok(shelves)
}

fn appended(transaction: &ReadTransaction) -> Result<Vec<Part>, Fault> {
    let Some(table) = optional(transaction.open_table(APPENDED))? else { return Ok(Vec::new()) };
    let mut parts = Vec::new();
    for row in table.iter()? {
        let (key, number) = row?;
        let (owner, shelf) = key.value();
        parts.push(Part::Appended { owner: parse(owner)?, shelf: shelf.to_owned(), number: number.value() });
    }
    Ok(parts)
}

fn owned((owner, shelf, _): (&str, &str, &[u8])) -> (String, String) {
    (owner.to_owned(), shelf.to_owned())
}

/// The names of what each revision changed. What is left of the pruned revisions counts as changed by `oldest`.
fn changes(transaction: &ReadTransaction, owner: &str, oldest: u64) -> Result<BTreeMap<u64, Changed>, Fault> {
    let mut changes = BTreeMap::<u64, Changed>::new();
    // An owner's name holds no NUL, so `next` is the smallest name that sorts after it.
    let next = format!("{owner}\0");
    let next = next.as_str();
    for row in transaction.open_table(TOOLS)?.range((owner, "", 0)..(next, "", 0))? {
        let (key, _) = row?;
        let (_, id, revision) = key.value();
        changes.entry(revision.max(oldest)).or_default().tools.push(parse(id)?);
    }
    // A loadout's removal has no row, so it is found as the end of the loadout's last block. A replacement shows as a
    // removal and then a put.
    let mut ends = BTreeMap::new();
    for row in transaction.open_table(PAST)?.range((owner, 0, 0, 0, "")..(next, 0, 0, 0, ""))? {
        let (key, since) = row?;
        if let (_, level, number, LOADOUT, name) = key.value() {
            let end = ends.entry((name.to_owned(), since.value())).or_insert(0_u64);
            *end = (*end).max((number + 1) << level);
        }
    }
    for ((name, _), end) in ends {
        changes.entry(end).or_default().ended_loadouts.push(name);
    }
    for row in transaction.open_table(ENTRIES)?.range((owner, 0, "", 0)..(next, 0, "", 0))? {
        let (key, _) = row?;
        if let (_, kind @ (CONNECTION | LOADOUT), name, revision) = key.value() {
            changes.entry(revision.max(oldest)).or_default().entries.push((kind, name.to_owned(), revision));
        }
    }
    Ok(changes)
}

fn commit(
    transaction: &ReadTransaction,
    owner: &OwnerId,
    revision: u64,
    changed: Changed,
) -> Result<Commit, Fault> {
    let line = catalog::history(transaction, owner, Some(Revision(revision + 1)), 1)?.pop();
    let line = line.filter(|line| line.revision.0 == revision);
    let RevisionInfo { time, summary, .. } =
        line.ok_or_else(|| Fault::Damaged("a line of history is missing".into()))?;
    let mut commit = Commit::new(Revision(revision - 1), summary, Vec::new());
    commit.time = time;
    for name in changed.ended_loadouts {
        commit.changes.push(Change::RemoveLoadout(parse(&name)?));
    }
    let entries = transaction.open_table(ENTRIES)?;
    for (kind, name, since) in changed.entries {
        let key = (owner.as_str(), kind, name.as_str(), since);
        let record = entries.get(key)?;
        let record = record.ok_or_else(lifetimes::incomplete)?;
        let record = Row::Entry(key).open(record.value(), format::of(transaction)?)?;
        commit.changes.push(match kind {
            CONNECTION => Change::PutConnection(parse(&name)?, from_slice(record)?),
            _ => Change::PutLoadout(parse(&name)?, from_slice(record)?),
        });
    }
    for id in changed.tools {
        let tool = catalog::tool(transaction, owner, &id, Revision(revision))?;
        commit.changes.push(tool.map_or(Change::RemoveTool(id), Change::PutTool));
    }
    Ok(commit)
}
