//! The console in headless Chromium. Each test sets a catalog up, and runs one of the `scenarios` on it.

use kitbag_testkit::{
    http::{HttpServer, Reply},
    oauth::Issuer,
    peers, workspace_root,
};
use serde_json::{Value, json};

use super::Ui;
use crate::{
    support::{KITBAG, Ran, User, fixture},
    team::people::{CALLBACK, Team, personal_notes},
};

const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";

#[track_caller]
fn play(user: &User, scenario: &str) {
    play_at(&Ui::start(user).link, user, scenario, &json!({ "fixture": fixture() }));
}

#[track_caller]
fn play_at(link: &str, user: &User, scenario: &str, facts: &Value) {
    let mut command = user.program(peers::node());
    command.arg(workspace_root().join("crates/kitbag-cli/tests/it/console/browser.mjs"));
    command.args([scenario, link, KITBAG, &facts.to_string()]).env("NODE_PATH", peers::node_modules());
    command.envs(std::env::vars().filter(|(name, _)| name == "CHROMIUM" || name.starts_with("CONSOLE_")));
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

fn with_repository() -> User {
    let user = with_fixture();
    let hinted = |(name, is_read): (&str, bool)| {
        let hints = json!({ "readOnlyHint": is_read, "destructiveHint": !is_read });
        json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": hints })
    };
    let tools = [("list", true), ("delete_branch", false), ("issueDeleteLabel", false), ("purge", false)];
    add_listing(&user, "repo", &tools.map(hinted).into_iter().collect());
    user
}

#[test]
#[ignore = "needs node and chromium"]
fn an_empty_catalog_leads_to_tools_of_every_kind_and_a_missing_token_is_named() {
    play(&User::new(), "adding");
}

#[test]
#[ignore = "needs node and chromium"]
fn a_tool_is_edited_renamed_followed_and_removed() {
    play(&with_fixture(), "editing");
}

#[test]
#[ignore = "needs node and chromium"]
fn all_that_accept_takes_is_shown() {
    play(&User::new(), "drift");
}

#[test]
#[ignore = "needs node and chromium"]
fn cancel_while_connecting_connects_nothing() {
    play(&User::new(), "cancelling");
}

#[test]
#[ignore = "needs node and chromium"]
fn an_agent_is_imported_from_and_installed_into_and_its_rules_follow_a_rename() {
    play(&crate::importing::newcomer(), "agents");
}

#[test]
#[ignore = "needs node and chromium"]
fn a_row_shows_what_the_gate_will_do_and_changes_nothing_unseen() {
    play(&with_repository(), "rows");
}

#[test]
#[ignore = "needs node and chromium"]
fn every_key_of_a_loadout_is_edited_past_a_dead_entry_and_a_slow_save() {
    play(&with_repository(), "rules");
}

#[test]
#[ignore = "needs node and chromium"]
fn one_input_is_kept_and_sent_once_and_a_large_result_is_read_whole() {
    play(&with_fixture(), "forms");
}

#[test]
#[ignore = "needs node and chromium"]
fn only_the_request_that_was_read_is_approved_and_the_frame_tells_of_requests_and_outages() {
    play(&with_fixture(), "approvals");
}

#[test]
#[ignore = "needs node and chromium"]
fn the_log_counts_every_record_in_the_words_of_its_filter() {
    play(&with_fixture(), "audit");
}

#[test]
#[ignore = "needs node and chromium"]
fn runs_are_answered_and_cancelled_and_schedules_begin_them() {
    play(&with_fixture(), "runs");
}

#[test]
#[ignore = "needs node and chromium"]
fn a_token_is_shown_once_and_revoked() {
    play(&with_fixture(), "access");
}

#[test]
#[ignore = "needs node and chromium"]
fn a_draft_outlives_a_revocation_but_never_reaches_another_owner() {
    play(&User::new(), "owners");
}

#[test]
#[ignore = "needs node and chromium"]
fn a_tool_is_logged_in_to_by_oauth() {
    let (user, issuer) = (User::new(), Issuer::start());
    play_at(
        &Ui::start(&user).link,
        &user,
        "login",
        &json!({ "issuer": issuer.url(), "mcp": issuer.mcp_url() }),
    );
}

#[test]
#[ignore = "needs node and chromium"]
fn people_sign_in_with_their_provider_and_connect_their_own_accounts() {
    let api = HttpServer::start(|request| Reply::json(200, json!({ "path": request.path() })));
    let team = Team::start(personal_notes(with_fixture(), &api), &[]);
    team.user.ok(&["grant", "add", "user:alice@example.test", "--admin"]);
    let facts = json!({ "issuer": team.issuer.url(), "client": CALLBACK, "authorization": team.authorization(&team.register()) });
    play_at(&team.url("/"), &team.user, "team", &facts);
    assert_eq!(api.requests().iter().map(|it| it.header("x-key")).collect::<Vec<_>>(), [Some("his-5f3a")]);
}
