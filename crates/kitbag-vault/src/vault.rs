//! The credential store: reads and writes secrets through a key and a store of ciphertext.

use std::{fmt, sync::Arc};

use kitbag_core::{CredentialRef, Error, ErrorCode, OwnerId, Result};
use kitbag_ports::{
    CredentialLock, CredentialStore, ExposeSecret, SecretString, SecretVersion, StoredSecret, async_trait,
};

use crate::{
    Address, Change, CiphertextStore, KeyId, KeySource, LockScope, Selection, VaultKey, cipher, disk,
    key::fill_random, key_cache::KeyCache,
};

/// The longest secret that a vault takes.
pub const MAX_SECRET_BYTES: usize = 1 << 20;

/// A [`CredentialStore`] that encrypts. Its clones share one cached key.
///
/// The key is read when a secret is first opened or stored, and again only if the vault has since been
/// sealed with another. Listing, locking and deleting never need it.
#[derive(Clone)]
pub struct Vault {
    pub(crate) keys: Arc<KeyCache>,
    pub(crate) store: Arc<dyn CiphertextStore>,
}

/// What a write asks of the entry that it replaces.
#[derive(Clone, Copy)]
enum Condition {
    Any,
    Version(Option<SecretVersion>),
}

impl Vault {
    /// A vault over `keys` and `store`, neither of which is touched yet.
    pub fn new(keys: impl KeySource, store: impl CiphertextStore) -> Self {
        Self { keys: Arc::new(KeyCache::new(keys)), store: Arc::new(store) }
    }

    /// The id of the key that the vault is sealed with, or `None` if there is no vault yet.
    pub(crate) async fn sealed_with(&self) -> Result<Option<KeyId>> {
        Ok(self.store.read(Selection::Nothing).await?.map(|contents| contents.key))
    }

    /// The key with this `id`. `None` means that a rotation has retired it, and the caller should read the vault again.
    pub(crate) async fn key(&self, id: KeyId) -> Result<Option<VaultKey>> {
        match self.keys.find(id, &self.store.describe()).await {
            Ok(key) => Ok(Some(key)),
            Err(error) if self.sealed_with().await? == Some(id) => Err(error),
            Err(_) => Ok(None),
        }
    }

    /// Runs `work` under the key lock, and finishes it even if the future is dropped. Otherwise a write to the key
    /// source could land after another process had taken the lock.
    pub(crate) async fn with_key_lock<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let lock = self.store.lock(LockScope::Key).await?;
        let task = tokio::spawn(async move {
            let _lock = lock;
            work.await
        });
        task.await.map_err(disk::interrupted)?
    }

    /// Makes an empty vault, unless another process was first.
    async fn create(self) -> Result<()> {
        if self.sealed_with().await?.is_some() {
            return Ok(());
        }
        let key = self.keys.newest_or_new().await?;
        let mut edit = self.store.edit().await?;
        match edit.read(Selection::Nothing).await? {
            Some(_) => Ok(()),
            None => edit.commit(key.id(), Vec::new()).await,
        }
    }

    async fn put(&self, address: Address, when: Condition, secret: &SecretString) -> Result<SecretVersion> {
        let reference = &address.reference;
        if secret.expose_secret().len() > MAX_SECRET_BYTES {
            let message = format!("the secret `{reference}` is longer than {MAX_SECRET_BYTES} bytes");
            return Err(Error::new(ErrorCode::InvalidInput, message)
                .with_hint("check that the right value was given"));
        }
        let conflict = || {
            Error::new(ErrorCode::Conflict, format!("the secret `{reference}` has changed"))
                .with_hint("try again")
        };
        // Versions are random, so that none repeats even after the vault is deleted or restored.
        let mut version = [0; 8];
        fill_random(&mut version)?;
        let version = SecretVersion(u64::from_be_bytes(version));
        loop {
            let Some(id) = self.sealed_with().await? else {
                if matches!(when, Condition::Version(Some(_))) {
                    return Err(conflict());
                }
                self.with_key_lock(self.clone().create()).await?;
                continue;
            };
            // The key is read before the edit lock is taken, so that a keychain that hangs does not block deletions.
            let Some(key) = self.key(id).await? else { continue };
            let sealed = cipher::seal(&key, &address, version, secret)?;
            let mut edit = self.store.edit().await?;
            let Some(now) = edit.read(Selection::One(&address)).await?.filter(|now| now.key == id) else {
                continue;
            };
            let stored = now.entries.get(&address).map(|sealed| sealed.version);
            if matches!(when, Condition::Version(expected) if expected != stored) {
                return Err(conflict());
            }
            return edit.commit(id, vec![Change::Put(address.clone(), sealed)]).await.map(|()| version);
        }
    }
}

#[async_trait]
impl CredentialStore for Vault {
    async fn get(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<Option<StoredSecret>> {
        let address = Address::new(owner, reference);
        loop {
            let Some(contents) = self.store.read(Selection::One(&address)).await? else { return Ok(None) };
            let Some(sealed) = contents.entries.get(&address) else { return Ok(None) };
            if let Some(key) = self.key(contents.key).await? {
                return Ok(Some(StoredSecret::new(cipher::open(&key, &address, sealed)?, sealed.version)));
            }
        }
    }

    async fn set(
        &self,
        owner: &OwnerId,
        reference: &CredentialRef,
        secret: &SecretString,
    ) -> Result<SecretVersion> {
        self.put(Address::new(owner, reference), Condition::Any, secret).await
    }

    async fn compare_and_swap(
        &self,
        owner: &OwnerId,
        reference: &CredentialRef,
        expected: Option<SecretVersion>,
        secret: &SecretString,
    ) -> Result<SecretVersion> {
        self.put(Address::new(owner, reference), Condition::Version(expected), secret).await
    }

    async fn delete(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<()> {
        let address = Address::new(owner, reference);
        if self.store.read(Selection::One(&address)).await?.is_none_or(|it| it.entries.is_empty()) {
            return Ok(());
        }
        let mut edit = self.store.edit().await?;
        match edit.read(Selection::Nothing).await? {
            Some(contents) => edit.commit(contents.key, vec![Change::Remove(address)]).await,
            None => Ok(()),
        }
    }

    async fn list(&self, owner: &OwnerId, prefix: &str) -> Result<Vec<CredentialRef>> {
        let contents = self.store.read(Selection::Prefix(owner, prefix)).await?;
        Ok(contents.into_iter().flat_map(|it| it.entries.into_keys()).map(|it| it.reference).collect())
    }

    async fn lock(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<CredentialLock> {
        self.store.lock(LockScope::Reference(&Address::new(owner, reference))).await
    }

    async fn is_set_up(&self) -> bool {
        let source = &self.keys.source;
        self.sealed_with().await.is_ok_and(|key| key.is_some())
            || (!source.may_prompt() && source.read().await.is_ok_and(|keys| !keys.is_empty()))
    }
}

impl fmt::Debug for Vault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Vault")
            .field("keys", &self.keys.source.describe())
            .field("store", &self.store.describe())
            .finish()
    }
}
