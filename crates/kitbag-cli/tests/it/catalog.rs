//! Revisions, and many processes on one home.

use std::process::Stdio;

use serde_json::json;

use crate::support::{User, command_tool, fixture, review_example, starts, strings, text, words};

#[test]
fn eight_processes_that_edit_at_once_lose_nothing() {
    let user = User::new();
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let user = &user;
            scope.spawn(move || {
                for round in 0..3 {
                    let id = format!("t{writer}-{round}");
                    let file = json!({ "tools": [command_tool(&id, &["cwd"])], "loadouts": { &id: { "toolIds": [&id] } } });
                    user.ok(&["apply", &user.write(&format!("{id}.json"), file.to_string())]);
                }
            });
        }
    });
    assert_eq!(user.listed(&[]).len(), 24);
    assert_eq!(user.json(&["loadout", "list"])["loadouts"].as_object().unwrap().len(), 24);
    assert_eq!(user.revisions(), 24);
}

#[test]
fn a_kill_during_apply_leaves_the_old_revision_or_the_new() {
    let user = User::new();
    let store = user.path("home/state.redb");
    let file = |round: usize| {
        let tools: Vec<_> =
            (0..40).map(|tool| command_tool(&format!("t{tool}"), &["args", &round.to_string()])).collect();
        json!({ "tools": tools })
    };
    user.apply(&file(0));
    for round in 1..=12 {
        let path = user.write("next.json", file(round).to_string());
        let touched = || std::fs::metadata(&store).unwrap().modified().unwrap();
        let before = touched();
        let mut applying = user.command(&["apply", &path]).stderr(Stdio::null()).spawn().unwrap();
        // Each round lets the write get a little further.
        while touched() == before && applying.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        std::thread::sleep(std::time::Duration::from_millis((round * round / 2) as u64));
        applying.kill().unwrap();
        applying.wait().unwrap();

        let tools = user.json(&["export"])["tools"].as_array().unwrap().clone();
        assert_eq!(tools.len(), 40);
        assert!(
            tools.iter().all(|tool| tool["source"] == tools[0]["source"]),
            "round {round} is half applied"
        );
    }
    user.apply(&file(99));
    assert_eq!(user.ok(&["call", "t7.run"]).trim(), r#"["99"]"#);
}

#[test]
fn an_export_applies_to_another_home_in_every_format() {
    let user = User::new();
    user.ok(&["apply", &review_example()]);
    user.add_fixture("server", &[]);
    for format in ["json", "yaml", "toml"] {
        let other = User::new();
        other
            .ok(&["apply", &other.write(&format!("kit.{format}"), user.ok(&["export", "--format", format]))]);
        assert_eq!(other.ok(&["export"]), user.ok(&["export"]), "{format}");
        assert_eq!(other.listed(&["--loadout", "review"]), ["git.log", "git.blame"]);
    }
}

#[test]
fn rollback_restores_definitions_and_never_a_connection() {
    let user = User::new();
    user.apply(&json!({ "tools": [command_tool("a", &["args", "old"]), command_tool("b", &["cwd"])] }));
    user.apply(&json!({ "tools": [command_tool("a", &["args", "new"]), command_tool("c", &["cwd"])] }));
    user.ok(&["disconnect", "b"]);

    user.ok(&["rollback", "1"]);

    assert_eq!(user.listed(&[]), ["a.run"]);
    assert_eq!(user.ok(&["call", "a.run"]).trim(), r#"["old"]"#);
    user.run(&["call", "b.run"]).fails(3, "disconnected");
    let history = strings(&user.json(&["history"])["revisions"], "summary");
    assert_eq!(history, ["roll back to 1", "disconnect b", "apply a, c", "apply a, b"]);
    user.run(&["rollback", "9"]).fails(3, "no revision 9");
}

#[test]
fn a_tool_goes_off_and_on_and_away() {
    let user = User::new();
    user.add_fixture("server", &[]);
    let echo = ["call", "server.echo", "text=hi"];
    for (off, on, state) in [("disable", "enable", "disabled"), ("disconnect", "connect", "disconnected")] {
        user.ok(&[off, "server"]);
        user.run(&echo).fails(3, &format!("kitbag {on} server"));
        assert!(user.listed(&[]).is_empty());
        let shown = user.json(&["show", "server"]);
        assert_eq!((&shown["status"], &shown["actions"][0]["id"]), (&json!(state), &json!("server.echo")));
        user.ok(&[on, "server"]);
        assert_eq!(user.ok(&echo), "hi\n");
    }
    user.ok(&["remove", "server"]);
    user.run(&echo).fails(3, "no action");
    user.run(&["remove", "server"]).fails(3, "no tool `server`");
}

#[test]
fn reading_the_catalog_and_editing_loadouts_start_no_server() {
    let user = User::new();
    let journal = user.path("journal");
    user.add_fixture("server", &["--journal", &text(&journal)]);
    let after_capture = starts(&journal).len();
    let exported = user.write("kit.json", user.ok(&["export"]));

    for command in
        ["list", "search echo", "show server", "loadout set one server.echo", "loadout remove one", "status"]
    {
        user.ok(&words(command));
    }
    user.ok(&["apply", &exported]);
    user.run(&["call", "server.echo", "--input", r#"{"text": 5}"#]).fails(2, "invalid");

    assert_eq!(starts(&journal).len(), after_capture);
}

#[test]
fn adding_over_another_definition_needs_replace() {
    let user = User::new();
    user.add_fixture("server", &[]);
    user.add_fixture("server", &[]);
    assert_eq!(user.revisions(), 1);
    user.run(&["add", "server", "--", &fixture(), "mcp", "--era", "modern"]).fails(2, "--replace");
    user.ok(&["add", "server", "--replace", "--", &fixture(), "mcp", "--era", "modern"]);
    assert_eq!(user.revisions(), 2);
}

#[cfg(unix)]
#[test]
fn the_home_is_for_its_owner_alone() {
    use std::os::unix::fs::PermissionsExt;
    let user = User::new();
    user.add_fixture("server", &[]);
    let mode = |name| std::fs::metadata(user.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("home"), mode("home/state.redb")), (0o700, 0o600));
}
