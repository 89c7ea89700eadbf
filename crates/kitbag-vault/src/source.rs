//! Where the vault's key comes from.

use std::{slice, sync::Arc};

use kitbag_core::{Error, ErrorCode, Remedy, Result};
use kitbag_ports::async_trait;

use crate::VaultKey;

/// Keeps the key of one vault. During a rotation it keeps several, the newest first.
///
/// An implementation must never put a key in an error. The vault makes only one write at a time, across processes.
#[async_trait]
pub trait KeySource: Send + Sync + 'static {
    /// The name of this source in messages, such as "the OS keychain".
    fn describe(&self) -> String;

    /// The keys. The list is empty only if there certainly is no key: a source that cannot tell returns an error.
    async fn read(&self) -> Result<Vec<VaultKey>>;

    /// Whether reading the source can show the user a prompt. Such a source is not read until a secret is stored.
    fn may_prompt(&self) -> bool {
        false
    }

    /// Replaces the keys, wholly and durably. By default a source cannot be written.
    async fn write(&self, _keys: &[VaultKey]) -> Result<()> {
        Err(Error::new(ErrorCode::Unsupported, format!("Kitbag cannot change {}", self.describe()))
            .with_remedy(Remedy::MoveVaultToNewKey))
    }

    /// Stores a key after `read` found none. If the source can detect a key that was stored since, it refuses to
    /// replace it.
    async fn write_first(&self, key: &VaultKey) -> Result<()> {
        self.write(slice::from_ref(key)).await
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl<S: KeySource + ?Sized> KeySource for Arc<S> {
    fn may_prompt(&self) -> bool {
        (**self).may_prompt()
    }

    fn describe(&self) -> String {
        (**self).describe()
    }

    async fn read(&self) -> Result<Vec<VaultKey>> {
        (**self).read().await
    }

    async fn write(&self, keys: &[VaultKey]) -> Result<()> {
        (**self).write(keys).await
    }

    async fn write_first(&self, key: &VaultKey) -> Result<()> {
        (**self).write_first(key).await
    }
}

/// A key that the host was given, as in an environment variable.
#[derive(Clone, Debug)]
pub struct ExplicitKey {
    key: VaultKey,
    name: String,
}

impl ExplicitKey {
    /// A source that always has `key`.
    pub fn new(key: VaultKey) -> Self {
        Self { key, name: "the explicit key".to_owned() }
    }

    /// Sets the name of this source in messages, such as the name of its variable.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }
}

#[async_trait]
impl KeySource for ExplicitKey {
    fn describe(&self) -> String {
        self.name.clone()
    }

    async fn read(&self) -> Result<Vec<VaultKey>> {
        Ok(vec![self.key.clone()])
    }
}
