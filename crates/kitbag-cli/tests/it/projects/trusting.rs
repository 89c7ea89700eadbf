//! A project does nothing until it is trusted.

use serde_json::json;

use super::{server, write_project};
use crate::support::{Agent, Ran, User, command_tool, starts};

#[test]
fn nothing_runs_before_trust_or_after_a_change() {
    let user = User::new();
    let file = write_project(&user, &json!({ "tools": [server(&user, "srv", &["one"])] }));
    let listed = user.run(&["list"]);
    assert!(listed.stderr.contains("is not trusted") && listed.stderr.contains("kitbag trust"), "{listed:?}");
    user.run(&["call", "srv.one"]).fails(3, "is not trusted");
    user.run(&["lock"]).fails(3, "is not trusted");
    let shown = user.ok(&["trust", "--dry-run"]);
    assert!(shown.contains("tool srv\n  runs: ") && shown.contains(" mcp --tools "), "{shown}");
    assert_eq!(starts(&user.path("journal")).len(), 0);

    user.ok(&["trust"]);
    user.write("deep/er/file", "");
    let mut below = user.command(&["call", "srv.one"]);
    below.current_dir(user.path("work/deep/er"));
    assert_eq!(Ran::of(below, "").ok(), "one\n");

    user.write("kitbag.toml", std::fs::read_to_string(file).unwrap() + "# edited\n");
    user.run(&["call", "srv.one"]).fails(3, "has changed since it was trusted");
    user.ok(&["trust"]);
    assert_eq!(user.listed(&[]), ["srv.one"]);
}

#[test]
fn a_broken_file_stops_only_trust() {
    let user = User::new();
    user.apply(&json!({ "tools": [command_tool("own", &["cwd"])] }));
    user.run(&["trust"]).fails(2, "there is no kitbag.toml");
    user.write("kitbag.toml", "[[tols]]\n");
    assert_eq!(user.listed(&[]), ["own.run"]);
    user.run(&["trust"]).fails(2, "kitbag.toml, line 1");

    let loadouts = json!({ "l": { "toolIds": ["own"], "exposure": { "own.rnu": "hidden" } } });
    write_project(&user, &json!({ "loadouts": loadouts }));
    user.run(&["trust"]).fails(2, "`own.rnu` matches nothing");
    user.run(&["list", "--loadout", "l"]).fails(3, "is not trusted");
}

#[test]
fn a_running_server_follows_trust_and_not_the_file() {
    let user = User::new();
    let saying = |word| json!({ "tools": [command_tool("say", &["exit", "0", word])] });
    write_project(&user, &saying("first"));
    let mut agent = Agent::serve(&user, &[]);
    assert_eq!(agent.names(), [""; 0]);
    user.ok(&["trust"]);
    agent.wait_for_change();
    assert_eq!(agent.text("say_run", &json!({})), "first");

    write_project(&user, &saying("second"));
    user.ok(&["list"]);
    user.ok(&["--file", "kitbag.toml", "list"]);
    let mut late = Agent::serve(&user, &[]);
    assert_eq!(agent.text("say_run", &json!({})), "first");
    assert_eq!(late.names(), [""; 0]);

    assert!(user.ok(&["trust"]).contains("tool say (changed)"));
    assert_eq!([&mut agent, &mut late].map(|it| it.text("say_run", &json!({}))), ["second"; 2]);
    user.ok(&["trust", "--revoke"]);
    assert_eq!(agent.call("say_run", &json!({}))["error"]["code"], -32602);
}
