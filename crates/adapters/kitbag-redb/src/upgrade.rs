//! Brings a store of format 1 to the current one, within the transaction of its first write.

use redb::{Key, ReadableTable, Table, TableDefinition, Value, WriteTransaction};

use crate::{
    checksum::Row,
    fault::Fault,
    format::{self, CURRENT, ENTRIES, FORMAT, Format, HISTORY, META, RECORDS, SUMS, TOOLS, VERSION},
    lifetimes,
};

/// Upgrades the store if it has the old format, and returns whether it did.
pub(crate) fn upgrade(transaction: &WriteTransaction) -> Result<bool, Fault> {
    let mut meta = transaction.open_table(META)?;
    if format::check(&meta)? == Format::Current {
        return Ok(false);
    }
    meta.insert(FORMAT, VERSION)?;
    rewrite(transaction, HISTORY, |table, key, line| {
        table.insert(key, &*Row::History(key).seal(line)).map(drop)
    })?;
    rewrite(transaction, ENTRIES, |table, key, entry| {
        table.insert(key, &*Row::Entry(key).seal(entry)).map(drop)
    })?;
    rewrite(transaction, TOOLS, |table, key, tool| {
        table.insert(key, tool.map(|tool| Row::Tool(key).seal(tool)).as_deref()).map(drop)
    })?;
    rewrite(transaction, RECORDS, |table, key, text| {
        table.insert(key, &*Row::Record(key).seal_text(text)).map(drop)
    })?;

    let (current, mut sums) = (transaction.open_table(CURRENT)?, transaction.open_table(SUMS)?);
    for (owner, head) in format::heads(&meta)? {
        let (owner, mut sum) = (owner.as_str(), 0_u64);
        for row in current.range((owner, 0, "")..(owner, u8::MAX, ""))? {
            let (key, since) = row?;
            let (_, kind, name) = key.value();
            sum = sum.wrapping_add(lifetimes::term((owner, kind, name, since.value())));
        }
        sums.insert((owner, head.0), sum)?;
    }
    Ok(true)
}

/// Rewrites `table` by calling `put` on each row, without holding the table in memory.
fn rewrite<K: Key + 'static, V: Value + 'static>(
    transaction: &WriteTransaction,
    table: TableDefinition<'static, K, V>,
    put: impl Fn(&mut Table<'_, K, V>, K::SelfType<'_>, V::SelfType<'_>) -> Result<(), redb::StorageError>,
) -> Result<(), Fault> {
    let before = TableDefinition::<K, V>::new("before the upgrade");
    // Opening makes a table that is still absent.
    drop(transaction.open_table(table)?);
    transaction.rename_table(table, before)?;
    let (old, mut new) = (transaction.open_table(before)?, transaction.open_table(table)?);
    for row in old.iter()? {
        let (key, value) = row?;
        put(&mut new, key.value(), value.value())?;
    }
    drop(old);
    transaction.delete_table(before)?;
    Ok(())
}
