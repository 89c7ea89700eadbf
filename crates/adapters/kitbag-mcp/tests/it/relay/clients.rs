//! Several clients of one server.

use std::time::Duration;

use kitbag_contract::RecordingCaller;
use kitbag_core::Era;
use kitbag_ports::{ClientId, Unattended};
use serde_json::json;

use super::puppet::{Puppet, Standing, text};

#[tokio::test]
async fn clients_take_turns_in_order_and_one_clients_calls_run_together() {
    let mut puppet = Puppet::start(Era::Legacy, json!({})).await;
    let [ann, bob] = [(); 2].map(|()| RecordingCaller::attended());
    for (name, caller) in [("ann1", &ann), ("ann2", &ann), ("bob", &bob), ("ann3", &ann)] {
        puppet.call(name, Standing(caller.clone()));
    }
    for turn in [&["ann1", "ann2"][..], &["bob"], &["ann3"]] {
        let mut calls = Vec::new();
        for name in turn {
            calls.push(puppet.wire.expect("tools/call").await);
            assert_eq!(calls.last().unwrap()["params"]["name"], *name);
        }
        for call in calls {
            puppet.wire.assert_quiet().await;
            puppet.wire.reply(&call, json!({ "content": [] })).await;
        }
    }
}

#[tokio::test]
async fn callers_that_share_an_id_but_have_no_standing_caller_take_turns() {
    let mut puppet = Puppet::start(Era::Legacy, json!({})).await;
    let client = ClientId::unique();
    let [first, second] = [(); 2].map(|()| RecordingCaller::attended().with_client(client));
    puppet.call("first", first.clone());
    let waiting = puppet.call("gives-up", second.clone());
    puppet.call("second", second.clone());
    let call = puppet.wire.expect("tools/call").await;
    puppet.wire.elicit("q").await;
    puppet.wire.assert_quiet().await;
    assert_eq!((first.questions().len(), second.questions().len()), (1, 0));
    waiting.abort();
    assert!(waiting.await.is_err());
    first.leave();
    puppet.wire.next().await;
    puppet.wire.reply(&call, json!({ "content": [] })).await;
    assert_eq!(puppet.wire.expect("tools/call").await["params"]["name"], "second");
}

#[tokio::test]
async fn callers_that_answer_nothing_run_together_and_hear_no_ambiguous_log() {
    let mut puppet = Puppet::start(Era::Legacy, json!({})).await;
    let callers = [(); 2].map(|()| RecordingCaller::default());
    for caller in &callers {
        puppet.call("t", caller.clone());
        puppet.wire.expect("tools/call").await;
    }
    puppet.wire.notify("message", json!({ "level": "error", "data": 1 })).await;
    puppet.wire.assert_quiet().await;
    assert_eq!(callers.map(|it| it.heard().len()), [0, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_late_question_of_a_cancelled_call_does_not_reach_the_next_client() {
    let mut puppet = Puppet::start(Era::Legacy, json!({})).await;
    let next = RecordingCaller::attended();
    let cancelled = puppet.call("cancelled", Unattended);
    puppet.call("next", next.clone());
    puppet.wire.expect("tools/call").await;
    cancelled.abort();
    puppet.wire.expect("notifications/cancelled").await;
    puppet.wire.elicit("late").await;
    assert_eq!(puppet.wire.next().await["error"]["code"], -32601);
    assert_eq!(puppet.wire.expect("tools/call").await["params"]["name"], "next");
    assert_eq!(next.heard().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_abandoned_question_is_given_up_only_when_another_client_waits() {
    let mut puppet = Puppet::start(Era::Legacy, json!({})).await;
    let [gone, next] = [(); 2].map(|()| RecordingCaller::attended());
    puppet.call("abandoned", gone.clone());
    let call = puppet.wire.expect("tools/call").await;
    puppet.wire.elicit("q").await;
    tokio::time::sleep(Duration::from_secs(300)).await;
    puppet.wire.assert_quiet().await;

    puppet.call("next", next.clone());
    assert!(puppet.wire.next().await["error"]["message"].as_str().unwrap().contains("other clients wait"));
    puppet.wire.assert_quiet().await;
    puppet.wire.reply(&call, json!({ "content": [], "isError": true })).await;
    assert_eq!(puppet.wire.expect("tools/call").await["params"]["name"], "next");
    assert_eq!((gone.questions().len(), next.questions().len()), (1, 0));
}

#[tokio::test]
async fn a_question_outlasts_the_call_of_its_client_that_it_was_first_put_through() {
    let mut puppet = Puppet::start(Era::Legacy, json!({})).await;
    let client = ClientId::unique();
    let [asking, other] = [(); 2].map(|()| RecordingCaller::attended().with_client(client));
    for caller in [&asking, &other] {
        puppet.call("t", Standing(caller.clone()));
        puppet.wire.expect("tools/call").await;
    }
    asking.will_answer(Ok(text(json!({ "action": "decline" }))));
    other.leave();
    puppet.wire.elicit("q").await;
    assert_eq!(puppet.wire.next().await["result"]["action"], "decline");
}
