//! Giving a tool its secrets, and taking them away.

mod marker;
mod vault;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use kitbag_testkit::{
    http::{HttpServer, Reply},
    is_running, wait_until,
};
use serde_json::{Value, json};

use crate::support::{service::*, *};

fn guarded(url: &str) -> Value {
    remote_file("notes", url, json!({ "secretHeaders": ["X-Key"] }))
}

#[test]
fn add_reads_values_in_flag_order() {
    let (user, server) = (User::new(), HttpServer::start(mcp_reply));
    let flags = ["--secret-query", "z", "--secret-header", "X-Key", "--secret-query", "a"];
    user.feed(&[&["add", "notes", &server.url("/mcp")], &flags[..]].concat(), "first\nsecond\r\nthird").ok();

    assert_eq!(key_sent(&user, "notes", &server), "second");
    let target = last_call(&server).target;
    assert!(target.contains("z=first") && target.contains("a=third"), "{target}");
}

#[test]
fn apply_prints_the_connect_command_which_reads_headers_and_then_the_query() {
    let (user, server) = (User::new(), HttpServer::start(mcp_reply));
    let keys = json!({ "secretQuery": ["key"], "secretHeaders": ["X-Key", "X-Account"] });
    let file = user.write("tools.json", remote_file("notes", &server.url("/mcp"), keys).to_string());
    let applied = user.run(&["apply", &file]);
    assert!(applied.status == 0 && applied.stderr.contains("`kitbag connect notes`"), "{applied:?}");
    assert!(server.requests().is_empty());

    user.feed(&["connect", "notes"], "first\nsecond\n").fails(2, "`key`");
    user.feed(&["connect", "notes"], "first\nsecond\nthird\n").ok();
    assert_eq!(key_sent(&user, "notes", &server), "first");
    assert_eq!(last_call(&server).header("x-account"), Some("second"));
    assert_eq!(last_call(&server).target, "/mcp?key=third");
}

#[test]
fn an_empty_line_leaves_out_an_optional_secret() {
    let (user, server) = (User::new(), HttpServer::start(mcp_reply));
    let keys = json!({ "secretHeaders": ["X-Account", "X-Key"], "authOptional": true });
    user.apply(&remote_file("notes", &server.url("/mcp"), keys));
    user.feed(&["connect", "notes"], "\nsecond\n").ok();
    assert_eq!(key_sent(&user, "notes", &server), "second");
    assert_eq!(last_call(&server).header("x-account"), None);
}

#[test]
fn a_secret_of_the_wrong_kind_is_refused() {
    let (user, server) = (User::new(), HttpServer::start(mcp_reply));
    user.feed(&["add", "a", &server.url("/mcp"), "--secret-env", "T"], "value\n")
        .fails(2, "a URL has no environment");
    user.feed(&["add", "a", "--secret-header", "T", "--", &fixture(), "mcp"], "value\n")
        .fails(2, "a command has no headers");
    assert!(server.requests().is_empty() && user.listed(&[]).is_empty());
}

#[test]
fn two_accounts_on_one_service_keep_their_own_secrets() {
    let (user, server) = (User::new(), HttpServer::start(mcp_reply));
    for id in ["work", "work-too"] {
        user.feed(&["add", id, &server.url("/mcp"), "--secret-header", "X-Key"], &format!("key of {id}"))
            .ok();
    }
    assert_eq!(key_sent(&user, "work", &server), "key of work");
    user.ok(&["disconnect", "work"]);
    assert_eq!(key_sent(&user, "work-too", &server), "key of work-too");
}

#[test]
fn another_destination_needs_the_secret_again_and_another_timeout_does_not() {
    let (user, server, other) = (User::new(), HttpServer::start(mcp_reply), HttpServer::start(mcp_reply));
    let mut file = guarded(&server.url("/mcp"));
    user.apply(&file);
    user.feed(&["connect", "notes"], "first").ok();
    file["tools"][0]["source"]["timeoutMs"] = 50_000.into();
    user.apply(&file);
    assert_eq!(key_sent(&user, "notes", &server), "first");

    user.apply(&guarded(&other.url("/mcp")));
    user.run(&["call", "notes.echo"]).fails(3, "notes");
    assert!(other.requests().is_empty());
    user.feed(&["connect", "notes"], "second").ok();
    assert_eq!(key_sent(&user, "notes", &other), "second");
    assert_eq!(vault_entries(&user), 2, "the first is kept for its own destination");
}

#[test]
fn the_secrets_of_a_file_are_apart_from_the_users() {
    let (user, server) = (User::new(), HttpServer::start(mcp_reply));
    add_notes(&user, &server, "of the user");
    let file = user.write("tools.json", guarded(&server.url("/mcp")).to_string());
    let key_of_the_file = || {
        user.ok(&["--file", &file, "call", "notes.echo"]);
        last_call(&server).header("x-key").unwrap().to_owned()
    };

    user.run(&["--file", &file, "call", "notes.echo"]).fails(3, "tools.json connect notes");
    user.feed(&["--file", &file, "connect", "notes"], "of the file").ok();
    assert_eq!(key_of_the_file(), "of the file");
    assert_eq!(key_sent(&user, "notes", &server), "of the user");
    user.ok(&["disconnect", "notes"]);
    assert_eq!(key_of_the_file(), "of the file");
}

#[test]
fn secret_from_needs_no_vault_key() {
    let server = HttpServer::start(mcp_reply);
    let user = User::new().with_env("KITBAG_VAULT_KEY", None).with_env("NOTES_KEY", Some("of the pipeline"));
    let keys = json!({ "secretHeaders": ["X-Key"], "secretFrom": { "X-Key": "NOTES_KEY" } });
    user.apply(&remote_file("notes", &server.url("/mcp"), keys));

    assert_eq!(key_sent(&user, "notes", &server), "of the pipeline");
    assert_in_no_file(&user.path("home"), "of the pipeline");
    user.with_env("NOTES_KEY", None).run(&["call", "notes.echo"]).fails(3, "NOTES_KEY");
}

#[test]
fn disconnect_drops_the_secrets_stops_the_server_and_survives_a_rollback() {
    let user = User::new();
    user.feed(&["add", "notes", "--secret-env", "TOKEN", "--", &fixture(), "mcp"], "a value").ok();
    let connected = user.json(&["enable", "notes"])["revision"].to_string();
    let mut agent = Agent::serve(&user, &[]);
    let pid = agent.text("notes_pid", &json!({})).parse().unwrap();

    user.ok(&["disconnect", "notes"]);
    wait_until("the server has ended", || !is_running(pid));
    assert_eq!(vault_entries(&user), 0);
    assert!(user.ok(&["show", "notes"]).contains("echo"));
    user.ok(&["rollback", &connected]);
    user.run(&["call", "notes.pid"]).fails(3, "connect notes");

    user.feed(&["connect", "notes"], "a value").ok();
    user.ok(&["call", "notes.pid"]);
}

#[test]
fn a_refused_value_leaves_the_earlier_one() {
    let server = HttpServer::start(|request| match request.header("x-key") {
        Some("right" | "newer") => mcp_reply(request),
        _ => Reply::status(401),
    });
    let (user, url) = (User::new(), server.url("/mcp"));
    let add = ["add", "notes", &url, "--secret-header", "X-Key"];
    user.feed(&add, "wrong").fails(1, "401");
    assert!(user.listed(&[]).is_empty());
    user.feed(&add, "right").ok();

    user.feed(&["connect", "notes", "--again"], "wrong").fails(1, "401");
    assert_eq!(key_sent(&user, "notes", &server), "right");
    user.feed(&["connect", "notes", "--again"], "newer").ok();
    assert_eq!(key_sent(&user, "notes", &server), "newer");
    assert_eq!(vault_entries(&user), 1);
}

#[test]
fn a_connect_that_is_killed_leaves_the_old_secrets_or_the_new() {
    let is_listing = Arc::new(AtomicBool::new(false));
    let listed = is_listing.clone();
    let server = HttpServer::start(move |request| {
        listed.fetch_or(request.json()["method"] == "tools/list", Ordering::SeqCst);
        mcp_reply(request)
    });
    let user = User::new();
    add_notes(&user, &server, "value 0");
    let vault = || std::fs::read(user.path("home/vault")).unwrap();

    let mut held = "value 0".to_owned();
    for round in 1..=8 {
        let (before, new) = (vault(), format!("value {round}"));
        is_listing.store(false, Ordering::SeqCst);
        let mut connect = Running::start(&user, &["connect", "notes", "--again"]);
        connect.type_line(&new);
        wait_until("discovery has begun", || is_listing.load(Ordering::SeqCst));
        if round % 2 == 0 {
            // A busy loop, since the commit follows the vault's write at once and the kill should fall between the two.
            (0..1_000_000).find(|_| vault() != before).unwrap();
        }
        drop(connect);
        let sent = key_sent(&user, "notes", &server);
        assert!(sent == held || sent == new, "{sent}");
        held = sent;
    }
    user.feed(&["connect", "notes", "--again"], "the last").ok();
    assert_eq!(vault_entries(&user), 1);
}
