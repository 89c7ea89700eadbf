//! A project's servers stay that project's, and run there.

use std::fs;

use serde_json::json;

use super::{config, newcomer, put, read, server};
use crate::support::{Agent, User, fixture, text};

/// The tools that an agent gets when it starts Kitbag in `folder`.
fn served_in(user: &User, folder: &str) -> Vec<String> {
    fs::create_dir_all(user.path(folder)).unwrap();
    let mut command = user.command(&["serve"]);
    command.current_dir(user.path(folder));
    let names = Agent::on(command, &json!({})).names();
    names.iter().filter_map(|name| name.strip_suffix("_echo")).map(str::to_owned).collect()
}

#[test]
fn each_of_claude_codes_projects_keeps_its_own_servers_and_its_switches() {
    let user = newcomer();
    let folder = |name: &str| {
        fs::create_dir_all(user.path(name).join(".git")).unwrap();
        text(&user.path(name))
    };
    let before = json!({
        "mcpServers": { "all": server("hush-all"), "db": server("hush-db") },
        "projects": {
            folder("work"): { "mcpServers": { "here": server("hush-here") }, "disabledMcpServers": ["all"] },
            folder("shop"): { "mcpServers": { "db": server("hush-shop") } },
        },
    });
    put(&user, ".claude.json", &before);
    let report = user.ok(&["doctor"]);
    assert_eq!(report.matches("`API_TOKEN` of").count(), 4, "{report}");

    let imported = user.run(&["import"]);
    assert!(
        imported.stderr.contains(&format!("`db-2` is offered only in {}", folder("shop"))),
        "{imported:#?}"
    );
    user.ok(&["install", "claude-code", "--replace"]);

    assert!(!read(&user, ".claude.json").to_string().contains("hush"));
    user.write("../linked/.git", format!("gitdir: {}/.git/worktrees/linked\n", folder("shop")));
    folder("work/vendored");
    for (folder, tools) in [
        ("work", ["db", "here"]),
        ("work/deep/er", ["db", "here"]),
        ("work/vendored", ["all", "db"]),
        ("shop", ["all", "db-2"]),
        ("linked", ["all", "db-2"]),
        ("elsewhere", ["all", "db"]),
    ] {
        assert_eq!(served_in(&user, folder), tools, "{folder}");
    }
    user.ok(&["doctor", "--strict"]);
    user.ok(&["uninstall", "claude-code"]);
    assert_eq!(read(&user, ".claude.json"), before);
}

#[test]
fn a_projects_own_file_loses_its_entries_only_when_that_is_asked_for_and_doctor_names_their_tokens() {
    let (user, file) = (newcomer(), "work/.gemini/settings.json");
    config(&user, file, json!({ "mine": server("hush-mine") }));
    config(&user, "far/.gemini/settings.json", json!({ "far": server("hush-far") }));
    put(&user, ".gemini/projects.json", &json!({ "projects": { text(&user.path("far")): "far" } }));
    let before = read(&user, file);
    user.run(&["import"])
        .fails(0, &format!("`kitbag import {}`", text(&user.path("far/.gemini/settings.json"))));

    user.ok(&["import", ".gemini/settings.json"]);
    user.ok(&["install", "gemini", "--replace"]);
    assert_eq!((served_in(&user, "work").len(), served_in(&user, "far").len()), (1, 0));
    assert_eq!(read(&user, file), before);
    let report = user.ok(&["doctor"]);
    assert!(report.contains("`API_TOKEN` of `mine`") && report.contains("`API_TOKEN` of `far`"), "{report}");

    user.ok(&["install", "gemini", "--replace", "--project"]);
    assert_eq!(read(&user, file), json!({ "mcpServers": {} }));
    user.ok(&["uninstall", "gemini"]);
    assert_eq!(read(&user, file), before);
}

#[cfg(unix)]
#[test]
fn a_projects_program_runs_in_its_project_from_wherever_it_is_imported_or_called() {
    let user = newcomer();
    user.write("../shop/console", format!("WHERE=$(pwd -P) exec {} mcp\n", fixture()));
    config(&user, "shop/.mcp.json", json!({ "shop": { "command": "sh", "args": ["console"] } }));

    user.ok(&["import", "../shop/.mcp.json"]);

    assert_eq!(user.ok(&["call", "shop.env", "name=WHERE"]).trim(), text(&user.path("shop")));
    assert_eq!(user.listed(&[]), [""; 0]);
    user.ok(&["import", "../shop/.mcp.json", "--everywhere"]);
    assert_eq!(served_in(&user, "work"), ["shop"]);
}

#[cfg(unix)]
#[test]
fn a_plugins_file_has_its_entries_at_the_top_and_serves_every_project() {
    let user = newcomer();
    user.write("../plugin/start", format!("exec {} mcp\n", fixture()));
    put(
        &user,
        "plugin/.mcp.json",
        &json!({ "helper": { "command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/start"] } }),
    );

    let tool = user.json(&["import", "../plugin/.mcp.json"])["tools"][0].take();

    assert_eq!((&tool["status"], &tool["secrets"]), (&json!("connected"), &json!([])));
    assert_eq!(served_in(&user, "work"), ["helper"]);
}

#[test]
fn a_users_server_is_not_served_where_a_projects_file_has_another_of_its_name_or_switches_it_off() {
    let user = newcomer();
    let entry =
        |era| format!("[mcp_servers.db]\ncommand = {}\nargs = ['mcp', '--era', '{era}']\n", json!(fixture()));
    let project = |name| format!("[projects.{}]\n", json!(text(&user.path(name))));
    user.write("../.codex/config.toml", entry("legacy") + &project("own") + &project("off"));
    user.write("../own/.codex/config.toml", entry("modern"));
    user.write("../off/.codex/config.toml", "[mcp_servers.db]\nenabled = false\n");

    user.ok(&["import"]);

    assert_eq!(["work", "own", "off"].map(|folder| served_in(&user, folder).len()), [1, 0, 0]);
    user.run(&["install", "codex", "--replace"]).fails(0, "`db` stays");
}
