//! `kitbag set`.

use kitbag_testkit::http::HttpServer;
use serde_json::{Value, json};

use super::{exported, run};
use crate::support::{
    User, command_tool,
    service::{key_sent, mcp_reply, user_with_notes},
    text,
};

fn with_program() -> User {
    let user = User::new();
    user.apply(&json!({ "tools": [command_tool("prog", &["env"])] }));
    user
}

fn source(user: &User) -> Value {
    exported(user)["tools"][0]["source"].take()
}

#[test]
fn a_value_has_the_type_of_its_key() {
    let user = with_program();
    run(
        &user,
        "set prog timeoutMs=120000 env.PORT=80 env.a.b=true description=7 passEnv=A,B rateLimit.calls=9",
    )
    .ok();
    run(&user, "set prog passEnv+=C passEnv+=A passEnv-=B cwd=. actions.run.effect=read").ok();
    let tool = exported(&user)["tools"][0].take();
    assert_eq!((&tool["description"], &tool["actions"][0]["effect"]), (&json!("7"), &json!("read")));
    let expected = json!({
        "timeoutMs": 120_000, "env": { "PORT": "80", "a.b": "true" }, "passEnv": ["A", "C"], "args": ["env"],
        "rateLimit": { "calls": 9 }, "cwd": text(&user.path("work")),
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&tool["source"][key], value));
    assert!(user.ok(&["call", "prog.run"]).contains("\"80\""));

    run(&user, "set prog args=args args=a,b --unset env.PORT").ok();
    assert_eq!(
        (&source(&user)["args"], &source(&user)["env"]),
        (&json!(["args", "a,b"]), &json!({ "a.b": "true" }))
    );
    run(&user, r#"set prog args=["args",1]"#).ok();
    assert_eq!(source(&user)["args"], json!(["args", "1"]));
    assert_eq!(
        user.json(&["log"])["records"].as_array().unwrap().last().unwrap()["action"],
        "toolbox.set:prog"
    );
}

#[test]
fn every_key_of_a_source_in_the_schema_can_be_named() {
    let user = with_program();
    let schema: Value = serde_json::from_str(&user.ok(&["schema"])).unwrap();
    let keys = schema["definitions"]["source"]["properties"].as_object().unwrap().keys();
    let unset = keys.filter(|key| !["type", "command", "args"].contains(&key.as_str()));
    let flags: String = unset.map(|key| format!(" --unset {key}")).collect();
    assert!(run(&user, &format!("set prog{flags}")).stderr.contains("no change"));
}

#[test]
fn a_wrong_key_or_value_says_what_to_write_and_changes_nothing() {
    let user = with_program();
    for (change, words) in [
        ("timeoutms=5", "did you mean `timeoutMs`?"),
        ("timeout=5", "did you mean `timeoutMs`?"),
        ("descripton=x", "did you mean `description`?"),
        ("--unset sandbox.wirte", "did you mean `sandbox.write`?"),
        ("timeoutMs=2m", "whole number"),
        ("timeoutMs=0", "whole number from 1"),
        ("timeoutMs=1 timeoutMs=2", "once"),
        ("timeoutMs.x=1", "as a whole"),
        ("inputMode=jsonstdin", "did you mean `json-stdin`?"),
        ("sharing=shared", "does not apply"),
        ("command+=x", "not a list"),
        ("args-=nothing", "no item"),
        ("actions.rn.effect=read", "did you mean `run`?"),
        ("--unset command", "has no `command`"),
        ("--unset actions.run", "has no actions"),
        ("actions.run.name=go", "cannot be set"),
        ("id=other", "rename"),
        ("timeoutMs", "KEY=VALUE"),
    ] {
        run(&user, &format!("set prog {change}")).fails(2, words);
    }
    run(&user, "set porg timeoutMs=5").fails(3, "did you mean `prog`?");
    assert!(run(&user, "set prog timeoutMs=5 --dry-run").ok().contains("tool `prog` would be changed"));
    assert_eq!(user.revisions(), 1);
}

#[test]
fn a_change_that_needs_no_new_capture_contacts_nothing_and_keeps_the_secret() {
    let (user, server) = user_with_notes();
    let seen = server.requests().len();
    run(&user, "set notes timeoutMs=120000 sharing=shared deny=fail actions.echo.effect=read").ok();
    run(&user, "set notes deny+=fial --dry-run").fails(2, "did you mean `fail`?");
    assert_eq!((server.requests().len(), user.listed(&[])), (seen, vec!["notes.echo".to_owned()]));
    assert_eq!(key_sent(&user, "notes", &server), "hunter2");
}

#[test]
fn a_new_destination_gets_the_secret_only_when_that_is_asked_for() {
    let ((user, server), other) = (user_with_notes(), HttpServer::start(mcp_reply));
    let [back, away] = [&server, &other].map(|it| format!("set notes url={}", it.url("/mcp")));
    assert!(run(&user, &away).stderr.contains("kitbag set notes --keep-secrets"));
    run(&user, "call notes.echo").fails(3, "disconnected");
    assert_eq!(other.requests().len(), 0);
    run(&user, &back).ok();
    assert_eq!(key_sent(&user, "notes", &server), "hunter2");

    let kept = run(&user, &format!("{away} --keep-secrets"));
    assert!(!kept.stderr.contains("warning"), "{kept:#?}");
    assert_eq!(key_sent(&user, "notes", &other), "hunter2");
}

#[test]
fn secrets_can_be_kept_afterwards_and_never_overwrite_those_of_the_destination() {
    let ((user, server), other) = (user_with_notes(), HttpServer::start(mcp_reply));
    run(&user, &format!("set notes url={}", other.url("/mcp"))).ok();
    run(&user, "set notes --keep-secrets").ok();
    assert_eq!(key_sent(&user, "notes", &other), "hunter2");

    user.feed(&["connect", "notes", "--again"], "staging").ok();
    run(&user, &format!("set notes url={} --keep-secrets", server.url("/mcp"))).ok();
    assert_eq!(key_sent(&user, "notes", &server), "hunter2");
}

#[test]
fn a_named_removal_needs_no_yes_and_a_side_effect_does() {
    let (user, _server) = user_with_notes();
    run(&user, "set notes deny=fail rateLimit.calls=5 rateLimit.concurrent=1").ok();
    run(&user, "loadout set careful notes --confirm write").ok();
    run(&user, "set notes deny=echo").fails(3, "`deny` for `fail`");
    run(&user, r#"set notes rateLimit={"calls":5}"#).fails(3, "rateLimit");
    run(&user, "set notes actions.echo.effect=read").fails(3, "`confirm` for `notes.echo`");
    run(&user, "set notes actions.echo.effect=read --yes").ok();
    run(&user, "set notes deny-=fail --unset rateLimit").ok();

    let user = with_program();
    run(&user, "set prog sandbox.read=.").ok();
    run(&user, "set prog --unset sandbox").ok();
    assert_eq!(source(&user)["sandbox"], Value::Null);
}

#[test]
fn edits_that_run_at_once_all_survive() {
    let user = with_program();
    run(&user, "loadout set all prog").ok();
    std::thread::scope(|scope| {
        for number in 0..4 {
            let user = &user;
            scope.spawn(move || run(user, &format!("set prog env.V{number}=x")).ok());
            scope.spawn(move || {
                run(user, &format!("loadout edit all --confirm prog.{}", "*".repeat(number + 1))).ok()
            });
        }
    });
    assert_eq!(source(&user)["env"].as_object().unwrap().len(), 4);
    assert_eq!(exported(&user)["loadouts"]["all"]["confirm"].as_array().unwrap().len(), 4);
}

#[test]
fn a_projects_tool_is_edited_in_its_file() {
    let user = User::new();
    user.write("kitbag.toml", "[[tools]]\nid = \"docs\"\nsource = { type = \"files\", root = \".\" }\n");
    run(&user, "trust --yes").ok();
    run(&user, "set docs timeoutMs=5").fails(3, "is the project's");
    run(&user, "rename docs manual").fails(3, "is the project's");
}
