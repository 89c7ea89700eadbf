//! What the vault asks of the place that keeps its ciphertext.

use std::collections::BTreeMap;

use kitbag_core::{CredentialRef, OwnerId, Result};
use kitbag_ports::{CredentialLock, SecretVersion, async_trait};

use crate::KeyId;

/// Where one secret is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    /// The secret's owner.
    pub owner: OwnerId,
    /// Which of the owner's secrets it is.
    pub reference: CredentialRef,
}

impl Address {
    /// The address of `owner`'s `reference`.
    pub fn new(owner: &OwnerId, reference: &CredentialRef) -> Self {
        Self { owner: owner.clone(), reference: reference.clone() }
    }

    /// A unique encoding of the address. Neither part can hold a NUL, so the separator is unambiguous.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        format!("{}\0{}", self.owner, self.reference).into_bytes()
    }
}

/// One secret, encrypted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sealed {
    /// The version, which identifies the write that stored this secret.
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
    /// No entries. Only whether the vault exists and the id of its key are read.
    Nothing,
    /// The entry at this address.
    One(&'a Address),
    /// The entries of this owner whose references start with this text.
    Prefix(&'a OwnerId, &'a str),
    /// All entries of every owner.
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
    /// One reference, locked for a caller of `CredentialStore::lock`.
    Reference(&'a Address),
}

/// Keeps one vault's ciphertext for many processes. It never sees a key or a secret.
///
/// Stored data that cannot be read is reported as `ErrorCode::Vault` or `ErrorCode::NewerFormat`, and is never
/// overwritten.
#[async_trait]
pub trait CiphertextStore: Send + Sync + 'static {
    /// The name of this store in messages, such as its path in backticks.
    fn describe(&self) -> String;

    /// The last commit, or `None` before the first. It waits for no edit, and creates nothing.
    async fn read(&self, selection: Selection<'_>) -> Result<Option<Contents>>;

    /// Waits until no other edit is open, in any process, and opens one.
    async fn edit(&self) -> Result<Box<dyn Edit>>;

    /// Waits for a lock, on the terms of `CredentialStore::lock`.
    async fn lock(&self, scope: LockScope<'_>) -> Result<CredentialLock>;
}

/// The exclusive right to change a store, like a transaction. Dropping it without a commit changes nothing.
#[async_trait]
pub trait Edit: Send {
    /// The last commit, or `None` before the first.
    async fn read(&mut self, selection: Selection<'_>) -> Result<Option<Contents>>;

    /// Records `key` and makes the changes, all or none, durably.
    async fn commit(self: Box<Self>, key: KeyId, changes: Vec<Change>) -> Result<()>;
}
