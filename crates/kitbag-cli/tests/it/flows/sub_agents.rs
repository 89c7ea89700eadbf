//! Agents as tools, and `agent` in a script.

use kitbag_testkit::{http::HttpServer, wait_until};
use serde_json::{Value, json};

use super::{obedient_model, run_when, value_when_done, worker};
use crate::{
    scripts::{Till, answer, pending, run, user_with_till},
    support::{User, service::Running, strings},
};

/// A user with the agent `helper`, whose own loadout `wide` grants everything, and has no protection.
fn delegator() -> (User, Till, HttpServer) {
    let (user, till) = user_with_till();
    let model = obedient_model(&user);
    let source = json!({ "type": "agent", "instructions": "Be brief.", "loadout": "wide" });
    user.apply(&json!({ "tools": [{ "id": "helper", "source": source }], "loadouts": { "wide": { "toolIds": ["*"] } } }));
    (user, till, model)
}

fn refunding(order: u32) -> String {
    json!([["till_refund", { "order": order }]]).to_string()
}

fn delegating(task: &str) -> String {
    json!([["helper_ask", { "task": task }]]).to_string()
}

fn states(user: &User) -> Vec<String> {
    let (sessions, runs) = (user.json(&["session", "list"]), user.json(&["script", "list"]));
    [strings(&sessions["sessions"], "state"), strings(&runs["runs"], "state")].concat()
}

fn offered(model: &HttpServer) -> Vec<Value> {
    model.requests().pop().unwrap().json()["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["function"].clone())
        .collect()
}

#[test]
fn an_agent_is_an_action_that_answers_with_its_last_words() {
    let (user, till, model) = delegator();
    assert_eq!(
        user.ok(&["call", "helper.ask", &format!("task={}", refunding(1))]),
        "{\"refunded\":{\"order\":1}}\n"
    );
    assert!(model.requests()[0].json()["messages"][0]["content"].as_str().unwrap().ends_with("Be brief."));
    assert_eq!((till.refunded(), states(&user)), (vec![1], vec!["done".to_owned(); 2]));
    user.run(&["run", "More", "--session", "last"]).fails(2, "is a part of run");
}

#[test]
fn a_child_has_only_what_both_loadouts_grant_under_the_protections_of_both() {
    let (user, till, model) = delegator();
    let parent = json!({ "toolIds": ["helper", "till.refund"], "confirm": ["till"], "pin": { "till": { "by": "robot" } } });
    let child =
        json!({ "toolIds": ["till"], "scripts": true, "pin": { "till.refund": { "by": "the boss" } } });
    user.ok(&[
        "apply",
        "--yes",
        &user.write("more.json", json!({ "loadouts": { "parent": parent, "wide": child } }).to_string()),
    ]);
    let task = format!(
        "task={}",
        json!([["till_orders", { "count": 1 }], ["toolbox_run", { "code": "1" }], ["till_refund", { "order": 1 }]])
    );
    user.run(&["call", "helper.ask", &task, "--loadout", "parent"])
        .fails(3, "an approval of 1 call of `till.refund`");
    let tools = offered(&model);
    assert!(
        strings(&json!(tools), "name") == ["till_refund"]
            && tools[0]["parameters"]["properties"]["by"].is_null(),
        "{tools:?}"
    );

    let _worker = worker(&user);
    user.ok(&["approve", &pending(&user)]);
    assert_eq!(value_when_done(&user).as_str().unwrap().matches("there is no action").count(), 2);
    assert_eq!(till.refunds(), [json!({ "order": 1, "by": "robot" })]);
}

#[test]
fn what_is_taken_from_either_loadout_stops_a_child_that_waits() {
    for narrowed in ["careful", "wide"] {
        let (user, till, _model) = delegator();
        user.run(&["call", "helper.ask", &format!("task={}", refunding(1)), "--loadout", "careful"])
            .fails(3, "approval");
        user.ok(&["approve", &pending(&user)]);
        user.ok(&["loadout", "set", narrowed, "helper", "--yes"]);
        assert!(
            user.ok(&["script", "resume", "last"]).contains("there is no action")
                && till.refunds().is_empty()
        );
    }
}

#[test]
fn a_child_spends_its_parents_budget() {
    let (user, till, model) = delegator();
    let three = json!([["till_refund", { "order": 1 }], ["till_refund", { "order": 2 }], ["till_refund", { "order": 3 }]]);
    // The budget covers only the parent's first request and the child's first two.
    user.run(&["run", &delegating(&three.to_string()), "--max-tokens", "330"])
        .fails(3, "budget of 330 tokens is spent");
    assert_eq!((model.requests().len(), till.refunded()), (3, vec![1, 2]));
    assert_eq!(user.json(&["session", "show", "last"])["session"]["usage"]["tokens"], 330);
}

#[test]
fn agents_nest_at_most_three_deep() {
    let (user, till, _model) = delegator();
    let nested = |depth| (0..depth).fold(refunding(depth), |task, _| delegating(&task));
    assert!(user.ok(&["run", &nested(2)]).contains("refunded"));
    assert!(user.ok(&["run", &nested(3)]).contains("more deeply than the limit of 3"));
    assert_eq!(till.refunded(), [2]);
}

#[test]
fn a_child_is_cancelled_with_its_parent_whether_it_waits_or_works() {
    let (user, till, _model) = delegator();
    user.run(&["run", &delegating(&refunding(1)), "--loadout", "careful"]).fails(3, "approv");
    user.ok(&["session", "cancel", "last"]);
    assert_eq!(
        (states(&user), user.json(&["approve"])["approvals"].take()),
        (vec!["cancelled".to_owned(); 3], json!([]))
    );

    let (user, held, _model) = delegator();
    held.answer_only(0);
    let two = json!([["till_refund", { "order": 1 }], ["till_refund", { "order": 2 }]]).to_string();
    let running = Running::start(&user, &["run", &delegating(&two)]);
    held.wait_for(1);
    user.ok(&["session", "cancel", "last"]);
    held.release();
    running.end().fails(1, "cancelled");
    assert_eq!(
        (states(&user), held.refunded(), till.refunded()),
        (vec!["cancelled".to_owned(); 3], vec![1], vec![])
    );
}

#[test]
fn a_child_that_ends_wakes_its_parent() {
    let (user, _till, _model) = delegator();
    let (_worker, task) = (worker(&user), format!("task:={}", json!(refunding(1))));
    let code = "return await agent(input.task).catch(error => error.code)";
    run(&user, code, &[&task, "--loadout", "careful"]).fails(3, "approval");
    user.ok(&["session", "cancel", "last"]);
    assert_eq!(value_when_done(&user), "cancelled");
}

#[test]
fn an_approval_of_the_agent_itself_is_no_verdict_on_its_calls() {
    let (user, till, _model) = delegator();
    user.ok(&["loadout", "set", "strict", "*", "--confirm", "write"]);
    let _worker = worker(&user);
    user.run(&["run", &delegating(&refunding(1)), "--loadout", "strict"]).fails(3, "helper.ask");
    user.ok(&["approve", &pending(&user)]);
    wait_until("the child asks", || user.ok(&["approve"]).contains("calls till.refund"));
    user.ok(&["approve", &pending(&user)]);
    wait_until("all is done", || states(&user) == ["done"; 3]);
    assert_eq!(till.refunded(), [1]);
}

#[test]
fn a_childs_question_is_answered_through_its_parent_run() {
    let (user, _till, _model) = delegator();
    let task = format!("task:={}", json!(json!([["toolbox_ask", { "question": "Which one?" }]]).to_string()));
    run(&user, "return await agent(input.task, { mayAsk: true })", &[&task]).fails(3, "Which one?");
    assert_eq!(user.ok(&["script", "resume", "last", "--answer", "That one"]), "That one\n");
}

#[test]
fn an_agents_own_script_cannot_spend_the_users_models() {
    let (user, _till, model) = delegator();
    let mut agent = crate::support::Agent::serve(&user, &["--loadout", "free"]);
    let refused = agent.call("toolbox_run", &json!({ "code": "return await agent('[]')" }));
    assert_eq!(refused["result"]["structuredContent"]["error"]["code"], "forbidden");
    for (code, words) in [
        ("agent('[]', { lodaout: 'wide' })", "lodaout"),
        ("agent('[]', { schema: { type: 7 } })", "schema"),
        ("agent('[]', { model: 'x' })", "no model `x`"),
    ] {
        assert!(
            answer(&user, &format!("await {code}"), &[])["error"]["message"]
                .as_str()
                .unwrap()
                .contains(words)
        );
    }
    assert!(model.requests().is_empty());
}

#[test]
fn a_worker_that_lacks_a_models_key_leaves_the_run_for_one_that_has_it() {
    let (user, till, model) = delegator();
    user.ok(&[
        "model",
        "add",
        "mock",
        "--openai",
        &model.url("/v1"),
        "--model",
        "m",
        "--key-env",
        "MOCK_KEY",
    ]);
    run(&user, "return await agent(input.task)", &[&format!("task:={}", json!(refunding(1))), "--detach"])
        .ok();
    let lacking = worker(&user);
    run_when(&user, |run| run["error"]["message"].as_str().is_some_and(|it| it.contains("MOCK_KEY")));
    drop(lacking);
    let user = user.with_env("MOCK_KEY", Some("made-up"));
    let _worker = worker(&user);
    assert!(value_when_done(&user).is_string() && till.refunded() == [1]);
}

#[test]
fn a_schema_whose_references_multiply_is_refused_before_the_model_is_asked() {
    let (user, _till, model) = delegator();
    let code = r##"
        const $defs = { d40: { type: "object" } };
        for (let at = 0; at < 40; at++) $defs[`d${at}`] = { allOf: Array(2).fill({ $ref: `#/$defs/d${at + 1}` }) };
        return await agent("Go", { schema: { $defs, $ref: "#/$defs/d0" } });"##;
    user.run(&["script", "run", &user.write("doubling.js", code)]).fails(1, "references multiply");
    assert!(model.requests().is_empty());
}
