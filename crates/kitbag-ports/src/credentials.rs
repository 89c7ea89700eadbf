//! Where secrets are kept, and the ones that one tool runs with.

use std::collections::BTreeMap;

use async_trait::async_trait;
use kitbag_core::{CredentialRef, Error, ErrorCode, OwnerId, Remedy, Result, SecretName, ToolId};
use secrecy::SecretString;

/// The values of a tool's secrets. Printing it shows none of them.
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
/// Owners share nothing. A write is whole and durable when it returns, and the next read of every other
/// handle sees it. No error holds a secret.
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

    /// Stores a secret only if the one that is there has the version `expected`, or if that is `None` and
    /// none is there. Otherwise it is `ErrorCode::Conflict`, and nothing changes.
    async fn compare_and_swap(
        &self,
        owner: &OwnerId,
        reference: &CredentialRef,
        expected: Option<SecretVersion>,
        secret: &SecretString,
    ) -> Result<SecretVersion>;

    /// Removes a secret. Removing what is absent is no error.
    async fn delete(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<()>;

    /// The references that start with `prefix`, in order. It is how what a crash left behind is found.
    async fn list(&self, owner: &OwnerId, prefix: &str) -> Result<Vec<CredentialRef>>;

    /// Waits for the lock on `reference`, which need not hold a secret.
    ///
    /// The lock keeps out other lockers, in this process and in others, and never a read or a write. It
    /// ends when it is dropped or its process dies. A wait that is dropped leaves no lock behind.
    async fn lock(&self, owner: &OwnerId, reference: &CredentialRef) -> Result<CredentialLock>;

    /// Whether it is ready to keep secrets. One that would first have to make a key, or ask a person for one,
    /// is not. Results and approvals are sealed only where this holds.
    async fn is_set_up(&self) -> bool {
        true
    }
}

/// Tells one write of a reference from every other, also from those before a deletion.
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

/// A held lock. Dropping it lets the next one in.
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
