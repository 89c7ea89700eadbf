//! Changes a vault's key, and reports on its health.

use std::{slice, sync::Arc};

use kitbag_core::{Error, ErrorCode, Remedy, Result};

use crate::{Change, Contents, KeySource, Selection, Vault, VaultKey, cipher, key_cache::KeyCache};

/// What [`Vault::check`] found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Health {
    /// Whether a secret was ever stored.
    pub exists: bool,
    /// How many secrets it holds, of all owners.
    pub entries: usize,
    /// Why not all of them open: a key that is wrong, missing or out of reach, or a damaged entry.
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

    /// Seals every secret with a new key, which takes the old one's place in the source. It gives the
    /// number of secrets. Their versions stay, and other processes go on working.
    ///
    /// The source holds both keys until the vault names the new one, so a crash at any step loses nothing.
    /// After one, rotate again to retire the old key.
    pub async fn rotate(&self) -> Result<usize> {
        let vault = self.clone();
        self.changing_key(async move {
            let id = vault.sealed_with().await?.ok_or_else(|| vault.absent())?;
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

    /// Seals every secret with the key of `keys`, which gets a new one if it has none, and gives the vault
    /// to use from then on. The old source is left as it is.
    ///
    /// After a crash one of the two sources opens the vault, and the same call finishes the move. Without
    /// a vault there is nothing to move, and no key is made.
    pub async fn rekey(&self, keys: impl KeySource) -> Result<Self> {
        let (from, to) = (self.clone(), Self { keys: Arc::new(KeyCache::new(keys)), ..self.clone() });
        self.changing_key(async move {
            let Some(id) = from.sealed_with().await? else { return Ok(to) };
            let name = from.store.describe();
            match from.keys.find(id, &name).await {
                Ok(old) => from.reseal(&old, &to.keys.newest_or_new().await?).await.map(|_| to),
                Err(error) => to.keys.find(id, &name).await.map(|_| to).map_err(|_| error),
            }
        })
        .await
    }

    /// A copy of every secret, sealed with the key of `keys`, for another store. The vault is left as it
    /// is, and its own key is read only if `keys` lacks it. Without secrets it is `None`, and needs no key.
    pub async fn sealed_for(&self, keys: impl KeySource) -> Result<Option<Contents>> {
        let contents = self.store.read(Selection::All).await?.filter(|it| !it.entries.is_empty());
        let Some(mut contents) = contents else { return Ok(None) };
        let (keys, name) = (KeyCache::new(keys), self.store.describe());
        let new = keys.newest_or_new().await?;
        let old = match keys.find(contents.key, &name).await {
            Ok(old) => old,
            Err(_) => self.keys.find(contents.key, &name).await?,
        };
        for (address, sealed) in &mut contents.entries {
            *sealed = cipher::seal(&new, address, sealed.version, &cipher::open(&old, address, sealed)?)?;
        }
        Ok(Some(Contents { key: new.id(), ..contents }))
    }

    async fn reseal(&self, old: &VaultKey, new: &VaultKey) -> Result<usize> {
        let mut edit = self.store.edit().await?;
        let contents = edit.read(Selection::All).await?.ok_or_else(|| self.absent())?;
        let count = contents.secrets();
        let changes = contents.entries.into_iter().map(|(address, sealed)| {
            let sealed = cipher::seal(new, &address, sealed.version, &cipher::open(old, &address, &sealed)?)?;
            Ok(Change::Put(address, sealed))
        });
        edit.commit(new.id(), changes.collect::<Result<_>>()?).await.map(|()| count)
    }

    fn absent(&self) -> Error {
        Error::new(ErrorCode::Vault, format!("there is no vault at {} yet", self.store.describe()))
            .with_remedy(Remedy::CreateVault)
    }
}
