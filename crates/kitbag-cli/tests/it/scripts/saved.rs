//! Scripts that are actions of a tool.

use serde_json::{Value, json};

use super::{pending, user_with_till, value};
use crate::support::{Agent, User, strings};

const REFUND_ALL: &str = "const { result } = await tools.till.orders({ count: input.count });
                          await Promise.all(result.map(({ id }) => tools.till.refund({ order: id })));
                          return { refunded: result.length }";

fn action(name: &str, effect: &str, target: Value) -> Value {
    let schema = json!({ "type": "object", "properties": { "count": { "type": "integer", "default": 2 } } });
    json!({ "name": name, "description": name, "effect": effect, "inputSchema": schema, "target": target })
}

fn flows(actions: &[Value]) -> Value {
    json!({ "tools": [{ "id": "flows", "source": { "type": "script" }, "actions": actions }] })
}

pub(crate) fn save(user: &User, effect: &str, scripts: &[(&str, &str)]) {
    user.apply(&flows(&Vec::from_iter(
        scripts.iter().map(|(name, code)| action(name, effect, json!({ "code": code }))),
    )));
}

#[test]
fn a_saved_script_is_an_action_and_keeps_the_code_of_its_file() {
    let (user, till) = user_with_till();
    let file = user.write("flows/all.js", REFUND_ALL);
    user.apply(&flows(&[action("all", "write", json!({ "file": "flows/all.js" }))]));
    std::fs::remove_file(file).unwrap();

    assert_eq!(user.json(&["call", "flows.all"])["structuredContent"], json!({ "refunded": 2 }));
    user.run(&["call", "flows.all", "count:=\"x\""]).fails(2, "count");
    assert_eq!(till.refunded(), [0, 1]);
    assert!(user.ok(&["export"]).contains("tools.till.orders"));
}

#[test]
fn a_script_that_is_missing_or_does_not_parse_is_refused_when_it_is_saved() {
    let user = User::new();
    for (target, words) in
        [(json!({ "code": "\nreturn (" }), "the script of `all`"), (json!({ "file": "gone.js" }), "gone.js")]
    {
        let file = user.write("flows.json", flows(&[action("all", "write", target)]).to_string());
        user.run(&["apply", &file]).fails(2, words);
    }
    assert!(user.listed(&[]).is_empty());
}

#[test]
fn a_saved_script_can_do_no_more_than_its_caller_and_its_effect_allow() {
    let (user, till) = user_with_till();
    save(&user, "write", &[("all", REFUND_ALL)]);
    user.ok(&["loadout", "set", "only", "flows", "till.orders"]);
    user.run(&["call", "flows.all", "--loadout", "only"]).fails(1, "there is no action `till.refund`");

    let (user, other) = user_with_till();
    save(&user, "read", &[("all", REFUND_ALL)]);
    user.run(&["call", "flows.all"]).fails(1, "till.refund");
    assert!(till.refunds().is_empty() && other.refunds().is_empty());
}

#[test]
fn an_agent_without_scripts_goes_on_with_a_waiting_one_by_calling_it_again() {
    let (user, till) = user_with_till();
    save(&user, "write", &[("all", &format!("await tools.till.orders({{ count: 1 }}); {REFUND_ALL}"))]);
    user.ok(&["loadout", "set", "plain", "flows", "till", "--confirm", "till.refund"]);
    let mut agent = Agent::serve(&user, &["--loadout", "plain"]);
    let refused = agent.call("toolbox_run", &json!({ "code": "return 1" })).to_string();
    assert!(refused.contains("does not grant scripts"), "{refused}");
    let waiting = agent.call("flows_all", &json!({}))["result"].take();
    assert!(waiting["isError"] == true && waiting.to_string().contains("only this `run`"), "{waiting}");

    // The run keeps the code that it began with.
    save(&user, "write", &[("all", "return 'edited'")]);
    user.ok(&["approve", &pending(&user)]);
    assert_eq!(agent.call("flows_all", &json!({}))["result"]["structuredContent"], json!({ "refunded": 2 }));
    assert_eq!((agent.text("flows_all", &json!({})), till.refunded()), ("edited".to_owned(), vec![0, 1]));
}

#[test]
fn scripts_call_saved_ones_and_wait_with_them_up_to_a_depth() {
    let (user, till) = user_with_till();
    save(&user, "write", &[("all", REFUND_ALL), ("again", "return await tools.flows.again()")]);
    let code = "return await tools.flows.all({ count: 3 })";
    super::run(&user, code, &["--loadout", "careful"]).fails(3, "3 calls");
    user.ok(&["approve", &pending(&user)]);
    assert_eq!(user.json(&["script", "resume", "last"])["value"], json!({ "refunded": 3 }));
    assert_eq!(strings(&user.json(&["script", "list"])["runs"], "state"), ["done", "done"]);
    assert_eq!(till.refunded(), [0, 1, 2]);

    assert_eq!(
        value(&user, "return await tools.flows.again().catch(error => error.code)", &[]),
        "limit_exceeded"
    );
}

#[test]
fn a_run_of_a_project_is_resumed_from_any_folder() {
    let (user, till) = user_with_till();
    user.write("project/all.js", REFUND_ALL);
    let project = "[[tools]]\nid = 'flows'\nsource.type = 'script'\n[[tools.actions]]\nname = 'all'\ndescription = 'All'\n\
                   effect = 'write'\ninputSchema = { type = 'object', properties.count.type = 'integer' }\ntarget.file = 'all.js'\n";
    user.write("project/kitbag.toml", project);
    let in_project = |args: &[&str]| user.run_in(user.path("work/project"), args);
    in_project(&["trust", "--yes"]).ok();
    in_project(&["call", "flows.all", "count=1", "--loadout", "careful"]).fails(3, "kitbag script resume");
    user.ok(&["approve", &pending(&user)]);
    assert_eq!(user.json(&["script", "resume", "last"])["value"], json!({ "refunded": 1 }));
    assert_eq!(till.refunded(), [0]);
}
