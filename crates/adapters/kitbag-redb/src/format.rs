//! The tables of the file, and the version of that layout. Values are JSON, followed by a [checksum](crate::checksum).

use std::{collections::BTreeMap, str::FromStr};

use kitbag_core::{OwnerId, Revision};
use redb::{ReadOnlyTable, ReadTransaction, ReadableTable, TableDefinition, TableError, WriteTransaction};

use crate::fault::Fault;

/// Raised by any change that an earlier Kitbag would misread.
pub(crate) const VERSION: u64 = 2;

/// The formats that can be read. The first write [upgrades](crate::upgrade) an older one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    /// Format 1.
    WithoutChecksums,
    Current,
}

pub(crate) type MetaKey = (&'static str, &'static str);

/// The format and each owner's head. They share a table so that `head` checks the format at almost no cost. The table's
/// name and types, and the format's key, stay the same in every format.
pub(crate) const META: TableDefinition<MetaKey, u64> = TableDefinition::new("kitbag");
pub(crate) const FORMAT: MetaKey = ("format", "");
/// How many commits the catalogs of all owners have had.
pub(crate) const COMMITS: MetaKey = ("commits", "");
/// How many times all contents have been replaced by an import.
pub(crate) const GENERATION: MetaKey = ("generation", "");

/// Maps owner and revision to the line of history.
pub(crate) const HISTORY: TableDefinition<(&str, u64), &[u8]> = TableDefinition::new("history");

/// Maps owner, tool id and the revision that changed the tool to the tool, or to `None` if it was removed.
pub(crate) const TOOLS: TableDefinition<(&str, &str, u64), Option<&[u8]>> = TableDefinition::new("tools");

/// Maps owner, kind, name and the revision that put an entry of a manifest to that entry.
pub(crate) const ENTRIES: TableDefinition<(&str, u8, &str, u64), &[u8]> = TableDefinition::new("entries");

/// Maps owner, kind and name to the revision that put the current entry.
pub(crate) const CURRENT: TableDefinition<(&str, u8, &str), u64> = TableDefinition::new("current");

/// Maps owner, a [block](crate::lifetimes)'s level and number, kind and name to the revision that put the entry which
/// was valid throughout that block.
pub(crate) const PAST: TableDefinition<(&str, u8, u64, u8, &str), u64> = TableDefinition::new("past");

/// Maps owner and revision to the sum of the checksums of its entries' keys. The sum reveals an entry that is missing
/// or out of date. The revisions from before an upgrade have no sum.
pub(crate) const SUMS: TableDefinition<(&str, u64), u64> = TableDefinition::new("sums");

pub(crate) type RecordKey = (&'static str, &'static str, &'static [u8]);

/// Maps owner, shelf and key to the record. The table is absent until its first write.
pub(crate) const RECORDS: TableDefinition<RecordKey, &str> = TableDefinition::new("records");

/// Maps owner and shelf to the number of the last appended record. The table is absent until its first write.
pub(crate) const APPENDED: TableDefinition<(&str, &str), u64> = TableDefinition::new("appended");

pub(crate) fn head_key(owner: &str) -> (&str, &str) {
    ("head", owner)
}

pub(crate) fn initialize(transaction: &WriteTransaction) -> Result<(), Fault> {
    transaction.open_table(META)?.insert(FORMAT, VERSION)?;
    transaction.open_table(HISTORY)?;
    transaction.open_table(TOOLS)?;
    transaction.open_table(ENTRIES)?;
    transaction.open_table(CURRENT)?;
    transaction.open_table(PAST)?;
    transaction.open_table(SUMS)?;
    Ok(())
}

/// Checks the file's format. Every transaction does this, since a newer Kitbag may upgrade the file while it is open here.
pub(crate) fn check(meta: &impl ReadableTable<MetaKey, u64>) -> Result<Format, Fault> {
    match meta.get(FORMAT)?.map(|version| version.value()) {
        Some(1) => Ok(Format::WithoutChecksums),
        Some(VERSION) => Ok(Format::Current),
        Some(version) if version > VERSION => Err(Fault::NewerFormat(version)),
        _ => Err(Fault::Foreign),
    }
}

pub(crate) fn generation(meta: &impl ReadableTable<MetaKey, u64>) -> Result<u64, Fault> {
    Ok(meta.get(GENERATION)?.map_or(0, |generation| generation.value()))
}

/// Fails if the contents have been replaced since a handle read `expected`.
pub(crate) fn check_generation(meta: &impl ReadableTable<MetaKey, u64>, expected: u64) -> Result<(), Fault> {
    if generation(meta)? == expected { Ok(()) } else { Err(Fault::Replaced) }
}

pub(crate) fn checked_meta(transaction: &ReadTransaction) -> Result<ReadOnlyTable<MetaKey, u64>, Fault> {
    let meta = open_meta(transaction)?;
    check(&meta).map(|_| meta)
}

pub(crate) fn of(transaction: &ReadTransaction) -> Result<Format, Fault> {
    check(&open_meta(transaction)?)
}

fn open_meta(transaction: &ReadTransaction) -> Result<ReadOnlyTable<MetaKey, u64>, Fault> {
    transaction.open_table(META).map_err(|error| match error {
        TableError::Storage(error) => error.into(),
        _ => Fault::Foreign,
    })
}

/// Each owner that has a catalog, with its newest revision.
pub(crate) fn heads(meta: &impl ReadableTable<MetaKey, u64>) -> Result<BTreeMap<OwnerId, Revision>, Fault> {
    let mut heads = BTreeMap::new();
    for row in meta.iter()? {
        let (key, head) = row?;
        let (_, owner) = key.value();
        if key.value() == head_key(owner) {
            heads.insert(parse(owner)?, Revision(head.value()));
        }
    }
    Ok(heads)
}

pub(crate) fn parse<T: FromStr>(name: &str) -> Result<T, Fault> {
    name.parse().map_err(|_| Fault::Damaged(format!("the name {name:?} is not valid")))
}

/// Turns the absence of a table into `None`, for the tables that their first write creates.
pub(crate) fn optional<T>(table: Result<T, TableError>) -> Result<Option<T>, Fault> {
    match table {
        Err(TableError::TableDoesNotExist(_)) => Ok(None),
        opened => Ok(Some(opened?)),
    }
}
