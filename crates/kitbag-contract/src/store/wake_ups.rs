//! What the `WakeUps` of a store have to do.

use kitbag_core::{JsonText, OwnerId};
use kitbag_ports::{
    RecordStore, Shelf, Timestamp, Write,
    wake::{Job, WakeUp, WakeUps},
};

use super::StoreHarness;
use crate::run::id;

fn port(store: &impl RecordStore) -> &dyn WakeUps {
    store.wake_ups().expect("the store has wake-ups")
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).expect("it is in range")
}

fn wake(run: &str, second: i64) -> Write {
    Job::Run(id(run)).wake_at(at(second)).expect("it encodes")
}

async fn earliest(store: &impl RecordStore) -> Vec<(String, i64)> {
    let found = port(store).earliest().await.expect("it reads").into_iter();
    let second = |key: &str| WakeUp::time_of(key).expect("the key is a wake-up's").as_second();
    let mut found: Vec<_> = found.map(|(owner, key)| (owner.to_string(), second(&key))).collect();
    found.sort();
    found
}

/// An owner's other shelves, and owners whose names start alike, make no difference.
pub async fn the_earliest_wake_up_of_each_owner_is_found_through_every_handle(harness: impl StoreHarness) {
    let (writer, reader) = (harness.open().await, harness.open().await);
    assert_eq!(earliest(&reader).await, []);
    let other =
        |shelf| Write::Set { shelf: Shelf(shelf), key: "0".to_owned(), value: JsonText::parse("1").ok() };
    for (owner, writes) in [
        ("a", vec![other("aaa"), wake("x", 1000), wake("y", 999), other("zzz")]),
        ("a-b", vec![wake("x", 2_000_000_000)]),
        ("ab", vec![other("aaa"), other("zzz")]),
        ("b", vec![wake("x", 5)]),
    ] {
        writer.write(&id(owner), writes).await.expect("it writes");
    }
    let named =
        |all: &[(&str, i64)]| Vec::from_iter(all.iter().map(|&(owner, time)| (owner.to_owned(), time)));
    assert_eq!(earliest(&reader).await, named(&[("a", 999), ("a-b", 2_000_000_000), ("b", 5)]));

    writer.write(&id("a"), vec![Job::Run(id("y")).cancel_wake_at(at(999))]).await.expect("it writes");
    writer.write(&id("b"), vec![Job::Run(id("x")).cancel_wake_at(at(5))]).await.expect("it writes");
    assert_eq!(earliest(&reader).await, named(&[("a", 1000), ("a-b", 2_000_000_000)]));
}

/// A run is never woken for a change that was not made.
pub async fn a_wake_up_is_written_with_its_batch_or_not_at_all(harness: impl StoreHarness) {
    let store = harness.open().await;
    let stale = Write::Swap {
        shelf: Shelf("runs"),
        key: "x".to_owned(),
        expected: JsonText::parse("1").ok(),
        value: None,
    };
    assert!(store.write(&OwnerId::local(), vec![wake("x", 1), stale]).await.is_err());
    assert_eq!(earliest(&store).await, []);
}

/// A worker looks, and then waits. What another process writes between the two must not be missed.
pub async fn a_waiting_worker_hears_of_each_new_wake_up(harness: impl StoreHarness) {
    let (writer, worker, owner) = (harness.open().await, harness.open().await, OwnerId::local());
    for second in [3, 2, 1] {
        writer.write(&owner, vec![wake("x", second)]).await.expect("it writes");
        port(&worker).written().await;
        assert_eq!(earliest(&worker).await, [(owner.to_string(), second)]);
    }
}
