//! Where secrets are kept, and the ones that one tool runs with.

use std::collections::BTreeMap;

use async_trait::async_trait;
use kitbag_core::{CredentialRef, Error, ErrorCode, OwnerId, Remedy, Result, SecretName, ToolId};
use secrecy::SecretString;

/// The values of a tool's secrets. Its `Debug` output does not show them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Credentials {
    /// The values, by the names that the definition lists.
    pub secrets: BTreeMap<SecretName, SecretString>,
    /// The token of an OAuth login, to send as `Authorization: Bearer`.
    pub access_token: Option<SecretString>,
}

impl Credentials {
    /// Adds a value.
    #[must_use]
    pub fn with(mut self, name: SecretName, value: impl Into<SecretString>) -> Self {
        self.secrets.insert(name, value.into());
        self
    }

    /// The value of `name`.
    pub fn get(&self, name: &SecretName) -> Result<&SecretString> {
        self.secrets.get(name).ok_or_else(|| {
            Error::new(ErrorCode::Disconnected, format!("the secret `{name}` has no value"))
                .with_remedy(Remedy::GiveSecret)
        })
    }
}

/// Keeps each owner's secrets by reference. Several processes use one store at once.
///
/// Owners share nothing. A write is atomic and durable when it returns, and the next read of every other handle sees
/// it. No error holds a secret.
#[async_trait]
pub trait CredentialStore: Send + Sync + 'static {
    /// The secret under `reference`.
    async fn get(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<Option<StoredSecret>>;

    /// Stores a secret, in place of any that is there.
    async fn set(
        &self,
        owner: &OwnerId,
        reference: &CredentialRef,
        secret: &SecretString,
    ) -> Result<SecretVersion>;

    /// Stores a secret only if the current one has the version `expected`, or if `expected` is `None` and there is no
    /// current one. Otherwise it fails with `ErrorCode::Conflict`, and nothing changes.
    async fn compare_and_swap(
        &self,
        owner: &OwnerId,
        reference: &CredentialRef,
        expected: Option<SecretVersion>,
        secret: &SecretString,
    ) -> Result<SecretVersion>;

    /// Removes a secret. Removing what is absent is no error.
    async fn delete(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<()>;

    /// The references that start with `prefix`, in order. The engine uses this to find the secrets that a crash left
    /// behind.
    async fn list(&self, owner: &OwnerId, prefix: &str) -> Result<Vec<CredentialRef>>;

    /// Waits for the lock on `reference`, which need not hold a secret.
    ///
    /// The lock is advisory: it blocks other calls of `lock`, in this process and in others, but never a read or a
    /// write. It ends when it is dropped or its process dies. A wait that is dropped leaves no lock behind.
    async fn lock(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<CredentialLock>;

    /// Whether the store is ready to keep secrets. It is not if it would first have to generate a key or ask a person
    /// for one. Stored results and approvals are encrypted only if it is ready.
    async fn is_set_up(&self) -> bool {
        true
    }
}

/// Identifies one write to a reference. A version is never used again for that reference, even after a deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SecretVersion(pub u64);

/// A secret as it was read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredSecret {
    /// The value.
    pub secret: SecretString,
    /// The write that stored it.
    pub version: SecretVersion,
}

impl StoredSecret {
    /// A secret and its version.
    pub fn new(secret: SecretString, version: SecretVersion) -> Self {
        Self { secret, version }
    }
}

/// A held lock. Dropping it releases the lock.
#[must_use = "the lock ends when this is dropped"]
pub struct CredentialLock {
    _guard: Box<dyn Send + Sync>,
}

impl CredentialLock {
    /// A lock that lasts as long as `guard`.
    pub fn new(guard: impl Send + Sync + 'static) -> Self {
        Self { _guard: Box::new(guard) }
    }
}

/// Looks up the references of a source's `secretFrom`, such as names of environment variables or paths in
/// the host's own secret manager. It is asked at each use, and what it gives is never stored.
#[async_trait]
pub trait SecretResolver: Send + Sync + 'static {
    /// The value of `reference` for `tool`, or `None` if it has none.
    async fn resolve(&self, tool: &ToolId, reference: &str) -> Result<Option<SecretString>>;
}
