//! Who may approve a person's call.

use kitbag_testkit::wait_until;

use super::*;

fn careful(user: User, api: &HttpServer, flags: &[&str]) -> Team {
    user.apply(&json!({ "tools": [notes(&api.url(""))] }));
    user.ok(&[&["loadout", "set", "work", "notes", "--confirm", "notes.wipe"], flags].concat());
    let team = Team::start(user, &[]);
    team.grant("group:eng", &["--loadout", "work"]);
    team
}

impl Team {
    fn waiting(&self, token: &str) -> Vec<Value> {
        self.server.get(token, "/toolbox/approvals").ok()["approvals"].as_array().unwrap().clone()
    }

    fn approve(&self, token: &str, request: &Value) -> Answer {
        self.server.send(token, "POST /toolbox/approvals", json!({ "id": request["id"], "approve": true }))
    }
}

#[test]
#[ignore = "needs node"]
fn a_person_approves_their_own_call_in_person_and_for_nobody_else() {
    let api = api();
    let team = careful(User::new(), &api, &[]);
    let [(alice, her_console), (bob, his_console)] =
        ["alice", "bob"].map(|it| (team.agent(it, "work"), team.console(it)));

    assert!(said(&team.call(&alice, "notes_wipe")).contains(&team.url("/#/approvals")));
    let request = team.waiting(&her_console).remove(0);
    assert!(team.waiting(&his_console).is_empty());
    team.approve(&his_console, &request).fails(404, "unknown_approval");
    team.approve(&alice, &request).fails(401, "unknown_token");
    team.approve(&her_console, &request).ok();

    assert!(said(&team.call(&bob, "notes_wipe")).contains("/#/approvals") && api.requests().is_empty());
    assert!(said(&team.call(&alice, "notes_wipe")).contains("/wipe"));
}

#[test]
#[ignore = "needs node"]
fn only_the_loadouts_approvers_approve_and_the_chat_hears_of_it_once_without_the_input() {
    let (api, chat) = (api(), HttpServer::start(|_| Reply::status(200)));
    let user = User::new().with_env("KITBAG_APPROVAL_WEBHOOK", Some(&chat.url("/hook")));
    let team = careful(user, &api, &["--approver", "group:leads"]);
    team.issuer.set_groups("bob", &["eng", "leads"]);
    let (alice, her_console, his_console) =
        (team.agent("alice", "work"), team.console("alice"), team.console("bob"));
    for _ in 0..2 {
        assert!(said(&team.call(&alice, "notes_wipe")).contains("/#/approvals"));
    }

    let request = team.waiting(&her_console).remove(0);
    assert_eq!(
        (&request["mayApprove"], &team.waiting(&his_console)[0]["mayApprove"]),
        (&json!(false), &json!(true))
    );
    team.approve(&her_console, &request).fails(403, "forbidden");
    team.approve(&admin(&team.user), &request).fails(403, "forbidden");
    team.approve(&his_console, &request).ok();
    assert!(said(&team.call(&alice, "notes_wipe")).contains("/wipe"));

    wait_until("the chat is told", || !chat.requests().is_empty());
    let told = format!(
        "`user:alice@example.test` waits for approval {} of `notes.wipe` (destructive) under `work`, from `group:leads`",
        request["id"].as_str().unwrap()
    );
    assert_eq!(chat.requests().iter().map(|it| it.json()).collect::<Vec<_>>(), [json!({ "text": told })]);
}
