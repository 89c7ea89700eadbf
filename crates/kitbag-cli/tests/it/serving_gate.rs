//! Approvals, large results and parallel calls, as MCP clients of the binary meet them.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::{
    support::{Agent, Lines, User, command_tool, modern_meta},
    team::server::Server,
};

/// A user whose loadout `l` grants `a.run`, which needs an approval.
fn careful_user() -> User {
    let user = User::new();
    let loadouts = json!({ "l": { "toolIds": ["a"], "confirm": ["a.run"] } });
    user.apply(&json!({ "tools": [command_tool("a", &["args", "it ran"])], "loadouts": loadouts }));
    user
}

fn request(id: u64, method: &str, params: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

fn modern(name: &str, capabilities: &Value) -> Value {
    json!({ "name": name, "_meta": modern_meta(capabilities) })
}

#[track_caller]
fn verdict_on(question: &Value, action: &str) -> Value {
    assert_eq!(question["method"], "elicitation/create", "{question}");
    assert!(question["params"]["message"].as_str().unwrap().contains("a.run"));
    match action {
        "cancel" => json!({ "action": action }),
        _ => json!({ "action": "accept", "content": { "approve": action == "yes" } }),
    }
}

#[track_caller]
fn assert_obeyed(answer: &Value, action: &str) {
    let expected = match action {
        "yes" => "it ran",
        "no" => "was not approved",
        _ => "kitbag approve",
    };
    assert!(answer["result"]["content"].to_string().contains(expected), "{answer}");
}

/// A yes is for one call, so the one after it is asked about again.
const VERDICTS: [&str; 3] = ["yes", "no", "cancel"];

fn approves_in_the_modern_way(mut call: impl FnMut(&Value) -> Value) {
    for action in VERDICTS {
        let mut params = modern("a_run", &json!({ "elicitation": {} }));
        // A yes that comes before the question counts for nothing.
        params["inputResponses"] =
            json!({ "input-1": { "action": "accept", "content": { "approve": true } } });
        let parked = call(&params)["result"].take();
        params["inputResponses"]["input-1"] = verdict_on(&parked["inputRequests"]["input-1"], action);
        params["requestState"] = parked["requestState"].clone();
        assert_obeyed(&call(&params), action);
    }
    assert!(call(&modern("a_run", &json!({}))).to_string().contains("kitbag approve"));
}

#[test]
fn clients_on_stdio_are_asked_for_approval() {
    let user = careful_user();
    let serve = || user.command(&["serve", "--loadout", "l"]);
    let mut agent = Agent::on(serve(), &json!({ "elicitation": {} }));
    for action in VERDICTS {
        let call = agent.begin("tools/call", &json!({ "name": "a_run" }));
        let question = agent.wait_for(|message| message.get("method").is_some());
        agent.reply(&question, &verdict_on(&question, action));
        assert_obeyed(&agent.answer(call), action);
    }
    let mut server = Lines::start(serve());
    approves_in_the_modern_way(|params| {
        server.send(&request(1, "tools/call", params));
        server.receive()
    });
}

/// Posts to `/mcp`, and returns the lines of the response. It uses HTTP/1.0, so that the response has no chunks.
fn post(server: &Server, headers: &str, body: &Value) -> impl Iterator<Item = String> + use<> {
    let head = "POST /mcp HTTP/1.0\r\nhost: localhost\r\ncontent-type: application/json";
    let body = body.to_string();
    let socket = server.raw(&format!("{head}\r\n{headers}content-length: {}\r\n\r\n{body}", body.len()));
    BufReader::new(socket).lines().map(Result::unwrap)
}

fn message(lines: &mut impl Iterator<Item = String>) -> Value {
    lines.find_map(|line| serde_json::from_str(line.trim_start_matches("data: ")).ok()).unwrap()
}

#[test]
fn clients_on_http_are_asked_for_approval() {
    let user = careful_user();
    let server = Server::start(&user, &["--loadout", "l", "--no-auth"]);
    let hello = json!({
        "protocolVersion": "2025-11-25", "capabilities": { "elicitation": {} },
        "clientInfo": { "name": "web", "version": "1" },
    });
    let mut greeting = post(&server, "", &request(0, "initialize", &hello));
    let session = greeting.find(|line| line.starts_with("mcp-session-id")).unwrap() + "\r\n";
    for (id, action) in (1..).zip(VERDICTS) {
        let mut events = post(&server, &session, &request(id, "tools/call", &json!({ "name": "a_run" })));
        let question = message(&mut events);
        let answer =
            json!({ "jsonrpc": "2.0", "id": question["id"], "result": verdict_on(&question, action) });
        assert!(post(&server, &session, &answer).next().unwrap().contains("202"));
        assert_obeyed(&message(&mut events), action);
    }
    let headers = "mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: a_run\r\n";
    approves_in_the_modern_way(|params| {
        message(&mut post(&server, headers, &request(1, "tools/call", params)))
    });
}

#[test]
fn a_client_without_elicitation_leaves_a_request_that_no_tool_approves() {
    let user = careful_user();
    let mut agent = Agent::serve(&user, &["--loadout", "l", "--manage"]);
    assert!(!agent.names().iter().any(|name| name.contains("approve")));
    let refused = agent.call("a_run", &json!({})).to_string();
    let pending = user.json(&["approve"])["approvals"][0].take();
    let id = pending["id"].as_str().unwrap();
    assert!(refused.contains(&format!("kitbag approve {id}")) && pending["request"]["who"] == "mcp:bare");

    let lifted = agent.call("toolbox_set_loadout", &json!({ "name": "l", "loadout": { "toolIds": ["a"] } }));
    assert_eq!(lifted["result"]["_meta"]["dev.kitbag/error"], "not_approved");
    user.ok(&["approve", id]);
    assert_obeyed(&agent.call("a_run", &json!({})), "yes");
    assert_eq!(agent.call("a_run", &json!({}))["result"]["_meta"]["dev.kitbag/error"], "not_approved");
}

#[test]
fn a_result_of_two_megabytes_arrives_within_its_budget_and_is_read_whole() {
    const BUDGET: usize = 50_000;
    let user = User::new();
    user.add_fixture("s", &[]);
    user.apply(&json!({ "loadouts": { "l": { "toolIds": ["s.echo"], "resultBudget": BUDGET } } }));
    let mut unbounded = Agent::serve(&user, &[]);
    assert!(!unbounded.names().contains(&"toolbox_result".to_owned()));
    assert_eq!(unbounded.call("toolbox_result", &json!({ "handle": "x" }))["error"]["code"], -32602);
    let mut agent = Agent::serve(&user, &["--loadout", "l"]);
    assert_eq!(agent.names(), ["toolbox_result", "s_echo"]);

    let whole = json!({ "rows": Vec::from_iter((0..125_000).map(|n| format!("row é {n:06}"))) }).to_string();
    assert!(whole.len() > 2_000_000);
    let mut page = agent.call("s_echo", &json!({ "text": whole }))["result"].take();
    let (handle, mut read) = (page["_meta"]["dev.kitbag/result"]["handle"].clone(), String::new());
    loop {
        assert!(page.to_string().len() <= BUDGET);
        read += page["content"][1]["text"].as_str().unwrap();
        let Some(offset) = page["_meta"]["dev.kitbag/result"]["nextOffset"].as_u64() else { break };
        page = agent.call("toolbox_result", &json!({ "handle": handle, "offset": offset }))["result"].take();
    }
    assert!(read == whole);
    assert_eq!(
        agent.text("toolbox_result", &json!({ "handle": handle, "pointer": "/rows/7" })),
        "row é 000007"
    );
    assert!(
        agent.text("toolbox_result", &json!({ "handle": handle, "search": "124999" })).starts_with("offset ")
    );
    for wrong in [json!({}), json!({ "handle": "x" }), json!({ "handle": handle, "offset": -1 })] {
        assert_eq!(agent.call("toolbox_result", &wrong)["result"]["isError"], true);
    }
}

#[test]
fn a_modern_clients_calls_to_a_legacy_server_run_together() {
    let user = User::new();
    user.add_fixture("s", &[]);
    let mut server = Lines::start(user.command(&["serve"]));
    for (id, name) in [(1, "s_hang"), (2, "s_pid")] {
        server.send(&request(id, "tools/call", &modern(name, &json!({ "elicitation": {} }))));
    }
    let first = server.receive();
    assert!(first["id"] == 2 && first["result"]["isError"] != true, "{first}");
}

#[cfg(unix)]
#[test]
fn a_keyed_call_finishes_after_sigterm_and_its_answer_is_kept() {
    let user = User::new();
    let script = "echo >> runs; while [ ! -e go ]; do sleep 0.02; done; echo finished";
    let action = json!({ "name": "run", "target": { "args": ["-c", script] } });
    let tool = json!({ "id": "slow", "source": { "type": "cli", "command": "sh" }, "actions": [action] });
    user.apply(&json!({ "tools": [tool] }));
    let mut agent = Agent::serve(&user, &[]);
    agent.begin("tools/call", &json!({ "name": "slow_run", "_meta": { "dev.kitbag/idempotencyKey": "k" } }));
    kitbag_testkit::wait_until("the call starts", || user.path("work/runs").exists());
    crate::support::signal("TERM", agent.server.child.id());
    user.write("go", "");
    assert_eq!(agent.server.child.wait().unwrap().code(), Some(143));

    assert!(user.ok(&["call", "slow.run", "--key", "k"]).contains("finished"));
    assert_eq!(std::fs::read_to_string(user.path("work/runs")).unwrap(), "\n");
}
