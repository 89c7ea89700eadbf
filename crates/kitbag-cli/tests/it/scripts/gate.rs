//! Each call of a script passes the gate as its caller's own.

use serde_json::json;

use super::{answer, pending, run, user_with_till, value};
use crate::support::{Agent, service::*, strings};

const CAREFUL: &[&str] = &["--loadout", "careful"];
const THREE: &str =
    "const refund = order => tools.till.refund({ order }).then(() => 'ok', error => error.code);
                     return await Promise.all([1, 2, 3].map(refund))";

#[test]
fn what_is_hidden_or_not_granted_can_be_neither_called_nor_found() {
    let (user, till) = user_with_till();
    user.apply(&json!({ "loadouts": { "narrow": { "toolIds": ["till"], "exposure": { "till.refund": "hidden" } } } }));
    let code = "const tries = [tools.till.refund({ order: 1 }), tools.call('till_refund', {}), tools.describe('till.refund'),
                               tools.call('toolbox_call', { id: 'till.refund' }), tools.call('toolbox_run', { code: '1' })];
                return [(await Promise.allSettled(tries)).map(it => it.reason.code), await tools.search('refund an order')]";
    let got = value(&user, code, &["--loadout", "narrow"]);
    assert_eq!(got[0], json!(vec!["unknown_action"; 5]));
    assert!(!got[1].to_string().contains("refund") && till.refunds().is_empty(), "{got}");
}

#[test]
fn pins_and_rates_hold() {
    let (user, till) = user_with_till();
    let (pins, rate) = (json!({ "till.refund": { "by": "robot" } }), json!({ "calls": 2, "concurrent": 1 }));
    user.apply(&json!({ "loadouts": { "kept": { "toolIds": ["till"], "pin": pins, "rateLimit": rate } } }));
    let code = "await tools.till.refund({ order: 1, by: 'the boss' })";
    run(&user, code, &["--loadout", "kept"]).fails(1, "by");
    let mut outcomes = value(&user, THREE, &["--loadout", "kept"]).as_array().unwrap().clone();
    outcomes.sort_by_key(ToString::to_string);
    assert_eq!(outcomes, ["ok", "ok", "rate_limited"]);
    assert_eq!(strings(&json!(till.refunds()), "by"), ["robot", "robot"]);
}

#[test]
fn each_call_is_recorded_with_its_run() {
    let (user, _till) = user_with_till();
    let code = "await tools.till.orders({ count: 1 }); await tools.till.refund({ order: 1 })";
    let id = answer(&user, code, &["--loadout", "free"])["run"].as_str().unwrap().to_owned();
    value(&user, code, &[]);
    let records = user.json(&["log", "--run", &id])["records"].take();
    let mut actions = strings(&records, "action");
    actions.sort();
    assert_eq!(actions, ["till.orders", "till.refund", "toolbox_run"]);
    assert_eq!(strings(&records, "loadout"), ["free"; 3]);
}

#[test]
fn calls_that_wait_together_are_one_request_that_shows_each() {
    let (user, till) = user_with_till();
    let waiting = run(&user, THREE, CAREFUL).fails(3, "an approval of 3 calls of `till.refund`");
    let (id, shown) = (pending(&user), user.ok(&["approve"]));
    assert!(waiting.stderr.contains(&format!("kitbag approve {id}")));
    assert!(
        (1..=3).all(|order| shown.contains(&format!(r#"till.refund (write) {{"order":{order}}}"#))),
        "{shown}"
    );
    user.run(&["script", "resume", "last"]).fails(3, &id);
    assert!(till.refunds().is_empty());
    assert_in_no_file(&user.path("home"), "tools.till.refund");

    user.ok(&["approve", &id]);
    // The approval covers only the run's calls, and not the same call from elsewhere.
    user.run(&["call", "till.refund", "order=1", "--loadout", "careful"]).fails(3, "approv");
    assert_eq!(user.json(&["script", "resume", "last"])["value"], json!(["ok", "ok", "ok"]));
    assert_eq!(user.json(&["script", "resume", "last"])["value"], json!(["ok", "ok", "ok"]));
    assert_eq!(till.refunded(), [1, 2, 3]);
    let records = user.json(&["log", "--action", "till.refund", "--outcome", "ok"])["records"].take();
    assert_eq!(strings(&records, "approvedBy").len(), 3);
}

#[test]
fn a_denial_is_thrown_into_the_script() {
    let (user, till) = user_with_till();
    run(&user, THREE, CAREFUL).fails(3, "waits");
    user.ok(&["approve", &pending(&user), "--deny"]);
    assert_eq!(user.json(&["script", "resume", "last"])["value"], json!(vec!["not_approved"; 3]));
    assert!(till.refunds().is_empty());
}

#[cfg(unix)]
#[test]
fn at_a_terminal_the_person_is_asked_once_in_place() {
    let (user, till) = user_with_till();
    let args = ["script", "run", &user.write("a.js", THREE), "--loadout", "careful"];
    let mut terminal = crate::support::terminal::Terminal::start(&user, &args);
    assert!(terminal.wait_for("[y/N]").contains("makes 3 calls"));
    terminal.press("y\n");
    assert_eq!((terminal.finish().0, till.refunded()), (0, vec![1, 2, 3]));
    assert_eq!(user.json(&["approve"])["approvals"], json!([]));
}

#[test]
fn what_is_revoked_during_a_run_stops_its_next_call() {
    for revocation in [
        &["disable", "till"][..],
        &["loadout", "edit", "free", "--no-scripts"],
        &["loadout", "remove", "free"],
    ] {
        let (user, till) = user_with_till();
        let mut agent = Agent::serve(&user, &["--loadout", "free"]);
        till.answer_only(0);
        let code = "await tools.till.refund({ order: 1 }); await tools.till.refund({ order: 2 })";
        let request =
            agent.begin("tools/call", &json!({ "name": "toolbox_run", "arguments": { "code": code } }));
        till.wait_for(1);
        user.ok(revocation);
        till.release();
        let answer = agent.answer(request);
        assert!(answer["result"]["isError"] == true || answer["error"].is_object(), "{answer}");
        assert_eq!(till.refunded(), [1], "{revocation:?}");
    }
}

#[test]
fn a_waiting_run_gains_nothing_from_later_grants() {
    let (user, till) = user_with_till();
    let code = "await tools.till.refund({ order: 1 }); await tools.later.run()";
    run(&user, code, CAREFUL).fails(3, "waits");
    user.apply(&json!({ "tools": [crate::support::command_tool("later", &["args"])] }));
    user.ok(&["approve", &pending(&user)]);
    user.run(&["script", "resume", "last"]).fails(1, "there is no action `later.run`");
    assert_eq!(till.refunded(), [1]);
}

#[test]
fn the_budget_and_the_fence_apply_to_the_value_and_not_to_what_the_script_reads() {
    let (user, _till) = user_with_till();
    let loadout =
        json!({ "toolIds": ["till"], "scripts": true, "resultBudget": 2000, "markUntrusted": true });
    user.apply(&json!({ "loadouts": { "small": loadout } }));
    let mut agent = Agent::serve(&user, &["--loadout", "small"]);
    let mut text = |name: &str, input| agent.call(name, &input)["result"]["content"].to_string();

    let last = text(
        "toolbox_run",
        json!({ "code": "return (await tools.till.orders({ count: 5000 })).result.at(-1)" }),
    );
    assert!(last.contains("customer-4999") && last.contains("<untrusted-"), "{last}");
    let all = text("toolbox_run", json!({ "code": "return await tools.till.orders({ count: 5000 })" }));
    assert!(all.len() < 3000 && all.contains("toolbox_result"), "{all}");
    let direct = text("till_orders", json!({ "count": 5000 }));
    assert!(direct.contains("toolbox_run"), "{direct}");
}

#[test]
fn the_same_key_is_the_same_run() {
    let (user, till) = user_with_till();
    let (code, flags) = (
        "await tools.till.refund({ order: 1 }); return Math.random()",
        ["--key", "k", "--loadout", "careful"],
    );
    run(&user, code, &flags).fails(3, "waits");
    user.ok(&["approve", &pending(&user)]);
    assert_eq!(answer(&user, code, &flags), answer(&user, code, &flags));
    run(&user, "return 1", &flags).fails(3, "another script");
    assert_eq!(
        (till.refunded(), strings(&user.json(&["script", "list"])["runs"], "state")),
        (vec![1], vec!["done".to_owned()])
    );
}

#[test]
fn a_cancelled_run_sends_nothing_more_and_leaves_no_request() {
    let (user, till) = user_with_till();
    run(&user, THREE, CAREFUL).fails(3, "waits");
    user.ok(&["script", "cancel", "last"]);
    assert_eq!(user.json(&["approve"])["approvals"], json!([]));
    user.run(&["script", "resume", "last"]).fails(1, "was cancelled");

    let endless = user.write("a.js", "await tools.till.refund({ order: 7 }); for (;;);");
    let running = Running::start(&user, &["script", "run", &endless]);
    till.wait_for(1);
    user.ok(&["script", "cancel", "last"]);
    running.end().fails(1, "was cancelled");
    assert_eq!(till.refunded(), [7]);
}
