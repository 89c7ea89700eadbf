//! Records as rows. A batch locks its shelves, so appended numbers follow the order of commits.

use std::collections::{BTreeMap, btree_map::Entry};

use kitbag_core::{Error, ErrorCode, JsonText, OwnerId, Result};
use kitbag_ports::{JournalId, Presence, PresenceId, RecordStore, Scan, Shelf, Write, async_trait};
use tokio_postgres::Row;

use crate::{
    PostgresStore,
    connection::{Connection, Scope, bigint, column, damaged},
};

const MAX_KEY_BYTES: usize = 1024;
const GET: &str = "SELECT value FROM kitbag.records WHERE owner = $1 AND shelf = $2 AND key = $3";

pub(crate) fn value_in(row: &Row) -> Result<JsonText> {
    JsonText::parse(column::<&str>(row, 0)?).map_err(|_| damaged("a record is not JSON"))
}

/// What a batch leaves behind, so that it takes a few statements however long it is.
#[derive(Default)]
pub(crate) struct Batch<'a> {
    /// By shelf and key. `None` deletes.
    pub(crate) values: BTreeMap<(&'a str, String), Option<&'a str>>,
    /// The last number of each shelf that was appended to.
    pub(crate) numbers: BTreeMap<&'a str, i64>,
}

impl<'a> Batch<'a> {
    async fn add(&mut self, transaction: &mut Connection, owner: &str, write: &'a Write) -> Result<()> {
        match write {
            Write::Set { shelf, key, value } | Write::Swap { shelf, key, value, .. } => {
                if key.len() > MAX_KEY_BYTES || key.contains('\0') {
                    let message = format!("a record's key is over {MAX_KEY_BYTES} bytes or holds NUL");
                    return Err(
                        Error::new(ErrorCode::Store, message).with_hint("use a shorter key, without NUL")
                    );
                }
                let replaced =
                    self.values.insert((shelf.0, key.clone()), value.as_ref().map(JsonText::as_str));
                let Write::Swap { expected, .. } = write else { return Ok(()) };
                let rows;
                let found = match replaced {
                    Some(found) => found,
                    None => {
                        rows = transaction.query(GET, &[&owner, &shelf.0, &key.as_bytes()]).await?;
                        rows.first().map(|row| column(row, 0)).transpose()?
                    }
                };
                if found != expected.as_ref().map(JsonText::as_str) {
                    let message = "a record was changed by another writer";
                    return Err(Error::new(ErrorCode::Conflict, message).with_hint("try again"));
                }
            }
            Write::Append { shelf, value, count } => {
                let number = match self.numbers.entry(shelf.0) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(unknown) => {
                        let sql = "SELECT number FROM kitbag.appended WHERE owner = $1 AND shelf = $2";
                        let rows = transaction.query(sql, &[&owner, &shelf.0]).await?;
                        unknown.insert(rows.first().map_or(Ok(0), |row| column(row, 0))?)
                    }
                };
                *number += i64::from(count.get());
                self.values.insert((shelf.0, format!("{number:020}")), Some(value.as_str()));
            }
            Write::DeleteBefore { shelf, key } => {
                let before = (shelf.0, String::new())..(shelf.0, key.clone());
                self.values.extract_if(before, |_, _| true).for_each(drop);
                let sql = "DELETE FROM kitbag.records WHERE owner = $1 AND shelf = $2 AND key < $3";
                transaction.query(sql, &[&owner, &shelf.0, &key.as_bytes()]).await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn store(&self, transaction: &mut Connection, owner: &str) -> Result<()> {
        let (shelves, keys): (Vec<_>, Vec<_>) =
            self.values.keys().map(|(shelf, key)| (*shelf, key.as_bytes())).unzip();
        let values: Vec<_> = self.values.values().copied().collect();
        let (numbered, numbers): (Vec<&str>, Vec<i64>) = self.numbers.iter().map(|(a, b)| (*a, *b)).unzip();
        let sql = "WITH changes AS (
                SELECT * FROM unnest($2::text[], $3::bytea[], $4::text[]) AS c (shelf, key, value)
            ), deleted AS (
                DELETE FROM kitbag.records r USING changes c
                WHERE c.value IS NULL AND r.owner = $1 AND r.shelf = c.shelf AND r.key = c.key
            ), numbered AS (
                INSERT INTO kitbag.appended SELECT $1, * FROM unnest($5::text[], $6::bigint[])
                ON CONFLICT (owner, shelf) DO UPDATE SET number = excluded.number
            )
            INSERT INTO kitbag.records SELECT $1, * FROM changes WHERE value IS NOT NULL
            ON CONFLICT (owner, shelf, key) DO UPDATE SET value = excluded.value";
        transaction.query(sql, &[&owner, &shelves, &keys, &values, &numbered, &numbers]).await.map(drop)
    }
}

async fn write_all(transaction: &mut Connection, owner: &str, writes: &[Write]) -> Result<()> {
    let mut batch = Batch::default();
    for write in writes {
        batch.add(transaction, owner, write).await?;
    }
    batch.store(transaction, owner).await
}

#[async_trait]
impl RecordStore for PostgresStore {
    async fn record(&self, owner: &OwnerId, shelf: Shelf, key: &str) -> Result<Option<JsonText>> {
        let rows = self.database.read(GET, &[&owner.as_str(), &shelf.0, &key.as_bytes()]).await?;
        rows.first().map(value_in).transpose()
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
            "SELECT value, key FROM kitbag.records WHERE owner = $1 AND shelf = $2 AND key >= $3 AND key < $4
             ORDER BY key {} LIMIT $5",
            if scan.backwards { "DESC" } else { "ASC" }
        );
        let limit = scan.limit.map(bigint);
        let rows = self.database.read(&sql, &[&owner.as_str(), &shelf.0, &from, &until, &limit]).await?;
        rows.iter()
            .map(|row| Ok((String::from_utf8(column(row, 1)?).map_err(damaged)?, value_in(row)?)))
            .collect()
    }

    async fn write(&self, owner: &OwnerId, writes: Vec<Write>) -> Result<()> {
        if writes.is_empty() {
            return Ok(());
        }
        let owner = owner.as_str();
        let scope = |write: &Write| match write {
            Write::Set { shelf, .. }
            | Write::Swap { shelf, .. }
            | Write::Append { shelf, .. }
            | Write::DeleteBefore { shelf, .. } => Scope::Shelf { owner, shelf: shelf.0 },
        };
        let scopes: Vec<_> = writes.iter().map(scope).collect();
        let mut transaction = self.database.begin(&scopes).await?;
        let outcome = write_all(&mut transaction, owner, &writes).await;
        transaction.end(outcome).await
    }

    async fn announce(&self) -> Result<Presence> {
        let hold = self.holds.take(None).await?;
        Ok(Presence::new(PresenceId(hold.id.cast_unsigned()), hold))
    }

    async fn is_present(&self, id: PresenceId) -> Result<bool> {
        self.holds.is_held(id.0.cast_signed()).await
    }

    /// One round trip, with no lock, whose commit does not wait for the server's disk.
    async fn append_to_journal(&self, owner: &OwnerId, journal: JournalId, entry: &JsonText) -> Result<()> {
        let (shelf, key) = journal.next_record();
        let sql = "INSERT INTO kitbag.records
            SELECT $1::text, $2::text, $3::bytea, $4::text FROM set_config('synchronous_commit', 'off', true)
            ON CONFLICT DO NOTHING";
        self.database
            .read(sql, &[&owner.as_str(), &shelf.0, &key.as_bytes(), &entry.as_str()])
            .await
            .map(drop)
    }
}
