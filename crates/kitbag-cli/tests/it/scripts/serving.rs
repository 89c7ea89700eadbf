//! What a model is given in order to write a script, and to go on with one.

use kitbag_testkit::wait_until;
use serde_json::{Value, json};

use super::{pending, user_with_till};
use crate::support::{Agent, User};

fn run(agent: &mut Agent, arguments: &Value) -> Value {
    agent.call("toolbox_run", arguments)["result"]["structuredContent"].take()
}

fn signature(agent: &mut Agent, id: &str) -> String {
    let described: Value =
        serde_json::from_str(&agent.text("toolbox_describe", &json!({ "id": id }))).unwrap();
    described["signature"].as_str().unwrap().to_owned()
}

#[test]
fn only_a_loadout_with_scripts_offers_the_tool_and_its_description_is_short() {
    let (user, _till) = user_with_till();
    user.ok(&["loadout", "set", "plain", "till"]);
    for flags in [&["--loadout", "plain"][..], &[]] {
        let mut agent = Agent::serve(&user, flags);
        let refused = agent.call("toolbox_run", &json!({ "code": "return 1" }));
        assert!(
            !agent.names().contains(&"toolbox_run".to_owned()) && !refused.to_string().contains("done"),
            "{refused}"
        );
    }
    let tools =
        Agent::serve(&user, &["--loadout", "free"]).request("tools/list", &json!({}))["result"]["tools"]
            .take();
    let tool = tools.as_array().unwrap().iter().find(|it| it["name"] == "toolbox_run").unwrap();
    let description = tool["description"].as_str().unwrap();
    assert!(description.len() < 1024 && description.contains("await tools."), "{description}");
}

#[test]
fn an_agent_goes_on_with_its_waiting_run_on_another_server_and_with_no_other_loadouts() {
    let (user, till) = user_with_till();
    let code = json!({ "code": "return await tools.till.refund({ order: 4 })" });
    let waiting = run(&mut Agent::serve(&user, &["--loadout", "careful"]), &code);
    let (id, again) = (pending(&user), json!({ "run": waiting["run"] }));
    assert!(
        waiting["state"] == "waiting" && waiting["waits"][0]["hint"].as_str().unwrap().contains(&id),
        "{waiting}"
    );
    user.ok(&["approve", &id]);

    let stranger = Agent::serve(&user, &["--loadout", "free"]).call("toolbox_run", &again);
    assert!(stranger.to_string().contains("there is no run") && till.refunds().is_empty(), "{stranger}");
    let done = run(&mut Agent::serve(&user, &["--loadout", "careful"]), &again);
    assert_eq!((&done["value"], till.refunded()), (&json!({ "refunded": { "order": 4 } }), vec![4]));
}

#[test]
fn a_client_with_forms_is_asked_once_in_place() {
    let (user, till) = user_with_till();
    let mut agent =
        Agent::on(user.command(&["serve", "--loadout", "careful"]), &json!({ "elicitation": {} }));
    let code = "await Promise.all([1, 2].map(order => tools.till.refund({ order })))";
    let call = agent.begin("tools/call", &json!({ "name": "toolbox_run", "arguments": { "code": code } }));
    let form = agent.wait_for(|message| message["method"] == "elicitation/create");
    let shown = form["params"]["message"].as_str().unwrap().replace([' ', '\n'], "");
    assert!(shown.contains(r#"{"order":1}"#) && shown.contains(r#"{"order":2}"#), "{form}");
    let yes = json!({ "action": "accept", "content": { "approve": true } });
    agent.reply(&form, &yes);
    assert_eq!(agent.answer(call)["result"]["structuredContent"]["state"], "done");
    assert_eq!(till.refunded(), [1, 2]);
}

#[test]
fn an_agent_that_lost_its_server_and_sends_the_script_again_repeats_nothing() {
    let (user, till) = user_with_till();
    let code = json!({ "code": "for (const order of [1, 2, 3]) await tools.till.refund({ order }).catch(e => console.log(e.code))" });
    let mut agent = Agent::serve(&user, &["--loadout", "free"]);
    till.answer_only(1);
    agent.begin("tools/call", &json!({ "name": "toolbox_run", "arguments": code }));
    till.wait_for(2);
    drop(agent);
    till.release();

    let mut agent = Agent::serve(&user, &["--loadout", "free"]);
    assert_eq!(
        (run(&mut agent, &code)["logs"].take(), till.refunded()),
        (json!(["uncertain"]), vec![1, 2, 3])
    );
    // The agent has received the result now, so the same script is a new run.
    run(&mut agent, &code);
    assert_eq!(till.refunds().len(), 6);
}

#[test]
fn the_shape_of_a_result_is_learnt_without_its_values() {
    let (user, _till) = user_with_till();
    let mut agent = Agent::serve(&user, &["--loadout", "free"]);
    assert!(signature(&mut agent, "till.orders").starts_with("tools.till.orders({count?: integer})"));
    agent.call("till_orders", &json!({ "count": 2 }));
    wait_until("the shape is known", || signature(&mut agent, "till.orders").contains("customer"));
    let learnt = signature(&mut Agent::serve(&user, &["--loadout", "careful"]), "till.orders");
    assert!(learnt.contains("{result: {id: number, customer: string}[]}"), "{learnt}");
}

#[test]
fn search_gives_the_shapes_that_documents_and_servers_declare() {
    let user = User::new();
    let pet = json!({ "type": "object", "properties": { "name": { "type": "string" }, "age": { "type": "integer" } } });
    let content = json!({ "application/json": { "schema": { "type": "array", "items": { "$ref": "#/components/schemas/Pet" } } } });
    let document = json!({
        "openapi": "3.0.0", "info": { "title": "Pets", "version": "1" }, "servers": [{ "url": "http://127.0.0.1:1" }],
        "paths": { "/pets": { "get": { "operationId": "listPets", "responses": { "200": { "description": "", "content": content } } } } },
        "components": { "schemas": { "Pet": pet } },
    });
    user.ok(&["add", "rest", "--openapi", &user.write("pets.json", document.to_string())]);
    let schema =
        user.write("pets.graphql", "type Query { pets: [Pet!]! } type Pet { name: String!, age: Int! }");
    user.ok(&["add", "graph", "--graphql", "http://127.0.0.1:1/", "--schema", &schema]);
    let tools = json!([{ "name": "pet", "description": "One of the pets", "inputSchema": { "type": "object" }, "outputSchema": pet }]);
    user.add_fixture("server", &["--tools", &user.write("tools.json", tools.to_string())]);
    user.ok(&["loadout", "set", "all", "*", "--search", "*", "--scripts"]);

    let found =
        Agent::serve(&user, &["--loadout", "all"]).text("toolbox_search", &json!({ "query": "pets" }));
    let found: Value = serde_json::from_str(&found).unwrap();
    let signatures = crate::support::strings(&found["results"], "signature");
    for (tool, shape) in [("rest", "{result: {name"), ("graph", "pets: {name"), ("server", "{name")] {
        let is_it = |it: &String| {
            it.starts_with(&format!("tools.{tool}.")) && it.contains(shape) && it.contains("number")
        };
        assert!(signatures.iter().any(is_it), "{tool}: {signatures:#?}");
    }
}
