//! Migrations, formats, imports, deadlines and refusals.

use kitbag_core::{ErrorCode, OwnerId};
use kitbag_ports::{
    CatalogStore, CredentialStore, RecordStore, Scan,
    transfer::{Existing, Import, Part},
};
use kitbag_vault::CiphertextStore;
use tokio::task::JoinSet;

use super::*;

#[tokio::test]
#[ignore = "needs postgres"]
async fn replicas_that_start_together_migrate_once() {
    let url = TestPostgres::shared().database();
    let starts: JoinSet<_> =
        (0..8).map(|_| open(&url)).map(|store| async move { store.status().await }).collect();
    assert!(starts.join_all().await.into_iter().all(|status| status.unwrap().format == 2));
    assert_eq!(TestPostgres::shared().sql(&url, "SELECT version FROM kitbag.format"), "2");
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_newer_format_is_refused_by_name_also_by_a_running_process() {
    let (cluster, owner) = (TestPostgres::shared(), OwnerId::local());
    let url = cluster.database();
    let running = open(&url);
    running.head(&owner).await.unwrap();
    cluster.sql(&url, "UPDATE kitbag.format SET version = 7");
    for store in [running, open(&url)] {
        let errors = [
            store.head(&owner).await.err(),
            store.commit(&owner, empty_commit(0)).await.err(),
            store.write(&owner, vec![append("1")]).await.err(),
        ];
        for error in errors.map(Option::unwrap) {
            assert!(
                error.code() == ErrorCode::NewerFormat && error.message().contains("format 7"),
                "{error}"
            );
        }
    }
    assert_eq!(
        cluster.sql(&url, "SELECT version, (SELECT count(*) FROM kitbag.records) FROM kitbag.format"),
        "7|0"
    );
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_refusal_names_its_cause_and_no_password() {
    let url = TestPostgres::shared().database();
    for (url, cause) in [
        (url.replace("@", "x@"), "password authentication failed"),
        (format!("{url}x"), "does not exist"),
        (format!("{url}?sslmode=require"), "does not support TLS"),
    ] {
        let error = open(&url).status().await.unwrap_err();
        assert!(error.message().contains(cause) && error.hint().is_some(), "{error}");
        assert!(!format!("{error:?}").contains(TestPostgres::PASSWORD));
    }
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_statement_that_is_held_up_ends_at_its_deadline() {
    let url = TestPostgres::shared().database();
    let edit = open(&url).edit().await.unwrap();
    let hasty = open(&format!("{url}?statement_timeout=1000"));
    let error = hasty.edit().await.err().unwrap();
    assert_eq!(error.code(), ErrorCode::Store, "{error}");
    drop(edit);
    vault_on(&open(&url)).set(&OwnerId::local(), &"a".parse().unwrap(), &"b".into()).await.unwrap();
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn many_presences_and_locks_share_one_connection() {
    let cluster = TestPostgres::shared();
    let url = cluster.database();
    let store = open(&format!("{url}?pool_size=1"));
    let (vault, mut held) = (vault_on(&store), Vec::new());
    for number in 0..50 {
        let lock = vault.lock(&OwnerId::local(), &format!("tool{number}").parse().unwrap()).await.unwrap();
        held.push((store.announce().await.unwrap(), lock));
    }
    for (presence, _) in &held {
        assert!(store.is_present(presence.id()).await.unwrap());
    }
    let sql = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'kitbag'";
    assert_eq!(cluster.sql(&url, sql), "2");
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_reader_that_follows_racing_appends_misses_none() {
    let url = TestPostgres::shared().database();
    let write = |store: PostgresStore| async move {
        for _ in 0..25 {
            store.write(&OwnerId::local(), vec![append(r#"{ "b":1e400, "a":"\u0000" }"#)]).await.unwrap();
        }
    };
    let writers: JoinSet<_> = (0..4).map(|_| write(open(&url))).collect();
    let (reader, mut seen) = (open(&url), 0);
    while seen < 100 {
        let scan = Scan::default().after(Some(format!("{seen:020}")));
        for (key, value) in reader.records(&OwnerId::local(), SHELF, &scan).await.unwrap() {
            seen += 1;
            assert_eq!((key, value.as_str()), (format!("{seen:020}"), r#"{ "b":1e400, "a":"\u0000" }"#));
        }
    }
    writers.join_all().await;
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn an_import_is_all_or_nothing_and_only_into_an_empty_database() {
    let (store, owner) = (open(&TestPostgres::shared().database()), OwnerId::local());
    let revision = |base| Part::Revision { owner: owner.clone(), commit: empty_commit(base) };
    let begin = async || {
        let mut import = store.import(Existing::Refuse).await.unwrap();
        import.add(revision(0)).await.unwrap();
        import.add(Part::Appended { owner: owner.clone(), shelf: SHELF.0.into(), number: 41 }).await.unwrap();
        import
    };
    begin().await.add(revision(5)).await.unwrap_err();
    assert_eq!(store.head(&owner).await, Ok(Revision(0)));

    begin().await.finish(None).await.unwrap();
    assert_eq!(store.import(Existing::Refuse).await.unwrap_err().code(), ErrorCode::Conflict);
    store.write(&owner, vec![append("1")]).await.unwrap();
    assert!(store.record(&owner, SHELF, &format!("{:020}", 42)).await.unwrap().is_some());
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_value_that_has_changed_is_refused_and_found_by_a_check() {
    let (cluster, owner) = (TestPostgres::shared(), OwnerId::local());
    let url = cluster.database();
    let (store, mut commit) = (open(&url), empty_commit(0));
    commit.changes.push(kitbag_core::Change::PutConnection("git".parse().unwrap(), Default::default()));
    store.commit(&owner, commit).await.unwrap();
    store.write(&owner, vec![append("1")]).await.unwrap();
    store.check().await.unwrap();
    cluster
        .sql(&url, "UPDATE kitbag.records SET value = '2'; UPDATE kitbag.entries SET value = value || ' '");
    let errors = [
        store.check().await.err(),
        store.manifest(&owner, Revision(1)).await.err(),
        store.records(&owner, SHELF, &Scan::default()).await.err(),
    ];
    errors
        .map(Option::unwrap)
        .iter()
        .for_each(|error| assert!(error.message().contains("checksum"), "{error}"));
}
