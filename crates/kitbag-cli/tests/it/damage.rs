//! Damage to the store is found, never acted on, and recovered from. What is stored stays within its limits.

use std::fs;

use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::json;

use crate::support::{Agent, User, command_tool, shop::Shop, strings};

const STORE: &str = "home/state.redb";

/// A user with the tool `api`, which has a secret, the disabled tool `off`, a loadout and a token.
fn settled() -> (User, HttpServer) {
    settled_as(User::new())
}

fn settled_as(user: User) -> (User, HttpServer) {
    let api = HttpServer::start(|_| Reply::json(200, json!({})));
    let source = json!({ "type": "api", "baseUrl": api.url(""), "secretHeaders": ["X-Key"] });
    let actions = json!([{ "name": "get", "target": { "method": "GET", "path": "/the-right-path" } }]);
    let tools = [
        json!({ "id": "api", "source": source, "actions": actions }),
        command_tool("off", &[]),
        command_tool("gone", &[]),
    ];
    user.apply(&json!({ "tools": tools, "loadouts": { "l": { "toolIds": ["api"] } } }));
    user.feed(&["connect", "api"], "hunter2").ok();
    user.ok(&["disable", "off"]);
    user.ok(&["remove", "gone"]);
    user.ok(&["token", "create", "ci", "--loadout", "l"]);
    (user, api)
}

#[track_caller]
fn assert_recovers(user: &User, api: &HttpServer, catalog: &str) {
    user.run(&["store", "check"]).fails(1, "is damaged").fails(1, "kitbag store recover");
    let doctor = user.run(&["doctor", "--offline"]);
    assert!(doctor.status == 1 && doctor.stdout.contains("kitbag store recover"), "{doctor:#?}");
    user.ok(&["store", "recover"]);
    user.ok(&["store", "check"]);
    assert_eq!(user.ok(&["export"]), catalog);
    user.run(&["call", "off.run"]).fails(3, "disabled");
    user.ok(&["call", "api.get", "--loadout", "l"]);
    let sent = api.requests();
    assert!(
        sent.iter().all(|it| it.path() == "/the-right-path" && it.header("x-key") == Some("hunter2")),
        "{sent:?}"
    );
}

#[test]
fn a_changed_definition_is_never_called_and_recovery_keeps_the_records_too() {
    let (user, api) = settled();
    let (catalog, mut agent) = (user.ok(&["export"]), Agent::serve(&user, &[]));
    agent.text("api_get", &json!({}));
    user.run(&["store", "recover"]).fails(2, "is not damaged");
    let mut bytes = fs::read(user.path(STORE)).unwrap();
    let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"right-path")).collect();
    let file = fs::OpenOptions::new().write(true).open(user.path(STORE)).unwrap();
    for at in places {
        use std::io::{Seek, SeekFrom, Write};
        bytes[at] = b'n';
        (&file).seek(SeekFrom::Start(at as u64)).and_then(|_| (&file).write_all(&bytes[at..=at])).unwrap();
    }

    user.run(&["call", "api.get"]).fails(1, "kitbag store recover");
    assert_recovers(&user, &api, &catalog);
    assert_eq!(strings(&user.json(&["token", "list"])["tokens"], "name"), ["ci"]);
    assert!(user.ok(&["log"]).contains("toolbox.disable:off"));
    // The running server still has the old file open, in which it would never see a revocation.
    assert!(agent.call("api_get", &json!({})).to_string().contains("restart this process"));
}

#[test]
fn a_store_that_is_cut_short_or_moved_away_costs_no_tool_loadout_or_secret() {
    let (user, api) = settled();
    let catalog = user.ok(&["export"]);
    for part in [2, 50, u64::MAX] {
        let file = fs::OpenOptions::new().write(true).open(user.path(STORE)).unwrap();
        file.set_len(file.metadata().unwrap().len() / part).unwrap();
        assert_recovers(&user, &api, &catalog);
    }
    fs::remove_file(user.path(STORE)).unwrap();
    assert_eq!(user.listed(&[]), [""; 0]);
    assert_eq!(user.json(&["store", "recover"])["hasAllRecords"], false);
    assert_eq!(user.ok(&["export"]), catalog);
}

#[test]
fn a_zeroed_page_is_found_or_was_not_in_use() {
    let (user, api) = settled();
    let (catalog, whole) = (user.ok(&["export"]), fs::read(user.path(STORE)).unwrap());
    let everything = || ["export", "log", "history"].map(|command| user.ok(&[command]));
    let (intact, mut found) = (everything(), Vec::new());
    for (page, _) in whole.chunks(4096).enumerate().filter(|(_, page)| page.iter().any(|&byte| byte != 0)) {
        let mut damaged = whole.clone();
        damaged[page * 4096..][..4096].fill(0);
        fs::write(user.path(STORE), &damaged).unwrap();
        match user.run(&["store", "check"]).status {
            0 => assert_eq!(everything(), intact, "page {page}"),
            _ => found.push(damaged),
        }
    }
    assert!(found.len() > 8);
    for damaged in found.iter().step_by(4) {
        fs::write(user.path(STORE), damaged).unwrap();
        assert_recovers(&user, &api, &catalog);
    }
}

#[test]
fn the_oldest_keyed_answers_make_room_and_their_keys_never_run_again() {
    let user = User::new().with_env("KITBAG_MAX_STORED_ANSWER_BYTES", Some("100000"));
    let shop = Shop::open(&user);
    let pay = |key: &str, padding: &str| user.run(&["call", "shop.pay", padding, "--key", key]);
    let small = pay("small", "padding=1").ok();
    let answers = ["a", "b", "c", "d", "e", "f"].map(|key| pay(key, "padding=10000").ok());

    pay("a", "padding=10000").fails(3, "to make room");
    assert_eq!([pay("small", "padding=1").ok(), pay("f", "padding=10000").ok()], [small, answers[5].clone()]);
    assert_eq!(shop.requests().len(), 7);
}

fn old_revisions_are_pruned_and_the_rest_moves_whole(user: User, target: User) {
    let user = user.with_env("KITBAG_MAX_REVISIONS", Some("3"));
    user.apply(&json!({ "tools": [command_tool("old", &["args", "old"]), command_tool("gone", &[])], "loadouts": { "l": { "toolIds": ["old"] } } }));
    user.ok(&["remove", "gone"]);
    for version in ["3", "4", "5", "6"] {
        user.apply(&json!({ "tools": [command_tool("new", &["args", version])] }));
    }
    user.run(&["rollback", "3"]).fails(3, "revision 3 has been pruned; the oldest that is kept is 4");
    user.ok(&["store", "check"]);

    let moved = crate::backups::moved(&user, target);
    assert_eq!((moved.revisions(), moved.ok(&["export"])), (3, user.ok(&["export"])));
    moved.ok(&["rollback", "4"]);
    assert!(
        moved.ok(&["call", "new.run"]).contains('4')
            && moved.ok(&["call", "old.run", "-l", "l"]).contains("old")
    );
}

#[test]
fn old_revisions_of_a_home_are_pruned() {
    old_revisions_are_pruned_and_the_rest_moves_whole(User::new(), User::new());
}

#[cfg(unix)]
mod needs_postgres {
    use super::*;

    #[test]
    #[ignore = "needs postgres"]
    fn a_database_is_recovered_from_the_copy_of_its_newest_catalog_and_from_no_older_one() {
        let cluster = kitbag_testkit::TestPostgres::shared();
        let url = cluster.database();
        let [user, behind] = [(); 2].map(|()| User::on_database(&url));
        let (user, api) = settled_as(user);
        behind.ok(&["store", "check"]);
        user.ok(&["loadout", "edit", "l", "--add", "off"]);
        let catalog = user.ok(&["export"]);
        user.run(&["store", "recover"]).fails(2, "is not damaged");

        cluster.sql(&url, "UPDATE kitbag.entries SET value = replace(value, 'right-path', 'wrong-path')");
        user.run(&["call", "api.get"]).fails(1, "kitbag store recover");
        behind.run(&["store", "recover"]).fails(1, "the machine that made its last edit");
        assert_recovers(&user, &api, &catalog);
        assert_eq!(strings(&user.json(&["token", "list"])["tokens"], "name"), ["ci"]);

        cluster.sql(&url, "UPDATE kitbag.records SET value = value || ' ' WHERE shelf = 'tokens'");
        assert_eq!(user.json(&["store", "recover"])["hasAllRecords"], false);
        for loss in
            ["DELETE FROM kitbag.entries WHERE kind = 'loadout'", "TRUNCATE kitbag.entries, kitbag.revisions"]
        {
            cluster.sql(&url, loss);
            user.ok(&["store", "recover"]);
            assert_eq!(user.ok(&["export"]), catalog);
        }
        behind.ok(&["call", "api.get", "--loadout", "l"]);
    }

    #[test]
    #[ignore = "needs postgres"]
    fn old_revisions_of_a_database_are_pruned() {
        let cluster = kitbag_testkit::TestPostgres::shared();
        let [one, other] = [(); 2].map(|()| User::on_database(&cluster.database()));
        old_revisions_are_pruned_and_the_rest_moves_whole(one, other);
    }
}
