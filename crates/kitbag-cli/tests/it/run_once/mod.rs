//! Run-once keys, across processes and their deaths.

#[cfg(unix)]
mod kills;

use std::{collections::HashSet, process::Stdio};

use serde_json::{Value, json};

use crate::support::{Agent, User, shop::Shop};

#[test]
fn a_key_gives_its_first_answer_again_and_refuses_another_input() {
    let user = User::new();
    let shop = Shop::open(&user);
    let first = user.ok(&["call", "shop.pay", "amount=5", "note=a", "--key", "k"]);
    assert_eq!(user.ok(&["call", "shop.pay", "--input", r#"{"note":"a","amount":5}"#, "--key", "k"]), first);

    user.run(&["call", "shop.pay", "amount=6", "--key", "k"]).fails(3, "used for another call");
    assert_eq!((shop.seen("k"), shop.requests().len()), (1, 1));

    let records = user.json(&["log", "--tool", "shop"]);
    assert_eq!(
        (&records["records"][1]["key"], &records["records"][1]["replayed"]),
        (&json!("k"), &json!(true))
    );
}

#[test]
fn a_key_belongs_to_its_loadout() {
    let user = User::new();
    let _shop = Shop::open(&user);
    let answers = ["one", "other"].map(|name| {
        user.ok(&["loadout", "set", name, "shop"]);
        user.ok(&["call", "shop.pay", "--key", "k", "--loadout", name])
    });
    assert_ne!(answers[0], answers[1]);
}

#[test]
fn a_call_that_was_refused_leaves_its_key_free() {
    let user = User::new();
    let shop = Shop::open(&user);
    user.run(&["call", "shop.pay", "amount=much", "--key", "k"]).fails(2, "amount");
    user.run(&["call", "shop.pay", "--key", "two\nlines"]).fails(2, "run-once key");
    user.ok(&["call", "shop.pay", "amount=5", "--key", "k"]);
    assert_eq!(shop.seen("k"), 1);
}

#[test]
fn fifty_racing_callers_in_fourteen_processes_reach_the_upstream_once() {
    let user = User::new();
    let shop = Shop::open(&user);
    let mut agents: Vec<_> = (0..4).map(|_| Agent::serve(&user, &[])).collect();
    let call = json!({
        "name": "shop_pay", "arguments": { "stall": "answer" }, "_meta": { "dev.kitbag/idempotencyKey": "race" },
    });

    let start = |_| {
        let mut command = user.command(&["--json", "call", "shop.pay", "stall=answer", "--key", "race"]);
        command.stdout(Stdio::piped()).spawn().unwrap()
    };
    let commands: Vec<_> = (0..10).map(start).collect();
    let calls: Vec<_> = (0..40).map(|turn| (turn % 4, agents[turn % 4].begin("tools/call", &call))).collect();
    shop.wait_for("race");
    agents.iter_mut().for_each(|agent| drop(agent.request("ping", &json!({}))));
    shop.release();

    let mut results: Vec<Value> =
        calls.into_iter().map(|(agent, id)| agents[agent].answer(id)["result"].take()).collect();
    for command in commands {
        results.push(serde_json::from_slice(&command.wait_with_output().unwrap().stdout).unwrap());
    }
    let receipts: HashSet<_> = results.iter().map(|it| it["structuredContent"]["receipt"].as_u64()).collect();
    assert_eq!((results.len(), receipts), (50, HashSet::from([Some(1)])), "{results:?}");
    assert_eq!((shop.seen("race"), shop.requests().len()), (1, 1));
}
