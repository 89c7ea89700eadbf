//! PostgreSQL in place of a home's folder.

use std::sync::Arc;

use kitbag_backup::{Copied, Snapshot};
use kitbag_core::Result;
use kitbag_ports::transfer::Existing;
use kitbag_postgres::{PostgresStore, PostgresUrl};
use kitbag_vault::{KeySource, Vault};

use crate::{Home, backups::open_all, keys};

/// The store at a `postgres://` URL. If that has no password, the one in `PGPASSWORD` is used.
pub fn open_postgres(url: &str) -> Result<PostgresStore> {
    let url: PostgresUrl = url.parse()?;
    PostgresStore::new(match std::env::var("PGPASSWORD") {
        Ok(password) if !password.is_empty() => url.or_password(&password.into()),
        _ => url,
    })
}

impl Home {
    /// Keeps state and secrets in the database at a `postgres://` URL, in place of the folder. Its stores,
    /// vaults and clones share one pool of connections.
    pub fn with_store(mut self, url: &str) -> Result<Self> {
        self.postgres = Some(open_postgres(url)?.with_copy_in(&self.path().join("postgres.copy")));
        Ok(self)
    }

    /// The database that [`Self::with_store`] named.
    pub fn postgres(&self) -> Option<&PostgresStore> {
        self.postgres.as_ref()
    }

    /// Copies every owner's state and secrets from the folder into an empty database, atomically. The folder is left
    /// as it is. Secrets are sealed with the key in `KITBAG_VAULT_KEY` or `KITBAG_VAULT_KEY_FILE`.
    pub async fn copy_to(&self, database: &PostgresStore) -> Result<Copied> {
        let (state, ciphertext) = self.snapshot_folder().await?;
        let mut secrets = open_all(&Vault::new(self.keys(), self.vault_file()), ciphertext.as_ref()).await;
        // The explicit key is the database's, and the folder's vault may have another.
        if let (Err(_), Ok(Some(_)), Ok(own)) = (&secrets, keys::explicit(), self.keys().kept()) {
            let vault = Vault::new(Arc::<dyn KeySource>::from(own), self.vault_file());
            secrets = open_all(&vault, ciphertext.as_ref()).await;
        }
        let mut target = self.clone();
        target.postgres = Some(database.clone());
        target.restore(&mut Snapshot::new(state, secrets?), Existing::Refuse).await
    }
}
