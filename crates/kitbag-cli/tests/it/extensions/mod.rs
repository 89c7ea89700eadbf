//! Servers that use MCP's extensions: apps and tasks.

mod needs_node;

use std::sync::Mutex;

use kitbag_testkit::{
    http::{HttpServer, Reply},
    wait_until,
};
use serde_json::{Value, json};

use crate::support::{Agent, User, service::remote_file, strings};

const TASKS: &str = "io.modelcontextprotocol/tasks";

fn showing_apps(user: &User, flags: &[&str]) -> Agent {
    Agent::on(
        user.command(&[&["serve"], flags].concat()),
        &json!({ "extensions": { "io.modelcontextprotocol/ui": {} } }),
    )
}

#[test]
fn a_name_that_two_apps_could_mean_is_nobodys_and_a_page_goes_with_its_action() {
    let user = User::new();
    let tool = |name: &str, ui: Value| json!({ "name": name, "inputSchema": { "type": "object" }, "_meta": { "ui": ui } });
    let tools = json!([
        tool("show", json!({ "resourceUri": "ui://app.html" })),
        tool("poll", json!({ "visibility": ["app"] }))
    ]);
    let listing = user.write("tools.json", tools.to_string());
    ["one", "two"].iter().for_each(|id| user.add_fixture(id, &["--tools", &listing]));

    let mut both = showing_apps(&user, &[]);
    assert_eq!(both.names(), ["one_show", "two_show"]);
    assert_eq!(
        strings(&both.request("resources/list", &json!({}))["result"]["resources"], "uri"),
        ["ui://one/app.html", "ui://two/app.html"]
    );
    assert_eq!(both.call("poll", &json!({}))["error"]["code"], -32602);

    user.ok(&["loadout", "set", "work", "one", "two", "--hide", "two.show"]);
    let mut one = showing_apps(&user, &["--loadout", "work"]);
    assert_eq!(one.names(), ["one_show", "show", "poll"]);
    assert_eq!(one.call("poll", &json!({}))["error"], Value::Null);
    assert_eq!(
        one.request("resources/read", &json!({ "uri": "ui://two/app.html" }))["error"]["code"],
        -32002
    );
    assert!(one.server.finish());
    let log = user.json(&["log", "--tool", "one"]);
    assert_eq!(strings(&log["records"], "action"), ["one.poll"]);
}

/// A modern server whose tool `work` runs only as a task, which goes through `states` and stays in the last.
fn server_of_tasks(states: Vec<Value>) -> HttpServer {
    let states = Mutex::new(states);
    HttpServer::start(move |request| {
        let message = request.json();
        let task = |mut state: Value| {
            (state["taskId"], state["pollIntervalMs"]) = ("t1".into(), 1.into());
            state
        };
        let takes_tasks =
            message["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"]["extensions"][TASKS]
                .is_object();
        let mut result = match message["method"].as_str().unwrap_or_default() {
            "server/discover" => {
                json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {}, "extensions": { TASKS: {} } }, "ttlMs": 0, "cacheScope": "private" })
            }
            "tools/list" => json!({ "tools": [{ "name": "work", "inputSchema": { "type": "object" } }] }),
            _ if !takes_tasks => {
                let data = json!({ "requiredCapabilities": { "extensions": { TASKS: {} } } });
                let error = json!({ "code": -32021, "message": "it needs tasks", "data": data });
                return Reply::json(400, json!({ "jsonrpc": "2.0", "id": message["id"], "error": error }));
            }
            "tools/call" => task(json!({ "resultType": "task", "status": "working" })),
            "tasks/get" => {
                let mut states = states.lock().unwrap();
                task(if states.len() > 1 { states.remove(0) } else { states[0].clone() })
            }
            _ => json!({}),
        };
        result.as_object_mut().unwrap().entry("resultType").or_insert("complete".into());
        Reply::json(200, json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
    })
}

fn user_of(server: &HttpServer, keys: Value) -> User {
    let user = User::new();
    user.apply(&remote_file("slow", &server.url("/mcp"), keys));
    user
}

fn sent(server: &HttpServer, method: &str) -> Vec<Value> {
    let all = server.requests().into_iter().filter(|request| request.json()["method"] == method);
    all.inspect(|request| assert_eq!(request.header("mcp-name"), Some("t1")))
        .map(|request| request.json()["params"].take())
        .collect()
}

#[test]
fn a_modern_task_is_followed_through_its_question_to_its_result() {
    let form = json!({ "mode": "form", "message": "Which?", "requestedSchema": { "type": "object", "properties": {} } });
    let asking = json!({ "status": "input_required", "inputRequests": { "q": { "method": "elicitation/create", "params": form } } });
    let done =
        json!({ "status": "completed", "result": { "content": [{ "type": "text", "text": "done" }] } });
    let server = server_of_tasks(vec![json!({ "status": "working" }), asking.clone(), asking, done]);
    let user = user_of(&server, json!({}));

    let mut agent = Agent::on(user.command(&["serve"]), &json!({ "elicitation": {} }));
    let call = agent.begin("tools/call", &json!({ "name": "slow_work", "arguments": {} }));
    let question = agent.wait_for(|message| message["method"] == "elicitation/create");
    agent.server.send(&json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": "decline" } }));
    assert_eq!(agent.answer(call)["result"]["content"][0]["text"], "done");
    let updates = sent(&server, "tasks/update");
    assert_eq!((updates.len(), &updates[0]["inputResponses"]), (1, &json!({ "q": { "action": "decline" } })));
    assert!(sent(&server, "tasks/cancel").is_empty());
}

#[test]
fn a_task_that_fails_is_a_failure_and_one_that_is_given_up_is_cancelled() {
    let failing = server_of_tasks(vec![
        json!({ "status": "failed", "error": { "code": -32603, "message": "out of ink" } }),
    ]);
    user_of(&failing, json!({})).run(&["call", "slow.work"]).fails(1, "out of ink");

    let endless = server_of_tasks(vec![json!({ "status": "working" })]);
    let user = user_of(&endless, json!({}));
    let mut agent = Agent::serve(&user, &[]);
    let call = agent.begin("tools/call", &json!({ "name": "slow_work", "arguments": {} }));
    wait_until("the task is followed", || !sent(&endless, "tasks/get").is_empty());
    agent.server.send(
        &json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": call } }),
    );
    wait_until("the task is cancelled", || !sent(&endless, "tasks/cancel").is_empty());
}
