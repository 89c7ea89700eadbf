//! The vault on real files, with real processes, and with faults below it.

#![allow(clippy::unwrap_used)]

mod damage;
mod keys;
mod processes;
mod rotation;

use std::{
    fs,
    path::{Path, PathBuf},
};

use kitbag_contract::{CredentialHarness, async_trait};
use kitbag_core::{CredentialRef, OwnerId, Result};
use kitbag_ports::{CredentialStore, ExposeSecret, SecretVersion};
use kitbag_vault::{ExplicitKey, FileStore, KeyFile, KeySource, Vault, VaultKey};
use tempfile::TempDir;

kitbag_contract::credential_store_contract!(Home::new());

struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A home whose secrets `a` and `b` are `alpha` and `beta`.
    async fn filled() -> Self {
        let home = Self::new();
        set(&home.vault(), "a", "alpha").await.unwrap();
        set(&home.vault(), "b", "beta").await.unwrap();
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn bytes(&self) -> Vec<u8> {
        fs::read(self.path("vault")).unwrap()
    }

    fn key_file(&self) -> KeyFile {
        KeyFile::new(self.path("key"))
    }

    fn vault(&self) -> Vault {
        vault_in(self.0.path())
    }

    fn vault_with(&self, keys: impl KeySource) -> Vault {
        Vault::new(keys, FileStore::new(self.path("vault")))
    }
}

#[async_trait]
impl CredentialHarness for Home {
    type Store = Vault;

    async fn open(&self) -> Vault {
        self.vault()
    }
}

fn vault_in(folder: &Path) -> Vault {
    Vault::new(KeyFile::new(folder.join("key")), FileStore::new(folder.join("vault")))
}

fn some_key() -> ExplicitKey {
    ExplicitKey::new(VaultKey::generate().unwrap())
}

fn at(reference: &str) -> CredentialRef {
    reference.parse().unwrap()
}

async fn set(vault: &Vault, reference: &str, value: &str) -> Result<SecretVersion> {
    vault.set(&OwnerId::local(), &at(reference), &value.into()).await
}

async fn get(vault: &Vault, reference: &str) -> Result<String> {
    let stored = vault.get(&OwnerId::local(), &at(reference)).await?;
    Ok(stored.expect("the secret is there").secret.expose_secret().to_owned())
}
