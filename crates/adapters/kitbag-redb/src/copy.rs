//! Keeps the copy of the catalogs beside the store up to date. Whoever calls this holds the write lock.

use std::path::Path;

use kitbag_copy::{Copies, Kind, Label, checksum};
use kitbag_core::{OwnerId, Revision};
use redb::ReadTransaction;

use crate::{
    catalog::{self, CONNECTION, Rows, STAMP},
    fault::Fault,
    format, lifetimes,
};

pub(crate) fn beside(store: &Path) -> Copies {
    Copies::in_folder(store.with_added_extension("copy"))
}

fn label(transaction: &ReadTransaction, owner: &OwnerId, revision: Revision) -> Result<Label, Fault> {
    let line = serde_json::to_vec(&catalog::history(transaction, owner, Some(revision.next()), 1)?)?;
    let generation = format::generation(&format::checked_meta(transaction)?)?;
    Ok(Label { owner: owner.clone(), revision, generation, history: checksum(&line) })
}

fn kind_in_copy(kind: u8) -> Kind {
    match kind {
        STAMP => Kind::Tool,
        CONNECTION => Kind::Connection,
        _ => Kind::Loadout,
    }
}

/// Updates the copy after the commit of `rows`, which made revision `head`.
pub(crate) fn follow(
    store: &Path,
    transaction: &ReadTransaction,
    owner: &OwnerId,
    rows: &Rows,
    head: Revision,
) -> Result<(), Fault> {
    if !beside(store).is_at(&label(transaction, owner, Revision(head.0 - 1))?) {
        return renew(store, transaction, owner, head);
    }
    let changes = rows.changes().map(|(kind, name, record)| (kind_in_copy(kind), name, record));
    Ok(beside(store).follow(&label(transaction, owner, head)?, changes)?)
}

/// Makes the copy agree with the store, for every owner.
pub(crate) fn renew_all(store: &Path, transaction: &ReadTransaction) -> Result<(), Fault> {
    let heads = format::heads(&format::checked_meta(transaction)?)?;
    heads.iter().try_for_each(|(owner, head)| renew(store, transaction, owner, *head))
}

fn renew(store: &Path, transaction: &ReadTransaction, owner: &OwnerId, head: Revision) -> Result<(), Fault> {
    // Read everything first, so that damage in the store is found before the copy is touched.
    let mut entries = Vec::new();
    lifetimes::visit(transaction, owner.as_str(), head, |kind, name, entry| {
        let record = match kind {
            STAMP => catalog::tool_record(transaction, owner.as_str(), name, head)?,
            _ => Some(entry.to_vec()),
        };
        entries.push((kind_in_copy(kind), name.to_owned(), record));
        Ok(())
    })?;
    let entries = entries.iter().map(|(kind, name, record)| (*kind, name.as_str(), record.as_deref()));
    Ok(beside(store).renew(&label(transaction, owner, head)?, entries)?)
}
