//! Reads a tool's secrets so that they can go to another id or another destination.

use kitbag_core::{CredentialRef, Digest, Result, ToolId};
use kitbag_ports::{CredentialLock, SecretString};

use super::{Secrets, Values, open};

impl Secrets {
    /// What is stored under `reference`, whatever it is.
    pub(crate) async fn read(&self, reference: &CredentialRef) -> Result<Option<SecretString>> {
        Ok(self.store()?.get(&self.owner, reference).await?.map(|stored| stored.secret))
    }

    /// The values under `reference`, if they were sealed for `destination`.
    pub(crate) async fn values_for(
        &self,
        tool: &ToolId,
        reference: &CredentialRef,
        destination: &Digest,
    ) -> Result<Values> {
        let bundle = self.read(reference).await?.map(|stored| open(&stored, tool)).transpose()?;
        Ok(bundle.filter(|it| it.destination == *destination).map(|it| it.values).unwrap_or_default())
    }

    /// The key that seals the records of `tool`, if it has one.
    pub(crate) async fn record_key(&self, tool: &ToolId) -> Result<Option<SecretString>> {
        let reference = CredentialRef::record_key(tool.as_str())?;
        match &self.store {
            // Listing needs no vault key, so a tool that has no record key can be renamed while the vault is locked.
            Some(store) if store.list(&self.owner, reference.as_str()).await?.contains(&reference) => {
                self.read(&reference).await
            }
            _ => Ok(None),
        }
    }

    /// Keeps every process from refreshing the login under `reference`. A refresh would invalidate the tokens in a copy of it.
    pub(crate) async fn lock_login(&self, reference: &CredentialRef) -> Result<CredentialLock> {
        self.store()?.lock(&self.owner, reference).await
    }
}
