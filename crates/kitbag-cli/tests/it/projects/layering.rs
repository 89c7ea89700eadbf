//! A project's tools beside the user's.

use serde_json::{Value, json};

use super::server;
use crate::support::{Agent, User, command_tool};

fn saying(id: &str, word: &str) -> Value {
    command_tool(id, &["exit", "0", word])
}

fn with_secret(id: &str) -> Value {
    let mut tool = command_tool(id, &["env"]);
    tool["source"]["secretEnv"] = json!(["TOKEN"]);
    tool
}

#[test]
fn a_project_enters_neither_catalog_nor_history_nor_export() {
    let user = User::new();
    user.apply(&json!({ "tools": [saying("own", "mine")] }));
    let exported = user.ok(&["export"]);
    user.write_project(
        &json!({ "tools": [saying("team", "ours")], "loadouts": { "l": { "toolIds": ["team"] } } }),
    );
    user.ok(&["trust", "--yes"]);
    assert_eq!(user.listed(&[]), ["own.run", "team.run"]);
    user.ok(&["disable", "team"]);
    user.run(&["call", "team.run"]).fails(3, "is disabled");
    user.ok(&["enable", "team"]);
    user.run(&["remove", "team"]).fails(3, "`team` is the project's");
    user.run(&["loadout", "remove", "l"]).fails(3, "`l` is the project's");
    assert_eq!((user.ok(&["export"]), user.revisions()), (exported, 1));

    assert_eq!(user.json(&["disable", "own"])["revision"], 2);
    user.ok(&["enable", "own"]);
    let outside = user.run_in(user.path(""), &["list"]).ok();
    assert!(outside.contains("own.run") && !outside.contains("team"), "{outside}");
}

#[test]
fn the_users_tools_loadouts_and_names_win() {
    let user = User::new();
    user.apply(&json!({ "tools": [saying("own", "mine"), saying("also", "mine")], "loadouts": { "l": { "toolIds": ["own"] } } }));
    let mut bare = server(&user, "bare", &["also_run"]);
    bare["source"]["prefix"] = json!(false);
    let tools = [saying("own", "theirs"), saying("team", "ours"), bare];
    user.write_project(&json!({ "tools": tools, "loadouts": { "l": { "toolIds": ["team"] } } }));
    let trusted = user.run(&["trust", "--yes"]);
    for what in ["tool `own`", "tool `bare`", "loadout `l`"] {
        assert!(trusted.stderr.contains(&format!("the project's {what} is left out")), "{trusted:?}");
    }
    assert_eq!(user.listed(&[]), ["also.run", "own.run", "team.run"]);
    let mut agent = Agent::serve(&user, &["--loadout", "l"]);
    assert_eq!(agent.text("own_run", &json!({})), "mine");

    // The user's loadout still names the removed `own`, and must not grant the project's tool of that id.
    user.ok(&["lock"]);
    user.ok(&["remove", "own"]);
    assert_eq!(user.listed(&["--loadout", "l"]), [""; 0]);
    user.ok(&["loadout", "remove", "l"]);
    assert_eq!(agent.names(), [""; 0]);
}

#[test]
fn the_users_and_the_projects_secrets_stay_apart() {
    let user = User::new();
    user.apply(&json!({ "tools": [with_secret("own")] }));
    user.feed(&["connect", "own"], "users-secret\n").ok();
    user.write_project(&json!({ "tools": [with_secret("team")] }));
    assert!(user.run(&["trust", "--yes"]).stderr.contains("kitbag connect team"));
    user.feed(&["connect", "team"], "projects-secret\n").ok();

    // The same id and the same destination, in the user's catalog.
    user.apply(&json!({ "tools": [with_secret("team")] }));
    user.run(&["call", "team.run"]).fails(3, "disconnected");
    user.ok(&["remove", "team"]);
    for action in ["own.run", "team.run"] {
        assert!(user.ok(&["call", action]).contains("TOKEN"));
    }

    let mut prying = with_secret("team");
    prying["source"]["secretFrom"] = json!({ "TOKEN": "KITBAG_VAULT_KEY" });
    user.write_project(&json!({ "tools": [prying] }));
    user.run(&["trust", "--yes"]).fails(2, "no tool is given a `KITBAG_*` variable");
}

#[test]
fn a_projects_loadout_grants_the_users_tools_until_they_are_revoked() {
    let user = User::new();
    user.apply(&json!({ "tools": [saying("own", "mine")] }));
    let loadouts = json!({ "l": { "toolIds": ["own", "team", "absent"] } });
    user.write_project(&json!({ "tools": [saying("team", "ours")], "loadouts": loadouts }));
    assert!(user.run(&["trust", "--yes"]).stderr.contains("loadout `l` names `absent`"));
    let mut agent = Agent::serve(&user, &["--loadout", "l"]);
    assert_eq!(agent.text("own_run", &json!({})), "mine");

    user.run_in(user.path(""), &["disable", "own"]).ok();
    let refused = agent.call("own_run", &json!({}));
    assert!(refused["error"].is_object() || refused["result"]["isError"] == true, "{refused}");
    assert_eq!(agent.text("team_run", &json!({})), "ours");
}
