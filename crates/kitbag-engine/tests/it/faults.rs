//! Fakes that can be told to fail, and that count what is asked of them.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use kitbag_contract::{MemoryCredentials, MemoryStore};
use kitbag_core::{CredentialRef, Error, ErrorCode, JsonText, OwnerId, Result, Revision, Tool, ToolId};
use kitbag_ports::{
    CatalogStore, Commit, CredentialLock, CredentialStore, ExposeSecret, Manifest, Presence, PresenceId,
    RecordStore, RevisionInfo, Scan, SecretResolver, SecretString, SecretVersion, Shelf, StoredSecret, Write,
    async_trait,
};
use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Commit,
    Write,
    Get,
    Set,
    Delete,
    List,
    Lock,
    Resolve,
}

/// A store, a vault and a host's secret resolver in one. Clones share their state.
#[derive(Clone, Default)]
pub(crate) struct Backend(Arc<Parts>);

#[derive(Default)]
struct Parts {
    store: MemoryStore,
    vault: MemoryCredentials,
    host: Mutex<BTreeMap<String, String>>,
    failing: Mutex<HashSet<Step>>,
    steps: Mutex<Vec<Step>>,
    writes: AtomicUsize,
}

impl Backend {
    pub(crate) fn fail(&self, step: Step) {
        self.0.failing.lock().insert(step);
    }

    pub(crate) fn mend(&self) {
        self.0.failing.lock().clear();
    }

    /// Returns the steps that were asked for since the last call of this method.
    pub(crate) fn take_steps(&self) -> Vec<Step> {
        std::mem::take(&mut self.0.steps.lock())
    }

    /// The number of attempts to write records, failed ones included.
    pub(crate) fn writes(&self) -> usize {
        self.0.writes.load(Ordering::Relaxed)
    }

    /// Gives a `secretFrom` reference its value.
    pub(crate) fn provide(&self, reference: &str, value: &str) {
        self.0.host.lock().insert(reference.into(), value.into());
    }

    /// The text of each entry of the vault.
    pub(crate) async fn entries(&self) -> Vec<String> {
        let (vault, owner) = (&self.0.vault, OwnerId::local());
        let mut entries = Vec::new();
        for reference in vault.list(&owner, "").await.unwrap() {
            let stored = vault.get(&owner, &reference).await.unwrap().unwrap();
            entries.push(stored.secret.expose_secret().to_owned());
        }
        entries
    }

    fn step(&self, step: Step) -> Result<()> {
        self.0.steps.lock().push(step);
        if !self.0.failing.lock().contains(&step) {
            return Ok(());
        }
        let code = if step == Step::Commit { ErrorCode::Store } else { ErrorCode::Vault };
        Err(Error::new(code, format!("{step:?} failed")))
    }
}

#[async_trait]
impl CatalogStore for Backend {
    async fn head(&self, owner: &OwnerId) -> Result<Revision> {
        self.0.store.head(owner).await
    }

    async fn commit(&self, owner: &OwnerId, commit: Commit) -> Result<Revision> {
        self.step(Step::Commit)?;
        self.0.store.commit(owner, commit).await
    }

    async fn manifest(&self, owner: &OwnerId, at: Revision) -> Result<Manifest> {
        self.0.store.manifest(owner, at).await
    }

    async fn tool(&self, owner: &OwnerId, id: &ToolId, at: Revision) -> Result<Option<Arc<Tool>>> {
        self.0.store.tool(owner, id, at).await
    }

    async fn history(
        &self,
        owner: &OwnerId,
        before: Option<Revision>,
        limit: usize,
    ) -> Result<Vec<RevisionInfo>> {
        self.0.store.history(owner, before, limit).await
    }
}

#[async_trait]
impl RecordStore for Backend {
    async fn record(&self, owner: &OwnerId, shelf: Shelf, key: &str) -> Result<Option<JsonText>> {
        self.0.store.record(owner, shelf, key).await
    }

    async fn records(&self, owner: &OwnerId, shelf: Shelf, scan: &Scan) -> Result<Vec<(String, JsonText)>> {
        self.0.store.records(owner, shelf, scan).await
    }

    async fn write(&self, owner: &OwnerId, writes: Vec<Write>) -> Result<()> {
        self.0.writes.fetch_add(1, Ordering::Relaxed);
        if self.0.failing.lock().contains(&Step::Write) {
            return Err(Error::new(ErrorCode::Store, "the disk is full"));
        }
        self.0.store.write(owner, writes).await
    }

    async fn announce(&self) -> Result<Presence> {
        self.0.store.announce().await
    }

    async fn is_present(&self, id: PresenceId) -> Result<bool> {
        self.0.store.is_present(id).await
    }
}

#[async_trait]
impl CredentialStore for Backend {
    async fn get(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<Option<StoredSecret>> {
        self.step(Step::Get)?;
        self.0.vault.get(owner, reference).await
    }

    async fn set(
        &self,
        owner: &OwnerId,
        reference: &CredentialRef,
        secret: &SecretString,
    ) -> Result<SecretVersion> {
        self.step(Step::Set)?;
        self.0.vault.set(owner, reference, secret).await
    }

    async fn compare_and_swap(
        &self,
        owner: &OwnerId,
        reference: &CredentialRef,
        expected: Option<SecretVersion>,
        secret: &SecretString,
    ) -> Result<SecretVersion> {
        self.step(Step::Set)?;
        self.0.vault.compare_and_swap(owner, reference, expected, secret).await
    }

    async fn delete(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<()> {
        self.step(Step::Delete)?;
        self.0.vault.delete(owner, reference).await
    }

    async fn list(&self, owner: &OwnerId, prefix: &str) -> Result<Vec<CredentialRef>> {
        self.step(Step::List)?;
        self.0.vault.list(owner, prefix).await
    }

    async fn lock(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<CredentialLock> {
        self.step(Step::Lock)?;
        self.0.vault.lock(owner, reference).await
    }
}

#[async_trait]
impl SecretResolver for Backend {
    async fn resolve(&self, _: &ToolId, reference: &str) -> Result<Option<SecretString>> {
        self.step(Step::Resolve)?;
        Ok(self.0.host.lock().get(reference).cloned().map(Into::into))
    }
}
