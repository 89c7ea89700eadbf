//! The vault's ciphertext in one file.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::{CredentialLock, async_trait};
use sha2::{Digest, Sha256};

use crate::{
    Change, CiphertextStore, Contents, Edit, KeyId, LockScope, Selection,
    disk::{self, FileLock},
    format,
};

/// How long to wait for the edit lock. An edit takes milliseconds, so a process that holds the lock this long is
/// suspended.
const EDIT_DEADLINE: Duration = Duration::from_secs(60);

/// Keeps a vault in one file with mode 0600, which each write replaces whole.
///
/// Its locks are empty files in a folder beside it, named as the file with `.locks` added.
#[derive(Clone, Debug)]
pub struct FileStore {
    path: PathBuf,
}

impl FileStore {
    /// The store at `path`. The file appears with the first secret.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// Where the file is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Stages a replacement of the whole vault under `number`, or with `None` discards the one that is staged there.
    /// The vault does not change before [`Self::adopt_staged`]. This lets a commit to another file decide whether the
    /// vault is replaced.
    pub fn stage(&self, number: u64, contents: Option<Contents>) -> Result<()> {
        let staged = self.staging_folder().join(number.to_string());
        let written = match contents {
            Some(contents) => {
                let bytes = format::encode(contents)?;
                disk::create_folder(&self.staging_folder()).and_then(|()| disk::replace(&staged, &bytes))
            }
            None => disk::ignore_not_found(fs::remove_file(&staged)),
        };
        written.map_err(|error| disk::failure("write", &staged, &error))
    }

    /// Whether a replacement may be waiting.
    #[doc(hidden)]
    pub fn has_staged(&self) -> bool {
        self.staging_folder().exists()
    }

    /// Puts the replacement that was staged under `number` in the vault's place. If there is none, because another
    /// process was first, it does nothing.
    #[doc(hidden)]
    pub fn adopt_staged(&self, number: u64) -> Result<()> {
        let folder = self.staging_folder();
        disk::ignore_not_found(disk::rename(&folder.join(number.to_string()), &self.path))
            .map_err(|error| disk::failure("write", &self.path, &error))?;
        // This fails harmlessly if the folder holds a replacement under another number.
        _ = fs::remove_dir(folder);
        Ok(())
    }

    fn staging_folder(&self) -> PathBuf {
        disk::with_suffix(&self.path, ".staged")
    }

    async fn acquire(&self, name: &str) -> Result<FileLock> {
        FileLock::acquire(disk::with_suffix(&self.path, ".locks").join(name)).await
    }

    fn load(&self) -> Result<Option<Contents>> {
        match fs::read(&self.path) {
            Ok(bytes) => format::decode(&bytes, &self.path).map(Some),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(disk::failure("read", &self.path, &error)),
        }
    }
}

#[async_trait]
impl CiphertextStore for FileStore {
    fn describe(&self) -> String {
        format!("`{}`", self.path.display())
    }

    async fn read(&self, selection: Selection<'_>) -> Result<Option<Contents>> {
        let store = self.clone();
        let mut contents = disk::blocking(move || store.load()).await?;
        if let Some(contents) = &mut contents {
            contents.entries.retain(|address, _| selection.contains(address));
        }
        Ok(contents)
    }

    async fn edit(&self) -> Result<Box<dyn Edit>> {
        let lock = tokio::time::timeout(EDIT_DEADLINE, self.acquire("edit")).await.map_err(|_| {
            Error::new(ErrorCode::Vault, format!("another process keeps the vault {} busy", self.describe()))
                .with_hint("resume or end the Kitbag process that is stopped, and try again")
        })??;
        Ok(Box::new(FileEdit { store: self.clone(), lock }))
    }

    async fn lock(&self, scope: LockScope<'_>) -> Result<CredentialLock> {
        let name = match scope {
            LockScope::Key => "key".to_owned(),
            LockScope::Reference(address) => {
                base16ct::lower::encode_string(&Sha256::digest(address.to_bytes())[..16])
            }
        };
        self.acquire(&name).await.map(CredentialLock::new)
    }
}

struct FileEdit {
    store: FileStore,
    lock: FileLock,
}

#[async_trait]
impl Edit for FileEdit {
    async fn read(&mut self, selection: Selection<'_>) -> Result<Option<Contents>> {
        self.store.read(selection).await
    }

    async fn commit(self: Box<Self>, key: KeyId, changes: Vec<Change>) -> Result<()> {
        let Self { store, lock } = *self;
        disk::blocking(move || {
            // The lock moves into this task, since the write can outlive its caller.
            let _lock = lock;
            let mut entries = store.load()?.map_or_else(BTreeMap::new, |contents| contents.entries);
            for change in changes {
                match change {
                    Change::Put(address, sealed) => entries.insert(address, sealed),
                    Change::Remove(address) => entries.remove(&address),
                };
            }
            disk::replace(&store.path, &format::encode(Contents { key, entries })?)
                .map_err(|error| disk::failure("write", &store.path, &error))
        })
        .await
    }
}
