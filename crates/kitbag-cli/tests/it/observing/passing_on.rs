//! A caller's trace context, as each type of tool receives it.

use kitbag_testkit::http::{HttpServer, Received, Reply};
use serde_json::{Value, json};

use super::{
    PARENT, STATE,
    collector::{Collector, hex, traceparent},
};
use crate::support::{Agent, User, command_tool};

/// An API at `/`, and a legacy MCP server at `/mcp`.
fn upstream(request: &Received) -> Reply {
    if request.path() != "/mcp" {
        return Reply::json(200, "{}");
    }
    let message = if request.method == "POST" { request.json() } else { return Reply::status(405) };
    let info = json!({ "name": "remote", "version": "1" });
    let result = match message["method"].as_str().unwrap() {
        "initialize" => {
            json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "serverInfo": info })
        }
        "tools/list" => json!({ "tools": [{ "name": "run", "inputSchema": { "type": "object" } }] }),
        "tools/call" => json!({ "content": [{ "type": "text", "text": "done" }] }),
        "server/discover" => return Reply::status(400),
        _ => return Reply::status(202),
    };
    Reply::json(200, json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
}

/// The `traceparent` and `tracestate` in four places: a command's variables, an API's headers, and an MCP server's
/// headers and `_meta`.
fn received(user: &User, meta: &Value) -> [Value; 4] {
    let server = HttpServer::start(upstream);
    let action = json!({ "name": "run", "description": "Gets", "target": { "method": "GET", "path": "/" } });
    let api =
        json!({ "id": "api", "source": { "type": "api", "baseUrl": server.url("") }, "actions": [action] });
    user.apply(&json!({ "tools": [command_tool("env", &["env"]), api] }));
    user.ok(&["add", "remote", &server.url("/mcp")]);

    let mut agent = Agent::serve(user, &[]);
    let [env, ..] = ["env_run", "api_run", "remote_run"]
        .map(|name| agent.request("tools/call", &json!({ "name": name, "_meta": meta })));
    assert!(agent.server.finish());
    let env: Value = serde_json::from_str(env["result"]["content"][0]["text"].as_str().unwrap()).unwrap();
    let requests = server.requests();
    let api = requests.iter().find(|it| it.path() == "/").unwrap();
    let mcp = requests.iter().find(|it| it.text().contains("tools/call")).unwrap();
    let headers = |request: &Received| json!([request.header("traceparent"), request.header("tracestate")]);
    let meta = &mcp.json()["params"]["_meta"];
    [
        json!([env["TRACEPARENT"], env["TRACESTATE"]]),
        headers(api),
        headers(mcp),
        json!([meta["traceparent"], meta["tracestate"]]),
    ]
}

#[test]
fn with_traces_off_the_callers_context_is_passed_on_unchanged() {
    let received = received(&User::new(), &json!({ "traceparent": PARENT, "tracestate": STATE }));
    assert_eq!(received, [(); 4].map(|()| json!([PARENT, STATE])));
}

#[test]
fn with_traces_on_each_tool_is_a_child_of_our_span() {
    let collector = Collector::start();
    let received = received(&collector.user(), &json!({ "traceparent": PARENT, "tracestate": STATE }));
    let spans = collector.spans();
    assert_eq!(received, [0, 1, 2, 2].map(|index| json!([traceparent(&spans[index]), STATE])));
    for span in spans {
        assert_eq!(format!("00-{}-{}-01", hex(&span.trace_id), hex(&span.parent_span_id)), PARENT);
    }
}

#[test]
fn a_malformed_context_reaches_no_tool_and_fails_no_call() {
    let meta = json!({ "traceparent": format!("{PARENT}\r\nx: 1"), "tracestate": STATE });
    assert_eq!(received(&User::new(), &meta), [(); 4].map(|()| json!([null, null])));
}
