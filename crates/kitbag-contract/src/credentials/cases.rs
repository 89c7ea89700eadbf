//! The cases of the credential suite. Each panics if the store breaks the contract.

use std::{collections::HashSet, sync::Arc, time::Duration};

use kitbag_core::{ErrorCode, OwnerId};
use kitbag_ports::{CredentialStore, ExposeSecret, SecretVersion};
use tokio::{task::JoinSet, time::timeout};

use super::CredentialHarness;
use crate::run::id;

/// How long a case waits for a held lock before it concludes that the lock blocks. A slow machine can hide a flaw, but
/// cannot fail a correct store.
const PATIENCE: Duration = Duration::from_millis(100);

fn local() -> OwnerId {
    OwnerId::local()
}

async fn set(store: &impl CredentialStore, reference: &str, value: &str) -> SecretVersion {
    store.set(&local(), &id(reference), &value.into()).await.expect("a secret is stored")
}

async fn get(store: &impl CredentialStore, reference: &str) -> Option<(String, SecretVersion)> {
    let stored = store.get(&local(), &id(reference)).await.expect("the store is read");
    stored.map(|stored| (stored.secret.expose_secret().to_owned(), stored.version))
}

async fn delete(store: &impl CredentialStore, reference: &str) {
    store.delete(&local(), &id(reference)).await.expect("a deletion succeeds");
}

async fn list(store: &impl CredentialStore, prefix: &str) -> Vec<String> {
    let references = store.list(&local(), prefix).await.expect("the store is listed");
    references.iter().map(ToString::to_string).collect()
}

/// Swaps the secret `a`. Returns its new version, or `None` on a conflict.
async fn swap(
    store: &impl CredentialStore,
    expected: Option<SecretVersion>,
    value: &str,
) -> Option<SecretVersion> {
    let outcome = store.compare_and_swap(&local(), &id("a"), expected, &value.into()).await;
    if let Err(error) = &outcome {
        assert_eq!(error.code(), ErrorCode::Conflict, "{error}");
        assert!(!format!("{error:?}").contains("marker"), "an error holds a secret");
    }
    outcome.ok()
}

/// A new store holds nothing, and deleting from it is no error.
pub async fn a_new_store_is_empty(harness: impl CredentialHarness) {
    let store = harness.open().await;
    assert_eq!(get(&store, "a").await, None);
    delete(&store, "a").await;
    assert!(list(&store, "").await.is_empty());
}

/// Empty, long and odd values come back unchanged, after the handle that wrote them is gone.
pub async fn what_is_stored_reads_back_exactly(harness: impl CredentialHarness) {
    for value in ["", " a\r\n", "\0\"\\ é🔑", &"t".repeat(4096), &"long".repeat(16_384)] {
        let version = set(&harness.open().await, "a", value).await;
        assert!(get(&harness.open().await, "a").await == Some((value.to_owned(), version)));
    }
}

/// A handle that has read a secret sees its replacement and its deletion.
pub async fn a_held_handle_sees_the_writes_of_another(harness: impl CredentialHarness) {
    let (reader, writer) = (harness.open().await, harness.open().await);
    for value in ["one", "two"] {
        let version = set(&writer, "a", value).await;
        assert_eq!(get(&reader, "a").await, Some((value.to_owned(), version)));
    }
    delete(&writer, "a").await;
    assert_eq!(get(&reader, "a").await, None);
}

/// A deletion removes one secret, and not the others whose references start with its own.
pub async fn a_deletion_leaves_the_others(harness: impl CredentialHarness) {
    let store = harness.open().await;
    set(&store, "git", "gone").await;
    let version = set(&store, "git/1", "kept").await;
    delete(&store, "git").await;
    assert_eq!(get(&store, "git").await, None);
    assert_eq!(get(&store, "git/1").await, Some(("kept".to_owned(), version)));
}

/// A prefix is plain text, not a pattern, and the order is that of bytes.
pub async fn a_list_has_the_references_with_the_prefix_in_order(harness: impl CredentialHarness) {
    let store = harness.open().await;
    for reference in ["git/2", "zip", "git-a/1", "git/10", "git"] {
        set(&store, reference, "value").await;
    }
    assert_eq!(list(&store, "").await, ["git", "git-a/1", "git/10", "git/2", "zip"]);
    assert_eq!(list(&store, "git/").await, ["git/10", "git/2"]);
    for prefix in ["it", "g_t", "%", "*", "GIT"] {
        assert!(list(&store, prefix).await.is_empty(), "`{prefix}` starts no reference");
    }
}

/// Owners share neither secrets nor locks.
pub async fn owners_share_nothing(harness: impl CredentialHarness) {
    let store = harness.open().await;
    let (other, reference) = (id("local2"), id("a"));
    let version = set(&store, "a", "mine").await;
    assert!(store.get(&other, &reference).await.expect("the store is read").is_none());
    assert_eq!(store.list(&other, "").await, Ok(Vec::new()));
    store.compare_and_swap(&other, &reference, None, &"theirs".into()).await.expect("they have none");
    store.delete(&other, &reference).await.expect("a deletion succeeds");
    assert_eq!(get(&store, "a").await, Some(("mine".to_owned(), version)));
    let _mine = store.lock(&local(), &reference).await.expect("the lock is free");
    let _theirs = store.lock(&other, &reference).await.expect("the lock is free");
}

/// A swap from any version but the stored one conflicts and changes nothing.
pub async fn a_swap_needs_the_stored_version(harness: impl CredentialHarness) {
    let store = harness.open().await;
    assert_eq!(swap(&store, Some(SecretVersion(1)), "marker").await, None);
    let first = swap(&store, None, "marker-1").await.expect("nothing was there");
    assert_eq!(swap(&store, None, "marker").await, None);
    let second = swap(&store, Some(first), "marker-2").await.expect("the version is the stored one");
    assert_eq!(swap(&store, Some(first), "marker").await, None);
    assert_eq!(get(&store, "a").await, Some(("marker-2".to_owned(), second)));
    delete(&store, "a").await;
    assert_eq!(swap(&store, Some(second), "marker").await, None, "a swap revives nothing");
    assert_eq!(get(&store, "a").await, None);
}

/// Each write gets a new version, even for the same value or after a deletion.
pub async fn no_version_comes_twice(harness: impl CredentialHarness) {
    let mut seen = HashSet::new();
    for _ in 0..3 {
        let store = harness.open().await;
        assert!(seen.insert(set(&store, "a", "same").await));
        assert!(seen.insert(set(&store, "a", "same").await));
        delete(&store, "a").await;
    }
}

/// Handles that increment a counter by compare-and-swap lose no update.
pub async fn racing_swaps_lose_nothing(harness: impl CredentialHarness) {
    let mut racers = JoinSet::new();
    for _ in 0..4 {
        let store = harness.open().await;
        racers.spawn(async move {
            let mut wins = 0;
            while wins < 3 {
                let stored = get(&store, "a").await;
                let next = format!("{}+", stored.as_ref().map_or("", |(value, _)| value));
                wins += u8::from(swap(&store, stored.map(|(_, version)| version), &next).await.is_some());
            }
        });
    }
    racers.join_all().await;
    assert_eq!(get(&harness.open().await, "a").await.map(|(value, _)| value.len()), Some(12));
}

/// Tasks that increment a counter under the lock lose no update, whether or not they share a handle.
pub async fn a_lock_keeps_out_other_lockers(harness: impl CredentialHarness) {
    let handles = [Arc::new(harness.open().await), Arc::new(harness.open().await)];
    let mut racers = JoinSet::new();
    for store in handles.iter().cycle().take(6).cloned() {
        racers.spawn(async move {
            let _lock = store.lock(&local(), &id("a")).await.expect("the lock is taken");
            let value = get(&*store, "a").await.map(|(value, _)| value).unwrap_or_default();
            set(&*store, "a", &format!("{value}+")).await;
        });
    }
    racers.join_all().await;
    assert_eq!(get(&*handles[0], "a").await.map(|(value, _)| value.len()), Some(6));
}

/// A held lock stops no read, no write and no other lock, and is not listed.
pub async fn a_lock_stops_nothing_else(harness: impl CredentialHarness) {
    let (holder, other) = (harness.open().await, harness.open().await);
    let _lock = holder.lock(&local(), &id("a")).await.expect("the lock is free");
    assert!(list(&other, "").await.is_empty());
    let version = set(&other, "a", "one").await;
    assert!(swap(&other, Some(version), "two").await.is_some());
    delete(&other, "a").await;
    assert_eq!(get(&other, "a").await, None);
    let _below = other.lock(&local(), &id("a/b")).await.expect("the lock is free");
}

/// A lock outlasts the deletion of its secret, and a wait that is given up never takes it.
pub async fn a_dropped_wait_leaves_no_lock(harness: impl CredentialHarness) {
    let (holder, waiter) = (harness.open().await, harness.open().await);
    let (owner, reference) = (local(), id("a"));
    let lock = holder.lock(&owner, &reference).await.expect("the lock is free");
    set(&holder, "a", "one").await;
    delete(&holder, "a").await;
    for store in [&holder, &waiter] {
        assert!(timeout(PATIENCE, store.lock(&owner, &reference)).await.is_err(), "the lock is held");
    }
    drop(lock);
    for store in [&holder, &waiter] {
        drop(store.lock(&owner, &reference).await.expect("the lock is free"));
    }
}
