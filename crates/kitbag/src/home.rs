//! The folder that holds all of one user's state.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use kitbag_core::Result;
use kitbag_engine::ToolboxBuilder;
use kitbag_ports::StateStore;
use kitbag_redb::RedbStore;
#[cfg(feature = "vault")]
use kitbag_vault::{FileStore, KeyFile, KeySource, Vault};

#[cfg(feature = "vault")]
use crate::keys::{self, HomeKeys};

/// A folder of state, which any number of processes may use at once.
#[derive(Clone, Debug)]
pub struct Home {
    folder: PathBuf,
}

impl Home {
    /// The home in `folder`. It is created, for its owner alone, when it is first needed.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// A toolbox on this home and its vault, wired as [`builder`](crate::builder) does.
    pub fn builder(&self) -> Result<ToolboxBuilder> {
        self.builder_on(self.store()?)
    }

    /// Opens the home's store.
    pub fn store(&self) -> Result<Arc<dyn StateStore>> {
        Ok(Arc::new(RedbStore::open(self.folder.join("state.redb"))?))
    }

    /// The same as [`Self::builder`], on a store that is open already or that wraps this home's.
    pub fn builder_on(&self, store: Arc<dyn StateStore>) -> Result<ToolboxBuilder> {
        let builder = crate::builder(store)?.private_path(&self.folder);
        #[cfg(feature = "vault")]
        let builder = builder.credential_store(Arc::new(self.vault()));
        Ok(builder)
    }
}

#[cfg(feature = "vault")]
impl Home {
    /// The home's vault. Its key is the first that is set of `KITBAG_VAULT_KEY`, `KITBAG_VAULT_KEY_FILE`
    /// and the file given to [`Self::keep_key_in`], and otherwise is in the OS keychain.
    pub fn vault(&self) -> Vault {
        Vault::new(HomeKeys(self.folder.clone()), FileStore::new(self.folder.join("vault")))
    }

    /// Where the vault's key comes from, in words.
    pub fn key_place(&self) -> String {
        HomeKeys(self.folder.clone()).describe()
    }

    /// Fails if the place of the vault's key is out of reach. It need not hold a key yet.
    pub async fn check_key_place(&self) -> Result<()> {
        HomeKeys(self.folder.clone()).read().await.map(drop)
    }

    /// Keeps the vault's key in `file` from now on, or else in the OS keychain, and says where that is. A
    /// file that does not exist gets a new key. Secrets that are stored already move to the new key.
    pub async fn keep_key_in(&self, file: Option<&Path>) -> Result<String> {
        let file = file.map(|file| std::path::absolute(file).unwrap_or_else(|_| file.to_owned()));
        let file = file.as_deref();
        let source: Arc<dyn KeySource> = match file {
            Some(file) if file.exists() => Arc::new(KeyFile::new(file)),
            Some(file) => Arc::new(KeyFile::create(file).await?),
            None => keys::keychain(&self.folder)?.into(),
        };
        source.read().await?;
        self.vault().rekey(source.clone()).await?;
        keys::point(&self.folder, file)?;
        Ok(source.describe())
    }
}
