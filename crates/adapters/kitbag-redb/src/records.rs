//! Records as rows. Their tables are made by the first write, so a file without them has no records.

use std::ops::Bound;

use kitbag_core::{JsonText, OwnerId};
use kitbag_ports::{Scan, Shelf, Write};
use redb::{ReadOnlyTable, ReadTransaction, ReadableTable, TableError, WriteTransaction};

use crate::{
    fault::Fault,
    format::{self, APPENDED, META, RECORDS, RecordKey},
};

pub(crate) const MAX_KEY_BYTES: usize = 1024;

fn table(transaction: &ReadTransaction) -> Result<Option<ReadOnlyTable<RecordKey, &'static str>>, Fault> {
    format::checked_meta(transaction)?;
    match transaction.open_table(RECORDS) {
        Err(TableError::TableDoesNotExist(_)) => Ok(None),
        opened => Ok(Some(opened?)),
    }
}

fn parse(text: &str) -> Result<JsonText, Fault> {
    JsonText::parse(text).map_err(|_| Fault::Damaged("a record is not JSON".into()))
}

pub(crate) fn decode(key: &[u8], text: &str) -> Result<(String, JsonText), Fault> {
    let key = str::from_utf8(key).map_err(|_| Fault::Damaged("a key is not text".into()))?;
    Ok((key.to_owned(), parse(text)?))
}

pub(crate) fn get(
    transaction: &ReadTransaction,
    owner: &OwnerId,
    shelf: Shelf,
    key: &str,
) -> Result<Option<JsonText>, Fault> {
    let Some(table) = table(transaction)? else { return Ok(None) };
    table.get((owner.as_str(), shelf.0, key.as_bytes()))?.map(|text| parse(text.value())).transpose()
}

pub(crate) fn scan(
    transaction: &ReadTransaction,
    owner: &OwnerId,
    shelf: &str,
    scan: &Scan,
) -> Result<Vec<(String, JsonText)>, Fault> {
    let Some(table) = table(transaction)? else { return Ok(Vec::new()) };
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
            decode(key.value().2, text.value())
        })
        .collect()
}

pub(crate) fn write(transaction: &WriteTransaction, owner: &OwnerId, writes: &[Write]) -> Result<(), Fault> {
    format::check(&transaction.open_table(META)?)?;
    let (owner, mut records) = (owner.as_str(), transaction.open_table(RECORDS)?);
    for write in writes {
        match write {
            Write::Set { shelf, key, value } | Write::Swap { shelf, key, value, .. } => {
                if key.len() > MAX_KEY_BYTES || key.contains('\0') {
                    return Err(Fault::UnfitKey);
                }
                let row = (owner, shelf.0, key.as_bytes());
                let replaced = match value {
                    Some(value) => records.insert(row, value.as_str())?,
                    None => records.remove(row)?,
                };
                if let Write::Swap { expected, .. } = write
                    && replaced.as_ref().map(|text| text.value()) != expected.as_ref().map(JsonText::as_str)
                {
                    return Err(Fault::RecordChanged);
                }
            }
            Write::Append { shelf, value, count } => {
                let mut appended = transaction.open_table(APPENDED)?;
                let number =
                    appended.get((owner, shelf.0))?.map_or(0, |last| last.value()) + u64::from(count.get());
                appended.insert((owner, shelf.0), number)?;
                records.insert((owner, shelf.0, format!("{number:020}").as_bytes()), value.as_str())?;
            }
            Write::DeleteBefore { shelf, key } if !key.is_empty() => {
                records
                    .retain_in((owner, shelf.0, &[][..])..(owner, shelf.0, key.as_bytes()), |_, _| false)?;
            }
            Write::DeleteBefore { .. } => {}
        }
    }
    Ok(())
}
