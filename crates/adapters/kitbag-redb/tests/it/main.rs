//! The redb store under its contract, with bad files, and among real processes.

#![allow(clippy::unwrap_used)]

mod files;
mod formats;
mod heads;
#[cfg(unix)]
mod presences;
mod processes;
mod records;

use std::{path::PathBuf, sync::Arc};

use kitbag_contract::{StoreHarness, async_trait};
use kitbag_core::{Change, ErrorCode, OwnerId, Revision, Tool};
use kitbag_ports::{CatalogStore, Commit};
use kitbag_redb::RedbStore;
use serde_json::json;
use tempfile::TempDir;

kitbag_contract::state_store_contract!(Home::new());
kitbag_contract::wake_up_contract!(Home::new());

struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("state.redb")
    }
}

#[async_trait]
impl StoreHarness for Home {
    type Store = RedbStore;

    async fn open(&self) -> RedbStore {
        RedbStore::open(self.path()).unwrap()
    }
}

fn put_tool(id: &str, description: &str) -> Change {
    let source = json!({ "type": "mcp", "command": "server" });
    let definition = json!({ "id": id, "description": description, "source": source }).to_string();
    Change::PutTool(Arc::new(Tool::new(serde_json::from_str(&definition).unwrap(), None).unwrap()))
}

/// Commits the changes for the next revision, and plans them again after a conflict.
async fn commit(store: &RedbStore, plan: impl Fn(Revision) -> Vec<Change>) -> Revision {
    loop {
        let base = store.head(&OwnerId::local()).await.unwrap();
        match store.commit(&OwnerId::local(), Commit::new(base, "edit", plan(base.next()))).await {
            Ok(revision) => return revision,
            Err(error) => assert_eq!(error.code(), ErrorCode::Conflict, "{error}"),
        }
    }
}
