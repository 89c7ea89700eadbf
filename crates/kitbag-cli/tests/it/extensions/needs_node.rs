//! The makers' own servers, host and app.

use kitbag_testkit::{peers, workspace_root};

use super::*;
use crate::support::{KITBAG, Ran, text};

fn add(user: &User, id: &str, package: &str, flags: &[&str]) {
    let program = peers::node_modules().join("@modelcontextprotocol").join(package).join("dist/index.js");
    user.ok(&[&["add", id, "--", &text(&peers::node()), &text(&program)], flags].concat());
}

fn script(user: &User, name: &str, args: &[&str], input: &str) -> String {
    let mut command = user.program(peers::node());
    command
        .arg(workspace_root().join("tests/peers/clients").join(name))
        .args(args)
        .env("NODE_PATH", peers::node_modules());
    Ran::of(command, input).ok()
}

#[test]
#[ignore = "needs node"]
fn an_app_loads_whole_and_calls_its_own_server_and_the_model_never_sees_its_tools() {
    let user = User::new();
    add(&user, "clock", "server-basic-vanillajs", &["--stdio"]);
    add(&user, "monitor", "server-system-monitor", &["--stdio"]);
    user.add_fixture("fix", &[]);
    let work =
        json!({ "toolIds": ["clock", "monitor", "fix.echo"], "resultBudget": 20_000, "markUntrusted": true });
    user.apply(&json!({ "loadouts": { "work": work } }));

    let args = ["clock_get-time", "get-time", KITBAG, "serve", "--loadout", "work"];
    let seen: Value = serde_json::from_str(&script(&user, "apps.cjs", &args, "")).unwrap();
    let for_model = ["toolbox_result", "clock_get-time", "fix_echo", "monitor_get-system-info"];
    assert_eq!(seen["forModel"], json!(for_model));
    assert_eq!(seen["forApps"], json!(["get-time", "get-system-info", "poll-system-stats"]));
    assert_eq!(
        (&seen["uri"], &seen["page"]["uri"]),
        (&json!("ui://clock/get-time/mcp-app.html"), &seen["uri"])
    );
    let html = std::fs::read_to_string(
        peers::node_modules().join("@modelcontextprotocol/server-basic-vanillajs/dist/mcp-app.html"),
    );
    assert!(seen["page"]["text"] == html.unwrap(), "the page was changed on its way");
    assert!(seen["result"]["structuredContent"]["time"].is_string(), "{}", seen["result"]);

    assert!(showing_apps(&user, &["--loadout", "work"]).call("poll-system-stats", &json!({}))["result"]["structuredContent"].is_object());
    let mut plain = Agent::serve(&user, &["--loadout", "work"]);
    assert_eq!(plain.names(), for_model);
    for name in ["poll-system-stats", "monitor_poll-system-stats"] {
        assert_eq!(plain.call(name, &json!({}))["error"]["code"], -32602);
    }
    assert!(!user.ok(&["search", "poll system stats"]).contains("poll-system-stats"));
}

#[test]
#[ignore = "needs node"]
fn a_tool_that_requires_a_task_works_for_a_client_without_tasks_and_can_ask_it() {
    let user = User::new();
    add(&user, "all", "server-everything", &[]);
    let call = json!({ "do": "call", "name": "all_simulate-research-query", "input": { "topic": "owls" } });
    let answers =
        script(&user, "client.cjs", &[KITBAG, "serve"], &format!("{}\n{call}\n", json!({ "do": "list" })));
    let result: Value = serde_json::from_str(answers.lines().nth(1).unwrap()).unwrap();
    assert!(
        result["ok"]["content"][0]["text"].as_str().is_some_and(|it| it.contains("Report: owls")),
        "{result}"
    );
    assert!(result["ok"]["progress"][1].is_number() && !answers.contains("related-task"), "{result}");

    let mut agent = Agent::on(user.command(&["serve"]), &json!({ "elicitation": {} }));
    let arguments = json!({ "topic": "python", "ambiguous": true });
    let call =
        agent.begin("tools/call", &json!({ "name": "all_simulate-research-query", "arguments": arguments }));
    let question = agent.wait_for(|message| message["method"] == "elicitation/create");
    let answer = json!({ "action": "accept", "content": { "interpretation": "snake" } });
    agent.server.send(&json!({ "jsonrpc": "2.0", "id": question["id"], "result": answer }));
    assert!(agent.answer(call).to_string().contains("python (snake)"));
}
