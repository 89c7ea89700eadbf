//! An MCP tool that says nothing of its effect counts as destructive.

use serde_json::{Value, json};

use super::{add_server, project_with_old_capture, server_calls};
use crate::support::{Agent, User, fixture, strings};

fn tools() -> Value {
    let tool = |name, annotations| json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": annotations });
    json!([
        tool("a_silent", json!(null)),
        tool("b_changes", json!({ "readOnlyHint": false })),
        tool("c_adds", json!({ "destructiveHint": false })),
        tool("d_reads", json!({ "readOnlyHint": true })),
    ])
}

const EFFECTS: [&str; 4] = ["destructive", "destructive", "write", "read"];

#[test]
fn a_tool_without_a_destructive_hint_needs_the_approval_of_a_destructive_one() {
    let user = User::new();
    add_server(&user, &tools());
    user.ok(&["loadout", "set", "l", "srv", "--confirm", "destructive"]);
    assert_eq!(strings(&user.json(&["list"])["actions"], "effect"), EFFECTS);
    for action in ["srv.a_silent", "srv.b_changes"] {
        user.run(&["call", action, "--loadout", "l"]).fails(3, "approv");
    }
    assert_eq!(server_calls(&user).len(), 0);
    user.ok(&["call", "srv.c_adds", "--loadout", "l"]);

    let listed = Agent::serve(&user, &[]).request("tools/list", &json!({}));
    let annotations = |tools: &Value| {
        tools.as_array().unwrap().iter().map(|it| it["annotations"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(annotations(&listed["result"]["tools"]), annotations(&tools()));
}

#[test]
fn a_capture_that_took_a_missing_hint_for_write_is_corrected_and_is_no_drift() {
    let user = User::new();
    let args = ["mcp", "--tools", &user.write("tools.json", tools().to_string())];
    project_with_old_capture(
        &user,
        &json!({ "type": "mcp", "command": fixture(), "args": args }),
        |actions| {
            (actions[0]["effect"], actions[1]["effect"]) = ("write".into(), "write".into());
        },
    );
    assert_eq!(strings(&user.json(&["list"])["actions"], "effect"), EFFECTS);
    assert_eq!(user.json(&["refresh", "old"])["changes"], json!([]));
    user.ok(&["call", "old.a_silent"]);
}
