//! The fake credential store passes its suite, which catches stores with one flaw each.

use kitbag_contract::{CredentialHarness, MemoryCredentials, async_trait};
use kitbag_core::{CredentialRef, OwnerId, Result};
use kitbag_ports::{
    CredentialLock, CredentialStore, ExposeSecret, SecretString, SecretVersion, StoredSecret,
};

kitbag_contract::credential_store_contract!(MemoryCredentials::default());

catches! { credentials, Broken::new;
    catches_a_store_that_trims: Trims => what_is_stored_reads_back_exactly, breaks;
    catches_a_store_that_shares_nothing: Forgets => a_held_handle_sees_the_writes_of_another, breaks;
    catches_a_store_that_mixes_owners: MixesOwners => owners_share_nothing, breaks;
    catches_a_store_that_ignores_the_version: IgnoresVersion => a_swap_needs_the_stored_version, breaks;
    catches_a_store_that_compares_and_then_swaps: SwapsLate => racing_swaps_lose_nothing, breaks;
    catches_a_store_that_repeats_versions: RepeatsVersions => no_version_comes_twice, breaks;
    catches_a_store_that_lists_all: ListsAll => a_list_has_the_references_with_the_prefix_in_order, breaks;
    catches_a_lock_that_holds_nobody: NoLock => a_lock_keeps_out_other_lockers, breaks;
    catches_a_lock_that_stops_writes: WritesLock => a_lock_stops_nothing_else, hangs;
    catches_a_lock_that_never_ends: LeaksLock => a_dropped_wait_leaves_no_lock, hangs;
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    Trims,
    Forgets,
    MixesOwners,
    IgnoresVersion,
    SwapsLate,
    RepeatsVersions,
    ListsAll,
    NoLock,
    WritesLock,
    LeaksLock,
}

#[derive(Clone)]
struct Broken {
    flaw: Flaw,
    inner: MemoryCredentials,
}

impl Broken {
    fn new(flaw: Flaw) -> Self {
        Self { flaw, inner: MemoryCredentials::default() }
    }
}

#[async_trait]
impl CredentialHarness for Broken {
    type Store = Self;

    async fn open(&self) -> Self {
        if self.flaw == Flaw::Forgets { Self::new(self.flaw) } else { self.clone() }
    }
}

#[async_trait]
impl CredentialStore for Broken {
    async fn get(&self, owner: &OwnerId, at: &CredentialRef) -> Result<Option<StoredSecret>> {
        let owner = if self.flaw == Flaw::MixesOwners { &OwnerId::local() } else { owner };
        self.inner.get(owner, at).await
    }

    async fn set(&self, owner: &OwnerId, at: &CredentialRef, secret: &SecretString) -> Result<SecretVersion> {
        match self.flaw {
            Flaw::Trims => self.inner.set(owner, at, &secret.expose_secret().trim().into()).await,
            Flaw::RepeatsVersions => self.inner.set(owner, at, secret).await.map(|_| SecretVersion(1)),
            Flaw::WritesLock => {
                let _lock = self.inner.lock(owner, at).await?;
                self.inner.set(owner, at, secret).await
            }
            _ => self.inner.set(owner, at, secret).await,
        }
    }

    async fn compare_and_swap(
        &self,
        owner: &OwnerId,
        at: &CredentialRef,
        expected: Option<SecretVersion>,
        secret: &SecretString,
    ) -> Result<SecretVersion> {
        let stored = self.inner.get(owner, at).await?.map(|stored| stored.version);
        if self.flaw == Flaw::IgnoresVersion || (self.flaw == Flaw::SwapsLate && stored == expected) {
            return self.inner.set(owner, at, secret).await;
        }
        self.inner.compare_and_swap(owner, at, expected, secret).await
    }

    async fn delete(&self, owner: &OwnerId, at: &CredentialRef) -> Result<()> {
        self.inner.delete(owner, at).await
    }

    async fn list(&self, owner: &OwnerId, prefix: &str) -> Result<Vec<CredentialRef>> {
        self.inner.list(owner, if self.flaw == Flaw::ListsAll { "" } else { prefix }).await
    }

    async fn lock(&self, owner: &OwnerId, at: &CredentialRef) -> Result<CredentialLock> {
        let lock = self.inner.lock(owner, at).await?;
        Ok(match self.flaw {
            Flaw::NoLock => CredentialLock::new(()),
            Flaw::LeaksLock => CredentialLock::new(std::mem::ManuallyDrop::new(lock)),
            _ => lock,
        })
    }
}
