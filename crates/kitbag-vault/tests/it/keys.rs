//! How keys are written down, and when they are read.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use kitbag_core::{Error, ErrorCode, OwnerId, Result};
use kitbag_ports::{CredentialStore, ExposeSecret, async_trait};
use kitbag_vault::{Health, KeyFile, KeySource, Vault, VaultKey};
use tokio::task::JoinSet;

use crate::{Home, at, get, set};

/// Counts reads, and fails the first few.
struct Counted {
    file: KeyFile,
    reads: Arc<AtomicUsize>,
    failures: usize,
}

#[async_trait]
impl KeySource for Counted {
    fn describe(&self) -> String {
        self.file.describe()
    }

    async fn read(&self) -> Result<Vec<VaultKey>> {
        if self.reads.fetch_add(1, SeqCst) < self.failures {
            return Err(Error::new(ErrorCode::Vault, "locked"));
        }
        self.file.read().await
    }
}

fn counted(home: &Home, failures: usize) -> (Vault, Arc<AtomicUsize>) {
    let reads = Arc::<AtomicUsize>::default();
    (home.vault_with(Counted { file: home.key_file(), reads: reads.clone(), failures }), reads)
}

#[tokio::test]
async fn ten_tools_cost_one_read_and_a_rotation_one_more() {
    let home = Home::filled().await;
    let (vault, reads) = counted(&home, 0);
    for expected in [1, 2] {
        let tools = (0..10).map(|_| vault.clone()).map(|vault| async move { get(&vault, "a").await });
        assert_eq!(tools.collect::<JoinSet<_>>().join_all().await, vec![Ok("alpha".to_owned()); 10]);
        set(&vault, "c", &"t".repeat(4096)).await.unwrap();
        assert_eq!(reads.load(SeqCst), expected);
        home.vault().rotate().await.unwrap();
    }
}

#[tokio::test]
async fn a_failed_read_is_not_remembered() {
    let home = Home::filled().await;
    let (vault, _) = counted(&home, 1);
    assert_eq!(get(&vault, "a").await.unwrap_err().message(), "locked");
    assert_eq!(get(&vault, "a").await.unwrap(), "alpha");
}

/// A key source whose reads wait for a permit, and then fail.
struct Stuck(tokio::sync::Semaphore);

#[async_trait]
impl KeySource for Stuck {
    fn describe(&self) -> String {
        "the stuck source".to_owned()
    }

    async fn read(&self) -> Result<Vec<VaultKey>> {
        self.0.acquire().await.unwrap().forget();
        Err(Error::new(ErrorCode::Vault, "no answer"))
    }
}

#[tokio::test(start_paused = true)]
async fn a_source_that_hangs_stops_no_deletion_and_fails_all_who_wait_at_once() {
    let home = Home::filled().await;
    let source = Arc::new(Stuck(tokio::sync::Semaphore::new(0)));
    let vault = home.vault_with(source.clone());
    let tools = (0..10).map(|_| vault.clone()).map(|vault| async move { set(&vault, "a", "new").await });
    let tools: JoinSet<_> = tools.collect();
    // Paused time moves on only when every task waits.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    vault.delete(&OwnerId::local(), &at("b")).await.unwrap();
    source.0.add_permits(1);
    assert_eq!(tools.join_all().await, vec![Err(Error::new(ErrorCode::Vault, "no answer")); 10]);
}

#[tokio::test]
async fn what_opens_no_secret_reads_no_key_and_makes_no_vault() {
    let (empty, owner) = (Home::new(), OwnerId::local());
    for home in [&empty, &Home::filled().await] {
        let (vault, reads) = counted(home, 0);
        assert!(vault.get(&owner, &at("absent")).await.unwrap().is_none());
        vault.list(&owner, "").await.unwrap();
        vault.delete(&owner, &at("a")).await.unwrap();
        drop(vault.lock(&owner, &at("a")).await.unwrap());
        assert_eq!(reads.load(SeqCst), 0);
    }
    assert_eq!(empty.vault().check().await, Ok(Health::default()));
    assert!(!empty.path("vault").exists() && !empty.path("key").exists());
}

#[tokio::test]
async fn a_key_file_reads_as_any_shell_writes_it() {
    let (home, key) = (Home::new(), VaultKey::generate().unwrap());
    let hex = key.to_hex().expose_secret().to_owned();
    let windows = format!("\u{feff}{}\r\n", hex.to_uppercase());
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let (little, big) = (utf16(u16::to_le_bytes), utf16(u16::to_be_bytes));
    for bytes in [format!("{hex}\n").into_bytes(), hex.into_bytes(), windows.into_bytes(), little, big] {
        fs::write(home.path("key"), bytes).unwrap();
        let keys = home.key_file().read().await.unwrap();
        assert_eq!(keys.iter().map(VaultKey::id).collect::<Vec<_>>(), [key.id()]);
    }
}

#[tokio::test]
async fn a_malformed_key_is_neither_shown_nor_overwritten() {
    let home = Home::new();
    for text in ["", "abcdef", &"abcdefgh".repeat(8), &"abcdef".repeat(999), &"é".repeat(64)] {
        fs::write(home.path("key"), text).unwrap();
        for error in [text.parse::<VaultKey>().unwrap_err(), set(&home.vault(), "a", "x").await.unwrap_err()]
        {
            assert!(error.message().contains("64 hex digits") && !format!("{error:?}").contains("abcdef"));
        }
        assert!(KeyFile::create(home.path("key")).await.unwrap_err().message().ends_with("already exists"));
        assert_eq!(fs::read_to_string(home.path("key")).unwrap(), text);
    }
}
