//! Fills the database with the contents of another store, in one transaction.

use std::fmt;

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::{
    async_trait,
    transfer::{Existing, Import, Part},
};
use kitbag_vault::{Change, Contents};

use crate::{
    PostgresStore, catalog, ciphertext,
    connection::{Connection, bigint},
    records::Batch,
};

const LOCK_AND_FIND_ANY: &str = "
    LOCK TABLE kitbag.revisions, kitbag.entries, kitbag.records, kitbag.appended, kitbag.vault, kitbag.secrets
        IN EXCLUSIVE MODE;
    SELECT 1 WHERE EXISTS (SELECT FROM kitbag.revisions) OR EXISTS (SELECT FROM kitbag.records)
        OR EXISTS (SELECT FROM kitbag.appended WHERE owner <> '') OR EXISTS (SELECT FROM kitbag.secrets)";

/// Every transaction reads `kitbag.format` first, so with that lock none is under way. The last statement
/// raises the generation.
const LOCK_AND_CLEAR: &str = "
    LOCK TABLE kitbag.format;
    TRUNCATE kitbag.revisions, kitbag.entries, kitbag.records, kitbag.vault, kitbag.secrets;
    DELETE FROM kitbag.appended WHERE owner <> '';
    INSERT INTO kitbag.appended AS a VALUES ('', 'generation', 1)
        ON CONFLICT (owner, shelf) DO UPDATE SET number = a.number + 1";

/// Contents on their way into a database. No one sees any of them before [`finish`](Self::finish).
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
    /// Stores it all, together with a whole vault.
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
        let mut batch = Batch::default();
        let owner = match &part {
            Part::Revision { owner, commit } => {
                return catalog::write(&mut self.0, owner, commit).await.map(drop);
            }
            Part::Records { owner, shelf, records } => {
                let values =
                    records.iter().map(|(key, value)| ((&**shelf, key.clone()), Some(value.as_str())));
                batch.values.extend(values);
                owner
            }
            Part::Appended { owner, shelf, number } => {
                batch.numbers.insert(shelf, bigint(*number));
                owner
            }
        };
        batch.store(&mut self.0, owner.as_str()).await
    }
}

impl fmt::Debug for PostgresImport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PostgresImport").field(&self.0.url).finish()
    }
}
