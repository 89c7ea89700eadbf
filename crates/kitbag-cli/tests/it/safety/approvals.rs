//! Only an explicit yes approves a call, and the log says who gave it. An unanswered question leaves a pending request.

use serde_json::{Value, json};

use super::records;
use crate::{
    support::{Agent, User, shop::careful_user, strings},
    team::server::Server,
};

fn agent_with_forms(user: &User) -> Agent {
    Agent::on(user.command(&["serve", "--loadout", "careful"]), &json!({ "elicitation": {} }))
}

/// Begins a payment, and gives the id of its call and the question that it raises.
fn asked(agent: &mut Agent) -> (u64, Value) {
    let call = agent.begin("tools/call", &json!({ "name": "shop_pay", "arguments": { "amount": 5 } }));
    (call, agent.wait_for(|message| message["method"] == "elicitation/create"))
}

fn pay_answering(agent: &mut Agent, answer: &Value) -> Value {
    let (call, question) = asked(agent);
    agent.reply(&question, answer);
    agent.answer(call)["result"].take()
}

#[test]
fn a_form_that_is_accepted_unseen_declined_or_cancelled_leaves_a_request_and_runs_nothing() {
    let (user, shop) = careful_user();
    let mut agent = agent_with_forms(&user);
    for answer in [
        json!({ "action": "accept" }),
        json!({ "action": "accept", "content": {} }),
        json!({ "action": "accept", "content": { "approve": "true" } }),
        json!({ "action": "decline" }),
        json!({ "action": "decline", "content": { "approve": true } }),
        json!({ "action": "cancel" }),
    ] {
        let result = pay_answering(&mut agent, &answer);
        let [id] = user.pending_approvals().try_into().unwrap();
        assert!(result.to_string().contains(&format!("kitbag approve {id}")), "{answer}: {result}");
        user.ok(&["approve", &id, "--deny"]);
    }
    assert!(shop.requests().is_empty());
}

#[test]
fn the_form_has_a_required_boolean_whose_value_decides_and_leaves_no_request() {
    let (user, shop) = careful_user();
    let mut agent = agent_with_forms(&user);
    let (call, question) = asked(&mut agent);
    let form = &question["params"]["requestedSchema"];
    assert_eq!(
        (&form["required"], &form["properties"]["approve"]["type"]),
        (&json!(["approve"]), &json!("boolean"))
    );
    assert!(form["properties"]["approve"].get("default").is_none());
    let no = json!({ "action": "accept", "content": { "approve": false } });
    agent.reply(&question, &no);
    assert!(agent.answer(call).to_string().contains("was not approved"));
    assert_eq!((user.pending_approvals().len(), shop.requests().len()), (0, 0));

    pay_answering(&mut agent, &json!({ "action": "accept", "content": { "approve": true } }));
    assert!(agent.server.finish());
    assert_eq!((user.pending_approvals().len(), shop.requests().len()), (0, 1));
    let paid = records(&user, "shop.pay").pop().unwrap();
    assert_eq!((&paid["outcome"], &paid["approvedBy"]), (&json!("ok"), &paid["who"]));
}

#[test]
fn a_question_that_is_cut_off_by_the_death_of_its_server_leaves_a_request() {
    let (user, shop) = careful_user();
    let mut agent = agent_with_forms(&user);
    asked(&mut agent);
    drop(agent);
    let [id] = user.pending_approvals().try_into().unwrap();
    user.ok(&["approve", &id]);

    let mut agent = agent_with_forms(&user);
    agent.text("shop_pay", &json!({ "amount": 5 }));
    assert!(agent.server.finish());
    assert_eq!(shop.requests().len(), 1);
    assert_eq!(records(&user, "shop.pay").pop().unwrap()["approvedBy"], "cli:ada");
    assert_eq!(records(&user, &format!("toolbox.approve:{id}"))[0]["who"], "cli:ada");
}

#[test]
fn a_yes_in_the_form_uses_up_an_approval_that_was_given_meanwhile() {
    let (user, shop) = careful_user();
    let mut agent = agent_with_forms(&user);
    let (call, question) = asked(&mut agent);
    user.ok(&["approve", &user.pending_approvals()[0]]);
    let yes = json!({ "action": "accept", "content": { "approve": true } });
    agent.reply(&question, &yes);
    agent.answer(call);
    user.run(&["call", "shop.pay", "amount=5", "--loadout", "careful"]).fails(3, "approval");
    assert_eq!(shop.requests().len(), 1);
}

#[test]
fn an_approval_that_has_not_been_used_is_listed_and_can_be_withdrawn() {
    let (user, shop) = careful_user();
    let pay = || user.run(&["call", "shop.pay", "amount=5", "--loadout", "careful"]);
    pay().fails(3, "approval");
    let [id] = user.pending_approvals().try_into().unwrap();
    let admin = user.token("boss", &["--admin"]);
    let server = Server::start(&user, &[]);
    server.send(&admin, "POST /toolbox/approvals", json!({ "id": id, "approve": true })).ok();
    let unused = server.get(&admin, "/toolbox/approvals?approved=true").ok();
    assert_eq!(strings(&unused["approvals"], "approvedBy"), ["token:boss"]);
    assert!(user.ok(&["approve"]).contains("approved by token:boss, and not yet used"));

    user.ok(&["approve", &id, "--withdraw"]);
    pay().fails(3, "approval");
    assert!(shop.requests().is_empty());
}

#[test]
fn one_loadouts_pending_requests_keep_no_other_from_leaving_one() {
    let (user, _shop) = careful_user();
    user.ok(&["loadout", "set", "other", "shop", "--confirm", "write"]);
    let mut agent = Agent::serve(&user, &["--loadout", "careful"]);
    let answers: Vec<_> =
        (0..101).map(|amount| agent.call("shop_pay", &json!({ "amount": amount }))).collect();
    assert!(answers[100].to_string().contains("100 requests of this loadout"), "{}", answers[100]);
    user.run(&["call", "shop.pay", "--loadout", "other"]).fails(3, "kitbag approve ");
    assert_eq!(user.pending_approvals().len(), 101);
}
