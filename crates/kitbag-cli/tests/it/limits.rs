//! Each limit is set to a small value. Work at the limit succeeds, and work just past it is refused with the setting's name.

use serde_json::{Value, json};

use crate::support::{Agent, User, command_tool, fixture, mcp_tools};

fn user_with(setting: &str, limit: usize) -> User {
    User::new().with_env(setting, Some(&limit.to_string()))
}

fn nested(depth: usize) -> Value {
    (1..depth).fold(json!({}), |inner, _| json!({ "a": inner }))
}

/// A file for the fixture's `--tools`.
fn listing(user: &User, count: usize) -> String {
    let tools = mcp_tools((0..count).map(|n| format!("t{n}")));
    user.write("tools.json", tools.to_string())
}

#[track_caller]
fn assert_names(answer: &Value, limit: usize, setting: &str) {
    let text = answer.to_string();
    assert!(text.contains(&format!("limit of {limit}")) && text.contains(setting), "{text}");
}

#[test]
fn every_kind_of_document_is_held_to_its_size() {
    const SETTING: &str = "KITBAG_MAX_DOCUMENT_BYTES";
    const LIMIT: usize = 4096;
    let toolbox = json!({ "tools": [command_tool("run", &["cwd"])] });
    let openapi = json!({ "openapi": "3.1.0", "paths": { "/a": { "get": {} } } });
    let config = json!({ "mcpServers": { "server": { "command": fixture(), "args": ["mcp"] } } });
    let cases: [(String, &[&str]); 4] = [
        (toolbox.to_string(), &["apply"]),
        (openapi.to_string(), &["add", "api", "--base-url", "http://127.0.0.1:9", "--openapi"]),
        ("type Query { a: Int }".into(), &["add", "graph", "--graphql", "http://127.0.0.1:9", "--schema"]),
        (config.to_string(), &["import"]),
    ];
    for (document, command) in cases {
        let user = user_with(SETTING, LIMIT);
        let run = |bytes: usize| {
            let file = user.write("document.json", document.clone() + &" ".repeat(bytes - document.len()));
            user.run(&[command, &[&file]].concat())
        };
        run(LIMIT + 1).fails(2, "limit of 4096 bytes").fails(2, SETTING);
        assert_eq!(user.revisions(), 0);
        run(LIMIT).ok();
        assert!(!user.listed(&[]).is_empty());
    }
}

#[test]
fn a_message_past_its_size_is_refused_either_way_and_the_connection_lives() {
    const SETTING: &str = "KITBAG_MAX_MESSAGE_BYTES";
    const LIMIT: usize = 8192;
    let user = user_with(SETTING, LIMIT);
    user.add_fixture("f", &[]);
    let mut agent = Agent::serve(&user, &[]);
    let mut send = |id: u64, bytes: usize| {
        let params = json!({ "name": "f_pid", "arguments": { "pad": "" } });
        let mut message = json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params });
        message["params"]["arguments"]["pad"] = "x".repeat(bytes - message.to_string().len()).into();
        agent.server.send(&message);
        agent.answer(id)
    };
    assert_names(&send(100, LIMIT + 1)["error"], LIMIT, SETTING);
    let at_limit = send(101, LIMIT);
    assert!(at_limit["result"].is_object() && at_limit["result"]["isError"] != true, "{at_limit}");

    assert_names(&agent.call("f_big", &json!({ "bytes": LIMIT }))["result"], LIMIT, SETTING);
    assert_eq!(agent.text("f_big", &json!({ "bytes": LIMIT - 100 })).len(), LIMIT - 100);

    let input = |bytes: usize| json!({ "t": "x".repeat(bytes - r#"{"t":""}"#.len()) }).to_string();
    let call = ["call", "f.pid", "--input", "-"];
    user.feed(&call, &input(LIMIT + 1)).fails(2, "limit of 8192 bytes").fails(2, SETTING);
    user.feed(&call, &input(LIMIT)).ok();
}

#[test]
fn input_and_files_are_held_to_their_depth() {
    const SETTING: &str = "KITBAG_MAX_JSON_DEPTH";
    const LIMIT: usize = 12;
    let user = user_with(SETTING, LIMIT);
    user.add_fixture("f", &[]);
    let call = |depth| user.run(&["call", "f.pid", "--input", &nested(depth).to_string()]);
    call(LIMIT + 1).fails(2, "limit of 12").fails(2, SETTING);
    call(LIMIT).ok();

    let mut agent = Agent::serve(&user, &[]);
    assert_names(&agent.call("f_pid", &nested(LIMIT + 1))["error"], LIMIT, SETTING);
    agent.text("f_pid", &nested(LIMIT));

    for name in ["deep.json", "deep.yaml"] {
        let apply = |depth: usize| {
            let mut tool = command_tool("deep", &["cwd"]);
            // The file, its tools, the tool, its actions, the action and its schema are six levels.
            tool["actions"][0]["inputSchema"] = json!({ "type": "object", "x-deep": nested(depth - 6) });
            user.run(&["apply", &user.write(name, json!({ "tools": [tool] }).to_string())])
        };
        apply(LIMIT + 1).fails(2, "limit of 12").fails(2, SETTING);
        apply(LIMIT).ok();
    }
}

#[test]
fn the_actions_of_all_tools_count_together() {
    const SETTING: &str = "KITBAG_MAX_CATALOG_ACTIONS";
    let user = user_with(SETTING, 5);
    user.apply(&json!({ "tools": [command_tool("run", &["cwd"])] }));
    let add = |count| user.run(&["add", "f", "--", &fixture(), "mcp", "--tools", &listing(&user, count)]);
    add(5).fails(2, "6 actions, past the limit of 5").fails(2, SETTING);
    assert_eq!(user.listed(&[]), ["run.run"]);
    add(4).ok();
    assert_eq!(user.listed(&[]).len(), 5);
}

#[test]
fn a_listing_is_read_up_to_its_number_of_pages() {
    const SETTING: &str = "KITBAG_MAX_LISTING_PAGES";
    let user = user_with(SETTING, 3);
    let add = |count| {
        user.run(&[
            "add",
            "f",
            "--",
            &fixture(),
            "mcp",
            "--page-size",
            "1",
            "--tools",
            &listing(&user, count),
        ])
    };
    add(4).fails(2, "more pages than the limit of 3").fails(2, SETTING);
    add(3).ok();
    assert_eq!(user.listed(&[]).len(), 3);
}

#[test]
fn an_input_is_held_to_its_number_of_values_however_it_is_spelt() {
    const SETTING: &str = "KITBAG_MAX_INPUT_VALUES";
    const LIMIT: usize = 50;
    let user = user_with(SETTING, LIMIT);
    let mut tool = command_tool("run", &["cwd"]);
    tool["actions"][0]["inputSchema"] =
        json!({ "type": "object", "properties": { "a": { "type": "array" } } });
    let action = tool["actions"][0]["name"].as_str().unwrap().to_owned();
    user.apply(&json!({ "tools": [tool] }));
    let (mut agent, name) = (Agent::serve(&user, &[]), format!("run_{action}"));
    // The object, the name and the array are three values.
    let items = |values: usize| json!(vec![0; values - 3]);

    for spell in [|items: Value| items, |items: Value| items.to_string().into()] {
        let at_limit = agent.call(&name, &json!({ "a": spell(items(LIMIT)) }));
        assert!(at_limit["result"].is_object() && at_limit["result"]["isError"] != true, "{at_limit}");
        for values in [LIMIT + 1, 5000] {
            assert_names(&agent.call(&name, &json!({ "a": spell(items(values)) })), LIMIT, SETTING);
        }
    }
    let input = json!({ "a": items(LIMIT + 1) }).to_string();
    user.feed(&["call", &format!("run.{action}"), "--input", "-"], &input).fails(2, SETTING);
}
