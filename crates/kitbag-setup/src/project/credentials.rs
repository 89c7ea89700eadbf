//! Keeping each tool's secrets with whoever owns the tool.

use std::sync::Arc;

use kitbag_core::{CredentialRef, OwnerId, Result};
use kitbag_ports::{CredentialLock, CredentialStore, SecretString, SecretVersion, StoredSecret, async_trait};

use super::LayeredStore;

impl LayeredStore {
    /// The credential store that goes with this one: neither side's tools reach the other's secrets.
    pub fn credentials(self: &Arc<Self>, store: Arc<dyn CredentialStore>) -> Arc<dyn CredentialStore> {
        Arc::new(LayeredCredentials { layers: self.clone(), store })
    }
}

/// Routes each secret to its tool's owner, by the tool id with which its reference starts.
struct LayeredCredentials {
    layers: Arc<LayeredStore>,
    store: Arc<dyn CredentialStore>,
}

impl LayeredCredentials {
    fn owner(&self, reference: &CredentialRef) -> &OwnerId {
        self.layers.owner_of(reference.as_str())
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl CredentialStore for LayeredCredentials {
    async fn get(&self, _: &OwnerId, reference: &CredentialRef) -> Result<Option<StoredSecret>> {
        self.store.get(self.owner(reference), reference).await
    }

    async fn set(
        &self,
        _: &OwnerId,
        reference: &CredentialRef,
        secret: &SecretString,
    ) -> Result<SecretVersion> {
        self.store.set(self.owner(reference), reference, secret).await
    }

    async fn compare_and_swap(
        &self,
        _: &OwnerId,
        reference: &CredentialRef,
        expected: Option<SecretVersion>,
        secret: &SecretString,
    ) -> Result<SecretVersion> {
        self.store.compare_and_swap(self.owner(reference), reference, expected, secret).await
    }

    async fn delete(&self, _: &OwnerId, reference: &CredentialRef) -> Result<()> {
        self.store.delete(self.owner(reference), reference).await
    }

    async fn list(&self, _: &OwnerId, prefix: &str) -> Result<Vec<CredentialRef>> {
        self.store.list(self.layers.owner_of(prefix), prefix).await
    }

    async fn lock(&self, _: &OwnerId, reference: &CredentialRef) -> Result<CredentialLock> {
        self.store.lock(self.owner(reference), reference).await
    }

    async fn is_set_up(&self) -> bool {
        self.store.is_set_up().await
    }
}
