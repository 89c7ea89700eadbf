//! A session keeps its definitions, whichever catalog they are from and wherever it is resumed.

use serde_json::{Value, json};

use super::{Model, asks, calls, says};
use crate::support::{Ran, User, fixture};

/// A file whose loadout grants `ids`. Each tool runs `pwd` if `works` is set, and a program that fails otherwise.
fn file(ids: &[&str], works: bool) -> Value {
    let command = if works { "pwd".to_owned() } else { fixture() };
    let tool = |id| {
        let actions = json!([{ "name": "run", "description": "Runs" }]);
        json!({ "id": id, "source": { "type": "cli", "command": command }, "actions": actions })
    };
    json!({ "tools": ids.iter().map(tool).collect::<Vec<_>>(), "loadouts": { "agent": { "toolIds": ids } } })
}

fn model(user: &User) -> Model {
    Model::start(
        user,
        vec![asks("Now?"), calls(&[("old_run", json!({})), ("new_run", json!({}))]), says("Ran.")],
    )
}

fn resume_elsewhere(user: &User, flags: &[&str]) -> Ran {
    user.run_in(user.path(""), &[flags, &["session", "resume", "last", "--answer", "Yes"]].concat())
}

/// Checks that the session was offered the same tools throughout, ran `old` in its own folder, and could not run `new`.
#[track_caller]
fn assert_pinned(model: &Model) {
    let (requests, heard) = (model.requests(), model.heard());
    assert_eq!(requests[0]["tools"], requests[2]["tools"]);
    assert!(heard[1].contains("work") && heard[2].contains("new_run"), "{heard:?}");
}

#[test]
fn a_session_keeps_the_users_definitions_even_if_a_project_is_trusted_later() {
    let user = User::new();
    let model = model(&user);
    user.apply(&file(&["old"], true));
    user.run(&["run", "Go"]).fails(3, "Now?");
    user.apply(&file(&["old"], false));
    user.write_project(&json!({ "tools": file(&["new"], true)["tools"] }));
    user.ok(&["trust", "--yes"]);
    resume_elsewhere(&user, &[]).ok();
    assert_pinned(&model);
}

#[test]
fn a_session_keeps_the_definitions_of_its_toolbox_file() {
    let user = User::new();
    let (model, path) = (model(&user), user.write("tools.json", file(&["old"], true).to_string()));
    let hint = format!("kitbag --file {path} session resume");
    user.run(&["--file", &path, "run", "Go", "--loadout", "agent"]).fails(3, &hint);
    user.write("tools.json", file(&["old", "new"], false).to_string());
    user.run(&["session", "show", "last"]).fails(3, "no session");
    resume_elsewhere(&user, &["--file", &path]).ok();
    assert_pinned(&model);
}

#[test]
fn a_session_keeps_a_projects_definitions_and_resumes_only_while_the_project_is_trusted() {
    let user = User::new();
    let model = model(&user);
    user.write_project(&file(&["old"], true));
    user.ok(&["trust", "--yes"]);
    user.run(&["run", "Go", "--loadout", "agent"]).fails(3, "Now?");

    user.apply(&json!({ "tools": file(&["own"], true)["tools"] }));
    user.write_project(&file(&["old", "new"], false));
    resume_elsewhere(&user, &[]).fails(3, "kitbag trust");
    user.ok(&["trust", "--yes"]);
    resume_elsewhere(&user, &[]).ok();
    assert_pinned(&model);
}
