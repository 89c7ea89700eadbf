//! Asks a key source as seldom as possible, since asking can show the user a prompt.

use std::sync::atomic::{AtomicU64, Ordering};

use kitbag_core::{Error, ErrorCode, Result};
use tokio::sync::Mutex;

use crate::{KeyId, KeySource, VaultKey};

pub(crate) struct KeyCache {
    pub(crate) source: Box<dyn KeySource>,
    state: Mutex<State>,
    failures: AtomicU64,
}

#[derive(Default)]
struct State {
    keys: Vec<VaultKey>,
    last_failure: Option<Error>,
}

impl KeyCache {
    pub(crate) fn new(source: impl KeySource) -> Self {
        Self { source: Box::new(source), state: Mutex::default(), failures: AtomicU64::new(0) }
    }

    /// The key with this `id`. The source is read only if the key is not cached. `vault` names the vault in errors.
    pub(crate) async fn find(&self, id: KeyId, vault: &str) -> Result<VaultKey> {
        let failures = self.failures.load(Ordering::Relaxed);
        let mut state = self.state.lock().await;
        if let Some(key) = state.keys.iter().find(|key| key.id() == id) {
            return Ok(key.clone());
        }
        // Callers who queued behind a read share its failure, or each would wait out a deadline in turn.
        if self.failures.load(Ordering::Relaxed) != failures
            && let Some(error) = &state.last_failure
        {
            return Err(error.clone());
        }
        state.keys = self.source.read().await.inspect_err(|error| {
            state.last_failure = Some(error.clone());
            self.failures.fetch_add(1, Ordering::Relaxed);
        })?;
        self.choose(&state.keys, id, vault)
    }

    /// The key with this `id` among the `keys` that the source returned.
    pub(crate) fn choose(&self, keys: &[VaultKey], id: KeyId, vault: &str) -> Result<VaultKey> {
        keys.iter().find(|key| key.id() == id).cloned().ok_or_else(|| {
            let source = self.source.describe();
            let (message, remedy) = if keys.is_empty() {
                (format!("the vault {vault} exists, but {source} has no key for it"), "restore its key")
            } else {
                (format!("{source} does not open the vault {vault}"), "give the key that it is sealed with")
            };
            Error::new(ErrorCode::Vault, message).with_hint(format!(
                "{remedy}; if that is lost, move the vault away and connect your tools again"
            ))
        })
    }

    /// The source's newest key, which is generated if there is none. The caller must hold the key lock.
    pub(crate) async fn newest_or_new(&self) -> Result<VaultKey> {
        let mut state = self.state.lock().await;
        state.keys = self.source.read().await?;
        if let Some(key) = state.keys.first() {
            return Ok(key.clone());
        }
        let key = VaultKey::generate()?;
        self.source.write_first(&key).await?;
        state.keys.push(key.clone());
        Ok(key)
    }

    pub(crate) async fn remember(&self, key: VaultKey) {
        self.state.lock().await.keys = vec![key];
    }
}
