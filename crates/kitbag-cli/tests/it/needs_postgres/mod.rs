//! Processes with homes of their own, on one PostgreSQL.

mod copying;
mod needs_node;
mod poolers;

use std::process::Stdio;

use kitbag_testkit::{TestPostgres, http::HttpServer, wait_until};
use serde_json::json;

use crate::support::{Agent, Lines, User, service::*, shop::Shop};

/// The `X-Key` of each call that has reached the server.
fn keys_sent(server: &HttpServer) -> Vec<String> {
    let calls = server.requests().into_iter().filter(|request| request.json()["method"] == "tools/call");
    calls.map(|call| call.header("x-key").unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs postgres"]
fn a_disconnect_in_one_process_stops_calls_in_another() {
    let (url, server) = (TestPostgres::shared().database(), HttpServer::start(mcp_reply));
    let (one, other) = (User::on_database(&url), User::on_database(&url));
    add_notes(&one, &server, "hunter2");
    let mut agent = Agent::serve(&other, &[]);
    agent.text("notes_echo", &json!({}));

    one.ok(&["disconnect", "notes"]);
    let refused = agent.call("notes_echo", &json!({}));
    assert!(refused["error"].is_object() || refused["result"]["isError"] == true, "{refused}");
    assert_eq!((keys_sent(&server), vault_entries(&other)), (vec!["hunter2".to_owned()], 0));
    assert!(!one.path("home/state.redb").exists() && !one.path("home/vault").exists());
}

#[test]
#[ignore = "needs postgres"]
fn a_keyed_call_runs_once_while_its_process_is_killed() {
    let url = TestPostgres::shared().database();
    let (one, other) = (User::on_database(&url), User::on_database(&url));
    let shop = Shop::open(&one);
    let call = ["call", "shop.pay", "stall=answer", "--key", "k"];
    let mut holder = one.command(&call).stdin(Stdio::null()).spawn().unwrap();
    shop.wait_for("k");
    let waiter = Running::start(&other, &call);
    holder.kill().unwrap();
    holder.wait().unwrap();

    waiter.end().fails(1, "uncertain");
    other.run(&call).fails(1, "uncertain");
    assert_eq!(shop.seen("k"), 1);
}

#[test]
#[ignore = "needs postgres"]
fn a_server_refuses_calls_during_a_restart_and_then_recovers() {
    let cluster = TestPostgres::start();
    let url = cluster.database();
    let (one, other) = (User::on_database(&url), User::on_database(&url));
    let shop = Shop::open(&one);
    let mut agent = Agent::serve(&one, &[]);
    let keyed = json!({
        "name": "shop_pay", "arguments": { "stall": "answer" }, "_meta": { "dev.kitbag/idempotencyKey": "k" },
    });
    let under_way = agent.begin("tools/call", &keyed);
    shop.wait_for("k");

    cluster.stop();
    let refused = agent.call("shop_pay", &json!({})).to_string();
    assert!(refused.contains("is unavailable") && !refused.contains(TestPostgres::PASSWORD), "{refused}");
    other.run(&["call", "shop.pay"]).fails(1, "is unavailable");
    shop.release();
    assert_eq!(agent.answer(under_way)["result"]["structuredContent"]["receipt"], 1);
    assert_eq!(shop.requests().len(), 1);

    cluster.resume();
    let again = other.json(&["call", "shop.pay", "stall=answer", "--key", "k"]);
    assert_eq!((&again["structuredContent"]["receipt"], shop.seen("k")), (&json!(1), 1));
    agent.text("shop_pay", &json!({}));
}

#[test]
#[ignore = "needs postgres"]
fn secrets_need_an_explicit_key() {
    let server = HttpServer::start(mcp_reply);
    let user = User::on_database(&TestPostgres::shared().database()).with_env("KITBAG_VAULT_KEY", None);
    let add = ["add", "notes", &server.url("/mcp"), "--secret-header", "X-Key"];
    user.feed(&add, "hunter2").fails(1, "KITBAG_VAULT_KEY");
    user.run(&["vault", "init", "--key-file", "key"]).fails(1, "KITBAG_VAULT_KEY");

    let file = user.write("key", user.ok(&["vault", "keygen"]));
    std::fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    let user = user.with_env("KITBAG_VAULT_KEY_FILE", Some(&file));
    add_notes(&user, &server, "hunter2");
    user.ok(&["vault", "rotate"]);
    user.ok(&["call", "notes.echo"]);
    assert_eq!(keys_sent(&server), ["hunter2"]);
}

#[test]
#[ignore = "needs postgres"]
fn status_names_the_database_and_never_its_password() {
    let url = TestPostgres::shared().database();
    let bare = url.replace(&format!(":{}", TestPostgres::PASSWORD), "");
    for user in [
        User::on_database(&url),
        User::on_database(&bare).with_env("PGPASSWORD", Some(TestPostgres::PASSWORD)),
    ] {
        let status = user.json(&["store", "status"]);
        assert_eq!((&status["store"], &status["postgres"]["format"]), (&json!(bare), &json!(2)));
    }
    User::on_database("state.db").run(&["list"]).fails(2, "KITBAG_STORE");
}

#[test]
#[ignore = "needs postgres"]
fn following_the_log_outlasts_an_outage() {
    let cluster = TestPostgres::start();
    let user = User::on_database(&cluster.database());
    let _shop = Shop::open(&user);
    user.ok(&["call", "shop.look"]);
    let mut command = user.command(&["log", "--follow", "--json", "--tool", "shop"]);
    command.stderr(std::fs::File::create(user.path("stderr")).unwrap());
    let follower = Lines::start(command);
    assert_eq!(follower.receive()["action"], "shop.look");

    cluster.stop();
    wait_until("it has warned", || {
        std::fs::read_to_string(user.path("stderr")).unwrap().contains("trying again")
    });
    cluster.resume();
    user.ok(&["call", "shop.pay"]);
    assert_eq!(follower.receive()["action"], "shop.pay");
}
