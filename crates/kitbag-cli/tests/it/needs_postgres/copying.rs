//! `kitbag store copy`.

use kitbag::{
    Home, OwnerId, Revision,
    ports::{CatalogStore, RecordStore, Scan, Shelf},
};

use super::*;
use crate::support::{VAULT_KEY, command_tool};

/// Compares each of an owner's revisions, and its audit log, in the home and in the database.
fn assert_same(user: &User, url: &str, owner: &OwnerId) {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let (old, new) = (Home::new(user.path("home")).store().unwrap(), kitbag::open_postgres(url).unwrap());
        let history = old.history(owner, None, usize::MAX).await.unwrap();
        assert!(!history.is_empty());
        assert_eq!(new.history(owner, None, usize::MAX).await.unwrap(), history);
        for at in (0..=history.len() as u64).map(Revision) {
            let manifest = old.manifest(owner, at).await.unwrap();
            assert_eq!(new.manifest(owner, at).await.unwrap(), manifest);
            for id in manifest.tools.keys() {
                assert_eq!(new.tool(owner, id, at).await, old.tool(owner, id, at).await);
            }
        }
        let log = old.records(owner, Shelf("audit"), &Scan::default()).await.unwrap();
        assert!(!log.is_empty());
        assert_eq!(new.records(owner, Shelf("audit"), &Scan::default()).await.unwrap(), log);
    });
}

#[test]
#[ignore = "needs postgres"]
fn every_owner_moves_whole_and_the_home_stays_as_it_is() {
    let (url, server) = (TestPostgres::shared().database(), HttpServer::start(mcp_reply));
    let user = User::new().with_env("KITBAG_VAULT_KEY", None);
    user.ok(&["vault", "init", "--key-file", "home.key"]);
    add_notes(&user, &server, "hunter2");
    user.ok(&["loadout", "set", "brief", "notes"]);
    user.add_fixture("gone", &[]);
    user.ok(&["loadout", "set", "kept", "notes"]);
    user.ok(&["loadout", "set", "brief", "notes", "--read-only"]);
    user.ok(&["remove", "gone"]);
    user.ok(&["loadout", "remove", "brief"]);
    user.ok(&["call", "notes.echo", "--key", "k"]);
    let file = user.write("tools.json", json!({ "tools": [command_tool("own", &["cwd"])] }).to_string());
    user.ok(&["--file", &file, "call", "own.run"]);
    let files =
        |user: &User| ["home/state.redb", "home/vault"].map(|name| std::fs::read(user.path(name)).unwrap());
    let before = files(&user);

    user.run(&["store", "copy", &url]).fails(1, "KITBAG_VAULT_KEY");
    let user = user.with_env("KITBAG_VAULT_KEY", Some(VAULT_KEY));
    assert_eq!(user.json(&["store", "copy", &url])["secrets"], 1);
    user.run(&["store", "copy", &url]).fails(1, "is not empty");
    assert!(files(&user) == before);
    for owner in [OwnerId::local(), kitbag::owner_of_file(file.as_ref()).unwrap()] {
        assert_same(&user, &url, &owner);
    }

    let moved = User::on_database(&url);
    moved.ok(&["call", "notes.echo", "--key", "k"]);
    moved.ok(&["call", "notes.echo"]);
    assert_eq!(keys_sent(&server), ["hunter2", "hunter2"]);
    assert_eq!(moved.json(&["log", "--tool", "notes"])["records"].as_array().unwrap().len(), 3);
}

#[test]
#[ignore = "needs postgres"]
fn a_copy_that_fails_at_its_last_step_leaves_nothing() {
    let (cluster, server) = (TestPostgres::shared(), HttpServer::start(mcp_reply));
    let (user, url) = (User::new(), cluster.database());
    user.run(&["store", "copy", &url]).fails(2, "no state to copy");
    add_notes(&user, &server, "hunter2");
    let user = user.with_env("KITBAG_STORE", Some(&url));
    user.ok(&["store", "status"]);
    cluster.sql(&url, "ALTER TABLE kitbag.secrets ADD CONSTRAINT fault CHECK (false)");
    user.run(&["store", "copy"]).fails(1, "fault");
    assert_eq!(user.revisions(), 0);

    cluster.sql(&url, "ALTER TABLE kitbag.secrets DROP CONSTRAINT fault");
    user.ok(&["store", "copy"]);
    user.ok(&["call", "notes.echo"]);
}
