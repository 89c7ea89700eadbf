//! The store caches the number of the newest revision, and that number is never stale.

use std::fs;

use kitbag_contract::StoreHarness;
use kitbag_core::{OwnerId, Revision};
use kitbag_ports::{CatalogStore, Commit};

use crate::Home;

#[tokio::test]
async fn a_commit_is_seen_at_once_also_after_a_writer_died_having_announced_it() {
    let (home, owner) = (Home::new(), OwnerId::local());
    let (writer, reader) = (home.open().await, home.open().await);
    for base in 0..6 {
        if base % 2 == 1 {
            fs::write(home.path().with_added_extension("commits"), u64::to_le_bytes(base + 1)).unwrap();
        }
        for _ in 0..2 {
            assert_eq!(reader.head(&owner).await, Ok(Revision(base)));
        }
        writer.commit(&owner, Commit::new(Revision(base), "step", Vec::new())).await.unwrap();
        assert_eq!(reader.head(&owner).await, Ok(Revision(base + 1)));
    }
}
