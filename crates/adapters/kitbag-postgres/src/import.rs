//! Fills an empty database with the state of another store, in one transaction.

use std::fmt;

use kitbag_core::{Error, ErrorCode, JsonText, OwnerId, Result};
use kitbag_ports::Commit;
use kitbag_vault::{Change, Contents};

use crate::{
    PostgresStore, catalog, ciphertext,
    connection::{Connection, bigint},
    records::Batch,
};

/// State on its way into a database. No one sees any of it before [`finish`](Self::finish), and dropping
/// it, as each failed step does, changes nothing.
#[must_use = "nothing is stored before `finish`"]
pub struct Import(Connection);

impl PostgresStore {
    /// Begins an import. It is `ErrorCode::Conflict` if the database holds any state. Other writers wait
    /// until it ends.
    pub async fn import(&self) -> Result<Import> {
        let mut transaction = self.database.begin(&[]).await?;
        let any =
            "LOCK TABLE kitbag.revisions, kitbag.entries, kitbag.records, kitbag.appended, kitbag.vault,
                kitbag.secrets IN EXCLUSIVE MODE;
            SELECT 1 WHERE EXISTS (SELECT FROM kitbag.revisions) OR EXISTS (SELECT FROM kitbag.records)
                OR EXISTS (SELECT FROM kitbag.appended) OR EXISTS (SELECT FROM kitbag.secrets)";
        if transaction.script(any).await?.is_some() {
            let message = format!("the store at {} is not empty", self.database.url);
            return Err(Error::new(ErrorCode::Conflict, message)
                .with_hint("name a new database; nothing is ever merged or replaced"));
        }
        Ok(Import(transaction))
    }
}

impl Import {
    /// Adds an owner's next revision.
    pub async fn revision(mut self, owner: &OwnerId, commit: &Commit) -> Result<Self> {
        catalog::write(&mut self.0, owner, commit).await.map(|_| self)
    }

    /// Adds records of one shelf, by their keys.
    pub async fn records(
        mut self,
        owner: &OwnerId,
        shelf: &str,
        records: &[(String, JsonText)],
    ) -> Result<Self> {
        let values =
            records.iter().map(|(key, value)| ((shelf, key.clone()), Some(value.as_str()))).collect();
        Batch { values, ..Batch::default() }.store(&mut self.0, owner.as_str()).await.map(|()| self)
    }

    /// Sets the last number that a shelf was appended under.
    pub async fn appended(mut self, owner: &OwnerId, shelf: &str, number: u64) -> Result<Self> {
        let batch = Batch { numbers: [(shelf, bigint(number))].into(), ..Batch::default() };
        batch.store(&mut self.0, owner.as_str()).await.map(|()| self)
    }

    /// Adds a whole vault.
    pub async fn secrets(mut self, contents: Contents) -> Result<Self> {
        let changes: Vec<_> =
            contents.entries.into_iter().map(|(at, sealed)| Change::Put(at, sealed)).collect();
        ciphertext::write(&mut self.0, contents.key, &changes).await.map(|()| self)
    }

    /// Stores it all.
    pub async fn finish(self) -> Result<()> {
        self.0.end(Ok(())).await
    }
}

impl fmt::Debug for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Import").field(&self.0.url).finish()
    }
}
