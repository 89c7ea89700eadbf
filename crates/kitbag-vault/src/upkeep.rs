//! Rotates a vault's key, moves its secrets to another key source, and reports on its health.

use std::{collections::BTreeMap, slice, sync::Arc};

use kitbag_core::{Error, ErrorCode, Remedy, Result};
use kitbag_ports::{CredentialLock, StoredSecret};

use crate::{
    Address, Change, Contents, KeySource, LockScope, Sealed, Selection, Vault, VaultKey, cipher,
    key_cache::KeyCache,
};

/// A whole vault, decrypted.
pub type Secrets = BTreeMap<Address, StoredSecret>;

/// What [`Vault::check`] found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Health {
    /// Whether a secret was ever stored.
    pub exists: bool,
    /// How many secrets it holds, of all owners.
    pub entries: usize,
    /// Why some secret cannot be opened: a key that is wrong, missing or out of reach, or a damaged entry.
    pub problem: Option<Error>,
}

impl Vault {
    /// Opens every entry, and changes nothing. A vault that cannot be read at all is an error.
    pub async fn check(&self) -> Result<Health> {
        loop {
            let Some(contents) = self.store.read(Selection::All).await? else { return Ok(Health::default()) };
            let problem = match self.key(contents.key).await {
                Ok(Some(key)) => {
                    contents.entries.iter().find_map(|(at, sealed)| cipher::open(&key, at, sealed).err())
                }
                Ok(None) => continue,
                Err(error) => Some(error),
            };
            return Ok(Health { exists: true, entries: contents.secrets(), problem });
        }
    }

    /// Seals every secret with a new key, which replaces the old key in the source. Returns the number of secrets.
    /// Their versions do not change, and other processes keep working.
    ///
    /// The source holds both keys until the vault names the new one, so a crash at any step loses nothing. After a
    /// crash, rotate again to retire the old key.
    pub async fn rotate(&self) -> Result<usize> {
        let vault = self.clone();
        self.with_key_lock(async move {
            let id = vault.sealed_with().await?.ok_or_else(|| vault.no_vault())?;
            let source = &vault.keys.source;
            let old = vault.keys.choose(&source.read().await?, id, &vault.store.describe())?;
            let new = VaultKey::generate()?;
            source.write(&[new.clone(), old.clone()]).await?;
            let entries = vault.reseal(&old, &new).await?;
            vault.keys.remember(new.clone()).await;
            source.write(slice::from_ref(&new)).await?;
            Ok(entries)
        })
        .await
    }

    /// Seals every secret with the key of the source `keys`, generating one if that source is empty. Returns the vault
    /// to use from then on. The old source is left as it is.
    ///
    /// After a crash one of the two sources opens the vault, and the same call finishes the move. Without
    /// a vault there is nothing to move, and no key is made.
    pub async fn rekey(&self, keys: impl KeySource) -> Result<Self> {
        let (from, to) = (self.clone(), Self { keys: Arc::new(KeyCache::new(keys)), ..self.clone() });
        self.with_key_lock(async move {
            let Some(id) = from.sealed_with().await? else { return Ok(to) };
            let name = from.store.describe();
            match from.keys.find(id, &name).await {
                Ok(old) => from.reseal(&old, &to.keys.newest_or_new().await?).await.map(|_| to),
                Err(error) => to.keys.find(id, &name).await.map(|_| to).map_err(|_| error),
            }
        })
        .await
    }

    /// Opens every entry of `contents`, which were read from this vault's store, for a backup or another vault.
    /// Without entries it needs no key.
    #[doc(hidden)]
    pub async fn open_all(&self, contents: &Contents) -> Result<Secrets> {
        if contents.entries.is_empty() {
            return Ok(Secrets::new());
        }
        let key = self.key(contents.key).await?.ok_or_else(|| {
            Error::new(ErrorCode::Conflict, "the vault's key was rotated meanwhile").with_hint("try again")
        })?;
        let open = |(address, sealed): (&Address, &Sealed)| {
            Ok((address.clone(), StoredSecret::new(cipher::open(&key, address, sealed)?, sealed.version)))
        };
        contents.entries.iter().map(open).collect()
    }

    /// Seals `secrets` with this vault's newest key, which is generated if there is none, and stores no secret. The key
    /// cannot be rotated while the returned lock is held, so hold it until the contents are in place.
    #[doc(hidden)]
    pub async fn seal_all(&self, secrets: &Secrets) -> Result<(Contents, CredentialLock)> {
        let lock = self.store.lock(LockScope::Key).await?;
        let key = self.keys.newest_or_new().await?;
        let seal = |(address, stored): (&Address, &StoredSecret)| {
            Ok((address.clone(), cipher::seal(&key, address, stored.version, &stored.secret)?))
        };
        Ok((Contents { key: key.id(), entries: secrets.iter().map(seal).collect::<Result<_>>()? }, lock))
    }

    async fn reseal(&self, old: &VaultKey, new: &VaultKey) -> Result<usize> {
        let mut edit = self.store.edit().await?;
        let contents = edit.read(Selection::All).await?.ok_or_else(|| self.no_vault())?;
        let count = contents.secrets();
        let changes = contents.entries.into_iter().map(|(address, sealed)| {
            let sealed = cipher::seal(new, &address, sealed.version, &cipher::open(old, &address, &sealed)?)?;
            Ok(Change::Put(address, sealed))
        });
        edit.commit(new.id(), changes.collect::<Result<_>>()?).await.map(|()| count)
    }

    fn no_vault(&self) -> Error {
        Error::new(ErrorCode::Vault, format!("there is no vault at {} yet", self.store.describe()))
            .with_remedy(Remedy::CreateVault)
    }
}
