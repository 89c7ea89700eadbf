//! Sandboxed command tools and MCP servers, through the binary.

use serde_json::{Value, json};

use crate::support::{Ran, User, command_tool};

/// Connects the fixture with `args` as a command tool, and calls it. `null` is no sandbox.
fn call(user: &User, args: &[&str], sandbox: Value) -> Ran {
    let mut tool = command_tool("probe", args);
    if !sandbox.is_null() {
        tool["source"]["sandbox"] = sandbox;
    }
    user.ok(&["apply", "--yes", &user.write("probe.json", json!({ "tools": [tool] }).to_string())]);
    user.run(&["call", "probe.run"])
}

#[track_caller]
fn assert_fails(ran: &Ran, words: &str) {
    assert!(ran.status != 0 && (ran.stdout.contains(words) || ran.stderr.contains(words)), "{ran:#?}");
}

#[cfg(not(target_os = "linux"))]
#[test]
fn a_sandboxed_tool_does_not_start() {
    assert_fails(&call(&User::new(), &["cwd"], json!({})), "the sandbox cannot be enforced");
}

#[cfg(target_os = "linux")]
mod enforced {
    use super::*;
    use crate::support::{fixture, text};

    #[test]
    fn a_command_reads_a_file_only_if_it_is_listed_or_there_is_no_sandbox() {
        let user = User::new();
        let read = ["reach", "read", &user.write("notes/today", "buy milk")];
        assert_fails(&call(&user, &read, json!({})), "Permission denied");
        for sandbox in [Value::Null, json!({ "read": ["notes"] }), json!({ "read": ["~/work"] })] {
            assert!(call(&user, &read, sandbox).ok().contains("buy milk"));
        }
        assert_fails(&call(&user, &read, json!({ "read": ["absent"] })), "absent` does not exist");
    }

    #[test]
    fn a_command_cannot_read_kitbags_home_inside_a_listed_folder() {
        let user = User::new();
        call(&user, &["cwd"], Value::Null).ok();
        std::fs::write(user.path("home/marker"), "private").unwrap();
        let read = ["reach", "read", &text(&user.path("home/marker"))];
        assert!(call(&user, &read, Value::Null).ok().contains("private"));
        assert_fails(&call(&user, &read, json!({ "write": ["~"] })), "Permission denied");
    }

    #[test]
    fn an_mcp_server_is_confined_from_discovery_on_and_kept_out_of_the_home() {
        let user = User::new();
        let apply = |journal: &str, sandbox: Value| {
            let args = ["mcp", "--journal", &text(&user.path(journal))];
            let source = json!({
                "type": "mcp", "transport": "stdio", "command": fixture(), "args": args, "sandbox": sandbox,
            });
            let file = json!({ "tools": [{ "id": "server", "source": source }] });
            user.run(&["apply", "--yes", &user.write("server.json", file.to_string())])
        };
        for (journal, sandbox) in [("work/journal", json!({})), ("home/journal", json!({ "write": ["~"] }))] {
            assert_fails(&apply(journal, sandbox), "Permission denied");
            assert!(!user.path(journal).exists());
        }
        apply("work/journal", json!({ "write": ["."] })).ok();
        assert!(user.ok(&["call", "server.pid"]).trim().parse::<u32>().is_ok());
        assert!(user.path("work/journal").exists());
        apply("home/journal", Value::Null).ok();
        assert!(user.path("home/journal").exists());
    }

    #[test]
    fn an_mcp_server_reads_only_what_is_listed_and_never_the_home() {
        let user = User::new();
        call(&user, &["cwd"], Value::Null).ok();
        for (file, sandbox) in [("work/tools", json!({})), ("home/tools", json!({ "read": ["~"] }))] {
            std::fs::write(user.path(file), r#"[{"name":"seen","inputSchema":{"type":"object"}}]"#).unwrap();
            let apply = |sandbox: Value| {
                let args = ["mcp", "--tools", &text(&user.path(file))];
                let source = json!({ "type": "mcp", "command": fixture(), "args": args, "sandbox": sandbox });
                let file = json!({ "tools": [{ "id": "server", "source": source }] });
                user.run(&["apply", &user.write("server.json", file.to_string())])
            };
            assert_fails(&apply(sandbox), "Permission denied");
            apply(Value::Null).ok();
            assert_eq!(user.ok(&["call", "server.seen"]), "seen\n");
        }
    }
}
