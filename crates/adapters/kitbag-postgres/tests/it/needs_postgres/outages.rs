//! A server that restarts, and connections that are cut.

use std::time::Duration;

use kitbag_core::{ErrorCode, OwnerId};
use kitbag_ports::{CatalogStore, CredentialStore, PresenceId, RecordStore};
use tokio::{runtime::Runtime, time::timeout};

use super::*;

/// A stand-in for a process. It does nothing between calls of `block_on`, and dropping it is its death.
fn process() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

async fn until_present_is(wanted: bool, store: &PostgresStore, id: PresenceId) {
    let wait = async {
        while store.is_present(id).await != Ok(wanted) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(kitbag_contract::DEADLINE, wait).await.unwrap();
}

#[test]
#[ignore = "needs postgres"]
fn holds_outlast_a_restart_unless_their_process_does_not() {
    let (cluster, owner) = (TestPostgres::start(), OwnerId::local());
    let (url, reference) = (cluster.database(), "tool".parse().unwrap());
    let (surviving, dying, asking) = (process(), process(), process());
    let (survivor, victim, asker) = (open(&url), open(&url), open(&url));
    let alive = surviving.block_on(survivor.announce()).unwrap();
    let lock = surviving.block_on(vault_on(&survivor).lock(&owner, &reference)).unwrap();
    let dead = dying.block_on(victim.announce()).unwrap();

    cluster.stop();
    drop(dying);
    let error = surviving.block_on(survivor.head(&owner)).unwrap_err();
    assert!(error.code() == ErrorCode::Store && error.message().contains("unavailable"), "{error}");
    cluster.resume();

    // The survivor has not run since the restart, so it counts as present only because of the grace period.
    assert_eq!(asking.block_on(asker.is_present(alive.id())), Ok(true));
    drop(asking);
    surviving.block_on(async {
        let asker = open(&url);
        until_present_is(false, &asker, dead.id()).await;
        assert_eq!(asker.is_present(alive.id()).await, Ok(true));
        let vault = vault_on(&asker);
        assert!(timeout(Duration::from_millis(300), vault.lock(&owner, &reference)).await.is_err());
        drop(lock);
        drop(vault.lock(&owner, &reference).await.unwrap());
        assert_eq!(survivor.commit(&owner, empty_commit(0)).await, Ok(Revision(1)));
    });
}

#[test]
#[ignore = "needs postgres"]
fn a_live_process_that_was_taken_for_dead_comes_back() {
    let cluster = TestPostgres::shared();
    let url = cluster.database();
    let (holding, holder) = (process(), open(&url));
    let presence = holding.block_on(holder.announce()).unwrap();
    let its_own = "datname = current_database() AND application_name = 'kitbag'";
    cluster.sql(&url, &format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {its_own}"));

    process().block_on(until_present_is(false, &open(&url), presence.id()));
    holding.block_on(until_present_is(true, &open(&url), presence.id()));
}

#[test]
#[ignore = "needs postgres"]
fn a_lock_ends_with_its_process() {
    let (url, owner, reference) =
        (TestPostgres::shared().database(), OwnerId::local(), "tool".parse().unwrap());
    let holding = process();
    let _never_released = holding.block_on(vault_on(&open(&url)).lock(&owner, &reference)).unwrap();
    drop(holding);
    let next = vault_on(&open(&url));
    let taken =
        process().block_on(async { timeout(kitbag_contract::DEADLINE, next.lock(&owner, &reference)).await });
    assert!(matches!(taken, Ok(Ok(_))));
}
