//! What a `RecordStore` has to do.

use std::{num::NonZeroU32, sync::Arc};

use kitbag_core::{ErrorCode, JsonText, OwnerId, Result, Revision};
use kitbag_ports::{CatalogStore, PresenceId, RecordStore, Scan, Shelf, Write};
use tokio::task::JoinSet;

use super::StoreHarness;
use crate::run::id;

const SHELF: Shelf = Shelf("log");
/// This name starts with [`SHELF`]'s, which trips a store that joins the parts of its keys carelessly.
const OTHER: Shelf = Shelf("logs");

fn json(text: impl ToString) -> JsonText {
    JsonText::parse(text.to_string()).expect("it is JSON")
}

fn set(key: &str, value: Option<u64>) -> Write {
    Write::Set { shelf: SHELF, key: key.into(), value: value.map(json) }
}

fn swap(key: &str, expected: Option<u64>, value: Option<u64>) -> Write {
    Write::Swap { shelf: SHELF, key: key.into(), expected: expected.map(json), value: value.map(json) }
}

fn append(value: u64) -> Write {
    Write::Append { shelf: SHELF, value: json(value), count: NonZeroU32::MIN }
}

fn numbered(number: u64) -> String {
    format!("{number:020}")
}

async fn attempt(store: &impl RecordStore, writes: impl Into<Vec<Write>>) -> Result<(), ErrorCode> {
    store.write(&OwnerId::local(), writes.into()).await.map_err(|error| error.code())
}

async fn write(store: &impl RecordStore, writes: impl Into<Vec<Write>>) {
    store.write(&OwnerId::local(), writes.into()).await.expect("the write is made");
}

async fn get(store: &impl RecordStore, key: &str) -> Option<JsonText> {
    store.record(&OwnerId::local(), SHELF, key).await.expect("the record is read")
}

async fn scan(store: &impl RecordStore, scan: &Scan) -> Vec<(String, JsonText)> {
    store.records(&OwnerId::local(), SHELF, scan).await.expect("the shelf is read")
}

async fn all(store: &impl RecordStore) -> Vec<(String, JsonText)> {
    scan(store, &Scan::default()).await
}

/// Reads, deletions and empty writes all work before anything has been put.
pub async fn a_new_store_has_no_records(harness: impl StoreHarness) {
    let store = harness.open().await;
    assert_eq!((get(&store, "a").await, all(&store).await), (None, vec![]));
    write(&store, []).await;
    write(&store, [set("a", None), Write::DeleteBefore { shelf: SHELF, key: "z".into() }]).await;
    assert_eq!(all(&store).await, []);
}

/// A record keeps its key order, spaces and numbers. Every handle sees it, and writing it makes no revision.
pub async fn a_record_reads_back_exactly_through_every_handle(harness: impl StoreHarness) {
    let held = harness.open().await;
    assert_eq!(get(&held, "é/🧰").await, None);
    let value = json(r#"{"z": 123456789012345678901234567890,"a":1.10}"#);
    write(
        &harness.open().await,
        [Write::Set { shelf: SHELF, key: "é/🧰".into(), value: Some(value.clone()) }],
    )
    .await;
    assert_eq!(get(&held, "é/🧰").await, Some(value.clone()));
    assert_eq!(all(&harness.open().await).await, [("é/🧰".to_owned(), value)]);
    assert_eq!(held.head(&OwnerId::local()).await, Ok(Revision(0)));
}

/// Every combination of prefix, starting point, direction and limit is compared with a sorted list.
pub async fn a_scan_selects_by_prefix_start_direction_and_limit(harness: impl StoreHarness) {
    const KEYS: [&str; 10] = ["", "B", "a", "a/", "a/1", "a/2", "a/\u{ffff}", "a/\u{10ffff}", "a0", "é"];
    let store = harness.open().await;
    write(&store, KEYS.iter().rev().map(|key| set(key, Some(1))).collect::<Vec<_>>()).await;
    for prefix in ["", "a", "a/", "a/\u{10ffff}", "c"] {
        for after in KEYS.into_iter().chain(["a/15", "b", "🧰"]).map(Some).chain([None]) {
            for (backwards, limit) in [(false, None), (true, None), (false, Some(0)), (true, Some(2))] {
                let mut query = Scan::of(prefix).after(after.map(Into::into));
                (query.backwards, query.limit) = (backwards, limit);
                let mut expected: Vec<_> = KEYS.into_iter().filter(|key| key.starts_with(prefix)).collect();
                expected.retain(|&key| after.is_none_or(|at| if backwards { key < at } else { key > at }));
                if backwards {
                    expected.reverse();
                }
                expected.truncate(limit.unwrap_or(usize::MAX));
                let found: Vec<_> = scan(&store, &query).await.into_iter().map(|(key, _)| key).collect();
                assert_eq!(found, expected, "{query:?}");
            }
        }
    }
}

/// Each write sees the ones before it in its batch, and a swap compares text, not meaning.
pub async fn a_swap_needs_exactly_what_it_expects(harness: impl StoreHarness) {
    let store = harness.open().await;
    write(&store, [swap("a", None, Some(1)), swap("a", Some(1), Some(2))]).await;
    let alike = Write::Swap { shelf: SHELF, key: "a".into(), expected: Some(json("2.0")), value: None };
    for stale in [swap("a", None, Some(3)), swap("a", Some(1), None), swap("b", Some(2), Some(3)), alike] {
        assert_eq!(attempt(&store, [stale]).await, Err(ErrorCode::Conflict));
    }
    assert_eq!(all(&store).await, [("a".to_owned(), json(2))]);
    write(&store, [swap("a", Some(2), None)]).await;
    assert_eq!(get(&store, "a").await, None);
}

/// A conflict or a key that is not allowed undoes the writes before it, and uses up no number.
pub async fn a_failed_batch_changes_nothing(harness: impl StoreHarness) {
    let (store, longest) = (harness.open().await, "k".repeat(1024));
    write(&store, [set(&longest, Some(1))]).await;
    for bad in [swap("b", Some(1), None), set(&"k".repeat(1025), Some(1)), set("a\0b", Some(1))] {
        assert!(attempt(&store, [set(&longest, None), append(7), bad]).await.is_err());
    }
    write(&store, [append(8)]).await;
    assert_eq!(all(&store).await, [(numbered(1), json(8)), (longest, json(1))]);
}

/// A store may put batches that arrive together into one commit. Each still takes effect whole, or not at all.
pub async fn a_failed_batch_undoes_only_itself_among_others(harness: impl StoreHarness) {
    let store = Arc::new(harness.open().await);
    write(&*store, [set("0", Some(0))]).await;
    let mut writers = JoinSet::new();
    for number in 1..=24 {
        let (store, key) = (store.clone(), format!("k{number:02}"));
        writers.spawn(async move {
            let mut writes = vec![append(7), set(&key, Some(1)), swap(&key, Some(1), Some(number))];
            if number % 2 == 0 {
                writes.extend([
                    Write::DeleteBefore { shelf: SHELF, key: "z".into() },
                    swap("0", Some(0), None),
                ]);
            }
            assert_eq!(
                attempt(&*store, writes).await.err(),
                (number % 2 == 0).then_some(ErrorCode::Conflict)
            );
        });
    }
    writers.join_all().await;
    let appended = (1..=12).map(|number| (numbered(number), json(7)));
    let kept = (1..=24).step_by(2).map(|number| (format!("k{number:02}"), json(number)));
    let expected: Vec<_> = [("0".to_owned(), json(0))].into_iter().chain(appended).chain(kept).collect();
    assert_eq!(all(&*store).await, expected);
}

/// No number is used again, even after the shelf has been emptied, or after one record took several numbers.
pub async fn appended_numbers_are_never_used_again(harness: impl StoreHarness) {
    let store = harness.open().await;
    let delete_before = |key| Write::DeleteBefore { shelf: SHELF, key };
    write(&store, [append(7), append(8), delete_before(numbered(2)), delete_before(String::new())]).await;
    assert_eq!(all(&store).await, [(numbered(2), json(8))]);
    write(&store, [delete_before(numbered(9))]).await;
    write(&harness.open().await, [append(9)]).await;
    assert_eq!(all(&store).await, [(numbered(3), json(9))]);
    let five = Write::Append { shelf: SHELF, value: json(10), count: NonZeroU32::MIN.saturating_add(4) };
    write(&store, [five, append(11)]).await;
    assert_eq!(all(&store).await[1..], [(numbered(8), json(10)), (numbered(9), json(11))]);
}

/// Records, appended numbers and deletions each belong to one shelf of one owner.
pub async fn shelves_and_owners_share_no_records(harness: impl StoreHarness) {
    let store = harness.open().await;
    let places = [(OwnerId::local(), SHELF), (OwnerId::local(), OTHER), (id("local2"), SHELF)];
    for (number, (owner, shelf)) in places.iter().enumerate() {
        let clear = Write::DeleteBefore { shelf: *shelf, key: "z".into() };
        let writes =
            vec![clear, Write::Append { shelf: *shelf, value: json(number), count: NonZeroU32::MIN }];
        assert_eq!(store.write(owner, writes).await, Ok(()));
    }
    for (number, (owner, shelf)) in places.iter().enumerate() {
        let found = store.records(owner, *shelf, &Scan::default()).await;
        assert_eq!(found, Ok(vec![(numbered(1), json(number))]));
        assert_eq!(store.record(owner, *shelf, &numbered(1)).await, Ok(Some(json(number))));
    }
}

/// Each handle counts up by swapping, and appends the count in the same batch.
pub async fn racing_swaps_and_appends_lose_nothing(harness: impl StoreHarness) {
    let mut writers = JoinSet::new();
    for _ in 0..4 {
        let store = harness.open().await;
        writers.spawn(async move {
            let mut made = 0;
            while made < 5 {
                let seen = get(&store, "count").await.map(|n| n.as_str().parse().expect("it is a number"));
                let next = seen.unwrap_or(0) + 1;
                match attempt(&store, [swap("count", seen, Some(next)), append(next)]).await {
                    Ok(()) => made += 1,
                    Err(code) => assert_eq!(code, ErrorCode::Conflict),
                }
            }
        });
    }
    writers.join_all().await;
    let expected = (1..=20).map(|n| (numbered(n), json(n))).chain([("count".to_owned(), json(20))]);
    assert_eq!(all(&harness.open().await).await, expected.collect::<Vec<_>>());
}

/// Every handle sees a presence, checking for it does not end it, and its id is not used again.
pub async fn a_presence_lasts_until_it_is_dropped(harness: impl StoreHarness) {
    let (store, other) = (harness.open().await, harness.open().await);
    assert_eq!(other.is_present(PresenceId(u64::MAX)).await, Ok(false));
    let first = store.announce().await.expect("it is announced");
    let second = store.announce().await.expect("it is announced");
    let ended = first.id();
    for handle in [&store, &other, &other] {
        assert_eq!(handle.is_present(ended).await, Ok(true));
    }
    drop(first);
    let third = other.announce().await.expect("it is announced");
    for (id, present) in [(ended, false), (second.id(), true), (third.id(), true)] {
        assert_eq!(other.is_present(id).await, Ok(present));
    }
}
