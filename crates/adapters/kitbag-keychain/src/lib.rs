//! The key of Kitbag's vault, in the OS keychain: the macOS Keychain, the Windows Credential Manager, or
//! elsewhere the Secret Service.
//!
//! ```
//! use kitbag_keychain::Keychain;
//! use kitbag_vault::{FileStore, Vault};
//!
//! // Nothing is read until a secret is needed.
//! let vault = Vault::new(Keychain::new("/home/ada/.kitbag"), FileStore::new("/home/ada/.kitbag/vault"));
//! ```

#[cfg_attr(any(target_os = "macos", windows), path = "native.rs")]
#[cfg_attr(not(any(target_os = "macos", windows)), path = "secret_service.rs")]
mod platform;

use std::{thread, time::Duration};

use kitbag_core::{Error, ErrorCode, Remedy, Result};
use kitbag_ports::{ExposeSecret, async_trait};
use kitbag_vault::{KeySource, VaultKey};
use tokio::sync::oneshot;

/// How long the keychain gets by default: enough to type a password at its prompt.
const DEFAULT_DEADLINE: Duration = Duration::from_secs(30);

const SERVICE: &str = "kitbag";

/// One entry of the OS keychain, under the service `kitbag`.
#[derive(Clone, Debug)]
pub struct Keychain {
    entry: platform::Entry,
    deadline: Duration,
}

/// Why the keychain did not do as asked.
enum KeychainError {
    /// The machine or the session has no keychain.
    #[cfg_attr(any(target_os = "macos", windows), expect(dead_code, reason = "these always have one"))]
    Absent,
    /// The keychain is locked, or the user dismissed its prompt.
    Locked,
    Other(String),
}

impl Keychain {
    /// The entry of `account`, a stable name that tells one home from the others.
    pub fn new(account: &str) -> Self {
        Self { entry: platform::Entry::new(account), deadline: DEFAULT_DEADLINE }
    }

    /// Sets how long one read or write may take.
    #[must_use]
    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Looks for the Secret Service on the D-Bus at `address`, in place of the session's.
    #[cfg(not(any(target_os = "macos", windows)))]
    #[must_use]
    pub fn on_bus(self, address: &str) -> Self {
        Self { entry: self.entry.on_bus(address), ..self }
    }

    /// Runs `work` on its own thread. It may never end, so it cannot use the blocking pool, which a runtime waits for
    /// at exit. `work` gets a function that says whether its result is still awaited.
    async fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&platform::Entry, &dyn Fn() -> bool) -> Result<T, KeychainError> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        let entry = self.entry.clone();
        let worker = thread::Builder::new().name("keychain".to_owned()).spawn(move || {
            let outcome = work(&entry, &|| !sender.is_closed());
            let _ = sender.send(outcome);
        });
        worker.map_err(|error| KeychainError::Other(error.to_string()))?;
        let answer = tokio::time::timeout(self.deadline, receiver).await.map_err(|_| {
            Error::new(ErrorCode::Vault, format!("the OS keychain did not answer in {:?}", self.deadline))
                .with_remedy_in(Remedy::UseKeyFile, |step| {
                    format!("unlock it or answer its prompt; to do without it, {step}")
                })
        })?;
        Ok(answer.map_err(|_| KeychainError::Other("its client gave no answer".to_owned()))??)
    }
}

#[async_trait]
impl KeySource for Keychain {
    fn may_prompt(&self) -> bool {
        true
    }

    fn describe(&self) -> String {
        "the OS keychain".to_owned()
    }

    async fn read(&self) -> Result<Vec<VaultKey>> {
        let Some(bytes) = self.ask(|entry, _| entry.read()).await? else { return Ok(Vec::new()) };
        VaultKey::split(&String::from_utf8_lossy(&bytes)).map_err(|error| {
            error.context(format_args!("the OS keychain's entry `{SERVICE}`")).with_hint(
                "restore the entry; or delete it, move the vault away and connect your tools again",
            )
        })
    }

    async fn write(&self, keys: &[VaultKey]) -> Result<()> {
        let text = VaultKey::join(keys);
        self.ask(move |entry, is_awaited| entry.write(text.expose_secret().as_bytes(), is_awaited)).await
    }
}

impl From<KeychainError> for Error {
    fn from(error: KeychainError) -> Self {
        let (message, first_try) = match error {
            KeychainError::Absent => ("there is no OS keychain to keep the vault's key".to_owned(), None),
            KeychainError::Locked => {
                ("the OS keychain is locked".to_owned(), Some("unlock it and try again"))
            }
            KeychainError::Other(cause) => {
                (format!("the OS keychain failed: {cause}"), Some("check that it runs and is unlocked"))
            }
        };
        Self::new(ErrorCode::Vault, message).with_remedy_in(Remedy::UseKeyFile, |step| match first_try {
            Some(first_try) => format!("{first_try}; to do without it, {step}"),
            None => step.to_string(),
        })
    }
}
