//! `kitbag call` and `kitbag search`.

use kitbag_testkit::GitRepository;
use serde_json::json;

use crate::support::{User, command_tool, fixture, mcp_tools, review_example, strings};

fn with_json_echo() -> User {
    let user = User::new();
    user.apply(&json!({ "tools": [{
        "id": "echo",
        "source": { "type": "cli", "command": fixture(), "args": ["cat"], "inputMode": "json-stdin" },
        "actions": [{ "name": "it", "inputSchema": { "type": "object", "properties": {
            "text": { "type": "string" },
            "id": { "type": "integer" },
            "on": { "anyOf": [{ "type": "boolean" }, { "type": "null" }] },
            "sizes": { "type": "array", "items": { "type": "integer" } },
            "names": { "type": "array", "items": { "type": "string" } },
            "filter": { "type": "object" },
            "free": {},
        } } }],
    }] }));
    user
}

#[test]
fn the_readme_example_calls_git_through_its_loadout() {
    let (user, repository) = (User::new(), GitRepository::new());
    let run = |args: &[&str]| {
        user.run_in(
            repository.path(),
            &[&["--file", &review_example(), "call", "--loadout", "review"], args].concat(),
        )
    };
    assert!(run(&["git.log", "path=notes.txt"]).ok().ends_with(" Add some notes\n"));
    assert_eq!(run(&["git.log", "count=2"]).ok().lines().count(), 2);
    let [hidden, unknown] =
        ["git.clean", "git.cleat"].map(|id| run(&[id]).fails(3, "no action").stderr.replace(id, "ID"));
    assert_eq!(hidden, unknown);
}

#[test]
fn words_take_the_types_of_the_schema_and_keep_every_digit() {
    let words = [
        "text=007",
        "id=18446744073709551617",
        "on=true",
        "sizes=1",
        "sizes=2",
        "names=5",
        r#"filter={"a":1}"#,
        "free:=[null]",
    ];
    let result = with_json_echo().json(&[&["call", "echo.it"], &words[..]].concat());
    let expected = r#"{"text":"007","id":18446744073709551617,"on":true,"sizes":[1,2],"names":["5"],"filter":{"a":1},"free":[null]}"#;
    assert_eq!(
        (result["structuredContent"].to_string().as_str(), &result["isError"]),
        (expected, &json!(false))
    );
}

#[test]
fn input_comes_inline_or_from_a_file_or_stdin_and_words_win() {
    let user = with_json_echo();
    let input = r#"{"text": "a", "id": 1}"#;
    let file = user.write("input.json", format!("\u{feff}{input}\r\n"));
    for source in [input, &format!("@{file}"), "-"] {
        assert_eq!(
            user.feed(&["call", "echo.it", "id=2", "--input", source], input).ok().trim(),
            r#"{"text":"a","id":2}"#
        );
    }
}

#[test]
fn a_tools_failure_is_exit_1_with_its_words_on_stderr() {
    let user = User::new();
    user.apply(&json!({ "tools": [command_tool("broken", &["exit", "7", "", "no \u{7}luck"])] }));
    let ran = user.run(&["call", "broken.run"]);
    assert!(ran.status == 1 && ran.stdout.is_empty() && ran.stderr.contains(r"no \u0007luck"), "{ran:?}");
    let ran = user.run(&["call", "broken.run", "--json"]);
    assert!(ran.status == 1 && ran.stdout.contains(r#""isError":true"#), "{ran:?}");
}

#[test]
fn output_past_the_bound_is_cut_once_and_marked() {
    let user = User::new();
    let mut tool = command_tool("loud", &["flood", "1000", "é"]);
    tool["source"]["maxOutputBytes"] = json!(101);
    user.apply(&json!({ "tools": [tool] }));
    let texts = strings(&user.json(&["call", "loud.run"])["content"], "text");
    assert!(
        texts.len() == 3
            && texts[0].contains("only a part")
            && texts[1].len() <= 101
            && texts[1].chars().all(|it| it == 'é')
            && texts[2].starts_with("[truncated"),
        "{texts:?}"
    );
}

#[test]
fn a_tool_inherits_nothing_of_kitbags_and_no_stray_variable() {
    let user = User::new().with_env("CLOUD_TOKEN", Some("stray"));
    user.apply(&json!({ "tools": [command_tool("env", &["env"])] }));
    let env = user.ok(&["call", "env.run"]);
    assert!(env.contains("PATH") && !env.contains("KITBAG_") && !env.contains("stray"), "{env}");
}

#[test]
fn awkward_names_are_distinct_and_legal_and_reach_their_own_tools() {
    let user = User::new();
    let long = "x".repeat(69);
    let names = [
        &format!("{long}a"),
        &format!("{long}b"),
        "a:b",
        "a.b",
        "a_b",
        "b__c",
        "Get",
        "get",
        "查询",
        "поиск",
    ];
    user.add_fixture("odd", &["--tools", &user.write("tools.json", mcp_tools(names).to_string())]);
    let mut agent = crate::support::Agent::serve(&user, &[]);

    let exposed = agent.names();
    assert_eq!(exposed.len(), names.len());
    for (exposed, name) in exposed.iter().zip(names) {
        let is_legal = exposed.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        assert!(is_legal && exposed.len() <= 50 && !exposed.contains("__"), "{exposed}");
        assert_eq!(agent.text(exposed, &json!({})), name);
    }
}

#[test]
fn search_covers_what_is_visible_and_nothing_else() {
    let user = User::new();
    user.ok(&["apply", &review_example()]);
    let found = |flags: &[&str]| {
        strings(&user.json(&[&["search", "delete", "the", "lines"], flags].concat())["results"], "id")
    };
    assert_eq!(found(&[]).len(), 2);
    assert_eq!(found(&["--loadout", "review"]), ["git.blame"]);
    assert_eq!(found(&["--limit", "1"]).len(), 1);
}
