//! No edit loses a secret: undoing the edit brings it back.

use kitbag_testkit::http::HttpServer;
use serde_json::{Value, json};

use crate::support::{
    User, fixture,
    service::{key_sent, last_call, mcp_reply, remote_file, user_with_notes, vault_entries},
};

fn notes_at(server: &HttpServer) -> Value {
    remote_file("notes", &server.url("/mcp"), json!({ "secretHeaders": ["X-Key"] }))
}

#[test]
fn a_wrong_url_never_gets_the_secret_and_undoing_it_either_way_brings_the_secret_back() {
    let ((user, server), typo) = (user_with_notes(), HttpServer::start(mcp_reply));
    let undoings: [&dyn Fn(); 2] =
        [&|| user.apply(&notes_at(&server)), &|| drop(user.ok(&["rollback", "1"]))];
    for undo in undoings {
        let edited = user.run(&["apply", &user.write("typo.json", notes_at(&typo).to_string())]);
        assert!(edited.stderr.contains("stay sealed for 30 days"), "{edited:#?}");
        user.run(&["call", "notes.echo"]).fails(3, "disconnected");
        undo();
        assert_eq!(key_sent(&user, "notes", &server), "hunter2");
    }
    assert_eq!((typo.requests().len(), vault_entries(&user)), (0, 1));
}

#[test]
fn a_replacement_that_leaves_the_secret_out_or_gives_no_value_loses_nothing() {
    let (user, server) = user_with_notes();
    let replace = ["add", "notes", &server.url("/mcp"), "--replace", "--timeout", "2m"];
    user.ok(&replace);
    user.ok(&["call", "notes.echo"]);
    assert_eq!(last_call(&server).header("x-key"), None);
    let with_secret = [&replace[..], &["--secret-header", "X-Key"]].concat();
    for (typed, sent) in [("", "hunter2"), ("hunter3", "hunter3"), ("", "hunter3")] {
        user.feed(&with_secret, typed).ok();
        assert_eq!(key_sent(&user, "notes", &server), sent);
    }
    assert_eq!(vault_entries(&user), 1);
}

#[test]
fn one_more_variable_or_one_secret_fewer_can_be_undone() {
    let user = User::new();
    let apply = |env: Value, secrets: &[&str]| {
        let source =
            json!({ "type": "mcp", "command": fixture(), "args": ["mcp"], "env": env, "secretEnv": secrets });
        user.apply(&json!({ "tools": [{ "id": "s", "source": source }] }));
    };
    let has =
        |name: &str| user.run(&["call", "s.env", &format!("name={name}")]).stdout.trim() == "[redacted]";
    apply(json!({}), &["ONE", "TWO"]);
    user.feed(&["connect", "s"], "first-value\nsecond-value\n").ok();
    apply(json!({ "LOG": "debug" }), &["ONE", "TWO"]);
    assert!(!has("ONE"));
    apply(json!({}), &["ONE"]);
    assert!(has("ONE") && !has("TWO"));
    apply(json!({}), &["ONE", "TWO"]);
    assert!(has("ONE") && has("TWO"));
    assert_eq!(vault_entries(&user), 1);
}

#[test]
fn a_rollback_past_the_tool_keeps_its_secret_for_the_way_back() {
    let (user, server) = user_with_notes();
    let undoings: [&dyn Fn(); 2] =
        [&|| drop(user.ok(&["rollback", "1"])), &|| user.apply(&notes_at(&server))];
    for undo in undoings {
        user.ok(&["rollback", "0"]);
        undo();
        assert_eq!(key_sent(&user, "notes", &server), "hunter2");
    }
}

#[test]
fn disconnect_and_remove_delete_retired_secrets_at_once() {
    let elsewhere = HttpServer::start(mcp_reply);
    for (is_rolled_back, command) in [(false, "disconnect"), (false, "remove"), (true, "remove")] {
        let (user, server) = user_with_notes();
        if is_rolled_back {
            drop(user.ok(&["rollback", "0"]))
        } else {
            user.apply(&notes_at(&elsewhere))
        }
        assert_eq!(vault_entries(&user), 1);
        user.ok(&[command, "notes"]);
        assert_eq!(vault_entries(&user), 0);
        user.apply(&notes_at(&server));
        user.run(&["call", "notes.echo"]).fails(3, "disconnected");
    }
}
