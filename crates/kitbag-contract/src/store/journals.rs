//! What the journals of a `RecordStore` have to do.

use kitbag_core::{JsonText, OwnerId};
use kitbag_ports::{JournalId, PresenceId, RecordStore};
use serde_json::json;

use super::StoreHarness;
use crate::run::id;

fn journal(writer: u64, number: u64) -> JournalId {
    JournalId { writer: PresenceId(writer), number }
}

fn entry(number: u32) -> JsonText {
    JsonText::from_value(&json!([number, "two\nlines é"]))
}

/// An entry is there as soon as its append returns, even if its handle is gone.
pub async fn a_journal_reads_back_in_order_through_every_handle(harness: impl StoreHarness) {
    let (writer, reader, owner) = (harness.open().await, harness.open().await, OwnerId::local());
    let entries: Vec<_> = (0..12).map(entry).collect();
    for entry in &entries {
        writer.append_to_journal(&owner, journal(7, 0), entry).await.expect("it appends");
    }
    assert_eq!(reader.read_journal(&owner, journal(7, 0)).await.as_ref(), Ok(&entries));
    drop(writer);
    assert_eq!(reader.read_journal(&owner, journal(7, 0)).await, Ok(entries));
    assert_eq!(reader.read_journal(&owner, journal(7, 1)).await, Ok(Vec::new()));
}

/// Deleting one leaves the others, and deleting it again is no error.
pub async fn journals_are_listed_and_deleted_one_by_one_for_their_owner(harness: impl StoreHarness) {
    let (store, owner, other) = (harness.open().await, OwnerId::local(), id::<OwnerId>("other"));
    let all = [journal(7, 2), journal(7, 10), journal(u64::MAX, u64::MAX)];
    for journal in all.into_iter().rev().chain(all) {
        store.append_to_journal(&owner, journal, &entry(1)).await.expect("it appends");
    }
    assert_eq!(store.journals(&owner).await, Ok(all.to_vec()));
    assert_eq!(store.journals(&other).await, Ok(Vec::new()));
    for (owner, journal) in [(&other, all[0]), (&owner, all[1]), (&owner, all[1])] {
        store.delete_journal(owner, journal).await.expect("it deletes");
    }
    assert_eq!(harness.open().await.journals(&owner).await, Ok(vec![all[0], all[2]]));
}
