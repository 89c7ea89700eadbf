//! The reads and journal appends that every call makes, as statements that concurrent calls can share.

use std::sync::Arc;

use kitbag_core::{JsonText, OwnerId, Result};
use kitbag_ports::{JournalId, Shelf};
use tokio_postgres::{Row, types::ToSql};

use crate::{batches::Statement, connection::Database};

/// A read that many callers make with the same parameters, such as that of the newest revision.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct SameRead {
    pub(crate) sql: String,
    pub(crate) parameters: Vec<String>,
}

impl Statement for SameRead {
    type Item = ();
    type Answer = Arc<[Row]>;
    type Kept = ();

    async fn run(&self, database: &Database, _: Vec<()>, (): &mut ()) -> Result<Arc<[Row]>> {
        let parameters: Vec<_> = self.parameters.iter().map(|text| text as &(dyn ToSql + Sync)).collect();
        database.read(&self.sql, &parameters).await.map(Arc::from)
    }
}

/// Reads records of one shelf by their keys. Each row has a value, its key, and whether it fails its checksum, so that a
/// damaged record fails nobody else's read.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct LookUp(pub(crate) OwnerId, pub(crate) Shelf);

impl Statement for LookUp {
    type Item = Vec<u8>;
    type Answer = Arc<[Row]>;
    type Kept = ();

    fn batch_length<'a>(waiting: impl Iterator<Item = &'a Vec<u8>>) -> usize {
        waiting.take(100).count()
    }

    async fn run(&self, database: &Database, keys: Vec<Vec<u8>>, (): &mut ()) -> Result<Arc<[Row]>> {
        // `OFFSET 0` forces one index look-up for each key, whatever size the planner estimates for the shelf.
        let sql = "SELECT value, k, (checksum <> kitbag.checksum(value)) IS TRUE
            FROM unnest((SELECT $3::bytea[])) AS k, LATERAL (
                SELECT value, checksum FROM kitbag.records WHERE owner = $1 AND shelf = $2 AND key = k OFFSET 0
            ) AS found";
        let keys = Vec::from_iter(std::collections::BTreeSet::from_iter(keys));
        database.read(sql, &[&self.0.as_str(), &self.1.0, &keys]).await.map(Arc::from)
    }
}

/// Appends entries to an owner's journals. It takes no lock, and its commit does not wait for the server's disk.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Append(pub(crate) OwnerId);

impl Statement for Append {
    type Item = (String, JsonText);
    type Answer = ();
    type Kept = ();

    async fn run(&self, database: &Database, entries: Vec<(String, JsonText)>, (): &mut ()) -> Result<()> {
        let sql = "INSERT INTO kitbag.records
            SELECT $1::text, $2::text, key, value, kitbag.checksum(value)
            FROM set_config('synchronous_commit', 'off', true),
                unnest((SELECT $3::bytea[]), (SELECT $4::text[])) AS entry (key, value)
            ON CONFLICT DO NOTHING";
        let (keys, values): (Vec<_>, Vec<_>) =
            entries.iter().map(|(key, entry)| (key.as_bytes(), entry.as_str())).unzip();
        database.read(sql, &[&self.0.as_str(), &JournalId::SHELF.0, &keys, &values]).await.map(drop)
    }
}
