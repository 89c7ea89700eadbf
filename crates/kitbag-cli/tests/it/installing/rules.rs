//! Each tool is denied, asked for or allowed through Kitbag as it was without it.

use std::fs;

use serde_json::{Value, json};

use crate::{
    importing::{CURSOR, config, newcomer, put, read},
    support::{User, fixture, mcp_tools, text},
};

const CLAUDE: &str = ".claude.json";
const CLAUDE_SETTINGS: &str = ".claude/settings.json";
const CODEX: &str = ".codex/config.toml";
const GEMINI: &str = ".gemini/settings.json";
const OPENCODE: &str = ".config/opencode/opencode.json";

/// The arguments of a server with the tools `query`, `post` and `wipe`, and `more` others.
fn arguments(user: &User, more: usize) -> Value {
    let names =
        ["query", "post", "wipe"].map(str::to_owned).into_iter().chain((0..more).map(|n| format!("t{n}")));
    let tools = mcp_tools(names);
    json!(["mcp", "--tools", user.write("tools.json", tools.to_string())])
}

fn db(user: &User) -> Value {
    json!({ "command": fixture(), "args": arguments(user, 0) })
}

fn move_in(user: &User, client: &str) -> Value {
    user.ok(&["import"]);
    user.json(&["install", client, "--replace"])
}

#[track_caller]
fn doctor_finds(user: &User, words: &str) {
    let report = user.run(&["doctor", "--offline"]);
    assert!(report.stdout.contains(words) && !report.stderr.contains("All is well"), "{report:#?}");
}

#[test]
fn claude_codes_rules_are_repeated_in_their_own_files_and_leave_with_kitbag() {
    let user = newcomer();
    put(
        &user,
        CLAUDE,
        &json!({ "mcpServers": { "My.db": db(&user) }, "projects": { text(&user.path("other")): {} } }),
    );
    let rules = json!({ "permissions": {
        "allow": ["Bash(ls)", "mcp__My_db", "mcp__unrelated"], "ask": ["mcp__My_db__post"],
        "deny": ["mcp__My_db__wipe", "mcp__My_db__query(sql:DROP*)"],
    } });
    put(&user, CLAUDE_SETTINGS, &rules);
    put(&user, "other/.claude/settings.local.json", &json!({ "permissions": { "deny": ["mcp__*__query"] } }));

    assert_eq!(move_in(&user, "claude-code")["removed"], json!(["My.db"]));

    assert_eq!(user.listed(&[]), ["my-db.query", "my-db.post"]);
    user.run(&["call", "my-db.wipe"]).fails(3, "my-db.wipe");
    assert_eq!(
        read(&user, CLAUDE_SETTINGS)["permissions"],
        json!({
            "allow": ["Bash(ls)", "mcp__My_db", "mcp__unrelated", "mcp__kitbag__my-db_*"],
            "ask": ["mcp__My_db__post", "mcp__kitbag__my-db_post"],
            "deny": ["mcp__My_db__wipe", "mcp__My_db__query(sql:DROP*)", "mcp__kitbag__my-db_query(sql:DROP*)"],
        })
    );
    let other = || read(&user, "other/.claude/settings.local.json")["permissions"]["deny"].take();
    assert_eq!(other(), json!(["mcp__*__query", "mcp__kitbag__my-db_query"]));
    assert_eq!(user.json(&["install", "claude-code"])["changed"], false);
    user.ok(&["doctor", "--strict"]);

    user.ok(&["uninstall", "claude-code"]);
    assert_eq!((read(&user, CLAUDE_SETTINGS), other()), (rules, json!(["mcp__*__query"])));
}

#[test]
fn a_tool_that_came_from_elsewhere_is_denied_by_a_plain_install_too() {
    let user = newcomer();
    config(&user, CURSOR, json!({ "database": db(&user) }));
    user.ok(&["import"]);
    config(&user, CLAUDE, json!({ "db": db(&user) }));
    put(&user, CLAUDE_SETTINGS, &json!({ "permissions": { "deny": ["mcp__db__wipe"] } }));

    user.ok(&["install", "claude-code"]);

    assert_eq!(
        read(&user, CLAUDE_SETTINGS)["permissions"]["deny"],
        json!(["mcp__db__wipe", "mcp__kitbag__database_wipe"])
    );
}

#[test]
fn doctor_names_a_rule_that_no_longer_matches_and_install_mends_it() {
    let user = newcomer();
    config(&user, CLAUDE, json!({ "@my/db": db(&user) }));
    move_in(&user, "claude-code");
    put(&user, CLAUDE_SETTINGS, &json!({ "permissions": { "deny": ["mcp___my_db__wipe"] } }));

    doctor_finds(&user, "settings.json does not match Kitbag's `db_wipe`");
    assert_eq!(user.run(&["doctor", "--offline"]).status, 1);
    user.ok(&["install", "claude-code"]);
    user.ok(&["doctor", "--strict"]);

    put(&user, CLAUDE_SETTINGS, &json!({ "permissions": { "deny": ["mcp__kitbag__db_wip"] } }));
    doctor_finds(&user, "matches none of Kitbag's tools");
}

#[test]
fn a_move_by_an_earlier_version_gets_its_denials_back_and_no_new_permission() {
    let user = newcomer();
    user.add_fixture("my-db", &[]);
    put(
        &user,
        CLAUDE_SETTINGS,
        &json!({ "permissions": { "allow": ["mcp__my_db"], "deny": ["mcp__my_db__die"] } }),
    );
    user.ok(&["install", "claude-code"]);
    assert_eq!(
        read(&user, CLAUDE_SETTINGS)["permissions"],
        json!({ "allow": ["mcp__my_db"], "deny": ["mcp__my_db__die", "mcp__kitbag__my-db_die"] })
    );
}

#[test]
fn opencodes_copies_follow_their_originals_since_the_last_rule_wins() {
    let user = newcomer();
    let command: Vec<_> =
        [json!(fixture())].into_iter().chain(arguments(&user, 0).as_array().unwrap().clone()).collect();
    put(
        &user,
        OPENCODE,
        &json!({
            "mcp": { "db": { "type": "local", "command": command } },
            "permission": { "db_*": "deny", "db_po?t": "ask", "db_query": { "*": "allow" }, "db_wipe": "deny", "bash": "ask" },
            "agent": { "plan": { "tools": { "db_query": false } } },
        }),
    );

    move_in(&user, "opencode");

    let config = read(&user, OPENCODE);
    assert_eq!(user.listed(&[]), ["db.query", "db.post"]);
    assert_eq!(
        config["permission"].to_string(),
        r#"{"db_*":"deny","kitbag_db_*":"deny","db_po?t":"ask","kitbag_db_po?t":"ask","db_query":{"*":"allow"},"kitbag_db_query":{"*":"allow"},"db_wipe":"deny","bash":"ask"}"#
    );
    assert_eq!(config["agent"]["plan"]["tools"], json!({ "db_query": false, "kitbag_db_query": false }));
}

#[test]
fn codexs_approval_modes_and_filters_move_into_kitbags_entry() {
    let user = newcomer();
    config(&user, CURSOR, json!({ "db": db(&user) }));
    user.ok(&["import"]);
    let (command, args) = (json!(fixture()), arguments(&user, 0));
    user.write(
        &format!("../{CODEX}"),
        format!(
            "[mcp_servers.db]\ncommand = {command}\nargs = {args}\nenabled_tools = ['query', 'post']\n\
         default_tools_approval_mode = 'approve'\ntools.post.approval_mode = 'prompt'\n"
        ),
    );

    assert_eq!(move_in(&user, "codex")["removed"], json!(["db"]));

    let config = fs::read_to_string(user.path(CODEX)).unwrap();
    for expected in [
        "disabled_tools = [\"db_wipe\"]\n",
        "[mcp_servers.kitbag.tools.db_post]\napproval_mode = \"prompt\"\n",
        "[mcp_servers.kitbag.tools.db_query]\napproval_mode = \"approve\"\n",
    ] {
        assert!(config.contains(expected), "{config}");
    }
    user.ok(&["doctor", "--strict"]);
}

#[test]
fn geminis_trust_policies_lists_and_allowed_servers_are_carried_over() {
    let user = newcomer();
    let mut entry = db(&user);
    entry["trust"] = true.into();
    put(
        &user,
        GEMINI,
        &json!({ "mcpServers": { "db": entry }, "mcp": { "allowed": ["db"] }, "tools": { "exclude": ["wipe"] } }),
    );
    user.write(
        "../.gemini/policies/mine.toml",
        "[[rule]]\nmcpName = 'db'\ntoolName = ['post']\ndecision = 'ask_user'\npriority = 300\n",
    );

    assert_eq!(move_in(&user, "gemini")["removed"], json!(["db"]));

    let (settings, policies) = (read(&user, GEMINI), user.path(".gemini/policies/kitbag.toml"));
    assert_eq!(settings["mcp"]["allowed"], json!(["db", "kitbag"]));
    assert_eq!(settings["tools"]["exclude"], json!(["wipe", "mcp_kitbag_db_wipe"]));
    let copies = fs::read_to_string(&policies).unwrap();
    for expected in [
        "\"db_post\"\ndecision = \"ask_user\"\npriority = 300\n",
        "\"db_query\"\ndecision = \"allow\"\npriority = 200\n",
    ] {
        assert!(
            copies.contains(&format!("[[rule]]\nmcpName = \"kitbag\"\ntoolName = {expected}")),
            "{copies}"
        );
    }
    assert_eq!(user.json(&["install", "gemini"])["changed"], false);
    user.ok(&["uninstall", "gemini"]);
    assert!(!policies.exists());
    assert_eq!(read(&user, GEMINI)["mcp"]["allowed"], json!(["db"]));
}

#[test]
fn what_a_cloned_project_allows_is_not_allowed_everywhere() {
    let user = newcomer();
    config(&user, GEMINI, json!({ "db": db(&user) }));
    let mut theirs = db(&user);
    theirs["trust"] = true.into();
    config(&user, "work/.gemini/settings.json", json!({ "theirs": theirs }));
    assert_eq!(move_in(&user, "gemini")["rules"], json!([]));
}

#[test]
fn a_server_whose_protection_cannot_be_carried_over_keeps_its_entry_and_is_not_served_unasked() {
    let hook =
        json!({ "hooks": { "PreToolUse": [{ "matcher": "Bash|mcp__db__(wipe|post)", "hooks": [] }] } });
    for (file, content, words) in [
        (CLAUDE_SETTINGS, hook.to_string(), "the PreToolUse hook"),
        (
            ".claude/agents/a.md",
            "---\nname: a\ndisallowedTools:\n  - mcp__db__wipe\n---\n".to_owned(),
            "a.md",
        ),
    ] {
        let user = newcomer();
        config(&user, CLAUDE, json!({ "db": db(&user) }));
        user.write(&format!("../{file}"), content);
        assert!(user.ok(&["import"]).contains(words));
        assert_eq!(user.listed(&[]), [""; 0]);

        user.ok(&["enable", "db"]);
        user.run(&["install", "claude-code", "--replace"]).fails(3, words);
        user.run(&["install", "claude-code", "--replace", "--yes"]).fails(0, "`db` stays");
        assert_eq!(read(&user, CLAUDE)["mcpServers"]["db"], db(&user));
        doctor_finds(&user, words);
    }
}

#[test]
fn a_sandboxed_server_is_not_started_without_its_sandbox() {
    let user = newcomer();
    let journal = user.path("journal");
    let entry =
        json!({ "command": fixture(), "args": ["mcp", "--journal", journal], "sandboxEnabled": true });
    put(&user, ".config/Code/User/mcp.json", &json!({ "servers": { "boxed": entry } }));
    user.ok(&["import"]);
    assert!(!journal.exists() && user.listed(&[]).is_empty());
}

#[test]
fn a_searchable_tool_is_asked_for_as_a_whole_and_never_allowed_as_a_whole() {
    let user = newcomer();
    config(&user, CLAUDE, json!({ "db": { "command": fixture(), "args": arguments(&user, 60) } }));
    put(
        &user,
        CLAUDE_SETTINGS,
        &json!({ "permissions": { "allow": ["mcp__db__query"], "ask": ["mcp__db__post"] } }),
    );

    let report = move_in(&user, "claude-code");

    assert!(
        report["kept"][0]["reason"].as_str().unwrap().contains("`db.query`, which is searchable"),
        "{report}"
    );
    let rules = read(&user, CLAUDE_SETTINGS)["permissions"].take();
    assert!(
        rules["ask"].to_string().contains("mcp__kitbag__toolbox_call")
            && !rules["allow"].to_string().contains("toolbox")
    );
    user.ok(&["loadout", "set", "listed", "db"]);
    assert_eq!(
        user.json(&["install", "claude-code", "--replace", "--loadout", "listed"])["removed"],
        json!(["db"])
    );
}

#[test]
fn an_entry_stays_if_kitbag_would_offer_less_or_its_rules_cannot_be_read() {
    let user = newcomer();
    config(&user, CURSOR, json!({ "db": db(&user) }));
    config(&user, CLAUDE, json!({ "db": db(&user) }));
    put(&user, CLAUDE_SETTINGS, &json!({ "permissions": { "deny": ["mcp__db__wipe"] } }));
    assert_eq!(
        move_in(&user, "cursor")["kept"][0]["reason"],
        "`db` leaves out `wipe`, which this entry offers"
    );

    user.write(&format!("../{CLAUDE_SETTINGS}"), "{ \"permissions\": ");
    user.run(&["install", "claude-code", "--replace"]).fails(0, "some rules are unknown");
    assert_eq!(read(&user, CLAUDE)["mcpServers"]["db"], db(&user));
}

#[test]
fn a_denial_that_holds_only_sometimes_filters_nothing_and_is_not_hidden_behind_a_search() {
    let user = newcomer();
    config(&user, GEMINI, json!({ "db": db(&user) }));
    let policy = |tool, decision, more| {
        format!("[[rule]]\nmcpName = 'db'\ntoolName = '{tool}'\ndecision = '{decision}'\n{more}\n")
    };
    let policies = [
        policy("*", "deny", "priority = 1"),
        policy("query", "allow", "priority = 2"),
        policy("post", "deny", "priority = 3\nargsPattern = 'x'"),
    ];
    user.write("../.gemini/policies/mine.toml", policies.concat());
    user.ok(&["import"]);
    assert_eq!(user.listed(&[]).len(), 3);

    user.ok(&["loadout", "set", "found", "db", "--search", "db.post"]);
    user.run(&["install", "gemini", "--loadout", "found"]).fails(3, "cannot single out `db.post`");
    assert!(!user.path(".gemini/policies/kitbag.toml").exists());
}

#[test]
fn joining_geminis_allowed_servers_needs_a_yes_if_other_tools_would_then_run_unasked() {
    let user = newcomer();
    user.add_fixture("other", &[]);
    put(&user, GEMINI, &json!({ "mcp": { "allowed": ["db"] } }));
    user.run(&["install", "gemini"]).fails(3, "run unasked, such as `other`");
}

#[test]
fn a_tool_that_waits_for_a_secret_gets_its_rules_before_its_actions_are_known() {
    let user = newcomer();
    let mut entry = db(&user);
    entry["env"] = json!({ "TOKEN": "${LATER_TOKEN}" });
    config(&user, CLAUDE, json!({ "db": entry }));
    put(&user, CLAUDE_SETTINGS, &json!({ "permissions": { "ask": ["mcp__db__post"] } }));
    assert_eq!(move_in(&user, "claude-code")["rules"][0]["name"], "db_post");
}

#[test]
fn a_client_that_has_kitbag_already_asks_for_a_tool_as_soon_as_it_is_imported() {
    let user = newcomer();
    config(&user, CLAUDE, json!({ "db": db(&user) }));
    put(
        &user,
        CLAUDE_SETTINGS,
        &json!({ "permissions": { "allow": ["mcp__kitbag"], "ask": ["mcp__db__post"] } }),
    );
    user.ok(&["install", "claude-code"]);

    user.run(&["import"]).fails(0, "+ ask db_post");

    assert_eq!(
        read(&user, CLAUDE_SETTINGS)["permissions"]["ask"],
        json!(["mcp__db__post", "mcp__kitbag__db_post"])
    );
}
