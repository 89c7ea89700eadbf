//! Changing the key, with a fault at each step.

use std::sync::{
    Arc,
    atomic::{AtomicIsize, Ordering::SeqCst},
};

use kitbag_core::{Error, ErrorCode, OwnerId, Result};
use kitbag_ports::{CredentialLock, CredentialStore, async_trait};
use kitbag_vault::{
    Change, CiphertextStore, Contents, Edit, ExplicitKey, FileStore, KeyFile, KeyId, KeySource, LockScope,
    Selection, Vault, VaultKey,
};

use crate::{Home, at, get, set, some_key};

/// Counts down before and after each write. From zero on every step fails, as if the process had died there.
#[derive(Clone)]
struct Fuse(Arc<AtomicIsize>);

impl Fuse {
    fn new(steps: isize) -> Self {
        Self(Arc::new(steps.into()))
    }

    fn burn(&self) -> Result<()> {
        if self.0.fetch_sub(1, SeqCst) > 0 { Ok(()) } else { Err(Error::new(ErrorCode::Io, "crashed")) }
    }

    async fn around(&self, write: impl Future<Output = Result<()>>) -> Result<()> {
        self.burn()?;
        write.await?;
        self.burn()
    }

    fn vault(&self, home: &Home) -> Vault {
        let store = FileStore::new(home.path("vault"));
        Vault::new(Faulty(home.key_file(), self.clone()), Faulty(store, self.clone()))
    }
}

struct Faulty<T>(T, Fuse);

#[async_trait]
impl KeySource for Faulty<KeyFile> {
    fn describe(&self) -> String {
        self.0.describe()
    }

    async fn read(&self) -> Result<Vec<VaultKey>> {
        self.0.read().await
    }

    async fn write(&self, keys: &[VaultKey]) -> Result<()> {
        self.1.around(self.0.write(keys)).await
    }
}

#[async_trait]
impl CiphertextStore for Faulty<FileStore> {
    fn describe(&self) -> String {
        self.0.describe()
    }

    async fn read(&self, selection: Selection<'_>) -> Result<Option<Contents>> {
        self.0.read(selection).await
    }

    async fn edit(&self) -> Result<Box<dyn Edit>> {
        Ok(Box::new(Faulty(self.0.edit().await?, self.1.clone())))
    }

    async fn lock(&self, scope: LockScope<'_>) -> Result<CredentialLock> {
        self.0.lock(scope).await
    }
}

#[async_trait]
impl Edit for Faulty<Box<dyn Edit>> {
    async fn read(&mut self, selection: Selection<'_>) -> Result<Option<Contents>> {
        self.0.read(selection).await
    }

    async fn commit(self: Box<Self>, key: KeyId, changes: Vec<Change>) -> Result<()> {
        self.1.around(self.0.commit(key, changes)).await
    }
}

#[tokio::test]
async fn rotations_that_stop_at_any_two_steps_lose_nothing() {
    for (first, second) in (0..=6).flat_map(|first| (0..=6).map(move |second| (first, second))) {
        let home = Home::filled().await;
        for steps in [first, second] {
            assert_eq!(Fuse::new(steps).vault(&home).rotate().await.is_ok(), steps == 6);
            assert_eq!(get(&home.vault(), "a").await.unwrap(), "alpha");
        }
        assert_eq!(home.vault().rotate().await, Ok(2));
        assert_eq!(home.key_file().read().await.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_first_write_that_stops_at_any_step_can_be_repeated() {
    for steps in 0..=6 {
        let home = Home::new();
        assert_eq!(set(&Fuse::new(steps).vault(&home), "a", "one").await.is_ok(), steps == 6);
        set(&home.vault(), "a", "two").await.unwrap();
        assert_eq!(get(&home.vault(), "a").await.unwrap(), "two");
    }
}

#[tokio::test]
async fn a_move_that_stops_at_any_step_can_be_repeated() {
    for steps in 0..=4 {
        let (home, fuse) = (Home::filled().await, Fuse::new(steps));
        let new = KeyFile::new(home.path("new"));
        assert_eq!(fuse.vault(&home).rekey(Faulty(new.clone(), fuse.clone())).await.is_ok(), steps == 4);
        home.vault().rekey(new.clone()).await.unwrap();
        assert_eq!(get(&home.vault_with(new), "b").await.unwrap(), "beta");
        assert!(get(&home.vault(), "b").await.is_err());
    }
}

#[tokio::test]
async fn a_rotation_retires_the_old_key_and_keeps_versions() {
    let home = Home::filled().await;
    let (vault, old) = (home.vault(), home.key_file().read().await.unwrap().remove(0));
    let version = set(&vault, "a", "one").await.unwrap();
    home.vault().rotate().await.unwrap();
    vault.compare_and_swap(&OwnerId::local(), &at("a"), Some(version), &"two".into()).await.unwrap();
    assert!(get(&home.vault_with(ExplicitKey::new(old)), "b").await.is_err());
}

#[tokio::test]
async fn an_explicit_key_can_be_moved_to_but_not_rotated() {
    let home = Home::filled().await;
    let vault = home.vault().rekey(some_key()).await.unwrap();
    let before = home.bytes();
    assert_eq!(vault.rotate().await.unwrap_err().code(), ErrorCode::Unsupported);
    assert_eq!(home.bytes(), before);
    assert_eq!(get(&vault, "a").await.unwrap(), "alpha");
}
