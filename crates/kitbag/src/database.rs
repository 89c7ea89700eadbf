//! PostgreSQL in place of a home's folder, and the copy from one to the other.

use std::sync::Arc;

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_engine::Toolbox;
use kitbag_postgres::{Import, PostgresStore, PostgresUrl};
use kitbag_redb::{RedbStore, Snapshot, StoredShelf};
use kitbag_vault::{CiphertextStore, KeySource, Selection, Vault};

use crate::{Home, keys};

/// Records go in batches of about this size, so that memory does not grow with the home.
const BATCH_BYTES: usize = 1 << 20;

/// How much [`Home::copy_to`] copied, of all owners.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Copied {
    /// Revisions of catalogs.
    pub revisions: usize,
    /// Records: run-once keys, approvals, sessions, audit entries and the like.
    pub records: usize,
    /// Secrets.
    pub secrets: usize,
}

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
        self.postgres = Some(open_postgres(url)?);
        Ok(self)
    }

    /// The database that [`Self::with_store`] named.
    pub fn postgres(&self) -> Option<&PostgresStore> {
        self.postgres.as_ref()
    }

    /// Copies all that the folder holds of every owner into an empty database, or nothing. The folder is
    /// left as it is. Secrets are sealed with the key in `KITBAG_VAULT_KEY` or `KITBAG_VAULT_KEY_FILE`.
    pub async fn copy_to(&self, database: &PostgresStore) -> Result<Copied> {
        let folder = self.path();
        let (state, vault) = (self.state_file(), self.vault_file());
        if !state.exists() {
            let message = format!("the home {} has no state to copy", folder.display());
            return Err(Error::new(ErrorCode::Usage, message).with_hint("check KITBAG_HOME"));
        }
        let store = RedbStore::open(state)?;
        for owner in store.snapshot()?.heads()?.into_keys() {
            // Reading the log takes in the calls that dead processes noted beside the store.
            Toolbox::builder(Arc::new(store.clone())).owner(owner).build()?.audit_before(None, 1).await?;
        }
        let ciphertext = vault.read(Selection::All).await?;
        let snapshot = store.snapshot()?;
        let heads = snapshot.heads()?;
        let mut secrets = None;
        if ciphertext.as_ref().is_some_and(|contents| !contents.entries.is_empty()) {
            let new: Arc<dyn KeySource> = keys::explicit()?.ok_or_else(keys::needs_explicit_key)?.into();
            // A home that has no place of its own for a key can only be sealed with the explicit one.
            let old = self.keys().kept().map_or_else(|_| new.clone(), Arc::from);
            secrets = Vault::new(old, vault.clone()).sealed_for(new).await?;
        }

        let (mut import, mut copied) = (database.import().await?, Copied::default());
        for owner in heads.keys() {
            for commit in snapshot.commits(owner)? {
                import = import.revision(owner, &commit?).await?;
                copied.revisions += 1;
            }
        }
        for shelf in snapshot.shelves()? {
            import = copy_shelf(&snapshot, &shelf, import, &mut copied).await?;
        }
        if let Some(secrets) = secrets {
            copied.secrets = secrets.secrets();
            import = import.secrets(secrets).await?;
        }
        // The store and the vault are two files, and a revision must find the secrets that it names.
        if store.snapshot()?.heads()? != heads || vault.read(Selection::All).await? != ciphertext {
            return Err(Error::new(
                ErrorCode::Conflict,
                "the home was changed meanwhile, so nothing was copied",
            )
            .with_hint("stop the agents and servers that use it, and copy again"));
        }
        import.finish().await.map(|()| copied)
    }
}

async fn copy_shelf(
    snapshot: &Snapshot,
    shelf: &StoredShelf,
    mut import: Import,
    copied: &mut Copied,
) -> Result<Import> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    for record in snapshot.records(shelf) {
        let (key, value) = record?;
        bytes += key.len() + value.as_str().len();
        batch.push((key, value));
        copied.records += 1;
        if bytes >= BATCH_BYTES {
            import = import.records(&shelf.owner, &shelf.name, &batch).await?;
            (batch, bytes) = (Vec::new(), 0);
        }
    }
    let import = import.records(&shelf.owner, &shelf.name, &batch).await?;
    import.appended(&shelf.owner, &shelf.name, shelf.appended).await
}
