//! How the agent copes with models' limits: no support for tools, at most 128 tools, and a full context.

use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::{Value, json};

use super::{calls, says, shopper};
use crate::support::{User, command_tool, strings};

#[test]
fn a_check_fails_for_a_model_that_takes_no_tools() {
    let server = HttpServer::start(|request| match request.json()["tools"].is_array() {
        true => Reply::json(400, json!({ "error": { "message": "this model does not support tools" } })),
        false => Reply::json(200, json!({ "choices": [{ "message": { "content": "OK" } }] })),
    });
    let user = User::new();
    user.ok(&["model", "add", "m", "--openai", &server.url("/v1"), "--model", "m", "--no-key"]);
    user.run(&["model", "check"]).fails(1, "does not support tools");
}

#[test]
fn past_128_tools_the_largest_become_searchable() {
    let search = calls(&[("toolbox_call", json!({ "id": "large.a7" }))]);
    let (user, _shop, model) = shopper(vec![search, says("Done.")]);
    let tool = |id: &str, count: usize| {
        let mut tool = command_tool(id, &["args", id]);
        tool["actions"] = (0..count).map(|at| json!({ "name": format!("a{at}") })).collect();
        tool
    };
    user.apply(&json!({ "tools": [tool("large", 90), tool("small", 45)], "loadouts": { "all": { "toolIds": ["*"] } } }));
    user.ok(&["run", "Go", "--loadout", "all"]);
    let tools: Value =
        model.requests()[0]["tools"].as_array().unwrap().iter().map(|it| it["function"].clone()).collect();
    let count = |start| strings(&tools, "name").iter().filter(|name| name.starts_with(start)).count();
    assert_eq!(["large_", "small_", "shop_", "toolbox_search"].map(count), [0, 45, 2, 1]);
    assert!(model.heard()[0].contains("large"), "{:?}", model.heard());
}

#[test]
fn thinking_is_dropped_from_the_first_message_that_a_full_context_changes() {
    let server = HttpServer::start(|request| {
        let (body, message) =
            (request.json(), |content: Value, end| json!({ "content": content, "stop_reason": end }));
        let turns = body["messages"].as_array().unwrap().len();
        let call = json!({ "type": "tool_use", "id": format!("c{turns}"), "name": "flood_run", "input": {} });
        let thought = json!({ "type": "thinking", "thinking": "Hm", "signature": format!("signed{turns}") });
        match turns {
            _ if request.body.len() > 18_000 => {
                Reply::json(400, json!({ "error": { "message": "prompt is too long" } }))
            }
            1 | 3 => Reply::json(200, message(json!([thought, call]), "tool_use")),
            _ => Reply::json(200, message(json!([{ "type": "text", "text": "Done." }]), "end_turn")),
        }
    });
    let user = User::new();
    user.apply(&json!({ "tools": [command_tool("flood", &["flood", "10000"])] }));
    user.ok(&["model", "add", "m", "--anthropic", &server.url(""), "--model", "m", "--no-key"]);
    assert_eq!(user.ok(&["run", "Go"]), "Done.\n");
    let mut sent: Vec<_> = server
        .requests()
        .iter()
        .map(|it| ["signed1", "signed3"].map(|mark| it.text().contains(mark)))
        .collect();
    sent.dedup();
    assert_eq!(sent, [[false, false], [true, false], [true, true], [true, false]]);
}
