//! Each change, made by the command line, by REST and by `--manage`, leaves the same state and the same record.

use kitbag_testkit::{
    http::{HttpServer, Reply},
    wait_until,
};
use serde_json::{Value, json};

use super::manager;
use crate::{
    support::{Agent, User, fixture, mcp_tools, strings, words},
    team::server::Server,
};

/// One change. Where REST or MCP does not offer the change, the command line makes it instead.
struct Change {
    /// The records that it leaves, without `toolbox.`.
    records: &'static str,
    command: String,
    rest: Option<(&'static str, Value)>,
    mcp: Option<(&'static str, Value)>,
}

fn change(records: &'static str, command: &str) -> Change {
    Change { records, command: command.to_owned(), rest: None, mcp: None }
}

impl Change {
    fn rest(self, route: &'static str, body: Value) -> Self {
        Self { rest: Some((route, body)), ..self }
    }

    fn mcp(self, tool: &'static str, arguments: Value) -> Self {
        Self { mcp: Some((tool, arguments)), ..self }
    }
}

fn changes(tools: &str) -> Vec<Change> {
    let source = json!({ "type": "mcp", "command": fixture(), "args": ["mcp", "--tools", tools] });
    let (tool, id) = (json!({ "definition": { "id": "s", "source": source } }), json!({ "id": "s" }));
    let status = |status: &str| json!({ "id": "s", "status": status });
    let careful = json!({ "name": "l", "loadout": { "toolIds": ["s"], "confirm": ["write"] } });
    let careless = json!({ "name": "l", "loadout": { "toolIds": ["s"] } });
    let with_yes = |body: &Value| {
        let mut body = body.clone();
        body["yes"] = true.into();
        body
    };
    vec![
        change("add:s", &format!("add s -- {} mcp --tools {tools}", fixture()))
            .rest("POST /toolbox/tools", tool.clone())
            .mcp("toolbox_connect", tool),
        change("disable:s", "disable s").rest("PATCH /toolbox/tools", status("disabled")),
        change("connect:s", "enable s")
            .rest("PATCH /toolbox/tools", status("connected"))
            .mcp("toolbox_connect", id.clone()),
        change("disconnect:s", "disconnect s")
            .rest("PATCH /toolbox/tools", status("disconnected"))
            .mcp("toolbox_disconnect", id.clone()),
        change("connect:s", "connect s")
            .rest("PATCH /toolbox/tools", status("connected"))
            .mcp("toolbox_connect", id.clone()),
        change("restart:s", "restart s").rest("POST /toolbox/tools/restart", id.clone()),
        change("compare:s accept:s", "refresh s --accept")
            .rest("POST /toolbox/tools/refresh", json!({ "id": "s", "accept": true })),
        change("set_loadout:l", "loadout set l s --confirm write")
            .rest("PUT /toolbox/loadouts", careful.clone())
            .mcp("toolbox_set_loadout", careful),
        change("set:s", "set s timeoutMs=120000").rest(
            "POST /toolbox/tools/set",
            json!({ "edit": { "id": "s", "set": { "timeoutMs": 120_000 } } }),
        ),
        change("edit_loadout:l", "loadout edit l --remove s.read")
            .rest("PATCH /toolbox/loadouts", json!({ "edit": { "name": "l", "remove": ["s.read"] } })),
        change("rename:s", "rename s t")
            .rest("POST /toolbox/tools/rename", json!({ "from": "s", "to": "t" })),
        change("rename:t", "rename t s")
            .rest("POST /toolbox/tools/rename", json!({ "from": "t", "to": "s" })),
        change("create_token:ci", "token create ci --loadout l")
            .rest("POST /toolbox/tokens", json!({ "name": "ci", "loadout": "l" })),
        change("revoke_token:ci", "token revoke ci").rest("DELETE /toolbox/tokens", json!({ "name": "ci" })),
        change("approve:REQUEST", "approve REQUEST")
            .rest("POST /toolbox/approvals", json!({ "id": "REQUEST", "approve": true })),
        change("deny:REQUEST", "approve REQUEST --withdraw")
            .rest("POST /toolbox/approvals", json!({ "id": "REQUEST", "approve": false })),
        change("set_loadout:l", "loadout set l s --yes")
            .rest("PUT /toolbox/loadouts", with_yes(&careless))
            .mcp("toolbox_set_loadout", careless),
        change("remove_loadout:l", "loadout remove l")
            .rest("DELETE /toolbox/loadouts", json!({ "name": "l" }))
            .mcp("toolbox_remove_loadout", json!({ "name": "l" })),
        change("remove:s", "remove s").rest("DELETE /toolbox/tools", id),
    ]
}

enum Way {
    CommandLine,
    Rest(Server, String),
    Mcp(Agent),
}

impl Way {
    fn make(&mut self, change: &Change, user: &User, request: &str) {
        let filled =
            |body: &Value| serde_json::from_str(&body.to_string().replace("REQUEST", request)).unwrap();
        match (self, change) {
            (Self::Rest(server, token), Change { rest: Some((route, body)), .. }) => {
                server.send(token, route, filled(body)).ok();
            }
            (Self::Mcp(agent), Change { mcp: Some((tool, arguments)), .. }) => {
                agent.begin("tools/call", &json!({ "name": tool, "arguments": arguments }));
                let mut message = agent.wait_for(|message| message.get("id").is_some());
                if message["method"] == "elicitation/create" {
                    let yes = json!({ "action": "accept", "content": { "approve": true } });
                    agent.reply(&message, &yes);
                    message = agent.wait_for(|message| message.get("result").is_some());
                }
                assert!(message["result"]["structuredContent"]["changed"] == true, "{message}");
            }
            _ => drop(user.ok(&words(&change.command.replace("REQUEST", request)))),
        }
    }
}

fn state(user: &User) -> Value {
    let (status, approvals) = (user.json(&["status"]), user.json(&["approve"]));
    json!({
        "catalog": user.json(&["export"]),
        "revision": status["revision"],
        "connections": strings(&status["tools"], "status"),
        "actions": user.listed(&[]),
        "tokens": strings(&user.json(&["token", "list"])["tokens"], "name"),
        "approvals": (["approvals", "approved"].map(|list| approvals[list].as_array().unwrap().len())),
    })
}

#[test]
fn each_way_in_leaves_the_same_state_and_the_same_records() {
    let shared = User::new();
    let offer = |names: &[&str]| shared.write("tools.json", mcp_tools(names).to_string());
    let changes = changes(&offer(&["post"]));
    let users = [User::new(), User::new(), User::new()];
    let [_, admin, _] = users.each_ref().map(|user| user.token("root", &["--admin"]));
    let rest = Way::Rest(Server::start(&users[1], &["--allow-local-tools"]), admin);
    let mut ways = [Way::CommandLine, rest, Way::Mcp(manager(&users[2]))];
    let mut requests = [String::new(), String::new(), String::new()];

    for change in &changes {
        if change.command.starts_with("refresh") {
            offer(&["post", "read"]);
        }
        for ((way, user), request) in ways.iter_mut().zip(&users).zip(&mut requests) {
            if change.command == "approve REQUEST" {
                user.run(&["call", "s.post", "--loadout", "l"]).fails(3, "kitbag approve");
                *request = user.pending_approvals().remove(0);
            }
            way.make(change, user, request);
        }
        let [first, others @ ..] = users.each_ref().map(state);
        for other in others {
            assert_eq!(other, first, "after `{}`", change.command);
        }
    }

    let names = changes.iter().flat_map(|change| change.records.split(' '));
    let expected: Vec<_> = ["create_token:root"].into_iter().chain(names).collect();
    let [first, others @ ..] = [0, 1, 2].map(|way| {
        let read =
            || users[way].json(&["log", "--action", "toolbox.*"])["records"].as_array().unwrap().clone();
        wait_until("every record is written", || read().len() >= expected.len());
        let mut records = read();
        records.sort_by_key(|record| record["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
        for record in &mut records {
            record["action"] = record["action"].as_str().unwrap().replace(&requests[way], "REQUEST").into();
            let differs = ["number", "time", "durationMs", "who", "approvedBy"];
            record.as_object_mut().unwrap().retain(|key, _| !differs.contains(&key.as_str()));
        }
        Value::from(records)
    });
    assert_eq!(
        strings(&first, "action"),
        expected.iter().map(|name| format!("toolbox.{name}")).collect::<Vec<_>>()
    );
    for other in others {
        assert_eq!(other, first);
    }
}

#[test]
fn the_command_line_and_rest_find_the_same_records_of_a_token() {
    let (user, api) = (User::new(), HttpServer::start(|_| Reply::json(200, json!({}))));
    let actions = json!([{ "name": "get", "target": { "method": "GET", "path": "/" } }]);
    user.apply(&json!({ "tools": [{ "id": "a", "source": { "type": "api", "baseUrl": api.url("") }, "actions": actions }] }));
    let (token, server) = (user.token("ci", &["--admin"]), Server::start(&user, &[]));
    server.call(&token, "a.get").ok();
    server.mcp(&token, "tools/call", json!({ "name": "a_get" })).ok();

    let logged = || user.json(&["log", "--who", "token:ci", "--tool", "a"])["records"].take();
    wait_until("both calls are recorded", || logged().as_array().unwrap().len() == 2);
    let mut over_rest = server.get(&token, "/toolbox/audit?who=token:ci&tool=a").ok()["records"].take();
    over_rest.as_array_mut().unwrap().reverse();
    assert_eq!(over_rest, logged());
}
