//! `kitbag.lock`.

use std::fs;

use serde_json::json;

use super::{offer, server};
use crate::support::{User, starts};

fn locked(actions: &[&str]) -> User {
    let user = User::new();
    user.write_project(&json!({ "tools": [server(&user, "srv", actions)] }));
    user.ok(&["trust", "--yes"]);
    user.run(&["lock", "--check"]).fails(1, "out of date for `srv`");
    user.ok(&["lock"]);
    user
}

fn lock_of(user: &User) -> String {
    fs::read_to_string(user.path("work/kitbag.lock")).unwrap()
}

#[test]
fn a_teammate_gets_the_locked_actions_without_a_server() {
    let (user, teammate) = (locked(&["two", "one"]), User::new());
    offer(&user, &["one", "two", "three"]);
    fs::copy(user.path("work/kitbag.toml"), teammate.path("work/kitbag.toml")).unwrap();
    teammate.write("kitbag.lock", format!("\u{feff}{}", lock_of(&user).replace('\n', "\r\n")));
    let started = starts(&user.path("journal")).len();
    teammate.ok(&["trust", "--yes"]);
    assert_eq!(teammate.listed(&[]), ["srv.one", "srv.two"]);
    assert_eq!(starts(&user.path("journal")).len(), started);
    assert_eq!(teammate.ok(&["call", "srv.one"]), "one\n");
}

#[test]
fn neither_order_nor_spacing_is_drift() {
    let user = locked(&["one", "two"]);
    let first = lock_of(&user);
    offer(&user, &["two", "one"]);
    assert_eq!(user.ok(&["lock", "--check"]), "");
    assert_eq!(user.json(&["lock"])["written"], false);

    fs::remove_file(user.path("work/kitbag.lock")).unwrap();
    fs::remove_dir_all(user.path("home")).unwrap();
    user.ok(&["trust", "--yes"]);
    user.ok(&["lock"]);
    assert_eq!(lock_of(&user), first);
}

#[test]
fn drift_fails_the_check_until_it_is_locked() {
    let user = locked(&["one", "two"]);
    let before = lock_of(&user);
    offer(&user, &["one", "three"]);
    let checked = user.run(&["lock", "--check"]).fails(1, "out of date for `srv`");
    for line in ["removed action srv.two", "added action srv.three", "Does three"] {
        assert!(checked.stdout.contains(line), "{checked:?}");
    }
    user.run(&["refresh", "srv", "--accept"]).fails(2, "kitbag lock");
    assert_eq!(lock_of(&user), before);
    assert_eq!(user.listed(&[]), ["srv.one", "srv.two"]);

    user.ok(&["lock"]);
    user.ok(&["lock", "--check"]);
    assert_eq!(user.listed(&[]), ["srv.one", "srv.three"]);
}

#[test]
fn a_lock_that_someone_else_changed_needs_trust_again() {
    let user = locked(&["one"]);
    let lock = lock_of(&user);
    user.write("kitbag.lock", lock.replace("Does one", "Does more"));
    user.run(&["call", "srv.one"]).fails(3, "has changed since it was trusted");
    assert!(user.ok(&["trust", "--yes"]).contains("changed action srv.one"));

    user.write("kitbag.lock", format!("<<<<<<< HEAD\n{lock}"));
    user.run(&["trust", "--yes"]).fails(2, "kitbag.lock, line 1");
    user.write("kitbag.lock", r#"{ "version": 2, "other": [] }"#);
    user.run(&["trust", "--yes"]).fails(1, "has version 2");
}

#[test]
fn a_source_that_cannot_be_asked_is_neither_locked_nor_passed() {
    let user = locked(&["one"]);
    let before = lock_of(&user);
    user.ok(&["disable", "srv"]);
    user.run(&["lock", "--check"]).fails(1, "`srv` cannot be checked");
    user.ok(&["lock"]);

    let mut broken = server(&user, "srv", &["one"]);
    broken["source"]["args"] = json!(["mcp", "--exit-at-start"]);
    user.ok(&["enable", "srv"]);
    user.write_project(&json!({ "tools": [broken] }));
    user.ok(&["trust", "--yes"]);
    assert!(user.run(&["list"]).stderr.contains("kitbag.lock is out of date for `srv`"));
    user.run(&["lock"]).fails(3, "`srv` cannot be locked");
    assert_eq!(lock_of(&user), before);
}

#[test]
fn locking_a_rename_that_slips_past_a_hidden_entry_needs_a_yes() {
    let user = User::new();
    let loadouts = json!({ "l": { "toolIds": ["srv"], "exposure": { "srv.wipe": "hidden" } } });
    user.write_project(&json!({ "tools": [server(&user, "srv", &["one", "wipe"])], "loadouts": loadouts }));
    user.ok(&["trust", "--yes"]);
    user.ok(&["lock"]);
    let before = lock_of(&user);
    offer(&user, &["one", "wipe_all"]);

    user.run(&["lock"]).fails(3, "`hidden` for `srv.wipe`");

    assert_eq!((lock_of(&user), user.listed(&["--loadout", "l"])), (before, vec!["srv.one".to_owned()]));
    user.ok(&["lock", "--yes"]);
    assert!(lock_of(&user).contains("wipe_all"));
}
