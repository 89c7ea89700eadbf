//! The console in headless Chromium. Each test sets a catalog up, and runs a scenario of `scenarios.mjs` on it.

use kitbag_testkit::{peers, workspace_root};
use serde_json::{Value, json};

use super::Ui;
use crate::support::{KITBAG, Ran, User, fixture};

const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";

#[track_caller]
fn play(user: &User, scenario: &str) {
    let ui = Ui::start(user);
    let mut command = user.program(peers::node());
    command.arg(workspace_root().join("crates/kitbag-cli/tests/it/console/browser.mjs"));
    command.args([scenario, &ui.link, KITBAG]).env("NODE_PATH", peers::node_modules());
    let ran = Ran::of(command, "");
    assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
}

/// Adds a server that lists these tools, from the file `ID.json`.
fn add_listing(user: &User, id: &str, tools: &Value) {
    user.add_fixture(id, &["--tools", &user.write(&format!("{id}.json"), tools.to_string())]);
}

fn listed(name: &str, description: &str) -> Value {
    json!({ "name": name, "description": description, "inputSchema": { "type": "object" } })
}

fn with_fixture() -> User {
    let user = User::new();
    user.add_fixture("fix", &[]);
    user
}

#[test]
#[ignore = "needs node and chromium"]
fn a_person_signs_in_by_link_or_token_and_a_loadout_token_sees_only_its_own() {
    play(&User::new(), "signIn");
}

#[test]
#[ignore = "needs node and chromium"]
fn tools_are_connected_switched_off_and_their_drift_accepted() {
    let user = User::new();
    add_listing(&user, "notes", &json!([listed("get", "One note")]));
    let source = json!({ "type": "cli", "command": fixture(), "args": ["env"], "secretEnv": ["API_KEY"] });
    let actions = json!([{ "name": "run", "description": "Prints its environment" }]);
    user.apply(&json!({ "tools": [{ "id": "keyed", "source": source, "actions": actions }] }));
    play(&user, "tools");
}

#[test]
#[ignore = "needs node and chromium"]
fn the_grid_edits_a_loadout_of_thousands_and_keeps_its_other_keys() {
    let user = with_fixture();
    add_listing(&user, "many", &(0..3000).map(|at| listed(&format!("op_{at}"), "One of many")).collect());
    let loadout = r#"{ "description": "For reviews", "toolIds": ["fix", "many.op_1*"], "confirm": ["destructive"],
        "exposure": { "fix.e*": "search" }, "pin": { "fix.big": { "bytes": 18446744073709551617 } } }"#;
    user.ok(&[
        "apply",
        &user.write("loadouts.json", format!(r#"{{ "loadouts": {{ "review": {loadout} }} }}"#)),
    ]);
    play(&user, "grid");
}

#[test]
#[ignore = "needs node and chromium"]
fn calls_keep_every_digit_and_reach_the_approvals_and_the_log() {
    let user = with_fixture();
    let properties = json!({
        "id": { "type": "integer" },
        "mode": { "enum": ["fast", "safe"] },
        "dry": { "type": "boolean" },
        "tags": { "type": "array" },
        "owner": { "type": "object", "properties": { "name": { "anyOf": [{ "type": "string" }, { "type": "null" }] } } },
    });
    let schema = json!({ "type": "object", "properties": properties, "required": ["id"] });
    let source = json!({ "type": "cli", "command": fixture(), "args": ["cat"], "inputMode": "json-stdin" });
    let actions = json!([{ "name": "arguments", "description": "Gives its input", "inputSchema": schema }]);
    user.apply(&json!({ "tools": [{ "id": "typed", "source": source, "actions": actions }] }));
    user.ok(&["loadout", "set", "careful", "fix", "--confirm", "fix.arguments"]);
    play(&user, "calls");
}

#[test]
#[ignore = "needs node and chromium"]
fn markup_from_tools_stays_text() {
    let user = with_fixture();
    let schema =
        json!({ "type": "object", "properties": { MARKUP: { "type": "string", "description": MARKUP } } });
    add_listing(&user, "odd", &json!([{ "name": MARKUP, "description": MARKUP, "inputSchema": schema }]));
    user.ok(&["loadout", "set", "all", "odd", "fix", "--confirm", "fix.echo"]);
    play(&user, "markup");
}

#[test]
#[ignore = "needs node and chromium"]
fn the_keyboard_alone_edits_a_loadout_and_makes_a_call_and_a_phone_needs_no_sideways_scrolling() {
    play(&with_fixture(), "keyboard");
}
