//! `kitbag serve`, while other processes edit and servers fail.

use kitbag_testkit::{is_running, wait_until};
use serde_json::json;

use crate::support::{Agent, Ran, User, command_tool, fixture, mcp_tools, starts, text, words};

#[test]
fn a_thousand_actions_are_listed_without_starting_their_server() {
    let user = User::new();
    let journal = user.path("journal");
    let tools = mcp_tools((0..1000).map(|n| format!("t{n}")));
    let tools = user.write("tools.json", tools.to_string());
    user.add_fixture("big", &["--tools", &tools, "--page-size", "100", "--journal", &text(&journal)]);
    user.ok(&["loadout", "set", "all", "big"]);
    let after_capture = starts(&journal).len();

    assert_eq!(Agent::serve(&user, &["--loadout", "all"]).names().len(), 1000);
    assert_eq!(Agent::serve(&user, &[]).names(), ["toolbox_search", "toolbox_describe", "toolbox_call"]);
    assert_eq!(starts(&journal).len(), after_capture);
}

#[test]
fn revocation_by_another_process_stops_the_very_next_call() {
    let user = User::new();
    user.apply(&json!({ "tools": [command_tool("a", &["cwd"]), command_tool("b", &["cwd"])] }));
    user.ok(&["loadout", "set", "l", "a"]);
    let mut agent = Agent::serve(&user, &["--loadout", "l"]);
    for (revoke, restore) in [
        ("disable a", "enable a"),
        ("disconnect a", "connect a"),
        ("loadout set l b", "loadout set l a"),
        ("loadout set l a --hide a.run", "loadout set l a --yes"),
        ("loadout remove l", "loadout set l a"),
    ] {
        agent.text("a_run", &json!({}));
        user.ok(&words(revoke));
        let answer = agent.call("a_run", &json!({}));
        assert!(
            answer["error"]["code"] == -32602 || answer["result"]["isError"] == true,
            "{revoke}: {answer}"
        );
        user.ok(&words(restore));
    }
}

#[test]
fn a_tool_that_is_added_elsewhere_is_announced() {
    let user = User::new();
    let mut agent = Agent::serve(&user, &[]);
    assert!(agent.names().is_empty());
    user.apply(&json!({ "tools": [command_tool("new", &["cwd"])] }));
    agent.wait_for_change();
    assert_eq!(agent.names(), ["new_run"]);
}

#[test]
fn a_server_keeps_its_state_until_it_dies_or_is_restarted() {
    let user = User::new();
    user.add_fixture("s", &["--banner", "--stderr-bytes", "262144"]);
    let mut agent = Agent::serve(&user, &[]);
    let first = agent.text("s_pid", &json!({}));
    user.ok(&["loadout", "set", "unrelated", "s"]);
    assert_eq!(agent.text("s_pid", &json!({})), first);

    let died = agent.call("s_die", &json!({}));
    assert_eq!(died["result"]["_meta"]["dev.kitbag/error"], "uncertain", "{died}");
    let second = agent.text("s_pid", &json!({}));
    assert_ne!(second, first);

    user.ok(&["restart", "s"]);
    assert_ne!(agent.text("s_pid", &json!({})), second);
    wait_until("the old server has ended", || !is_running(second.parse().unwrap()));
}

#[test]
fn a_server_that_never_answers_names_its_timeout_and_changes_nothing() {
    let user = User::new();
    let mute = json!({ "id": "mute", "source": {
        "type": "mcp", "command": fixture(), "args": ["mcp", "--never-answer"], "startTimeoutMs": 300,
    } });
    let file = user.write("kit.json", json!({ "tools": [command_tool("fine", &["cwd"]), mute] }).to_string());
    user.run(&["apply", &file]).fails(1, "startTimeoutMs");
    assert_eq!(user.revisions(), 0);
}

#[test]
fn requests_from_a_pipe_or_a_file_are_answered_before_it_exits() {
    let user = User::new();
    user.apply(&json!({ "tools": [command_tool("a", &["args", "answered"])] }));
    let client = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "sh", "version": "1" } });
    let requests = format!(
        "{}\n{}\n",
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": { "name": "a_run" } })
    );
    assert!(Ran::of(user.command(&["serve"]), &requests).ok().contains("answered"));
    let file = std::fs::File::open(user.write("requests", &requests)).unwrap();
    assert!(
        String::from_utf8_lossy(&user.command(&["serve"]).stdin(file).output().unwrap().stdout)
            .contains("answered")
    );
}
