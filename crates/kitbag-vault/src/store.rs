//! What the vault asks of the place that keeps its ciphertext.

use std::collections::BTreeMap;

use kitbag_core::{CredentialRef, OwnerId, Result};
use kitbag_ports::{CredentialLock, SecretVersion, async_trait};

use crate::KeyId;

/// Where one secret is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    /// Whose it is.
    pub owner: OwnerId,
    /// Which of theirs it is.
    pub reference: CredentialRef,
}

impl Address {
    /// The address of `owner`'s `reference`.
    pub fn new(owner: &OwnerId, reference: &CredentialRef) -> Self {
        Self { owner: owner.clone(), reference: reference.clone() }
    }

    /// Bytes that no other address has: neither part can hold a NUL.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        format!("{}\0{}", self.owner, self.reference).into_bytes()
    }
}

/// One secret, encrypted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sealed {
    /// The write that stored it.
    pub version: SecretVersion,
    /// The nonce, the ciphertext and the tag.
    pub bytes: Vec<u8>,
}

/// A vault, or a part of it, as it was at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contents {
    /// The key that every entry is sealed with.
    pub key: KeyId,
    /// The entries that were selected.
    pub entries: BTreeMap<Address, Sealed>,
}

impl Contents {
    /// How many of the entries are secrets that users gave.
    pub fn secrets(&self) -> usize {
        self.entries.keys().filter(|address| !address.reference.is_record_key()).count()
    }
}

/// Which entries to read.
#[derive(Clone, Copy, Debug)]
pub enum Selection<'a> {
    /// None: only whether the vault exists, and its key's name.
    Nothing,
    /// The one at this address.
    One(&'a Address),
    /// Those of this owner whose references start with this text.
    Prefix(&'a OwnerId, &'a str),
    /// Those of every owner.
    All,
}

impl Selection<'_> {
    /// Whether the entry at `address` is selected.
    pub fn contains(self, address: &Address) -> bool {
        match self {
            Self::Nothing => false,
            Self::One(one) => address == one,
            Self::Prefix(owner, prefix) => {
                address.owner == *owner && address.reference.as_str().starts_with(prefix)
            }
            Self::All => true,
        }
    }
}

/// One step of a commit.
#[derive(Clone, Debug)]
pub enum Change {
    /// Stores an entry, in place of any that is there.
    Put(Address, Sealed),
    /// Removes an entry.
    Remove(Address),
}

/// What a lock is for. No two scopes wait for each other, or for an [`Edit`].
#[derive(Clone, Copy, Debug)]
pub enum LockScope<'a> {
    /// Making or changing the vault's key.
    Key,
    /// One reference, on behalf of the vault's user.
    Reference(&'a Address),
}

/// Keeps one vault's ciphertext for many processes. It never sees a key or a secret.
///
/// What it cannot read is `ErrorCode::Vault` or `ErrorCode::NewerFormat`, and is never written over.
#[async_trait]
pub trait CiphertextStore: Send + Sync + 'static {
    /// What messages call it, such as its path in backticks.
    fn describe(&self) -> String;

    /// The last commit, or `None` before the first. It waits for no edit, and creates nothing.
    async fn read(&self, selection: Selection<'_>) -> Result<Option<Contents>>;

    /// Waits until no other edit is open, in any process, and opens one.
    async fn edit(&self) -> Result<Box<dyn Edit>>;

    /// Waits for a lock, on the terms of `CredentialStore::lock`.
    async fn lock(&self, scope: LockScope<'_>) -> Result<CredentialLock>;
}

/// The sole right to change a store, like a transaction. Dropping it changes nothing.
#[async_trait]
pub trait Edit: Send {
    /// The last commit, or `None` before the first.
    async fn read(&mut self, selection: Selection<'_>) -> Result<Option<Contents>>;

    /// Records `key` and makes the changes, all or none, durably.
    async fn commit(self: Box<Self>, key: KeyId, changes: Vec<Change>) -> Result<()>;
}
