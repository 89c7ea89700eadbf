//! `kitbag serve --manage`.

mod every_way;

use serde_json::{Value, json};

use crate::support::{Agent, User, command_tool, fixture, starts, strings, text};

fn manager(user: &User) -> Agent {
    Agent::on(user.command(&["serve", "--manage"]), &json!({ "elicitation": {} }))
}

/// Makes a call that the person is asked about. Gives what they were shown, and the result.
fn asked(agent: &mut Agent, name: &str, arguments: &Value, action: &str) -> (String, Value) {
    let call = agent.begin("tools/call", &json!({ "name": name, "arguments": arguments }));
    let question = agent.wait_for(|message| message.get("id").is_some());
    assert_eq!(question["method"], "elicitation/create", "{question}");
    let answer = json!({ "action": action, "content": { "approve": true } });
    agent.reply(&question, &answer);
    (question["params"]["message"].as_str().unwrap().to_owned(), agent.answer(call)["result"].take())
}

#[test]
fn the_tools_exist_only_with_the_flag_and_only_for_the_users_own_catalog() {
    let user = User::new();
    let mut agent = Agent::serve(&user, &[]);
    assert!(agent.names().is_empty());
    assert_eq!(agent.call("toolbox_inspect", &json!({}))["error"]["code"], -32602);
    let verbs = ["inspect", "connect", "disconnect", "set_loadout", "remove_loadout"];
    assert_eq!(manager(&user).names(), verbs.map(|verb| format!("toolbox_{verb}")));
    assert_eq!(user.run(&["serve", "--manage", "--http", "0", "--no-auth"]).status, 2);
    user.run(&["--file", &user.write("kit.json", "{}"), "serve", "--manage"]).fails(2, "--file");
}

#[test]
fn no_process_starts_before_a_person_agrees_and_each_step_is_audited() {
    let user = User::new();
    let (mut agent, journal) = (manager(&user), user.path("journal"));
    let source = json!({ "type": "mcp", "command": fixture(), "args": ["mcp", "--journal", text(&journal)] });
    let new = json!({ "definition": { "id": "s", "source": source } });
    let (shown, refused) = asked(&mut agent, "toolbox_connect", &new, "decline");
    assert!(shown.contains("--journal") && refused["isError"] == true);
    assert_eq!((starts(&journal).len(), user.revisions()), (0, 0));

    asked(&mut agent, "toolbox_connect", &new, "accept");
    agent.wait_for_change();
    assert_eq!(agent.text("s_echo", &json!({ "text": "hi" })), "hi");
    agent.text("toolbox_disconnect", &json!({ "id": "s" }));
    assert!(user.listed(&[]).is_empty());
    asked(&mut agent, "toolbox_connect", &json!({ "id": "s" }), "accept");
    asked(
        &mut agent,
        "toolbox_set_loadout",
        &json!({ "name": "l", "loadout": { "toolIds": ["s.pid"] } }),
        "accept",
    );
    assert_eq!(user.listed(&["--loadout", "l"]), ["s.pid"]);
    agent.text("toolbox_remove_loadout", &json!({ "name": "l" }));
    assert!(agent.server.finish());

    let records = user.json(&["log"])["records"].take();
    let mut logged: Vec<_> = (strings(&records, "action").iter().zip(strings(&records, "outcome")))
        .map(|(action, outcome)| format!("{action} {outcome}"))
        .collect();
    logged.sort();
    let edits = [
        "add:s ok",
        "add:s refused",
        "connect:s ok",
        "disconnect:s ok",
        "remove_loadout:l ok",
        "set_loadout:l ok",
    ];
    assert_eq!(logged[1..], edits.map(|edit| format!("toolbox.{edit}")));
    assert_eq!(records.as_array().unwrap().iter().filter(|it| it["approvedBy"] == "mcp:bare").count(), 3);
    assert!(strings(&records, "who").iter().all(|who| who == "mcp:bare"));
}

#[test]
fn a_secret_is_given_at_the_terminal_and_never_shown() {
    let user = User::new();
    let (mut agent, mut tool) = (manager(&user), command_tool("a", &["cwd"]));
    tool["source"]["secretEnv"] = json!(["TOKEN"]);
    tool["source"]["env"] = json!({ "CARELESS": "hunter2-plain" });
    let (_, added) = asked(&mut agent, "toolbox_connect", &json!({ "definition": tool }), "accept");
    assert!(
        added["structuredContent"]["nextSteps"][0].as_str().unwrap().contains("kitbag connect a"),
        "{added}"
    );
    assert!(agent.call("toolbox_connect", &json!({ "id": "a" })).to_string().contains("TOKEN"));
    let offered = json!({ "id": "a", "credentials": { "env": { "TOKEN": "x" } } });
    assert!(agent.call("toolbox_connect", &offered).to_string().contains("not `credentials`"));

    user.feed(&["connect", "a"], "hunter2-secret\n").ok();
    for arguments in [json!({}), json!({ "id": "a" })] {
        let report = agent.text("toolbox_inspect", &arguments);
        assert!(report.contains(r#""status":"connected""#) && !report.contains("hunter2"), "{report}");
    }
}

#[test]
fn a_mistake_is_explained_before_anybody_is_asked() {
    let user = User::new();
    let mut agent = manager(&user);
    for (name, arguments, words) in [
        ("toolbox_connect", json!({}), "either `id` or `definition`"),
        ("toolbox_connect", json!({ "id": "nope" }), "nope"),
        ("toolbox_connect", json!({ "definition": { "id": "a", "sorce": {} } }), "sorce"),
        ("toolbox_set_loadout", json!({ "name": "l", "loadout": { "toolIds": ["nope"] } }), "nope"),
        ("toolbox_disconnect", json!({ "id": "Not An Id" }), "Not An Id"),
    ] {
        let result = agent.call(name, &arguments)["result"].take();
        assert!(result["isError"] == true && result["content"].to_string().contains(words), "{result}");
    }
}
