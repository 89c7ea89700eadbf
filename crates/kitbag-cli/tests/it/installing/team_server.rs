//! `install --url`.

use super::*;

const URL: &str = "https://tools.example/mcp";

#[test]
fn each_client_gets_the_url_in_its_own_shape() {
    let user = newcomer();
    for (client, entry) in [
        ("claude-code", json!({ "type": "http", "url": URL })),
        ("vscode", json!({ "type": "http", "url": URL })),
        ("cursor", json!({ "url": URL })),
        ("zed", json!({ "url": URL })),
        ("gemini", json!({ "httpUrl": URL })),
        ("windsurf", json!({ "serverUrl": URL })),
        ("opencode", json!({ "type": "remote", "url": URL })),
    ] {
        let printed = user.json(&["install", client, "--url", "https://tools.example/", "--print"]);
        assert_eq!(printed.as_object().unwrap().values().next().unwrap()["kitbag"], entry, "{client}");
    }
    let codex = user.ok(&["install", "codex", "--url", URL, "--print"]);
    assert_eq!(codex.trim(), format!("[mcp_servers.kitbag]\nurl = \"{URL}\""));
    for client in ["codex", "gemini", "opencode"] {
        let changed = || user.json(&["install", client, "--url", URL])["changed"].take();
        assert_eq!([changed(), changed()], [true, false], "{client}");
        assert_eq!(user.json(&["uninstall", client])["removed"], json!(["kitbag"]));
    }
    assert_eq!(
        user.json(&["install", "acp", "--url", URL]),
        json!({ "type": "http", "name": "kitbag", "url": URL, "headers": [] })
    );
    user.run(&["install", "claude-desktop", "--url", URL]).fails(2, "custom connector");
    user.run(&["install", "cursor", "--url", "http://tools.example"]).fails(2, "unencrypted");
}

#[test]
fn moving_an_entry_needs_a_yes_keeps_its_rules_and_takes_no_token_to_another_server() {
    let user = newcomer();
    let headers = json!({ "Authorization": "Bearer made-up-5f3a9c1e7b2d4680" });
    let entry = json!({ "url": "https://old.example/mcp", "headers": headers, "disabledTools": ["x"] });
    user.write(&format!("../{CURSOR}"), json!({ "mcpServers": { "kitbag": entry } }).to_string());

    user.run(&["install", "cursor", "--url", URL]).fails(3, "holds the value of Authorization");
    user.ok(&["install", "cursor", "--url", URL, "--yes"]);
    assert_eq!(servers(&user)["kitbag"], json!({ "disabledTools": ["x"], "url": URL }));
    assert!(user.run(&["doctor"]).stdout.contains(&format!("the team server {URL}")));

    user.run(&["install", "cursor"]).fails(3, "would serve this machine's tools");
    user.ok(&["install", "cursor", "--yes"]);
    assert_eq!(
        (&servers(&user)["kitbag"]["command"], &servers(&user)["kitbag"]["url"]),
        (&json!(KITBAG), &Value::Null)
    );
    user.ok(&["install", "cursor", "--url", URL, "--yes"]);
    assert_eq!(servers(&user)["kitbag"], json!({ "disabledTools": ["x"], "url": URL }));
}
