//! How tools' descriptions and results are shown at a terminal.

use serde_json::json;

use crate::support::{User, command_tool, terminal::Terminal, text, words};

const HOSTILE: &str = "a\u{1b}]0;title\u{7}\u{9b}2J\r\u{202e}z";

#[test]
fn a_terminal_lists_signatures() {
    let user = User::new();
    user.add_fixture("s", &[]);
    let (status, screen) = Terminal::start(&user, &["list"]).finish();
    assert!(status == 0 && screen.contains("s.echo(text") && screen.contains(" tokens"), "{screen}");
}

#[test]
fn no_control_character_of_a_tool_reaches_a_terminal_and_a_pipe_gets_all_but_escape_sequences() {
    let user = User::new();
    let listing = |description: &str| {
        let schema = json!({ "type": "object", "properties": { HOSTILE: { "description": HOSTILE } } });
        user.write(
            "tools.json",
            json!([{ "name": "odd", "description": description, "inputSchema": schema }]).to_string(),
        )
    };
    user.add_fixture("listed", &["--tools", &listing(HOSTILE)]);
    listing(&HOSTILE.repeat(2));
    let tools =
        [command_tool("says", &["exit", "0", HOSTILE]), command_tool("fails", &["exit", "1", "", HOSTILE])];
    let mut reader = command_tool("reads", &["reach", "read", &text(&user.path("work/long"))]);
    reader["description"] = json!(HOSTILE);
    user.write("long", HOSTILE.repeat(200));
    user.apply(&json!({ "tools": [tools[0], tools[1], reader] }));
    user.ok(&["loadout", "set", "small", "reads", "--result-budget", "1000"]);
    let preview = user.json(&["call", "reads.run", "-l", "small"]);
    let result =
        format!("result {} -l small", preview["_meta"]["dev.kitbag/result"]["handle"].as_str().unwrap());

    let commands = [
        "call says.run",
        "call says.run --json",
        "call fails.run",
        "call reads.run -l small",
        &result,
        "list",
        "show listed.odd",
        "search odd",
        "refresh listed",
    ];
    for command in commands {
        let (_, screen) = Terminal::start(&user, &words(command)).finish();
        let is_raw = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
        assert!(!screen.contains(is_raw) && screen.contains("2J"), "{command}: {screen:?}");
    }
    assert_eq!(user.ok(&["call", "says.run"]), "a\u{9b}2J\r\u{202e}z\n");
}
