//! The folder that holds all of one user's state.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use kitbag_core::Result;
use kitbag_engine::ToolboxBuilder;
use kitbag_ports::StateStore;
use kitbag_redb::{Recovered, RedbStore};
#[cfg(feature = "vault")]
use kitbag_vault::{FileStore, KeyFile, KeySource, Vault};

#[cfg(feature = "vault")]
use crate::keys::{self, HomeKeys};

/// A folder of state, which any number of processes may use at once.
#[derive(Clone, Debug)]
pub struct Home {
    folder: PathBuf,
    #[cfg(feature = "postgres")]
    pub(crate) postgres: Option<kitbag_postgres::PostgresStore>,
}

impl Home {
    /// The home in `folder`. The folder is created, accessible only to its owner, when it is first needed.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            #[cfg(feature = "postgres")]
            postgres: None,
        }
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// A toolbox on this home and its vault, wired as [`builder`](crate::builder) does.
    pub fn builder(&self) -> Result<ToolboxBuilder> {
        self.builder_on(self.store()?)
    }

    /// The brokers that hold this home's shared servers.
    #[cfg(feature = "broker")]
    pub fn brokers(&self) -> kitbag_broker::Brokers {
        kitbag_broker::Brokers::in_folder(self.folder.join("brokers"))
    }

    /// A driver that runs shared stdio servers in this home's broker. `invocation` starts this program again, so that it
    /// calls [`Self::serve_as_broker`].
    #[cfg(feature = "broker")]
    pub fn broker_driver(
        &self,
        invocation: kitbag_broker::Invocation,
    ) -> impl kitbag_ports::ToolDriver + use<> {
        kitbag_broker::BrokerDriver::new(self.brokers(), invocation, kitbag_mcp::McpDriver::new())
    }

    /// Runs this home's broker, until it is idle or `stop` resolves.
    #[cfg(feature = "broker")]
    pub async fn serve_as_broker(&self, stop: impl Future<Output = ()>) -> Result<()> {
        self.brokers().serve(kitbag_mcp::McpDriver::new(), stop).await
    }

    /// Opens the home's store.
    pub fn store(&self) -> Result<Arc<dyn StateStore>> {
        #[cfg(feature = "postgres")]
        if let Some(postgres) = &self.postgres {
            // With a database the folder holds only files local to this machine, so a failure to create it is ignored.
            let mut folder = std::fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
            _ = folder.recursive(true).create(&self.folder);
            return Ok(Arc::new(postgres.clone()));
        }
        Ok(Arc::new(self.open_state_file()?))
    }

    /// Opens the store in the folder, and finishes a restore that was killed just after its commit.
    pub(crate) fn open_state_file(&self) -> Result<RedbStore> {
        let store = RedbStore::open(self.state_file())?;
        #[cfg(feature = "vault")]
        if self.vault_file().has_staged() {
            self.vault_file().adopt_staged(store.generation())?;
        }
        Ok(store)
    }

    /// Reads all of the store, and fails if any of it is damaged, or if a suspended process blocks every other writer.
    pub async fn check_store(&self) -> Result<()> {
        #[cfg(feature = "postgres")]
        if let Some(postgres) = &self.postgres {
            return postgres.check().await;
        }
        self.open_state_file()?.check().await
    }

    /// Rebuilds the store from the copy of its catalogs, if it is damaged or missing. The vault stays.
    pub async fn recover_store(&self) -> Result<Recovered> {
        #[cfg(feature = "postgres")]
        if let Some(postgres) = &self.postgres {
            return postgres.recover().await;
        }
        RedbStore::recover(self.state_file())
    }

    pub(crate) fn state_file(&self) -> PathBuf {
        self.folder.join("state.redb")
    }

    /// Where the store is, in words that hold no password.
    pub fn store_place(&self) -> String {
        #[cfg(feature = "postgres")]
        if let Some(postgres) = &self.postgres {
            return postgres.url().to_string();
        }
        self.folder.display().to_string()
    }

    /// The same as [`Self::builder`], on a store that is open already or that wraps this home's.
    pub fn builder_on(&self, store: Arc<dyn StateStore>) -> Result<ToolboxBuilder> {
        let builder =
            crate::builder(store)?.private_path(&self.folder).workspaces_in(self.folder.join("workspaces"));
        #[cfg(feature = "local-models")]
        let builder = self.with_search_model(builder);
        #[cfg(feature = "vault")]
        let builder = self.keys().files().fold(builder, ToolboxBuilder::private_path);
        #[cfg(feature = "vault")]
        let vault = Arc::new(self.vault());
        #[cfg(all(feature = "vault", feature = "agent"))]
        let builder = builder.agents(crate::agents_on_named_models(vault.clone()));
        #[cfg(feature = "vault")]
        let builder = builder.credential_store(vault);
        Ok(builder)
    }
}

#[cfg(feature = "vault")]
impl Home {
    /// The home's vault. Its key is the first that is set of `KITBAG_VAULT_KEY`, `KITBAG_VAULT_KEY_FILE`
    /// and the file given to [`Self::keep_key_in`], and otherwise is in the OS keychain.
    /// In PostgreSQL only the first two count.
    pub fn vault(&self) -> Vault {
        #[cfg(feature = "postgres")]
        if let Some(postgres) = &self.postgres {
            return Vault::new(self.keys(), postgres.clone());
        }
        if self.vault_file().has_staged() {
            // Opening the store moves the staged vault into place. If that fails, the next use of the store reports why.
            _ = self.open_state_file();
        }
        Vault::new(self.keys(), self.vault_file())
    }

    pub(crate) fn vault_file(&self) -> FileStore {
        FileStore::new(self.folder.join("vault"))
    }

    pub(crate) fn keys(&self) -> HomeKeys {
        #[cfg(feature = "postgres")]
        let is_shared = self.postgres.is_some();
        #[cfg(not(feature = "postgres"))]
        let is_shared = false;
        HomeKeys { home: self.folder.clone(), is_shared }
    }

    /// Where the vault's key comes from, in words.
    pub fn key_place(&self) -> String {
        self.keys().describe()
    }

    /// Fails if the source of the vault's key cannot be read. It need not hold a key yet.
    pub async fn check_key_place(&self) -> Result<()> {
        self.keys().read().await.map(drop)
    }

    /// Keeps the vault's key in `file` from now on, or else in the OS keychain, and returns a description of that
    /// place. A file that does not exist gets a new key. Secrets that are stored already move to the new key.
    pub async fn keep_key_in(&self, file: Option<&Path>) -> Result<String> {
        if self.keys().is_shared {
            return Err(keys::needs_explicit_key());
        }
        let file = file.map(|file| std::path::absolute(file).unwrap_or_else(|_| file.to_owned()));
        let file = file.as_deref();
        let source: Arc<dyn KeySource> = match file {
            Some(file) if file.exists() => Arc::new(KeyFile::new(file)),
            Some(file) => Arc::new(KeyFile::create(file).await?),
            None => keys::keychain(&self.folder)?.into(),
        };
        source.read().await?;
        self.vault().rekey(source.clone()).await?;
        keys::record_key_file(&self.folder, file)?;
        Ok(source.describe())
    }
}

/// Atomically replaces the file `name` in `home` with one line that holds the path `target`.
#[cfg(any(feature = "vault", feature = "local-models"))]
pub(crate) fn write_pointer(home: &Path, name: &str, target: &Path) -> std::io::Result<()> {
    use std::io::Write;

    let mut draft = tempfile::NamedTempFile::new_in(home)?;
    writeln!(draft, "{}", target.display())?;
    draft.as_file().sync_all()?;
    draft.persist(home.join(name))?;
    Ok(())
}
