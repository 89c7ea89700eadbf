//! Joins a home's store and vault into one snapshot, and replaces both from one.

use kitbag_backup::{Copied, Snapshot};
use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::transfer::Existing;
use kitbag_redb::RedbSnapshot;
use kitbag_vault::{CiphertextStore, Contents, Secrets, Selection, Vault};

use crate::Home;

/// An attempt takes about a millisecond, and fails only if a secret is written within it.
const SNAPSHOT_ATTEMPTS: usize = 100;

impl Home {
    /// All state and secrets of every owner as they are now, for [`Backup::write`](crate::Backup::write). Other
    /// processes go on working.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        #[cfg(feature = "postgres")]
        if let Some(postgres) = &self.postgres {
            let (state, ciphertext) = postgres.snapshot().await?;
            return Ok(Snapshot::new(state, open_all(&self.vault(), ciphertext.as_ref()).await?));
        }
        let (state, ciphertext) = self.snapshot_folder().await?;
        Ok(Snapshot::new(state, open_all(&self.vault(), ciphertext.as_ref()).await?))
    }

    /// Puts all of `snapshot` in this home, or nothing. Its secrets are sealed with this home's key.
    ///
    /// Afterwards, make a new `Home` and new toolboxes. The old ones refuse further work, in every process. If
    /// `existing` is `Refuse` and the home is not empty, the error is `ErrorCode::Conflict`, and `snapshot` can be
    /// used again.
    pub async fn restore(&self, snapshot: &mut Snapshot, existing: Existing) -> Result<Copied> {
        #[cfg(feature = "postgres")]
        if let Some(postgres) = &self.postgres {
            let sealed = match snapshot.secrets() {
                secrets if secrets.is_empty() => None,
                secrets => Some(self.vault().seal_all(secrets).await?),
            };
            let (vault, _key_lock) = sealed.unzip();
            let mut import = postgres.import(existing).await?;
            let copied = snapshot.copy_into(&mut import).await?;
            return import.finish(vault).await.map(|()| copied);
        }
        self.restore_folder(snapshot, existing).await
    }

    /// Reads the folder's store and vault consistently, although they are two files. If the vault is the same before
    /// and after the store is read, every revision finds the secrets that it names.
    pub(crate) async fn snapshot_folder(&self) -> Result<(RedbSnapshot, Option<Contents>)> {
        if !self.state_file().exists() {
            let message = format!("the home {} has no state to copy", self.path().display());
            return Err(Error::new(ErrorCode::Usage, message).with_hint("check KITBAG_HOME"));
        }
        let (store, vault) = (self.open_state_file()?, self.vault_file());
        for _ in 0..SNAPSHOT_ATTEMPTS {
            let (ciphertext, state) = (vault.read(Selection::All).await?, store.snapshot()?);
            if vault.read(Selection::All).await? == ciphertext {
                return Ok((state, ciphertext));
            }
        }
        Err(Error::new(ErrorCode::Busy, "the home's secrets keep changing").with_hint("try again"))
    }

    /// Replaces the folder's store and vault, with the store's commit as the single point of no return. The new vault
    /// is staged before that commit, under the store's next generation. Whoever first opens a store of that
    /// generation moves it into place.
    async fn restore_folder(&self, snapshot: &mut Snapshot, existing: Existing) -> Result<Copied> {
        let (store, vault) = (self.open_state_file()?, self.vault_file());
        let sealed = match snapshot.secrets() {
            secrets if secrets.is_empty() && !vault.path().exists() => None,
            secrets => Some(self.vault().seal_all(secrets).await?),
        };
        let (contents, _key_lock) = sealed.unzip();
        let mut edit = vault.edit().await?;
        let mut import = store.import(existing)?;
        // A vault that cannot be read is not known to be empty.
        let is_empty = |found: Option<Contents>| found.is_none_or(|it| it.entries.is_empty());
        if existing == Existing::Refuse && !edit.read(Selection::All).await.is_ok_and(is_empty) {
            return Err(Error::new(
                ErrorCode::Conflict,
                format!("the vault {} is not empty", vault.describe()),
            ));
        }
        let (copied, generation) = (snapshot.copy_into(&mut import).await?, import.generation());
        vault.stage(generation, contents)?;
        import.finish()?;
        vault.adopt_staged(generation).map(|()| copied)
    }
}

pub(crate) async fn open_all(vault: &Vault, ciphertext: Option<&Contents>) -> Result<Secrets> {
    match ciphertext {
        Some(contents) => vault.open_all(contents).await,
        None => Ok(Secrets::new()),
    }
}
