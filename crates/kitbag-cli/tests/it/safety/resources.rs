//! Resources and prompts keep to a loadout's budget and approvals, as actions do.

use kitbag_testkit::http::{HttpServer, Received, Reply};
use serde_json::{Value, json};

use crate::support::{Agent, User, service};

const BYTES: usize = 2_000_000;

fn library(request: &Received) -> Reply {
    let (message, text) = (request.json(), "x".repeat(BYTES) + "end");
    let result = match message["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": { "tools": {}, "resources": {}, "prompts": {} },
            "serverInfo": { "name": "library", "version": "1" },
        }),
        Some("resources/list") => json!({ "resources": [{ "uri": "book://long", "name": "long" }] }),
        Some("resources/templates/list") => json!({ "resourceTemplates": [] }),
        Some("prompts/list") => json!({ "prompts": [{ "name": "long" }] }),
        Some("resources/read") => json!({ "contents": [{ "uri": "book://long", "text": text }] }),
        Some("prompts/get") => {
            json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": text } }] })
        }
        _ => return service::mcp_reply(request),
    };
    Reply::json(200, json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
}

#[test]
fn a_long_resource_or_prompt_is_asked_for_and_then_given_within_the_budget() {
    let (user, server) = (User::new(), HttpServer::start(library));
    let mut file = service::remote_file("books", &server.url("/mcp"), json!({}));
    file["loadouts"] = json!({ "l": {
        "toolIds": ["books"], "resources": "tools", "prompts": "tools", "resultBudget": 1000, "confirm": ["read"],
    } });
    user.apply(&file);
    let mut agent = Agent::serve(&user, &["--loadout", "l"]);
    let as_tool =
        |name: &str, arguments: Value| ("tools/call", json!({ "name": name, "arguments": arguments }));
    let (resource, prompt) = (json!({ "uri": "book://long" }), json!({ "name": "books_long" }));
    for (method, params) in [
        ("resources/read", resource.clone()),
        ("prompts/get", prompt.clone()),
        as_tool("toolbox_read", resource),
        as_tool("toolbox_prompt", prompt),
    ] {
        let sent = server.requests().len();
        let refused = agent.request(method, &params).to_string();
        let [id] = user.pending_approvals().try_into().unwrap();
        assert!(refused.contains(&id) && server.requests().len() == sent, "{refused:.500}");

        user.ok(&["approve", &id]);
        let result = agent.request(method, &params)["result"].take();
        let handle = result["_meta"]["dev.kitbag/result"]["handle"].as_str().unwrap();
        let text = result.to_string();
        assert!(
            text.len() <= 1000 && text.contains("xxx") && text.matches(handle).count() == 2,
            "{text:.2000}"
        );
        let rest = agent.call("toolbox_result", &json!({ "handle": handle, "offset": BYTES }));
        assert!(rest.to_string().contains(r#""end""#), "{rest}");
    }
}
