//! Reads and writes records. Their tables are made by the first write, so a file without them has no records.

use std::ops::Bound;

use kitbag_core::{JsonText, OwnerId};
use kitbag_ports::{Scan, Shelf, Write};
use redb::{ReadOnlyTable, ReadTransaction, ReadableTable, Table, WriteTransaction};

use crate::{
    checksum::Row,
    fault::Fault,
    format::{self, APPENDED, Format, RECORDS, RecordKey},
};

type Records = ReadOnlyTable<RecordKey, &'static str>;

fn table(transaction: &ReadTransaction) -> Result<Option<(Records, Format)>, Fault> {
    let format = format::of(transaction)?;
    Ok(format::optional(transaction.open_table(RECORDS))?.map(|table| (table, format)))
}

fn parse(row: (&str, &str, &[u8]), stored: &str, format: Format) -> Result<JsonText, Fault> {
    JsonText::parse(Row::Record(row).open_text(stored, format)?)
        .map_err(|_| Fault::Damaged("a record is not JSON".into()))
}

pub(crate) fn decode(
    row: (&str, &str, &[u8]),
    stored: &str,
    format: Format,
) -> Result<(String, JsonText), Fault> {
    let key = str::from_utf8(row.2).map_err(|_| Fault::Damaged("a key is not text".into()))?;
    Ok((key.to_owned(), parse(row, stored, format)?))
}

pub(crate) fn get(
    transaction: &ReadTransaction,
    owner: &OwnerId,
    shelf: Shelf,
    key: &str,
) -> Result<Option<JsonText>, Fault> {
    let Some((table, format)) = table(transaction)? else { return Ok(None) };
    let row = (owner.as_str(), shelf.0, key.as_bytes());
    table.get(row)?.map(|text| parse(row, text.value(), format)).transpose()
}

pub(crate) fn scan(
    transaction: &ReadTransaction,
    owner: &OwnerId,
    shelf: &str,
    scan: &Scan,
) -> Result<Vec<(String, JsonText)>, Fault> {
    let Some((table, format)) = table(transaction)? else { return Ok(Vec::new()) };
    // No UTF-8 holds this byte, so every key with the prefix is less than `last`.
    let (first, last) = (scan.prefix.as_bytes(), [scan.prefix.as_bytes(), &[0xFF]].concat());
    let (mut from, mut until) = (Bound::Included(first), last.as_slice());
    match scan.after.as_deref().map(str::as_bytes) {
        Some(after) if scan.backwards && after > first => until = until.min(after),
        Some(after) if scan.backwards || after >= until => return Ok(Vec::new()),
        Some(after) if after >= first => from = Bound::Excluded(after),
        _ => {}
    }
    let row = |key| (owner.as_str(), shelf, key);
    let mut rows = table.range((from.map(row), Bound::Excluded(row(until))))?;
    std::iter::from_fn(|| if scan.backwards { rows.next_back() } else { rows.next() })
        .take(scan.limit.unwrap_or(usize::MAX))
        .map(|row| {
            let (key, text) = row?;
            decode(key.value(), text.value(), format)
        })
        .collect()
}

/// Each owner that has records on `shelf`, with the least key there. It takes two look-ups for each owner of the store.
pub(crate) fn least_keys(
    transaction: &ReadTransaction,
    shelf: Shelf,
) -> Result<Vec<(OwnerId, String)>, Fault> {
    let Some((table, _)) = table(transaction)? else { return Ok(Vec::new()) };
    let (mut found, mut from) = (Vec::new(), String::new());
    while let Some((row, _)) = table.range((&*from, "", &[][..])..)?.next().transpose()? {
        let owner: OwnerId =
            row.value().0.parse().map_err(|_| Fault::Damaged("a record has no owner".into()))?;
        let least = scan(transaction, &owner, shelf.0, &Scan::default().limit(1))?.pop();
        // This is the smallest name that sorts after the owner's.
        from = format!("{owner}\0");
        if let Some((key, _)) = least {
            found.push((owner, key));
        }
    }
    Ok(found)
}

/// For each request, makes all of its writes, or none if a swap conflicts. Returns whether each request was applied.
pub(crate) fn write_each<'a>(
    transaction: &WriteTransaction,
    requests: impl Iterator<Item = (&'a OwnerId, &'a [Write])>,
) -> Result<Vec<bool>, Fault> {
    let (mut records, mut appended) = (transaction.open_table(RECORDS)?, transaction.open_table(APPENDED)?);
    let write = |(owner, writes): (&OwnerId, &[Write])| {
        let (records, appended) = (&mut records, &mut appended);
        let mut batch = Batch { owner: owner.as_str(), records, appended, undo: Vec::new() };
        let last_swap = writes.iter().rposition(|write| matches!(write, Write::Swap { .. }));
        for (index, write) in writes.iter().enumerate() {
            // Only a swap can conflict, so only the writes before the last swap may have to be undone.
            let may_be_undone = last_swap.is_some_and(|swap| index < swap);
            if !batch.apply(write, may_be_undone)? {
                batch.undo()?;
                return Ok(false);
            }
        }
        Ok(true)
    };
    requests.map(write).collect()
}

struct Batch<'a, 'transaction> {
    owner: &'a str,
    records: &'a mut Table<'transaction, RecordKey, &'static str>,
    appended: &'a mut Table<'transaction, (&'static str, &'static str), u64>,
    undo: Vec<Undo>,
}

/// What was stored before a write.
enum Undo {
    Record(Shelf, Vec<u8>, Option<String>),
    Number(Shelf, u64),
}

impl Batch<'_, '_> {
    /// Makes one write. Returns `false`, and writes nothing, if it is a swap that conflicts.
    fn apply(&mut self, write: &Write, may_be_undone: bool) -> Result<bool, Fault> {
        let owner = self.owner;
        match write {
            Write::Set { shelf, key, value } => self.put(*shelf, key, value.as_ref(), may_be_undone)?,
            Write::Swap { shelf, key, expected, value } => {
                let row = (owner, shelf.0, key.as_bytes());
                let stored = self.records.get(row)?;
                let found =
                    stored.as_ref().map(|text| Row::Record(row).open_text(text.value(), Format::Current));
                if found.transpose()? != expected.as_ref().map(JsonText::as_str) {
                    return Ok(false);
                }
                drop(stored);
                self.put(*shelf, key, value.as_ref(), may_be_undone)?;
            }
            Write::Append { shelf, value, count } => {
                let last = self.appended.get((owner, shelf.0))?.map_or(0, |last| last.value());
                let number = last + u64::from(count.get());
                self.appended.insert((owner, shelf.0), number)?;
                if may_be_undone {
                    self.undo.push(Undo::Number(*shelf, last));
                }
                self.put(*shelf, &format!("{number:020}"), Some(value), may_be_undone)?;
            }
            Write::DeleteBefore { shelf, key } if !key.is_empty() => {
                let before = (owner, shelf.0, &[][..])..(owner, shelf.0, key.as_bytes());
                self.records.retain_in(before, |(.., key), stored| {
                    if may_be_undone {
                        self.undo.push(Undo::Record(*shelf, key.to_vec(), Some(stored.to_owned())));
                    }
                    false
                })?;
            }
            Write::DeleteBefore { .. } => {}
        }
        Ok(true)
    }

    fn put(
        &mut self,
        shelf: Shelf,
        key: &str,
        value: Option<&JsonText>,
        may_be_undone: bool,
    ) -> Result<(), Fault> {
        let row = (self.owner, shelf.0, key.as_bytes());
        let replaced = match value {
            Some(value) => self.records.insert(row, &*Row::Record(row).seal_text(value.as_str()))?,
            None => self.records.remove(row)?,
        };
        if may_be_undone {
            self.undo.push(Undo::Record(shelf, key.into(), replaced.map(|stored| stored.value().to_owned())));
        }
        Ok(())
    }

    fn undo(self) -> Result<(), Fault> {
        for undo in self.undo.iter().rev() {
            match undo {
                Undo::Record(shelf, key, Some(stored)) => {
                    _ = self.records.insert((self.owner, shelf.0, &key[..]), &**stored)?
                }
                Undo::Record(shelf, key, None) => _ = self.records.remove((self.owner, shelf.0, &key[..]))?,
                Undo::Number(shelf, number) => _ = self.appended.insert((self.owner, shelf.0), number)?,
            }
        }
        Ok(())
    }
}
