//! Implements `RecordStore`.

use kitbag_core::{JsonText, OwnerId, Result};
use kitbag_ports::{
    JournalId, Presence, PresenceId, RecordStore, Scan, Shelf, Write, async_trait, changed_record,
};
use tokio_postgres::Row;

use crate::{
    PostgresStore,
    commit::{Commit, Request},
    connection::{bigint, column, damaged, record_key},
    statements::{Append, LookUp},
};

pub(crate) fn value_in(row: &Row) -> Result<JsonText> {
    JsonText::parse(column::<&str>(row, 0)?).map_err(|_| damaged("a record is not JSON"))
}

#[async_trait]
impl RecordStore for PostgresStore {
    async fn record(&self, owner: &OwnerId, shelf: Shelf, key: &str) -> Result<Option<JsonText>> {
        let (_, rows) = self.look_ups.join(&self.database, LookUp(owner.clone(), shelf), key.into()).await?;
        match rows.iter().find(|row| column::<&[u8]>(row, 1).is_ok_and(|found| found == key.as_bytes())) {
            Some(row) if column(row, 2)? => Err(damaged("a value fails its checksum")),
            row => row.map(value_in).transpose(),
        }
    }

    async fn records(&self, owner: &OwnerId, shelf: Shelf, scan: &Scan) -> Result<Vec<(String, JsonText)>> {
        // No UTF-8 holds the byte 0xFF, so every key with the prefix is less than `until`.
        let mut from = scan.prefix.as_bytes().to_vec();
        let mut until = [&from[..], &[0xFF]].concat();
        match scan.after.as_deref().map(str::as_bytes) {
            Some(after) if scan.backwards => until = until.min(after.to_vec()),
            Some(after) => from = from.max([after, &[0]].concat()),
            None => {}
        }
        let sql = format!(
            "SELECT kitbag.checked(value, checksum), key FROM kitbag.records
             WHERE owner = $1 AND shelf = $2 AND key >= $3 AND key < $4
             ORDER BY key {} LIMIT $5",
            if scan.backwards { "DESC" } else { "ASC" }
        );
        let limit = scan.limit.map(bigint);
        let rows = self.database.read(&sql, &[&owner.as_str(), &shelf.0, &from, &until, &limit]).await?;
        rows.iter().map(|row| Ok((record_key(row, 1)?, value_in(row)?))).collect()
    }

    async fn write(&self, owner: &OwnerId, writes: Vec<Write>) -> Result<()> {
        if writes.is_empty() {
            return Ok(());
        }
        writes.iter().try_for_each(Write::check_key)?;
        let request = Request { owner: owner.clone(), writes };
        let (place, conflicts) = self.commits.join(&self.database, Commit, request).await?;
        if conflicts.contains(&place) {
            return Err(changed_record());
        }
        Ok(())
    }

    async fn announce(&self) -> Result<Presence> {
        let hold = self.holds.take(None).await?;
        Ok(Presence::new(PresenceId(hold.id.cast_unsigned()), hold))
    }

    async fn is_present(&self, id: PresenceId) -> Result<bool> {
        self.holds.is_held(id.0.cast_signed()).await
    }

    fn wake_ups(&self) -> Option<&dyn kitbag_ports::wake::WakeUps> {
        Some(self)
    }

    async fn append_to_journal(&self, owner: &OwnerId, journal: JournalId, entry: &JsonText) -> Result<()> {
        let entry = (journal.next_record().1, entry.clone());
        self.appends.join(&self.database, Append(owner.clone()), entry).await.map(drop)
    }
}
