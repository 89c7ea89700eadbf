//! Fills the database with the contents of another store, in one transaction.

use std::fmt;

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::{
    async_trait,
    transfer::{Existing, Import, Part},
};
use kitbag_vault::{Change, Contents};

use crate::{
    PostgresStore,
    catalog::{self, Start},
    ciphertext,
    connection::{Connection, bigint},
};

const LOCK_AND_FIND_ANY: &str = "
    LOCK TABLE kitbag.revisions, kitbag.entries, kitbag.records, kitbag.appended, kitbag.vault, kitbag.secrets
        IN EXCLUSIVE MODE;
    SELECT 1 WHERE EXISTS (SELECT FROM kitbag.revisions) OR EXISTS (SELECT FROM kitbag.records)
        OR EXISTS (SELECT FROM kitbag.appended WHERE owner <> '') OR EXISTS (SELECT FROM kitbag.secrets)";

/// Every transaction reads `kitbag.format` first, so locking that table waits for all of them. The last statement
/// raises the generation.
const LOCK_AND_CLEAR: &str = "
    LOCK TABLE kitbag.format;
    TRUNCATE kitbag.revisions, kitbag.entries, kitbag.records, kitbag.vault, kitbag.secrets;
    DELETE FROM kitbag.appended WHERE owner <> '';
    INSERT INTO kitbag.appended AS a VALUES ('', 'generation', 1)
        ON CONFLICT (owner, shelf) DO UPDATE SET number = a.number + 1";

/// An import in progress. Nobody sees any of its contents before [`finish`](Self::finish).
#[must_use = "nothing is stored before `finish`"]
pub struct PostgresImport(Connection);

impl PostgresStore {
    /// Begins to fill the database with the contents of another store. Other writers wait until the import ends.
    pub async fn import(&self, existing: Existing) -> Result<PostgresImport> {
        let mut transaction = self.database.begin(&[]).await?;
        if existing == Existing::Replace {
            transaction.script(LOCK_AND_CLEAR).await?;
        } else if transaction.script(LOCK_AND_FIND_ANY).await?.is_some() {
            let message = format!("the store at {} is not empty", self.database.url);
            return Err(Error::new(ErrorCode::Conflict, message)
                .with_hint("name a new database; nothing is ever merged"));
        }
        Ok(PostgresImport(transaction))
    }
}

impl PostgresImport {
    /// Commits the import, together with the contents of a vault.
    pub async fn finish(mut self, vault: Option<Contents>) -> Result<()> {
        if let Some(Contents { key, entries }) = vault {
            let changes: Vec<_> = entries.into_iter().map(|(at, sealed)| Change::Put(at, sealed)).collect();
            ciphertext::write(&mut self.0, key, &changes).await?;
        }
        self.0.end(Ok(())).await
    }
}

#[async_trait]
impl Import for PostgresImport {
    async fn add(&mut self, part: Part) -> Result<()> {
        match &part {
            Part::Revision { owner, commit } => {
                catalog::write(&mut self.0, owner, commit, Start::Anywhere).await.map(drop)
            }
            Part::Records { owner, shelf, records } => {
                let (keys, values): (Vec<_>, Vec<_>) =
                    records.iter().map(|(key, value)| (key.as_bytes(), value.as_str())).unzip();
                let sql = "INSERT INTO kitbag.records
                    SELECT $1, $2, key, value, kitbag.checksum(value) FROM unnest($3::bytea[], $4::text[]) AS r (key, value)
                    ON CONFLICT (owner, shelf, key) DO UPDATE SET value = excluded.value, checksum = excluded.checksum";
                self.0.query(sql, &[&owner.as_str(), shelf, &keys, &values]).await.map(drop)
            }
            Part::Appended { owner, shelf, number } => {
                let sql = "INSERT INTO kitbag.appended VALUES ($1, $2, $3)
                    ON CONFLICT (owner, shelf) DO UPDATE SET number = excluded.number";
                self.0.query(sql, &[&owner.as_str(), shelf, &bigint(*number)]).await.map(drop)
            }
        }
    }
}

impl fmt::Debug for PostgresImport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PostgresImport").field(&self.0.url).finish()
    }
}
