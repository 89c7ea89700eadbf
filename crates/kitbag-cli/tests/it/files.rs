//! Toolbox files on disk, and `--file`.

use serde_json::json;

use crate::support::{User, command_tool, fixture, starts, text};

#[test]
fn a_file_as_people_save_it_reads_like_the_clean_one() {
    let clean = r#"{"tools": [{"id": "a", "description": "see http://x//y",
        "source": {"type": "cli", "command": "git"}, "actions": [{"name": "run"}]}]}"#;
    let messy =
        format!("// mine\r\n{}", clean.replace('\n', " /* more */\r\n").replace("}]}]}", "},],},],}"));
    let utf16: Vec<u8> = format!("\u{feff}{messy}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let user = User::new();
    let export = |bytes: &[u8]| user.ok(&["--file", &user.write("kit.json", bytes), "export"]);
    let expected = export(clean.as_bytes());
    assert!(expected.contains("see http://x//y"));
    assert_eq!(export(format!("\u{feff}{messy}").as_bytes()), expected);
    assert_eq!(export(&utf16), expected);
}

#[test]
fn a_file_is_used_alone_and_captured_once() {
    let user = User::new();
    user.apply(&json!({ "tools": [command_tool("own", &["cwd"])] }));
    let journal = user.path("journal");
    let server = json!({ "id": "server", "source": {
        "type": "mcp", "command": fixture(), "args": ["mcp", "--journal", text(&journal)], "allow": ["echo"],
    } });
    let file =
        user.write("kit.json", json!({ "tools": [server, command_tool("gone", &["cwd"])] }).to_string());

    assert_eq!(user.listed(&["--file", &file]), ["gone.run", "server.echo"]);
    user.write("kit.json", json!({ "tools": [server] }).to_string());
    assert_eq!(user.listed(&["--file", "./kit.json"]), ["server.echo"]);

    assert_eq!(starts(&journal).len(), 1);
    assert_eq!((user.listed(&[]), user.revisions()), (vec!["own.run".to_owned()], 1));
    user.run(&["--file", &file, "remove", "server"]).fails(2, "edit that file");
    user.ok(&["--file", &file, "disable", "server"]);
    user.run(&["--file", "kit.json", "call", "server.echo"]).fails(3, "kitbag --file kit.json enable server");
}

#[test]
fn a_broken_tool_of_a_file_affects_no_other_and_is_tried_again() {
    let user = User::new();
    let broken =
        json!({ "id": "late", "source": { "type": "mcp", "command": "./late-server", "args": ["mcp"] } });
    let file = user
        .write("kit.json", json!({ "tools": [broken, command_tool("fine", &["args", "hi"])] }).to_string());

    let listed = user.run(&["--file", &file, "list"]);
    assert!(
        listed.stderr.contains("warning: tool `late` is left out") && listed.stdout.contains("fine.run"),
        "{listed:?}"
    );
    assert_eq!(user.ok(&["--file", &file, "call", "fine.run"]).trim(), r#"["hi"]"#);

    #[cfg(unix)]
    std::os::unix::fs::symlink(fixture(), user.path("work/late-server")).unwrap();
    #[cfg(windows)]
    std::fs::copy(fixture(), user.path("work/late-server.exe")).unwrap();
    assert_eq!(user.ok(&["--file", &file, "call", "late.echo", "text=up"]), "up\n");
}

#[test]
fn relative_paths_belong_to_the_file_and_processes_to_the_callers_folder() {
    let user = User::new();
    let mut pinned = command_tool("pinned", &["cwd"]);
    pinned["source"]["cwd"] = json!(".");
    user.write("sub/script.js", "");
    let tools = [
        pinned,
        command_tool("free", &["cwd"]),
        command_tool("paths", &["args", "script.js", "other.js", "."]),
    ];
    user.ok(&["apply", &user.write("sub/kit.json", json!({ "tools": tools }).to_string())]);

    assert_eq!(user.ok(&["call", "pinned.run"]).trim(), text(&user.path("work").join("sub")));
    assert_eq!(user.ok(&["call", "free.run"]).trim(), text(&user.path("work")));
    let script = user.path("work").join("sub").join("script.js");
    assert_eq!(user.ok(&["call", "paths.run"]).trim(), json!([script, "other.js", "."]).to_string());
}
