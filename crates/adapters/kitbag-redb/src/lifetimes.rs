//! Finds the entries of any revision without reading the history before or after it.
//!
//! A current entry is listed once, in `CURRENT`. When it is replaced, the range of revisions in which it was valid is
//! cut into aligned blocks of 1, 2, 4 and so on, at most two of each size, and the entry is listed in `PAST` under each
//! block. A revision lies in exactly one block of each size, so a look-up reads those blocks, and every entry in them
//! belongs to the revision.

use std::ops::Range;

use kitbag_core::Revision;
use redb::{ReadTransaction, ReadableTable, WriteTransaction};

use crate::{
    checksum::Row,
    fault::Fault,
    format::{self, CURRENT, ENTRIES, Format, PAST, SUMS},
};

/// The level and the number of each block that `revisions` is cut into.
fn blocks(mut revisions: Range<u64>) -> impl Iterator<Item = (u8, u64)> {
    std::iter::from_fn(move || {
        let longest = revisions.end.saturating_sub(revisions.start).checked_ilog2()?;
        let level = longest.min(revisions.start.trailing_zeros());
        let number = revisions.start >> level;
        revisions.start += 1 << level;
        Some((level as u8, number))
    })
}

/// What an entry adds to the [sum](SUMS) of each revision that has it.
pub(crate) fn term(key: (&str, u8, &str, u64)) -> u64 {
    Row::Entry(key).checksum(&[]).into()
}

/// Applies the `changes` of revision `now`, each a kind, a name and a record or `None` for a removal. No entry may be
/// named twice. `head` is the revision before.
pub(crate) fn set<'a>(
    transaction: &WriteTransaction,
    owner: &str,
    Revision(head): Revision,
    Revision(now): Revision,
    changes: impl Iterator<Item = (u8, &'a str, Option<&'a [u8]>)>,
) -> Result<(), Fault> {
    let mut entries = transaction.open_table(ENTRIES)?;
    let mut current = transaction.open_table(CURRENT)?;
    let mut past = transaction.open_table(PAST)?;
    let mut sums = transaction.open_table(SUMS)?;
    let mut sum = if head == 0 { 0 } else { sums.get((owner, head))?.ok_or_else(incomplete)?.value() };
    for (kind, name, record) in changes {
        let replaced = match record {
            Some(record) => {
                let key = (owner, kind, name, now);
                entries.insert(key, &*Row::Entry(key).seal(record))?;
                sum = sum.wrapping_add(term(key));
                current.insert((owner, kind, name), now)?
            }
            None => current.remove((owner, kind, name))?,
        };
        let Some(since) = replaced.map(|since| since.value()) else { continue };
        sum = sum.wrapping_sub(term((owner, kind, name, since)));
        for (level, number) in blocks(since..now) {
            past.insert((owner, level, number, kind, name), since)?;
        }
    }
    sums.insert((owner, now), sum)?;
    Ok(())
}

pub(crate) fn incomplete() -> Fault {
    Fault::Damaged("an entry of the catalog is missing".into())
}

/// Visits the kind, the name and the record of each entry of a revision. A missing entry is detected only at the end,
/// so the caller must discard what it has seen if this fails.
pub(crate) fn visit(
    transaction: &ReadTransaction,
    owner: &str,
    Revision(at): Revision,
    mut visitor: impl FnMut(u8, &str, &[u8]) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let entries = transaction.open_table(ENTRIES)?;
    let (format, mut sum) = (format::of(transaction)?, 0_u64);
    let mut onward = entries.range((owner, 0, "", 0)..)?;
    let mut load = |kind, name: &str, since| {
        let wanted = (owner, kind, name, since);
        // Most entries were put only once, so the wanted row is usually the next, and a step costs less than a look-up.
        let mut row = onward.next().transpose()?.filter(|(key, _)| key.value() == wanted);
        if row.is_none() {
            onward = entries.range(wanted..)?;
            row = onward.next().transpose()?.filter(|(key, _)| key.value() == wanted);
        }
        let (_, record) = row.ok_or_else(incomplete)?;
        sum = sum.wrapping_add(term(wanted));
        visitor(kind, name, Row::Entry(wanted).open(record.value(), format)?)
    };
    for row in transaction.open_table(CURRENT)?.range((owner, 0, "")..(owner, u8::MAX, ""))? {
        let (key, since) = row?;
        let (_, kind, name) = key.value();
        if since.value() <= at {
            load(kind, name, since.value())?;
        }
    }
    let past = transaction.open_table(PAST)?;
    // Revision 0 has no entries, so nothing is listed under a block numbered 0.
    for (level, number) in (0..64).map(|level| (level, at >> level)).take_while(|&(_, number)| number > 0) {
        for row in past.range((owner, level, number, 0, "")..(owner, level, number, u8::MAX, ""))? {
            let (key, since) = row?;
            let (.., kind, name) = key.value();
            load(kind, name, since.value())?;
        }
    }
    if format == Format::Current
        && transaction.open_table(SUMS)?.get((owner, at))?.is_some_and(|it| it.value() != sum)
    {
        return Err(incomplete());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::blocks;

    #[test]
    fn blocks_cover_each_revision_of_a_lifetime_once() {
        for (since, until) in (1..70).flat_map(|since| (since..70).map(move |until| (since, until))) {
            let covered = blocks(since..until).flat_map(|(level, n)| n << level..(n + 1) << level);
            assert!(covered.eq(since..until), "{since}..{until}");
        }
    }

    #[test]
    fn the_longest_lifetime_takes_two_blocks_of_each_size() {
        assert_eq!(blocks(1..u64::MAX).count(), 126);
    }
}
