//! Every build opens what earlier ones stored. Each format has a folder here, which never changes.
//!
//! With `KITBAG_WRITE_FORMAT` set, a test first makes the fixture that it reads. That replaces no file.

mod stage;
mod writing;

use std::{fs, path::PathBuf};

use serde_json::json;

use self::stage::Stage;
use crate::{
    backups::moved,
    support::{User, service::vault_entries, strings, text},
    team::server::Server,
};

/// The format that this build writes.
const NEWEST: u32 = 2;

fn stored(format: u32, name: &str) -> PathBuf {
    kitbag_testkit::workspace_root().join(format!("crates/kitbag-cli/tests/it/formats/{format}")).join(name)
}

/// A user whose home is a copy of the stored one.
fn stored_home(format: u32, stage: &Stage) -> User {
    writing::home_if_asked(stage);
    let (user, stored) = (stage.user(), |name| stored(format, name));
    let state = miniz_oxide::inflate::decompress_to_vec_zlib(&fs::read(stored("state.redb.zz")).unwrap());
    fs::create_dir(user.path("home")).unwrap();
    for (name, bytes) in [("state.redb", state.unwrap()), ("vault", fs::read(stored("vault")).unwrap())] {
        let path = user.path("home").join(name);
        fs::write(&path, bytes).unwrap();
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    }
    user
}

#[test]
fn a_home_of_each_format_works_as_it_did() {
    for format in 1..=NEWEST {
        let stage = Stage::set();
        let user = stored_home(format, &stage);
        user.ok(&["store", "check"]);
        assert_works(format, &stage, &user);
        user.ok(&["store", "check"]);
    }
}

#[test]
fn a_home_works_as_it_did_after_a_backup_and_a_restore() {
    let stage = Stage::set();
    assert_works(1, &stage, &moved(&stored_home(1, &stage), stage.user()));
}

/// The file is what `kitbag backup` wrote of the stored home.
#[test]
fn a_backup_of_format_1_restores() {
    let stage = Stage::set();
    let (user, backup) = (stage.user(), text(&stored(1, "backup")));
    user.feed(&["restore", &backup], "format 1").ok();
    assert_works(1, &stage, &user);
}

mod needs_postgres {
    use super::*;

    #[test]
    #[ignore = "needs postgres"]
    fn a_database_of_each_format_works_as_it_did() {
        for format in 1..=NEWEST {
            let (cluster, stage) = (kitbag_testkit::TestPostgres::shared(), Stage::set());
            if format == NEWEST {
                writing::database_if_asked(&stage, cluster);
            }
            let url = cluster.database();
            cluster.sql(&url, &fs::read_to_string(stored(format, "postgres.sql")).unwrap());
            assert_works(format, &stage, &stage.user().with_env("KITBAG_STORE", Some(&url)));
        }
    }

    #[test]
    #[ignore = "needs postgres"]
    fn a_home_works_as_it_did_after_backups_to_a_database_and_back() {
        let (url, stage) = (kitbag_testkit::TestPostgres::shared().database(), Stage::set());
        let in_database = moved(&stored_home(1, &stage), stage.user().with_env("KITBAG_STORE", Some(&url)));
        assert_works(1, &stage, &moved(&in_database, stage.user()));
    }
}

fn assert_works(format: u32, stage: &Stage, user: &User) {
    the_log_is_whole(user);
    a_key_answers_without_running(stage, user);
    tools_run_with_their_secrets(stage, user);
    loadouts_and_approvals_hold(user);
    the_token_signs_in(format, user);
    the_session_goes_on(stage, user);
    the_project_is_trusted(stage, user);
    revisions_roll_back(user);
}

fn the_log_is_whole(user: &User) {
    let mut log = user.json(&["log"]);
    log["records"]
        .as_array_mut()
        .unwrap()
        .retain(|record| !record["action"].as_str().unwrap().starts_with("toolbox."));
    let (actions, outcomes) = (strings(&log["records"], "action"), strings(&log["records"], "outcome"));
    assert_eq!(actions, ["shop.pay", "shop.pay", "shop.pay", "server.echo"], "{log}");
    assert_eq!(outcomes, ["ok", "refused", "refused", "ok"]);
}

/// A key is pruned only when another is claimed, so this comes before any other call that has one.
fn a_key_answers_without_running(stage: &Stage, user: &User) {
    let before = stage.requests("/pay").len();
    let answer = user.json(&["call", "shop.pay", "amount=1", "--key", "first"]);
    assert_eq!(answer["structuredContent"], json!({ "paid": 1 }));
    user.run(&["call", "shop.pay", "amount=2", "--key", "first"]).fails(3, "another call");
    assert_eq!(stage.requests("/pay").len(), before);
}

fn tools_run_with_their_secrets(stage: &Stage, user: &User) {
    assert_eq!(vault_entries(user), 4);
    assert_eq!(user.ok(&["call", "say.word", "word=hello"]).trim(), "hello");
    assert_eq!(user.ok(&["call", "server.env", "name=SERVER_KEY"]).trim(), "[redacted]");
    user.ok(&["call", "shop.pay", "amount=3"]);
    assert_eq!(stage.last_header("/pay", "x-key"), "the shop's secret");

    user.ok(&["call", "notes.echo"]);
    assert_eq!(stage.last_header("/mcp", "authorization"), "Bearer first-access");
    stage.end_the_first_token();
    user.ok(&["call", "notes.echo"]);
    assert!(stage.requests("/token").pop().unwrap().text().contains("refresh_token=first-renewal"));
}

fn loadouts_and_approvals_hold(user: &User) {
    let listed = user.json(&["list", "--loadout", "careful"]);
    assert_eq!(strings(&listed["actions"], "id"), ["say.word", "server.echo", "shop.pay"]);
    assert_eq!(strings(&listed["actions"], "exposure"), ["search", "direct", "direct"]);

    let pay = |amount| user.run(&["call", "shop.pay", amount, "--loadout", "careful"]);
    let [waiting] = strings(&user.json(&["approve"])["approvals"], "id").try_into().unwrap();
    pay("amount=5").ok();
    pay("amount=5").fails(3, "approval");
    user.ok(&["approve", &waiting]);
    pay("amount=6").ok();
}

fn the_token_signs_in(format: u32, user: &User) {
    let token = fs::read_to_string(stored(format, "token")).unwrap();
    let server = Server::start(user, &[]);
    assert_eq!(server.get(token.trim(), "/toolbox").status, 200);
    assert_eq!(server.get(&format!("{}x", token.trim()), "/toolbox").status, 401);
}

fn the_session_goes_on(stage: &Stage, user: &User) {
    let shown = user.ok(&["session", "show", "last"]);
    for words in ["Say it", "model calls server_echo", "Said.", "tool_calls  100  10   $0.002"] {
        assert!(shown.contains(words), "{words} in {shown}");
    }
    let followed = user.json(&["run", "And now?", "--session", "last"]);
    assert_eq!(followed["usage"], json!({ "requests": 3, "tokens": 330, "cost": 0.006, "estimated": false }));
    assert_eq!(stage.last_header("/v1/chat/completions", "authorization"), "Bearer model-secret");
}

fn the_project_is_trusted(stage: &Stage, user: &User) {
    assert_eq!(stage.in_project(user, &["call", "project.run"]).ok().trim(), "trusted");
}

fn revisions_roll_back(user: &User) {
    assert_eq!(user.revisions(), 9);
    user.ok(&["rollback", "2"]);
    assert_eq!(user.ok(&["call", "gone.run"]).trim(), "back");
    assert_eq!(user.listed(&[]), ["gone.run", "say.word"]);
}
