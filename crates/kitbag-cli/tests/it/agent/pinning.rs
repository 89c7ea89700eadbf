//! A session keeps its definitions, whichever catalog they are from and wherever it is resumed.

use kitbag::import::{Format, write_toolbox};
use serde_json::{Value, json};

use super::{Model, asks, calls, says};
use crate::support::{Ran, User, fixture};

/// A file whose loadout grants `ids`. Each tool's program is `pwd`, or else one that fails.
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

fn set_project(user: &User, file: &Value) {
    let file = serde_json::from_str(&file.to_string()).unwrap();
    user.write("kitbag.toml", write_toolbox(&file, Format::Toml).unwrap());
}

fn resume_elsewhere(user: &User, flags: &[&str]) -> Ran {
    let mut command = user.command(&[flags, &["session", "resume", "last", "--answer", "Yes"]].concat());
    command.current_dir(user.path(""));
    Ran::of(command, "")
}

/// The session was offered the same tools throughout, ran the old one in its folder, and not the new one.
#[track_caller]
fn assert_pinned(model: &Model) {
    let (requests, heard) = (model.requests(), model.heard());
    assert_eq!(requests[0]["tools"], requests[2]["tools"]);
    assert!(heard[1].contains("work") && heard[2].contains("new_run"), "{heard:?}");
}

#[test]
fn in_the_users_catalog_also_if_a_project_is_trusted_later() {
    let user = User::new();
    let model = model(&user);
    user.apply(&file(&["old"], true));
    user.run(&["run", "Go"]).fails(3, "Now?");
    user.apply(&file(&["old"], false));
    set_project(&user, &json!({ "tools": file(&["new"], true)["tools"] }));
    user.ok(&["trust", "--yes"]);
    resume_elsewhere(&user, &[]).ok();
    assert_pinned(&model);
}

#[test]
fn in_a_file() {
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
fn in_a_project_for_as_long_as_it_is_trusted() {
    let user = User::new();
    let model = model(&user);
    set_project(&user, &file(&["old"], true));
    user.ok(&["trust", "--yes"]);
    user.run(&["run", "Go", "--loadout", "agent"]).fails(3, "Now?");

    user.apply(&json!({ "tools": file(&["own"], true)["tools"] }));
    set_project(&user, &file(&["old", "new"], false));
    resume_elsewhere(&user, &[]).fails(3, "kitbag trust");
    user.ok(&["trust", "--yes"]);
    resume_elsewhere(&user, &[]).ok();
    assert_pinned(&model);
}
