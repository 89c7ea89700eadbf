//! Deletes an owner's old revisions, but keeps the entries and tools that later revisions still use.

use std::collections::HashSet;

use kitbag_core::{OwnerId, Revision};
use redb::{ReadableTable, WriteTransaction};

use crate::{
    catalog::STAMP,
    fault::Fault,
    format::{CURRENT, ENTRIES, HISTORY, PAST, SUMS, TOOLS},
};

pub(crate) fn prune(
    transaction: &WriteTransaction,
    owner: &OwnerId,
    Revision(oldest): Revision,
) -> Result<(), Fault> {
    // An owner's name holds no NUL, so `next` is the smallest name that sorts after it.
    let (owner, next) = (owner.as_str(), &*format!("{owner}\0"));
    let mut history = transaction.open_table(HISTORY)?;
    if history.get((owner, oldest))?.is_none() {
        return Ok(());
    }
    history.retain_in((owner, 0)..(owner, oldest), |_, _| false)?;
    transaction.open_table(SUMS)?.retain_in((owner, 0)..(owner, oldest), |_, _| false)?;

    let mut held = HashSet::new();
    for row in transaction.open_table(CURRENT)?.range((owner, 0, "")..(next, 0, ""))? {
        let (key, since) = row?;
        held.insert((key.value().1, key.value().2.to_owned(), since.value()));
    }
    let blocks = (owner, 0, 0, 0, "")..(next, 0, 0, 0, "");
    transaction.open_table(PAST)?.retain_in(blocks, |(_, level, number, kind, name), since| {
        let is_kept = (number + 1) << level > oldest;
        if is_kept {
            held.insert((kind, name.to_owned(), since));
        }
        is_kept
    })?;
    let is_kept = |kind, name: &str, since| since > oldest || held.contains(&(kind, name.to_owned(), since));
    let entries = (owner, 0, "", 0)..(next, 0, "", 0);
    transaction
        .open_table(ENTRIES)?
        .retain_in(entries, |(_, kind, name, since), _| is_kept(kind, name, since))?;
    let tools = (owner, "", 0)..(next, "", 0);
    transaction.open_table(TOOLS)?.retain_in(tools, |(_, id, since), _| is_kept(STAMP, id, since))?;
    Ok(())
}
