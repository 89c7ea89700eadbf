//! The contracts, and what a test needs to reach a database.

mod databases;
mod outages;
mod tls;

use std::num::NonZeroU32;

use kitbag_contract::{CredentialHarness, StoreHarness, async_trait};
use kitbag_core::{JsonText, Revision};
use kitbag_ports::{Commit, Shelf, Write};
use kitbag_postgres::PostgresStore;
use kitbag_testkit::TestPostgres;
use kitbag_vault::{ExplicitKey, Vault};

kitbag_contract::state_store_contract!(#[ignore = "needs postgres"] state: Database::new());
kitbag_contract::wake_up_contract!(#[ignore = "needs postgres"] wake_ups: Database::new());
kitbag_contract::credential_store_contract!(#[ignore = "needs postgres"] vault: Database::new());

const SHELF: Shelf = Shelf("notes");

struct Database(String);

impl Database {
    fn new() -> Self {
        Self(TestPostgres::shared().database())
    }
}

#[async_trait]
impl StoreHarness for Database {
    type Store = PostgresStore;

    async fn open(&self) -> PostgresStore {
        open(&self.0)
    }
}

#[async_trait]
impl CredentialHarness for Database {
    type Store = Vault;

    async fn open(&self) -> Vault {
        vault_on(&open(&self.0))
    }
}

fn open(url: &str) -> PostgresStore {
    PostgresStore::new(url.parse().unwrap()).unwrap()
}

fn vault_on(store: &PostgresStore) -> Vault {
    Vault::new(ExplicitKey::new("ab".repeat(32).parse().unwrap()), store.clone())
}

fn empty_commit(base: u64) -> Commit {
    Commit::new(Revision(base), "edit", Vec::new())
}

fn append(json: &str) -> Write {
    Write::Append { shelf: SHELF, value: JsonText::parse(json).unwrap(), count: NonZeroU32::MIN }
}
