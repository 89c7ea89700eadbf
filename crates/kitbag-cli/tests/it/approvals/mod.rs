//! Calls that need a person's yes: as pending requests, and at the terminal.

#[cfg(unix)]
mod terminal;

use serde_json::json;

use crate::support::{Agent, Ran, User, shop::careful_user};

fn pay(user: &User, argument: &str) -> Ran {
    user.run(&["call", "shop.pay", argument, "--loadout", "careful"])
}

#[test]
fn without_a_terminal_a_call_leaves_a_request_whose_approval_is_for_that_input_once() {
    let (user, shop) = careful_user();
    user.ok(&["call", "shop.look", "--loadout", "careful"]);
    let refused = pay(&user, "amount=5").fails(3, "approval");
    pay(&user, "amount=5").fails(3, "approval");
    let [id] = user.pending_approvals().try_into().unwrap();
    assert!(refused.stderr.contains(&format!("kitbag approve {id}")), "{refused:#?}");
    let listed = user.ok(&["approve"]);
    assert!(
        [&id, "shop.pay (write)", "careful", r#""amount": 5"#].iter().all(|it| listed.contains(it)),
        "{listed}"
    );

    user.ok(&["approve", &id]);
    assert_eq!((user.pending_approvals().len(), shop.requests().len()), (0, 1));
    pay(&user, "amount=500").fails(3, "approval");
    pay(&user, "amount=5").ok();
    pay(&user, "amount=5").fails(3, "approval");
    let paid: Vec<_> = shop.requests()[1..].iter().map(|request| request.json()).collect();
    assert_eq!(paid, [json!({ "amount": 5 })]);
}

#[test]
fn a_yes_in_a_pipe_approves_nothing_and_a_denied_request_is_gone() {
    let (user, shop) = careful_user();
    user.feed(&["call", "shop.pay", "amount=5", "--loadout", "careful"], "y\n").fails(3, "approval");
    let [id] = user.pending_approvals().try_into().unwrap();
    user.ok(&["approve", &id, "--deny"]);

    assert!(user.pending_approvals().is_empty());
    user.run(&["approve", &id]).fails(3, "no pending request");
    pay(&user, "amount=5").fails(3, "approval");
    assert!(shop.requests().is_empty());
}

#[test]
fn one_approval_lets_one_of_several_racing_processes_through() {
    let (user, shop) = careful_user();
    pay(&user, "amount=5").fails(3, "approval");
    user.ok(&["approve", &user.pending_approvals()[0]]);
    let mut statuses = std::thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(|| pay(&user, "amount=5").status)).map(|racer| racer.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!((statuses, shop.requests().len()), ([0, 3, 3, 3, 3, 3], 1));
}

#[test]
fn a_served_agents_request_is_approved_from_another_process() {
    let (user, shop) = careful_user();
    let mut agent = Agent::serve(&user, &["--loadout", "careful"]);
    let refused = agent.call("shop_pay", &json!({ "amount": 5 }));
    let [id] = user.pending_approvals().try_into().unwrap();
    assert!(refused["result"]["isError"] == true && refused.to_string().contains(&id), "{refused}");

    user.ok(&["approve", &id]);
    agent.text("shop_pay", &json!({ "amount": 5 }));
    assert_eq!(shop.requests().len(), 1);
}

#[test]
fn a_request_shows_the_characters_that_have_no_glyph() {
    let (user, _shop) = careful_user();
    pay(&user, "note=é\u{1b}[2K\u{200b}\u{202e}\u{e0041}").fails(3, "approval");
    let listed = user.ok(&["approve"]);
    assert!(listed.contains(r#""é\u001b[2K\u200b\u202e\udb40\udc41""#), "{listed}");
}
