//! A credential store in memory.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use kitbag_core::{CredentialRef, Error, ErrorCode, OwnerId, Result};
use kitbag_ports::{CredentialLock, CredentialStore, SecretString, SecretVersion, StoredSecret, async_trait};
use tokio::task::yield_now;

use crate::run::lock;

/// A [`CredentialStore`] in memory. Its clones are handles on one store.
///
/// Every operation lets other tasks run first, as real I/O would, and versions are not in ascending order. So code that
/// assumes atomic steps or ordered versions fails here.
#[derive(Clone, Debug, Default)]
pub struct MemoryCredentials(Arc<Mutex<State>>);

type Address = (OwnerId, CredentialRef);

#[derive(Debug, Default)]
struct State {
    secrets: BTreeMap<Address, StoredSecret>,
    locks: BTreeMap<Address, Arc<tokio::sync::Mutex<()>>>,
    writes: u64,
}

impl State {
    fn write(&mut self, address: Address, secret: &SecretString) -> SecretVersion {
        self.writes += 1;
        // An odd factor scatters the counts and maps no two to one version.
        let version = SecretVersion(self.writes.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        self.secrets.insert(address, StoredSecret::new(secret.clone(), version));
        version
    }
}

#[async_trait]
impl CredentialStore for MemoryCredentials {
    async fn get(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<Option<StoredSecret>> {
        yield_now().await;
        Ok(lock(&self.0).secrets.get(&(owner.clone(), reference.clone())).cloned())
    }

    async fn set(
        &self,
        owner: &OwnerId,
        reference: &CredentialRef,
        secret: &SecretString,
    ) -> Result<SecretVersion> {
        yield_now().await;
        Ok(lock(&self.0).write((owner.clone(), reference.clone()), secret))
    }

    async fn compare_and_swap(
        &self,
        owner: &OwnerId,
        reference: &CredentialRef,
        expected: Option<SecretVersion>,
        secret: &SecretString,
    ) -> Result<SecretVersion> {
        yield_now().await;
        let address = (owner.clone(), reference.clone());
        let mut state = lock(&self.0);
        if state.secrets.get(&address).map(|stored| stored.version) != expected {
            return Err(Error::new(ErrorCode::Conflict, format!("the secret `{reference}` has changed")));
        }
        Ok(state.write(address, secret))
    }

    async fn delete(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<()> {
        yield_now().await;
        lock(&self.0).secrets.remove(&(owner.clone(), reference.clone()));
        Ok(())
    }

    async fn list(&self, owner: &OwnerId, prefix: &str) -> Result<Vec<CredentialRef>> {
        yield_now().await;
        let state = lock(&self.0);
        let owned = state.secrets.keys().filter(|(of, _)| of == owner).map(|(_, reference)| reference);
        Ok(owned.filter(|reference| reference.as_str().starts_with(prefix)).cloned().collect())
    }

    async fn lock(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<CredentialLock> {
        yield_now().await;
        let mutex = lock(&self.0).locks.entry((owner.clone(), reference.clone())).or_default().clone();
        Ok(CredentialLock::new(mutex.lock_owned().await))
    }
}
