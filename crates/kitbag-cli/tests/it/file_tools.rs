//! The built-in file tools, added and called as a user and an agent do.

use serde_json::json;

use crate::support::{Agent, User, text};

#[test]
fn an_agent_works_in_a_folder_that_was_added_by_flags() {
    let user = User::new();
    let plan = user.write("notes/plan.md", "Pack.\r\n");
    user.ok(&["add", "notes", "--files", "notes"]);
    assert!(user.ok(&["show", "notes"]).contains(&text(&user.path("work").join("notes"))));

    let mut agent = Agent::serve(&user, &[]);
    agent.text("notes_edit", &json!({ "path": "plan.md", "oldText": "Pack.", "newText": "Pack.\nGo." }));
    assert_eq!(agent.text("notes_grep", &json!({ "pattern": "^Go" })), "plan.md:2:Go.");
    assert_eq!(std::fs::read_to_string(plan).unwrap(), "Pack.\r\nGo.\r\n");
}

#[test]
fn the_flags_decide_the_actions_and_each_has_its_effect() {
    let user = User::new();
    let effects = |flags: &[&str]| {
        user.ok(&[&["add", "f", "--replace", "--files", "."], flags].concat());
        let listed = user.json(&["list"]);
        let word = |action: &serde_json::Value, key: &str| action[key].as_str().unwrap().to_owned();
        let actions = listed["actions"].as_array().unwrap().iter();
        let mut actions: Vec<_> = actions.map(|it| word(it, "id") + ":" + &word(it, "effect")).collect();
        actions.sort();
        actions.join(" ")
    };
    let reading = "f.glob:read f.grep:read f.list:read f.read:read";
    assert_eq!(effects(&["--shell"]), format!("f.edit:write {reading} f.shell:destructive f.write:write"));
    assert_eq!(effects(&[]), format!("f.edit:write {reading} f.write:write"));
    assert_eq!(effects(&["--read-only"]), reading);
}

#[test]
fn a_root_starts_at_the_file_that_declares_it() {
    let user = User::new();
    user.write("project/docs/a.md", "text");
    let tools = json!({ "tools": [{ "id": "docs", "source": { "type": "files", "root": "docs" } }] });
    let file = user.write("project/toolbox.json", tools.to_string());
    assert_eq!(user.ok(&["--file", &file, "call", "docs.read", "path=a.md"]).trim(), "1\ttext");
}

#[test]
fn the_home_is_out_of_reach_under_the_root() {
    let user = User::new();
    user.ok(&["add", "all", "--files", "~"]);
    let refused = user.run(&["call", "all.read", "path=home/state.redb"]);
    assert!(refused.status == 1 && format!("{refused:?}").contains("own files"), "{refused:?}");
    assert_eq!(user.ok(&["call", "all.glob", "pattern=**/*.redb"]).trim(), "[no file fits]");
    user.run(&["add", "own", "--files", "../home"]).fails(1, "Kitbag's own files");
}

#[cfg(unix)]
#[test]
fn the_shell_has_the_small_environment() {
    let user = User::new().with_env("MY_TOKEN", Some("value"));
    user.ok(&["add", "f", "--files", ".", "--shell"]);
    let variables = user.ok(&["call", "f.shell", "command=env"]);
    assert!(variables.contains("PATH=") && !variables.contains("MY_TOKEN") && !variables.contains("KITBAG_"));
}

#[test]
fn a_wrong_folder_or_flag_adds_nothing() {
    let user = User::new();
    user.write("file", "");
    for (flags, status, words) in [
        (&["--files", "absent"][..], 1, "does not exist"),
        (&["--files", "file"], 1, "is a file"),
        (&["--files", ".", "--read-only", "--shell"], 2, "could change a read-only folder"),
        (&["--files", ".", "--secret-env", "TOKEN"], 2, "secret"),
        (&["--shell"], 2, "--files"),
        (&["--read-only", "--", "server"], 2, "--read-only"),
    ] {
        user.run(&[&["add", "f"], flags].concat()).fails(status, words);
    }
    user.run(&["show", "f"]).fails(3, "`f`");
}
