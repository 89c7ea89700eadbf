//! A server that logs, asks and has roots and resources, behind the broker; and a real one in a workspace.

use kitbag_testkit::{peers, wait_until};
use serde_json::{Value, json};

use crate::{
    flows::obedient_model,
    support::{Agent, User, text},
};

/// A server that keeps the first roots that it is given, as many servers do.
const SERVER: &str = r#"
const send = message => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const waiting = new Map(), followed = new Set();
const ask = (method, params) => new Promise(done => { const id = `q${waiting.size}`; waiting.set(id, done); send({ id, method, params }); });
let roots;
const tools = {
  roots: async () => JSON.stringify([process.pid, (await (roots ??= ask("roots/list", {}))).roots]),
  chat: async ({ text }) => {
    send({ method: "notifications/message", params: { level: "error", data: text } });
    return (await ask("elicitation/create", { message: text, requestedSchema: { type: "object", properties: {} } })).action;
  },
  touch: async () => { followed.forEach(uri => send({ method: "notifications/resources/updated", params: { uri } })); return `${followed.size}`; },
};
const methods = {
  initialize: () => ({ protocolVersion: "2025-11-25", capabilities: { tools: {}, logging: {}, resources: { subscribe: true } }, serverInfo: { name: "s", version: "1" } }),
  "tools/list": () => ({ tools: Object.keys(tools).map(name => ({ name, inputSchema: { type: "object" } })) }),
  "tools/call": async ({ name, arguments: input }) => ({ content: [{ type: "text", text: await tools[name](input) }] }),
  "resources/list": () => ({ resources: [{ uri: "note:a", name: "a" }] }),
  "resources/templates/list": () => ({ resourceTemplates: [] }),
  "resources/subscribe": ({ uri }) => (followed.add(uri), {}),
  "resources/unsubscribe": ({ uri }) => (followed.delete(uri), {}),
};
require("readline").createInterface({ input: process.stdin }).on("line", async line => {
  const { id, method, params, result } = JSON.parse(line);
  if (!method) waiting.get(id)(result ?? {});
  else if (id !== undefined) send(methods[method] ? { id, result: await methods[method](params) } : { id, error: { code: -32601, message: "unknown" } });
});
"#;

fn sharer(flags: &[&str]) -> User {
    let user = User::new();
    let command = ["--", &text(peers::node().as_ref()), &user.write("server.cjs", SERVER)];
    user.ok(&[&["add", "s", "--shared"], flags, &command].concat());
    user
}

fn reply(agent: &mut Agent, method: &str, result: &Value) -> Value {
    let question = agent.wait_for(|message| message["method"] == method);
    agent.reply(&question, result);
    question
}

#[test]
#[ignore = "needs node"]
fn logs_and_questions_reach_only_the_client_whose_call_caused_them() {
    let user = sharer(&[]);
    let mut agents = ["accept", "decline"]
        .map(|word| (word, Agent::on(user.command(&["serve"]), &json!({ "elicitation": {} }))));
    std::thread::scope(|scope| {
        for (word, agent) in &mut agents {
            scope.spawn(move || {
                for _ in 0..5 {
                    let id = agent
                        .begin("tools/call", &json!({ "name": "s_chat", "arguments": { "text": word } }));
                    assert_eq!(
                        agent.wait_for(|it| it["method"] == "notifications/message")["params"]["data"],
                        *word
                    );
                    let question = reply(agent, "elicitation/create", &json!({ "action": word }));
                    assert!(question["params"]["message"].as_str().unwrap().contains(*word));
                    assert_eq!(agent.answer(id)["result"]["content"][0]["text"], *word);
                }
            });
        }
    });
    assert_eq!(user.json(&["status"])["brokers"][0]["servers"].as_array().unwrap().len(), 1);
}

#[test]
#[ignore = "needs node"]
fn only_clients_with_the_same_roots_share_a_server_that_may_ask_for_them() {
    let user = sharer(&["--allow-roots"]);
    let start = || Agent::on(user.command(&["serve"]), &json!({ "roots": { "listChanged": true } }));
    let server_for = |agent: &mut Agent, uri: &str| {
        let id = agent.begin("tools/call", &json!({ "name": "s_roots", "arguments": {} }));
        reply(agent, "roots/list", &json!({ "roots": [{ "uri": uri }] }));
        let seen: Value =
            serde_json::from_str(agent.answer(id)["result"]["content"][0]["text"].as_str().unwrap()).unwrap();
        assert_eq!(seen[1], json!([{ "uri": uri }]));
        seen[0].clone()
    };
    let mut mover = start();
    let (a, b) = (server_for(&mut mover, "file:///a"), server_for(&mut start(), "file:///b"));
    assert!(a != b && server_for(&mut start(), "file:///a") == a);
    mover.server.send(&json!({ "jsonrpc": "2.0", "method": "notifications/roots/list_changed" }));
    mover.request("ping", &json!({}));
    assert_eq!(server_for(&mut mover, "file:///b"), b);
}

#[test]
#[ignore = "needs node"]
fn a_resource_is_followed_for_as_long_as_any_client_wants_it() {
    let user = sharer(&[]);
    let [mut leaver, mut stayer] = [(); 2].map(|()| Agent::serve(&user, &[]));
    let uri = json!({ "uri": stayer.request("resources/list", &json!({}))["result"]["resources"][0]["uri"] });
    for agent in [&mut leaver, &mut stayer] {
        assert!(agent.request("resources/subscribe", &uri)["result"].is_object());
    }
    assert!(leaver.server.finish());
    assert_eq!(user.ok(&["call", "s.touch"]).trim(), "1");
    stayer.wait_for(|message| message["method"] == "notifications/resources/updated");
    drop(stayer);
    wait_until("nobody follows it", || user.ok(&["call", "s.touch"]).trim() == "0");
}

#[test]
#[ignore = "needs node"]
fn the_reference_file_server_takes_a_workspace_for_its_root() {
    let user = User::new();
    let (_model, outside) = (obedient_model(&user), user.write("outside.txt", "private"));
    let script = peers::node_modules().join("@modelcontextprotocol/server-filesystem/dist/index.js");
    user.ok(&["add", "fs", "--allow-roots", "--", &text(peers::node().as_ref()), &text(&script)]);
    let task = json!([["fs_write_file", { "path": "a.txt", "content": "mine" }], ["fs_read_text_file", { "path": outside }]]);
    let session = user.json(&["run", "--workspace", &task.to_string()]);
    let made = std::path::Path::new(session["workspace"].as_str().unwrap()).join("a.txt");
    assert!(
        std::fs::read_to_string(made).is_ok_and(|it| it == "mine")
            && !session["text"].to_string().contains("private"),
        "{session:#}"
    );
}
