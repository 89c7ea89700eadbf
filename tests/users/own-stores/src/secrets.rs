//! Secrets in a map, with one count of writes for their versions.

use std::{collections::BTreeMap, sync::Arc};

use kitbag_core::{CredentialRef, Error, ErrorCode, OwnerId, Result};
use kitbag_ports::{CredentialLock, CredentialStore, SecretString, SecretVersion, StoredSecret, async_trait};
use tokio::sync::Mutex;

type Key = (OwnerId, CredentialRef);

/// A `CredentialStore`.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    secrets: BTreeMap<Key, StoredSecret>,
    locks: BTreeMap<Key, Arc<Mutex<()>>>,
    writes: u64,
}

impl Contents {
    fn put(&mut self, key: Key, secret: &SecretString) -> SecretVersion {
        self.writes += 1;
        let version = SecretVersion(self.writes);
        self.secrets.insert(key, StoredSecret::new(secret.clone(), version));
        version
    }
}

fn key(owner: &OwnerId, reference: &CredentialRef) -> Key {
    (owner.clone(), reference.clone())
}

#[async_trait]
impl CredentialStore for Secrets {
    async fn get(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<Option<StoredSecret>> {
        Ok(self.0.lock().await.secrets.get(&key(owner, reference)).cloned())
    }

    async fn set(
        &self,
        owner: &OwnerId,
        reference: &CredentialRef,
        secret: &SecretString,
    ) -> Result<SecretVersion> {
        Ok(self.0.lock().await.put(key(owner, reference), secret))
    }

    async fn compare_and_swap(
        &self,
        owner: &OwnerId,
        reference: &CredentialRef,
        expected: Option<SecretVersion>,
        secret: &SecretString,
    ) -> Result<SecretVersion> {
        let (mut contents, key) = (self.0.lock().await, key(owner, reference));
        if contents.secrets.get(&key).map(|stored| stored.version) != expected {
            return Err(Error::new(ErrorCode::Conflict, "the secret has changed").with_hint("read it again"));
        }
        Ok(contents.put(key, secret))
    }

    async fn delete(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<()> {
        self.0.lock().await.secrets.remove(&key(owner, reference));
        Ok(())
    }

    async fn list(&self, owner: &OwnerId, prefix: &str) -> Result<Vec<CredentialRef>> {
        let contents = self.0.lock().await;
        let keys = contents.secrets.keys().filter(|(of, it)| of == owner && it.as_str().starts_with(prefix));
        Ok(keys.map(|(_, reference)| reference.clone()).collect())
    }

    async fn lock(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<CredentialLock> {
        let lock = self.0.lock().await.locks.entry(key(owner, reference)).or_default().clone();
        Ok(CredentialLock::new(lock.lock_owned().await))
    }
}
