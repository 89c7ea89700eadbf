//! Kitbag's entry gets the variables and the time that its tools need.

use std::fs;

use serde_json::json;

use crate::{
    importing::{config, newcomer, put, read, server},
    support::{KITBAG, fixture},
};

const CODEX: &str = ".codex/config.toml";

#[test]
fn codex_is_told_each_variable_and_the_longest_timeout_and_doctor_notices_new_ones() {
    let user = newcomer().with_env("SVC_TOKEN", Some("hush-first")).with_env("REGION", Some("north"));
    let entry = "args = ['mcp']\nenv_vars = ['SVC_TOKEN', { name = 'REGION' }]\ntool_timeout_sec = 7200\n";
    user.write(&format!("../{CODEX}"), format!("[mcp_servers.svc]\ncommand = {}\n{entry}", json!(fixture())));
    user.ok(&["import"]);
    user.ok(&["install", "codex", "--replace"]);

    let entry = fs::read_to_string(user.path(CODEX)).unwrap();
    for name in
        ["SVC_TOKEN", "REGION", "HTTPS_PROXY", "KITBAG_CA_FILE", "KITBAG_NET_DENY", "KITBAG_VAULT_KEY"]
    {
        assert!(entry.contains(&format!("\"{name}\"")), "{entry}");
    }
    assert!(entry.contains("tool_timeout_sec = 7230\n") && !entry.contains("hush"), "{entry}");
    user.ok(&["doctor", "--strict"]);
    let user = user.with_env("REGION", Some("south"));
    assert_eq!(user.ok(&["call", "svc.env", "name=REGION"]), "south\n");

    let source = json!({ "type": "mcp", "command": fixture(), "args": ["mcp"], "passEnv": ["LATER"], "timeoutMs": 9_000_000, "maxTimeMs": 9_000_000 });
    user.apply(&json!({ "tools": [{ "id": "later", "source": source }] }));
    let report = user.ok(&["doctor", "--offline"]);
    assert!(report.contains("does not pass LATER on") && report.contains("before the 9000 s"), "{report}");
    user.ok(&["install", "codex"]);
    user.ok(&["doctor", "--strict"]);
}

#[test]
fn gemini_and_claude_desktop_get_what_they_would_strip() {
    let user =
        newcomer().with_env("SVC_TOKEN", Some("hush-first")).with_env("KITBAG_NET_DENY", Some("private"));
    let entry = json!({ "command": fixture(), "args": ["mcp"], "env": { "TOKEN": "$SVC_TOKEN" } });
    config(&user, ".gemini/settings.json", json!({ "svc": entry }));
    user.ok(&["import"]);
    user.ok(&["install", "gemini", "--replace"]);

    let own = read(&user, ".gemini/settings.json")["mcpServers"]["kitbag"].take();
    assert_eq!(
        [&own["env"]["SVC_TOKEN"], &own["env"]["KITBAG_VAULT_KEY"]],
        ["${SVC_TOKEN:-}", "${KITBAG_VAULT_KEY:-}"]
    );
    let printed = user.json(&["install", "claude-desktop", "--print"]);
    assert_eq!(printed["mcpServers"]["kitbag"]["env"]["KITBAG_NET_DENY"], "private");
}

#[test]
fn opencodes_timeout_bounds_calls_too_and_one_that_the_user_chose_stays_while_it_is_enough() {
    let (user, file) = (newcomer(), ".config/opencode/opencode.json");
    let slow = json!({ "type": "local", "command": [fixture(), "mcp"], "timeout": 200_000 });
    let own = json!({ "type": "local", "command": [KITBAG, "serve"], "timeout": 100_000 });
    put(&user, file, &json!({ "mcp": { "slow": slow, "kitbag": own } }));
    user.ok(&["install", "opencode"]);
    assert_eq!(read(&user, file)["mcp"]["kitbag"]["timeout"], 100_000);

    user.ok(&["import"]);
    user.ok(&["install", "opencode", "--replace"]);

    assert_eq!(user.json(&["export"])["tools"][0]["source"]["timeoutMs"], 200_000);
    assert_eq!(read(&user, file)["mcp"]["kitbag"]["timeout"], 3_800_000);
}

#[test]
fn zeds_timeouts_in_seconds_reach_its_tools_and_kitbags_entry() {
    const ZED: &str = ".config/zed/settings.json";
    let (user, mut slow) = (newcomer(), server("value-1"));
    slow["timeout"] = 500.into();
    let servers = json!({ "slow": slow, "usual": server("value-2") });
    put(&user, ZED, &json!({ "context_server_timeout": 120, "context_servers": servers }));
    user.ok(&["import", &crate::support::text(&user.path(ZED))]);
    let tools = user.json(&["export"])["tools"].take();
    assert_eq!([&tools[0]["source"]["timeoutMs"], &tools[1]["source"]["timeoutMs"]], [500_000, 120_000]);

    let entry = user.json(&["install", "zed", "--print"])["context_servers"]["kitbag"].take();
    assert!((500..10_000).contains(&entry["timeout"].as_u64().unwrap()), "{entry}");
}
