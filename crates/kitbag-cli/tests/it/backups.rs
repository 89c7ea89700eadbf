//! `kitbag backup` and `kitbag restore`.

use std::fs;

use kitbag_testkit::{http::HttpServer, wait_until};
use serde_json::json;

use crate::support::{
    Agent, Ran, User,
    service::{add_notes, assert_in_no_file, key_sent, mcp_reply},
    shop::Shop,
    strings, text,
};

const PASSPHRASE: &str = "correct horse";
const OTHER_KEY: &str = "ff0102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1eff";

/// Makes a backup, and gives its path.
fn back_up(user: &User) -> String {
    let path = text(&user.path("work/saved"));
    user.feed(&["backup", &path], PASSPHRASE).ok();
    path
}

fn restore(user: &User, path: &str, flags: &[&str]) -> Ran {
    user.feed(&[&["restore", path], flags].concat(), PASSPHRASE)
}

/// Restores a backup of `from` to `to`, under another vault key.
pub(crate) fn moved(from: &User, to: User) -> User {
    let to = to.with_env("KITBAG_VAULT_KEY", Some(OTHER_KEY));
    restore(&to, &back_up(from), &[]).ok();
    to
}

/// Adds the tool `notes`, which sends `secret` as `X-Key`.
fn with_secret(user: User, server: &HttpServer, secret: &str) -> User {
    add_notes(&user, server, secret);
    user
}

fn logged(user: &User, field: &str) -> Vec<String> {
    strings(&user.json(&["log"])["records"], field)
}

#[test]
fn a_backup_is_private_and_both_commands_are_in_the_log() {
    let server = HttpServer::start(mcp_reply);
    let user = with_secret(User::new(), &server, "hunter2");
    let other = moved(&user, User::new());

    assert_eq!(key_sent(&other, "notes", &server), "hunter2");
    assert!(logged(&user, "action").contains(&"toolbox.backup".to_owned()));
    assert!(logged(&other, "action").contains(&"toolbox.restore".to_owned()));
    assert_in_no_file(&user.path("work"), "hunter2");
    assert_in_no_file(&user.path("work"), "notes");
    assert_eq!(fs::read_dir(user.path("work")).unwrap().count(), 1);
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&user.path("work/saved").metadata().unwrap()) & 0o777,
        0o600
    );
}

#[test]
fn a_wrong_passphrase_or_a_damaged_file_changes_nothing() {
    let server = HttpServer::start(mcp_reply);
    let (source, user) =
        (with_secret(User::new(), &server, "saved"), with_secret(User::new(), &server, "kept"));
    let path = back_up(&source);
    let whole = fs::read(&path).unwrap();
    let files = || ["home/state.redb", "home/vault"].map(|name| fs::read(user.path(name)).unwrap());
    let before = files();

    user.feed(&["restore", &path, "--yes"], "wrong").fails(1, "passphrase does not open");
    user.feed(&["restore", &path, "--yes"], "").fails(2, "no passphrase");
    let changed = |at: usize| [&whole[..at], &[whole[at] ^ 2], &whole[at + 1..]].concat();
    for (bytes, status, words) in [
        (whole[..whole.len() - 1].to_vec(), 2, "damaged or cut short"),
        (changed(whole.len() / 2), 2, "damaged or cut short"),
        (changed(17), 1, "has format 3"),
        (Vec::new(), 2, "not a Kitbag backup"),
    ] {
        restore(&user, &user.write("bad", bytes), &["--yes"]).fails(status, words);
    }
    restore(&user, &path, &["--dry-run"]).ok();
    assert!(files() == before);
}

#[test]
fn a_backup_replaces_no_other_kind_of_file() {
    let user = User::new();
    user.feed(&["backup", "saved"], PASSPHRASE).fails(2, "no state");
    user.add_fixture("server", &[]);
    let notes = user.write("notes.txt", "mine");
    user.feed(&["backup", &notes], PASSPHRASE).fails(2, "is not a Kitbag backup");
    assert_eq!(fs::read_to_string(notes).unwrap(), "mine");
    assert_ne!(fs::read(back_up(&user)).unwrap(), fs::read(back_up(&user)).unwrap());
}

/// `break_last_step` makes a restore fail just before it commits, and `mend` removes that fault.
fn assert_replacing_is_all_or_nothing(user: User, break_last_step: impl Fn(&User), mend: impl Fn(&User)) {
    let server = HttpServer::start(mcp_reply);
    let (source, user) = (with_secret(User::new(), &server, "saved"), with_secret(user, &server, "kept"));
    user.ok(&["loadout", "set", "later", "notes"]);
    let (path, mut agent) = (back_up(&source), Agent::serve(&user, &[]));
    agent.text("notes_echo", &json!({}));

    restore(&user, &path, &[]).fails(3, "--yes");
    break_last_step(&user);
    assert_eq!(restore(&user, &path, &["--yes"]).status, 1);
    mend(&user);
    assert_eq!((key_sent(&user, "notes", &server).as_str(), user.revisions()), ("kept", 2));
    agent.text("notes_echo", &json!({}));

    restore(&user, &path, &["--yes"]).ok();
    assert_eq!((key_sent(&user, "notes", &server).as_str(), user.revisions()), ("saved", 1));
    // The running server remembers revision 2, and would otherwise keep serving that revision's grants.
    let refused = agent.call("notes_echo", &json!({})).to_string();
    assert!(refused.contains("restored from a backup"), "{refused}");
}

#[test]
fn replacing_a_home_needs_a_yes_and_is_all_or_nothing() {
    let obstacle = |user: &User| user.path("home/vault.staged");
    assert_replacing_is_all_or_nothing(
        User::new(),
        |user| fs::write(obstacle(user), "").unwrap(),
        |user| fs::remove_file(obstacle(user)).unwrap(),
    );
}

#[test]
fn a_restore_that_died_between_the_store_and_the_vault_is_finished_by_the_next_command() {
    let server = HttpServer::start(mcp_reply);
    let (source, user) =
        (with_secret(User::new(), &server, "saved"), with_secret(User::new(), &server, "old"));
    let (vault, staged) = (user.path("home/vault"), user.path("home/vault.staged"));
    let old = fs::read(&vault).unwrap();
    restore(&user, &back_up(&source), &["--yes"]).ok();
    fs::create_dir(&staged).unwrap();
    fs::rename(&vault, staged.join("1")).unwrap();
    fs::write(&vault, &old).unwrap();
    // The staged vault of a later restore, which died before its commit.
    fs::write(staged.join("2"), &old).unwrap();

    assert_eq!(key_sent(&user, "notes", &server), "saved");
}

fn assert_calls_under_way_are_saved(user: &User, other: User) {
    let (shop, mut agent) = (Shop::open(user), Agent::serve(user, &[]));
    let keyed = |key, input| json!({ "name": "shop_pay", "arguments": input, "_meta": { "dev.kitbag/idempotencyKey": key } });
    agent.request("tools/call", &keyed("done", json!({})));
    // A server notes how a call ended a moment after it has answered.
    wait_until("the first call is in the log", || logged(user, "action").contains(&"shop.pay".to_owned()));
    let under_way = agent.begin("tools/call", &keyed("open", json!({ "stall": "answer" })));
    shop.wait_for("open");

    let path = std::thread::scope(|scope| {
        let backup = scope.spawn(|| back_up(user));
        while !backup.is_finished() {
            agent.text("shop_look", &json!({}));
        }
        backup.join().unwrap()
    });
    shop.release();
    assert_eq!(agent.answer(under_way)["result"]["structuredContent"]["receipt"], 2);
    restore(&other, &path, &[]).ok();

    let log = other.json(&["log", "--action", "shop.pay"]);
    let mut outcomes = strings(&log["records"], "outcome");
    outcomes.sort();
    assert_eq!(outcomes, ["failed", "ok"], "{log}");
    assert!(log["records"].as_array().unwrap().iter().any(|record| record["code"] == "uncertain"), "{log}");
    assert_eq!(other.json(&["call", "shop.pay", "--key", "done"])["structuredContent"]["receipt"], 1);
    other.run(&["call", "shop.pay", "stall=answer", "--key", "open"]).fails(1, "uncertain");
    assert_eq!((shop.seen("done"), shop.seen("open")), (1, 1));
}

#[test]
fn a_backup_beside_a_busy_server_has_its_calls_and_keys() {
    assert_calls_under_way_are_saved(&User::new(), User::new());
}

#[cfg(unix)]
mod needs_postgres {
    use kitbag::{
        Home, JsonText, OwnerId,
        ports::{Scan, Shelf, Write},
    };
    use kitbag_testkit::TestPostgres;

    use super::*;

    #[test]
    #[ignore = "needs postgres"]
    fn replacing_a_database_needs_a_yes_and_is_all_or_nothing() {
        let cluster = TestPostgres::shared();
        let url = cluster.database();
        assert_replacing_is_all_or_nothing(
            User::on_database(&url),
            |_| {
                _ = cluster
                    .sql(&url, "ALTER TABLE kitbag.secrets ADD CONSTRAINT fault CHECK (false) NOT VALID")
            },
            |_| _ = cluster.sql(&url, "ALTER TABLE kitbag.secrets DROP CONSTRAINT fault"),
        );
    }

    #[test]
    #[ignore = "needs postgres"]
    fn calls_under_way_are_saved_in_either_direction() {
        let database = || User::on_database(&TestPostgres::shared().database());
        assert_calls_under_way_are_saved(&database(), User::new());
        assert_calls_under_way_are_saved(&User::new(), database());
    }

    #[test]
    #[ignore = "needs postgres"]
    fn more_records_than_one_batch_holds_go_there_and_back() {
        let (user, owner, shelf) = (User::new(), OwnerId::local(), Shelf("many"));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let store = |user: &User| Home::new(user.path("home")).store().unwrap();
        let value = |number: usize| {
            JsonText::from_value(&"x".repeat(if number < 5 { 400_000 } else { number % 9 }).into())
        };
        let writes = (0..2500).map(|number| Write::Set {
            shelf,
            key: format!("{number:04}"),
            value: Some(value(number)),
        });
        runtime.block_on(store(&user).write(&owner, writes.collect())).unwrap();

        let back = moved(&moved(&user, User::on_database(&TestPostgres::shared().database())), User::new());
        let all = |user| runtime.block_on(store(user).records(&owner, shelf, &Scan::default())).unwrap();
        assert!(all(&back) == all(&user) && all(&back).len() == 2500);
    }
}
