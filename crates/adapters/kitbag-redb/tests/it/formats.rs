//! A file of each format that a release has written is kept in `tests/formats`, and has to stay readable.

use std::fs;

use kitbag_contract::StoreHarness;
use kitbag_core::{ConnectionStatus, OwnerId, Revision};
use kitbag_ports::CatalogStore;

use crate::{Home, commit, put_tool};

#[tokio::test]
async fn a_file_of_format_1_is_read_and_continued() {
    let home = Home::new();
    fs::write(home.path(), include_bytes!("../formats/1.redb")).unwrap();
    let (store, owner) = (home.open().await, OwnerId::local());
    assert_eq!(commit(&store, |_| vec![put_tool("zip", "")]).await, Revision(3));

    for (at, description) in [(1, "first"), (2, "second"), (3, "second")] {
        let tool = store.tool(&owner, &"git".parse().unwrap(), Revision(at)).await.unwrap().unwrap();
        assert_eq!(tool.description(), description);
        let manifest = store.manifest(&owner, Revision(at)).await.unwrap();
        assert_eq!(manifest.tools["git"].since, Revision(at.min(2)));
        assert_eq!(manifest.connections["git"].status, ConnectionStatus::Disabled);
        assert_eq!(manifest.loadouts.contains_key("review"), at == 1);
    }
    assert_eq!(store.history(&owner, None, 9).await.unwrap().len(), 3);
}
