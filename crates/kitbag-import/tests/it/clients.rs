//! Agents' configs, as sources and secrets.

use std::path::Path;

use kitbag_core::{Limits, Remedy, Result};
use kitbag_import::clients::{Client, Config, Origin, Surroundings, ids_for, read_config};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

struct Machine;

impl Surroundings for Machine {
    fn variable(&self, name: &str) -> Option<&str> {
        let set = [("MY_TOKEN", "hunter2"), ("REGION", "north"), ("KITBAG_VAULT_KEY", "the-key")];
        set.into_iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    fn home(&self) -> &Path {
        Path::new("/home/u")
    }

    fn working(&self) -> &Path {
        Path::new("/project")
    }

    fn is_file(&self, path: &Path) -> bool {
        self.read(path).is_some()
    }

    fn read(&self, path: &Path) -> Option<Vec<u8>> {
        let files = [
            ("/home/u/key", "from-file\n"),
            ("/project/.env", "# c\r\nexport A=1 # c\r\nDB_PASS=\"a #b\"\r\n"),
        ];
        files.into_iter().find(|(known, _)| Path::new(known) == path).map(|(_, text)| text.into())
    }
}

fn read(client: Option<Client>, bytes: impl AsRef<[u8]>) -> Result<Config> {
    let mut origin = Origin::default();
    (origin.name, origin.client) = ("config".into(), client);
    read_config(bytes.as_ref(), &origin, &Machine, &Limits::default())
}

/// Whether the importer sets this key for every server of a client, whatever the server's entry says.
fn is_from_client(key: &str, value: &Value) -> bool {
    let is_usual_timeout =
        key == "timeoutMs" && [300_000, 600_000, 3_600_000].iter().any(|usual| value == usual);
    key == "roots" || is_usual_timeout || *value == json!(["CLAUDE_PROJECT_DIR"])
}

/// Each server's source by its name, with `secrets` and `off` added.
#[track_caller]
fn servers(client: Option<Client>, bytes: impl AsRef<[u8]>) -> Value {
    let config = read(client, bytes).unwrap();
    assert!(config.refused.is_empty(), "{:?}", config.refused);
    let mut all = json!({});
    for server in config.servers {
        let mut source = serde_json::to_value(&server.source).unwrap();
        source.as_object_mut().unwrap().retain(|key, value| {
            !is_from_client(key, value) && key != "type" && value != "stdio" && value != "http"
        });
        for (name, value) in &server.secrets {
            source["secrets"][name.as_str()] = value.expose_secret().into();
        }
        if !server.enabled {
            source["off"] = true.into();
        }
        all[server.name] = source;
    }
    all
}

#[track_caller]
fn entry(client: Client, entry: Value) -> Value {
    servers(Some(client), json!({ client.section(): { "s": entry } }).to_string())["s"].take()
}

#[test]
fn secrets_in_arguments_become_placeholders() {
    for (args, kept, value) in [
        (&["--api-key", "abc def"][..], "--api-key {secret:API_KEY}", "abc def"),
        (&["--token=a/b=&c"], "--token={secret:TOKEN}", "a/b=&c"),
        (&["-e", "PGPASSWORD=pw"], "-e PGPASSWORD={secret:PGPASSWORD}", "pw"),
        (&["Authorization: Bearer abc"], "Authorization: Bearer {secret:AUTHORIZATION}", "abc"),
        (&["postgres://me:p@ss@db/x"], "postgres://me:{secret:PASSWORD}@db/x", "p@ss"),
        (&["https://h.test/?apiKey=abc&x=1"], "https://h.test/?apiKey={secret:APIKEY}&x=1", "abc"),
        (&[r#"{"n":1,"apiKey":"a b"}"#], r#"{"n":1,"apiKey":"{secret:APIKEY}"}"#, "a b"),
        (&["-c", "run --token abc --fast"], "-c run --token {secret:TOKEN} --fast", "abc"),
        (&["ghp_madeUpForThisTest"], "{secret:TOKEN}", "ghp_madeUpForThisTest"),
        (&["a1b2c3d4e5f6a7b8c9d0e1f2"], "{secret:TOKEN}", "a1b2c3d4e5f6a7b8c9d0e1f2"),
    ] {
        let source = entry(Client::ClaudeDesktop, json!({ "command": "c", "args": args }));
        let words: Vec<_> =
            source["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
        assert_eq!(words.join(" "), kept);
        assert_eq!(source["secrets"].as_object().unwrap().values().collect::<Vec<_>>(), [value], "{kept}");
    }
}

#[test]
fn what_only_resembles_a_secret_stays_text() {
    let plain = json!({
        "command": "c",
        "args": [
            "-y", "@scope/server-auth@1.2.3", "--max-tokens", "4096", "--token-file", "t.txt", "--no-auth", "x",
            "-e", "GITHUB_TOKEN", "image@sha256:a1b2c3d4e5f6a7b8c9d0e1f2", "/store/a1b2c3d4e5f6a7b8c9d0e1f2-x/bin",
            "Authorization:${AUTH}", "postgres://me@db/x", "é密",
        ],
        "env": {
            "GOOGLE_APPLICATION_CREDENTIALS": "/home/u/a.json", "USE_AUTH": "true", "AUTH_URL": "https://h.test",
            "API_KEY": "", "PATH": "/bin", "KEYBOARD": "us",
        },
    });
    assert_eq!(entry(Client::ClaudeDesktop, plain.clone()), plain);
}

#[test]
fn a_url_gives_up_its_user_its_key_and_its_query() {
    let url = "https://me:p%40ss@h.test/s/a1b2c3d4e5f6a7b8c9d0e1f2/mcp?v=2&api_key=a%2Bb";
    assert_eq!(
        entry(Client::Cursor, json!({ "url": url, "headers": { "X-Api-Key": "k", "X-Team": "t" } })),
        json!({
            "url": "https://h.test/s/{secret:TOKEN}/mcp?v=2", "headers": { "X-Team": "t" },
            "secretHeaders": ["Authorization", "X-Api-Key"], "secretQuery": ["api_key"], "authScheme": "basic",
            "secrets": {
                "Authorization": "me:p@ss", "TOKEN": "a1b2c3d4e5f6a7b8c9d0e1f2", "api_key": "a+b", "X-Api-Key": "k",
            },
        })
    );
    assert_eq!(
        entry(Client::ClaudeCode, json!({ "url": "https://${REGION}.test/${UNSET}/mcp?k=${MY_TOKEN}" })),
        json!({
            "url": "https://north.test/{secret:UNSET}/mcp", "secretQuery": ["k"],
            "secretFrom": { "UNSET": "UNSET", "k": "MY_TOKEN" }, "secrets": { "k": "hunter2" },
        })
    );
}

#[test]
fn each_clients_spelling_of_a_variable_means_the_same() {
    for (client, spelling) in [
        (Client::ClaudeCode, "${#}"),
        (Client::ClaudeCode, "${#:-other}"),
        (Client::Cursor, "${env:#}"),
        (Client::VsCode, "${env:#}"),
        (Client::Gemini, "$#"),
        (Client::Gemini, "${#}"),
        (Client::Windsurf, "${env:#}"),
        (Client::OpenCode, "{env:#}"),
    ] {
        let env =
            json!({ "A": spelling.replace('#', "MY_TOKEN"), "B": spelling.replace('#', "REGION") + "/1" });
        assert_eq!(
            entry(client, json!({ "command": "c", "env": env })),
            json!({
                "command": "c", "env": { "B": "north/1" }, "secretEnv": ["A"],
                "secretFrom": { "A": "MY_TOKEN" }, "secrets": { "A": "hunter2" },
            }),
            "{client}"
        );
    }
}

#[test]
fn files_prompts_and_folders_are_filled_in_and_the_vault_key_never() {
    let secrets = |client, value: &str| {
        entry(client, json!({ "command": "c", "env": { "A": value } }))["secrets"].take()
    };
    assert_eq!(secrets(Client::Windsurf, "${file:~/key}"), json!({ "A": "from-file" }));
    assert_eq!(secrets(Client::OpenCode, "{file:~/key}"), json!({ "A": "from-file" }));
    assert_eq!(secrets(Client::Cursor, "${env:KITBAG_VAULT_KEY}"), Value::Null);
    let vscode = json!({
        "command": "c", "args": ["${userHome}/x", "${workspaceFolder}", "${input:my-key}"],
        "cwd": "${workspaceFolder}", "envFile": "${workspaceFolder}/.env",
    });
    assert_eq!(
        entry(Client::VsCode, vscode),
        json!({
            "command": "c", "args": ["/home/u/x", ".", "{secret:MY_KEY}"], "env": { "A": "1" },
            "secretEnv": ["DB_PASS"], "secrets": { "DB_PASS": "a #b" },
        })
    );
}

#[test]
fn a_shape_is_recognised_without_a_client() {
    let codex = "[mcp_servers.s]\nurl = 'https://h.test'\nbearer_token_env_var = 'MY_TOKEN'\nenabled = false\n\
                 enabled_tools = ['a']\ndisabled_tools = ['b']\ntool_timeout_sec = 1.5\n";
    assert_eq!(
        servers(None, codex)["s"],
        json!({
            "url": "https://h.test", "secretHeaders": ["Authorization"], "authScheme": "bearer", "timeoutMs": 1500,
            "secretFrom": { "Authorization": "MY_TOKEN" }, "secrets": { "Authorization": "hunter2" },
            "allow": ["a"], "deny": ["b"], "off": true,
        })
    );
    let gemini = r#"{"mcpServers": {"a": {"httpUrl": "https://h.test/sse"}, "b": {"url": "https://h.test"},
                                    "c": {"url": "https://h.test", "type": "sse"}}}"#;
    let transports = servers(None, gemini);
    assert_eq!(["a", "b", "c"].map(|name| transports[name]["transport"].as_str()), [None, None, Some("sse")]);
    for text in [
        r#"{"servers": {"s": {"command": "npx", "args": ["s@1"]}}}"#,
        r#"{"mcp": {"servers": {"s": {"command": "npx", "args": ["s@1"]}}}}"#,
        r#"{"mcp": {"s": {"type": "local", "command": ["npx", "s@1"]}}}"#,
        r#"{"context_servers": {"s": {"command": {"path": "npx", "args": ["s@1"]}}}}"#,
        r#"{"mcp": {"servers": {"s": {"type": "local", "command": ["npx", "s@1"]}}}}"#,
        r#"{"mcpServers": {"s": {"command": "npx s@1"}}, "projects": {"/else": {}}}"#,
        "```json\n{\"s\": {\"command\": \"npx\", \"args\": [\"s@1\"]}}\n```",
        r#""mcpServers": {"s": {"command": "npx", "args": ["s@1"]}}"#,
        r#"  "s": {"command": "npx", "args": ["s@1"]},"#,
        r#"{"command": "npx", "args": ["s@1"]}"#,
    ] {
        assert_eq!(servers(None, text), json!({ "s": { "command": "npx", "args": ["s@1"] } }), "{text}");
    }
    assert!(read(None, r#"{"tools": []}"#).unwrap_err().remedy() == Some(&Remedy::ApplyToolboxFile));
}

#[test]
fn a_faulty_entry_is_named_with_its_line_and_spoils_no_other() {
    let text = r#"{"mcpServers": {
        "a": {"command": "c", "args": "--token hunter2"},
        "b": {"url": "https://${UNSET}/mcp"},
        "c": {"settings": {}},
        "own": {"command": "C:\\bin\\Kitbag.exe", "args": ["serve"]},
        "good": {"command": "c"}}}"#;
    let config = read(None, text).unwrap();
    assert_eq!(config.servers.iter().map(|server| &*server.name).collect::<Vec<_>>(), ["good"]);
    assert_eq!(
        config.refused.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            "config, line 2, mcpServers.a.args: `args` is a string, where a list belongs",
            "config, line 3, mcpServers.b.url: `UNSET` has no value",
            "config, line 4, mcpServers.c: it has neither a `command` nor a `url`",
        ]
    );
}

#[test]
fn any_name_gives_valid_ids() {
    for (name, first, second) in [
        ("My Server_v2", "my-server-v2", "my-server-v2-2"),
        ("@scope/server-git", "server-git", "server-git-2"),
        ("21st.dev", "mcp-21st-dev", "mcp-21st-dev-2"),
        ("toolbox", "mcp-toolbox", "mcp-toolbox-2"),
        ("検索", "server", "server-2"),
        ("awslabs.aws-documentation-mcp", "awslabs-aws-documentatio", "awslabs-aws-documentat-2"),
    ] {
        assert_eq!(ids_for(name).take(2).map(|id| id.to_string()).collect::<Vec<_>>(), [first, second]);
    }
}
