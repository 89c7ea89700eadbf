//! For each client: import, import again, install, and uninstall.

use std::fs;

use kitbag_testkit::http::HttpServer;

use crate::{
    importing::newcomer,
    support::{
        KITBAG, VAULT_KEY, fixture,
        service::{assert_in_no_file, mcp_reply},
        text, words,
    },
};

fn walk(client: &str, path: &str, config: &str) {
    let (user, remote) = (newcomer(), HttpServer::start(mcp_reply));
    let key = user.write("key", VAULT_KEY);
    let user = user.with_env("KITBAG_VAULT_KEY", None).with_env("KITBAG_VAULT_KEY_FILE", Some(&key));
    let user = user.with_env("NOTES_TOKEN", Some("hush-from-the-shell"));
    let names = [
        ("[fixture]", fixture()),
        ("[kitbag]", KITBAG.to_owned()),
        ("[server]", remote.url("")),
        ("[home]", text(&user.path("")).trim_end_matches('/').to_owned()),
    ];
    let config = names.iter().fold(config.to_owned(), |text, (name, value)| text.replace(name, value));
    user.write(&format!("../{path}"), &config);

    let mut transcript = String::new();
    for (command, shows_file) in [
        ("import".to_owned(), false),
        ("export --format yaml".to_owned(), false),
        (format!("install {client} --replace"), true),
        (format!("install {client}"), false),
        (format!("import {client}"), false),
        (format!("uninstall {client}"), true),
    ] {
        let ran = user.run(&words(&command));
        // Servers answer in any order.
        let notes: String = ran.stderr.split_inclusive('\n').filter(|line| !line.starts_with('[')).collect();
        transcript += &format!("$ kitbag {command}\n{}{notes}\n", ran.ok());
        if shows_file {
            let mut file = fs::read_to_string(user.path(path)).unwrap();
            if command.starts_with("uninstall") {
                assert_eq!(file.matches("hush").count(), config.matches("hush").count());
                file = file.replace("hush-in-plain-text", "[token]");
            }
            transcript += &format!("$ cat {path}\n{file}\n");
        }
        if command == "import" {
            assert_eq!(user.json(&["import"])["changed"], false);
        }
    }

    assert_in_no_file(&user.path("home"), "hush");
    assert!(!transcript.contains("hush"), "{transcript}");
    let transcript = names.iter().fold(transcript, |text, (name, value)| text.replace(value, name));
    insta::assert_snapshot!(client, transcript);
}

/// A test for each client, of its config under `configs/`.
macro_rules! clients {
    ($($test:ident: $client:literal, $path:literal, $extension:literal;)*) => {$(
        #[test]
        fn $test() {
            walk($client, $path, include_str!(concat!("configs/", $client, $extension)));
        }
    )*};
}

clients! {
    claude_desktop: "claude-desktop", ".config/Claude/claude_desktop_config.json", ".json";
    claude_code: "claude-code", ".claude.json", ".json";
    cursor: "cursor", ".cursor/mcp.json", ".json";
    vscode: "vscode", ".config/Code/User/mcp.json", ".jsonc";
    codex: "codex", ".codex/config.toml", ".toml";
    gemini: "gemini", ".gemini/settings.json", ".json";
    windsurf: "windsurf", ".codeium/windsurf/mcp_config.json", ".json";
    zed: "zed", ".config/zed/settings.json", ".jsonc";
    opencode: "opencode", ".config/opencode/opencode.jsonc", ".jsonc";
}
