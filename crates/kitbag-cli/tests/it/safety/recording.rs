//! No call that can change something runs unrecorded, and refusals push out nobody else's records.

use std::fs;

use kitbag_testkit::{
    http::{HttpServer, Reply},
    wait_until,
};
use serde_json::{Value, json};

use super::records;
use crate::{
    support::{Agent, User, command_tool, shop::Shop, words},
    team::server::Server,
};

/// An agent whose three payments have reached the shop, and wait for their answers.
fn paying(user: &User, shop: &Shop) -> Agent {
    let mut agent = Agent::serve(user, &[]);
    for _ in 0..3 {
        agent.begin("tools/call", &json!({ "name": "shop_pay", "arguments": { "stall": "answer" } }));
    }
    wait_until("the shop has all three", || shop.requests().len() == 3);
    agent
}

fn endings(user: &User) -> Vec<String> {
    records(user, "shop.pay")
        .iter()
        .map(|it| format!("{} {}", it["outcome"], it["code"]).replace('"', ""))
        .collect()
}

fn kill_9_leaves_one_record_for_each_call_that_was_sent(user: &User) {
    let shop = Shop::open(user);
    drop(paying(user, &shop));
    wait_until("the process counts as dead", || !endings(user).is_empty());
    for _ in 0..2 {
        assert_eq!(endings(user), ["failed uncertain"; 3]);
        user.ok(&["call", "shop.look"]);
    }
}

#[test]
fn calls_that_were_sent_have_a_record_after_kill_9() {
    let user = User::new();
    kill_9_leaves_one_record_for_each_call_that_was_sent(&user);
    assert_eq!(fs::read_dir(user.path("home/state.redb.journals")).unwrap().count(), 0);
}

#[cfg(unix)]
mod needs_postgres {
    use super::*;

    #[test]
    #[ignore = "needs postgres"]
    fn calls_that_were_sent_have_a_record_after_kill_9() {
        let url = kitbag_testkit::TestPostgres::shared().database();
        kill_9_leaves_one_record_for_each_call_that_was_sent(&User::on_database(&url));
    }
}

#[test]
fn a_call_that_outlasts_a_batch_has_one_record_after_kill_9_and_so_has_each_that_ended() {
    let user = User::new();
    let shop = Shop::open(&user);
    let mut agent = paying(&user, &shop);
    agent.text("shop_pay", &json!({}));
    wait_until("a batch is written", || endings(&user) == ["ok null"]);
    agent.text("shop_pay", &json!({}));
    drop(agent);
    assert_eq!(endings(&user).len(), 5);
}

#[cfg(unix)]
#[test]
fn a_hang_up_ends_a_server_as_sigterm_does_unless_it_runs_under_nohup() {
    let hang_up = |agent: &Agent| crate::support::signal("HUP", agent.server.child.id());
    let user = User::new();
    let shop = Shop::open(&user);
    let mut agent = paying(&user, &shop);
    hang_up(&agent);
    assert_eq!(agent.server.child.wait().unwrap().code(), Some(129));
    assert_eq!(records(&user, "shop.pay").iter().filter(|it| it["code"].is_string()).count(), 3);

    let mut nohup = user.program("nohup");
    nohup.args([crate::support::KITBAG, "serve"]).stderr(std::process::Stdio::null());
    let mut agent = Agent::on(nohup, &json!({}));
    hang_up(&agent);
    agent.text("shop_look", &json!({}));
    assert!(agent.server.finish());
}

#[test]
fn where_the_log_cannot_be_written_a_change_is_refused_a_read_runs_and_both_checks_say_so() {
    let user = User::new();
    let shop = Shop::open(&user);
    // A file takes the folder's place, since a read-only folder would not stop a test that runs as root.
    let journals = user.path("home/state.redb.journals");
    fs::remove_dir_all(&journals).unwrap();
    fs::write(&journals, "").unwrap();
    user.run(&["call", "shop.pay", "--key", "k"])
        .fails(1, "was not sent, since the audit log cannot be written");
    assert!(shop.requests().is_empty());
    user.ok(&["call", "shop.look"]);
    let doctor = user.run(&["doctor", "--offline"]);
    assert!(doctor.status == 1 && doctor.stdout.contains("the audit log cannot be written"), "{doctor:#?}");
    let server = Server::start(&user, &[]);
    assert_eq!(server.get("", "/readyz").status, 503);

    fs::remove_file(journals).unwrap();
    wait_until("it is ready again", || server.get("", "/readyz").status == 200);
    user.ok(&["call", "shop.pay", "--key", "k"]);
    assert_eq!(shop.seen("k"), 1);
}

#[test]
fn a_flood_of_refusals_folds_into_counts_and_pushes_out_nobody_elses_records() {
    let user = User::new().with_env("KITBAG_MAX_AUDIT_ENTRIES", Some("20"));
    let _shop = Shop::open(&user);
    for name in ["quiet", "loud"] {
        user.ok(&["loadout", "set", name, "shop"]);
    }
    user.ok(&["call", "shop.pay", "--loadout", "quiet"]);
    user.run(&["call", "shop.absent", "--loadout", "quiet"]).fails(3, "shop.absent");
    let flood = |name: fn(u32) -> String| {
        let mut agent = Agent::serve(&user, &["--loadout", "loud"]);
        let calls: Vec<_> =
            (0..300).map(|n| agent.begin("tools/call", &json!({ "name": name(n) }))).collect();
        calls.into_iter().for_each(|call| drop(agent.answer(call)));
        assert!(agent.server.finish());
    };

    flood(|_| "same".to_owned());
    let folded = records(&user, "same");
    let total: u64 = folded.iter().map(|it| it["count"].as_u64().unwrap_or(1)).sum();
    assert!(total == 300 && folded.len() < 20, "{folded:#?}");
    assert!(user.ok(&["log"]).contains(" times)"));

    for _ in 0..3 {
        flood(|n| format!("other{n}"));
    }
    let quiet = user.json(&["log", "--loadout", "quiet"]);
    assert_eq!(crate::support::strings(&quiet["records"], "outcome"), ["ok", "refused"]);
    assert!(records(&user, "*").len() <= 40);
}

#[test]
fn the_store_remembers_how_many_records_to_keep() {
    let user = User::new().with_env("KITBAG_MAX_AUDIT_ENTRIES", Some("3"));
    let _shop = Shop::open(&user);
    let mut user = user.with_env("KITBAG_MAX_AUDIT_ENTRIES", None);
    for (variable, kept) in [(None, 3), (Some("100000"), 8), (None, 13)] {
        user = user.with_env("KITBAG_MAX_AUDIT_ENTRIES", variable);
        for _ in 0..5 {
            user.ok(&["call", "shop.look"]);
        }
        assert_eq!(records(&user, "*").len(), kept);
    }
}

#[test]
fn a_failure_that_a_tool_reports_is_recorded_with_its_code_and_status() {
    let (user, api) = (User::new(), HttpServer::start(|_| Reply::json(402, r#"{"error":"pay up"}"#)));
    let action = json!({ "name": "buy", "description": "Buys", "target": { "method": "POST", "path": "/" } });
    let tool =
        json!({ "id": "api", "source": { "type": "api", "baseUrl": api.url("") }, "actions": [action] });
    let loadouts = json!({ "l": { "toolIds": ["*"], "markUntrusted": true, "resultBudget": 500 } });
    user.apply(&json!({ "tools": [tool, command_tool("cli", &["exit", "3"])], "loadouts": loadouts }));
    for (action, code, status) in
        [("api.buy", "http_status", json!(402)), ("cli.run", "tool_error", Value::Null)]
    {
        assert_eq!(user.run(&["call", action, "--loadout", "l"]).status, 1);
        let record = records(&user, action).pop().unwrap();
        assert_eq!(
            [&record["outcome"], &record["code"], &record["status"]],
            [&json!("error"), &json!(code), &status]
        );
    }
    assert!(user.ok(&["log"]).contains("error (http_status, 402)"));
}

#[test]
fn edits_and_tokens_are_in_the_log() {
    let user = User::new();
    let _shop = Shop::open(&user);
    for command in
        ["loadout set l shop", "token create ci -l l", "token revoke ci", "disable shop", "remove shop"]
    {
        user.ok(&words(command));
    }
    let actions = crate::support::strings(&records(&user, "*").into(), "action");
    let operations =
        ["apply", "set_loadout:l", "create_token:ci", "revoke_token:ci", "disable:shop", "remove:shop"];
    assert_eq!(actions, operations.map(|it| format!("toolbox.{it}")));
}
