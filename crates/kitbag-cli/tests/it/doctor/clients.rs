//! What `doctor` finds in agents' configs.

use serde_json::{Value, json};

use super::{finds, user, with_secret};
use crate::support::{KITBAG, User, fixture};

const CURSOR: &str = "../.cursor/mcp.json";
const WINDSURF: &str = "../.codeium/windsurf/mcp_config.json";

fn install(user: &User, file: &str, command: &str, args: &[&str]) {
    user.write(file, json!({ "mcpServers": { "kitbag": { "command": command, "args": args } } }).to_string());
}

#[test]
fn a_binary_that_has_moved_a_loadout_that_is_gone_and_a_broken_config_are_found() {
    let user = user();
    user.add_fixture("server", &[]);
    install(&user, CURSOR, "/no/such/kitbag", &["serve", "--loadout", "work"]);
    user.write(WINDSURF, "{ \"mcpServers\": ");
    finds(
        &user,
        &[
            &["error client cursor", "does not exist", "`kitbag install cursor --loadout work`"],
            &["error client cursor", "cannot be served", "`work`"],
            &["warning client windsurf", "mcp_config.json"],
        ],
    );

    user.ok(&["loadout", "set", "work", "server"]);
    install(&user, CURSOR, KITBAG, &["serve", "--loadout", "work"]);
    user.write(WINDSURF, "{}");
    finds(&user, &[]);
    assert!(user.ok(&["doctor"]).contains("client cursor"));
}

#[test]
fn too_many_tools_long_names_and_a_high_cost_are_found_until_the_tool_is_searchable() {
    let user = user();
    let tool = |name: String| json!({ "name": name, "description": "word ".repeat(300), "inputSchema": { "type": "object" } });
    let tools: Value = (0..100).map(|n| format!("t{n}")).chain(["n".repeat(60)]).map(tool).collect();
    let listing = user.write("tools.json", tools.to_string());
    user.ok(&["add", "big", "--no-prefix", "--", &fixture(), "mcp", "--tools", &listing]);
    user.ok(&["loadout", "set", "all", "big"]);
    for file in [CURSOR, WINDSURF] {
        install(&user, file, KITBAG, &["serve", "--loadout=all"]);
    }
    finds(
        &user,
        &[
            &["error client cursor", "names of 53 characters", "tool `big`"],
            &["warning client cursor", "tokens"],
            &["error client windsurf", "101 tools, and takes 100"],
            &["warning client windsurf", "tokens"],
        ],
    );
    user.ok(&["loadout", "set", "all", "big", "--search", "big"]);
    finds(&user, &[]);
}

#[test]
fn a_key_that_only_the_shell_has_is_warned_of() {
    let user = user();
    with_secret(&user);
    install(&user, CURSOR, KITBAG, &["serve"]);
    finds(&user, &[&["warning client cursor", "KITBAG_VAULT_KEY", "vault init"]]);
}

#[test]
fn a_secret_in_plain_text_is_named_but_not_shown_and_a_reference_is_none() {
    let value = "tok-4f9a1c77e2b84d0a93c5";
    let user = user().with_env("OTHER_TOKEN", Some(value));
    let env = json!({ "API_TOKEN": value, "OTHER_TOKEN": "${env:OTHER_TOKEN}", "MODE": "fast" });
    user.write(CURSOR, json!({ "mcpServers": { "notes": { "command": "notes", "env": env } } }).to_string());
    finds(
        &user,
        &[&["warning client cursor", "plain text: `API_TOKEN` of `notes`; run `kitbag import cursor`"]],
    );
    assert!(!user.ok(&["doctor"]).contains(value));
}

#[test]
fn each_old_plain_backup_is_named_with_its_secrets() {
    let user = user();
    let servers = json!({ "notes": { "command": "notes", "env": { "API_TOKEN": "hush-1234" } } });
    user.write(&format!("{CURSOR}.kitbag.bak"), json!({ "mcpServers": servers }).to_string());
    user.write(&format!("{CURSOR}.kitbag-12.bak"), "not even JSON");
    user.write(&format!("{CURSOR}.mine.bak"), "{}");
    finds(
        &user,
        &[
            &["warning client cursor", "mcp.json.kitbag-12.bak is in plain text; delete it"],
            &["warning client cursor", "mcp.json.kitbag.bak", "`API_TOKEN` of `notes`"],
        ],
    );
    assert!(!user.ok(&["doctor"]).contains("hush"));
}

#[test]
fn a_token_is_named_in_an_entry_that_cannot_be_imported_in_a_login_and_in_the_clients_own_copies() {
    let user = user();
    let broken =
        json!({ "url": "https://${HOST}/mcp", "headers": { "X-Api-Key": "hush-1", "X-Token": "${FINE}" } });
    let login = json!({ "url": "https://h.test", "oauth": { "clientId": "a1b2c3d4e5f6a7b8c9d0e1f2", "clientSecret": "hush-2" } });
    let config = json!({ "mcpServers": { "broken": broken, "login": login } }).to_string();
    user.write("../.claude.json", &config);
    user.write("../.claude/backups/.claude.json.backup.1", &config);
    let names = "plain text: `X-Api-Key` of `broken`, `clientSecret` of `login`; ";
    finds(&user, &[&[".claude.json holds", names], &["backup.1 holds", names, "delete this copy"]]);
}
