//! The keychain on a real Secret Service, and where that is absent, locked or silent.

#![cfg(all(unix, not(target_os = "macos")))]
#![allow(clippy::unwrap_used)]

mod needs_keychain;

use std::time::Duration;

use kitbag_core::{Error, ErrorCode, OwnerId, Result};
use kitbag_keychain::Keychain;
use kitbag_ports::{CredentialStore, SecretVersion};
use kitbag_testkit::TestKeychain;
use kitbag_vault::{FileStore, Vault};
use tempfile::TempDir;

const WITHOUT_KEYCHAIN: &str = "keep the key in a file, or set KITBAG_VAULT_KEY to a generated key";

struct Home {
    service: TestKeychain,
    folder: TempDir,
}

impl Home {
    fn new(service: TestKeychain) -> Self {
        Self { service, folder: TempDir::new().unwrap() }
    }

    fn keychain(&self, account: &str) -> Keychain {
        Keychain::new(account).on_bus(&self.service.address())
    }

    fn vault_with(&self, keychain: Keychain) -> Vault {
        Vault::new(keychain, FileStore::new(self.folder.path().join("vault")))
    }

    fn vault(&self) -> Vault {
        self.vault_with(self.keychain("home"))
    }

    /// Asserts that the first write fails and leaves no vault behind, and returns its error.
    async fn refusal(&self, keychain: Keychain) -> Error {
        let error = set(&self.vault_with(keychain)).await.unwrap_err();
        assert_eq!(error.code(), ErrorCode::Vault);
        assert!(!self.folder.path().join("vault").exists());
        error
    }
}

async fn set(vault: &Vault) -> Result<SecretVersion> {
    vault.set(&OwnerId::local(), &"a".parse()?, &"secret".into()).await
}

#[tokio::test]
async fn without_a_bus_the_error_says_how_to_make_a_key() {
    let home = Home::new(TestKeychain::absent());
    let error = home.refusal(home.keychain("home")).await;
    assert_eq!(error.message(), "there is no OS keychain to keep the vault's key");
    assert_eq!(error.hint(), Some(WITHOUT_KEYCHAIN));
}

#[test]
fn a_keychain_that_hangs_meets_the_deadline_and_lets_the_runtime_end() {
    // The keychain outlives the runtime, so the request is still hanging when the runtime is dropped.
    let home = std::sync::Arc::new(Home::new(TestKeychain::hanging()));
    let held = home.clone();
    let outcome = kitbag_contract::run_case(kitbag_contract::DEADLINE, async move || {
        let error = held.refusal(held.keychain("home").with_deadline(Duration::from_millis(200))).await;
        assert_eq!(error.message(), "the OS keychain did not answer in 200ms");
        assert!(error.hint().unwrap().ends_with(WITHOUT_KEYCHAIN));
    });
    assert_eq!(outcome, Ok(()));
}
