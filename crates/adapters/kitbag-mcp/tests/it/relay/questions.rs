//! A server's questions, in both eras.

use std::sync::Arc;

use kitbag_contract::RecordingCaller;
use kitbag_core::{Era, Error, ErrorCode, ProtocolError};
use kitbag_ports::{Caller, LogLevel, Operation, Unattended};
use kitbag_wire::meta;
use serde_json::json;

use super::puppet::{Puppet, all_abilities, text, value};

#[tokio::test]
async fn a_modern_server_gets_its_answers_and_its_state_back_round_by_round() {
    let mut puppet = Puppet::start(Era::Modern, json!({})).await;
    let caller = RecordingCaller::default().with_abilities(all_abilities());
    let prompt = Operation::GetPrompt { name: "p".into(), arguments: None };
    for (operation, method) in [(prompt, "prompts/get"), (Operation::Read("a:b".into()), "resources/read")] {
        let asked = caller.questions().len();
        let outcome = puppet.request(operation, caller.clone());
        let first = puppet.wire.expect(method).await;
        assert_eq!(first["params"]["_meta"][meta::CLIENT_CAPABILITIES]["sampling"], json!({ "future": {} }));
        let requests = json!({ "a": { "method": "roots/list" }, "b": { "method": "sampling/createMessage", "params": {} } });
        puppet.wire.reply(&first, json!({ "resultType": "input_required", "inputRequests": requests })).await;
        caller.until(|it| it.questions().len() == asked + 2).await;
        caller.will_answer(Ok(text(json!({ "x": 1 })))).will_answer(Ok(text(json!({ "x": 1 }))));

        let second = puppet.wire.expect(method).await;
        assert_eq!(second["params"]["inputResponses"], json!({ "a": { "x": 1 }, "b": { "x": 1 } }));
        assert_eq!(second["params"].get("requestState"), None);
        puppet.wire.reply(&second, json!({ "resultType": "input_required", "requestState": " \"é\n" })).await;

        let third = puppet.wire.expect(method).await;
        assert_eq!(third["params"]["requestState"], " \"é\n");
        assert_eq!(third["params"].get("inputResponses"), None);
        puppet.wire.reply(&third, json!({ "done": true })).await;
        assert_eq!(value(&outcome.await.unwrap().unwrap()), json!({ "done": true }));
    }
}

#[tokio::test]
async fn a_modern_question_that_cannot_be_answered_fails_the_call() {
    let mut puppet = Puppet::start(Era::Modern, json!({})).await;
    for (method, code) in [("roots/list", ErrorCode::Unsupported), ("other", ErrorCode::Upstream)] {
        let outcome = puppet.call("t", Unattended);
        let call = puppet.wire.expect("tools/call").await;
        assert_eq!(call["params"]["_meta"][meta::CLIENT_CAPABILITIES], json!({}));
        let requests = json!({ "a": { "method": method } });
        puppet.wire.reply(&call, json!({ "resultType": "input_required", "inputRequests": requests })).await;
        assert_eq!(outcome.await.unwrap().unwrap_err().code(), code);
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_always_needs_input_is_given_up() {
    let mut puppet = Puppet::start(Era::Modern, json!({})).await;
    let outcome = puppet.call("t", Unattended);
    for _ in 0..=64 {
        let call = puppet.wire.expect("tools/call").await;
        puppet.wire.reply(&call, json!({ "resultType": "input_required", "requestState": "s" })).await;
    }
    assert!(outcome.await.unwrap().unwrap_err().message().contains("after 64 rounds"));
}

#[tokio::test]
async fn a_legacy_server_gets_the_callers_answer_or_error() {
    let mut puppet = Puppet::start(Era::Legacy, json!({})).await;
    assert_eq!(puppet.greeting["params"]["capabilities"]["sampling"], json!({ "future": {} }));
    let caller = RecordingCaller::attended();
    puppet.call("t", caller.clone());
    puppet.wire.expect("tools/call").await;
    let failed = Error::new(ErrorCode::Upstream, "failed");
    let own = failed.clone().with_protocol_error(ProtocolError::new(-1, "no", Some(text(json!([1])))));
    for (answer, member, sent) in [
        (Ok(text(json!({ "action": "decline" }))), "result", json!({ "action": "decline" })),
        (Err(own), "error", json!({ "code": -1, "message": "no", "data": [1] })),
        (Err(failed), "error", json!({ "code": -32603, "message": "failed" })),
    ] {
        caller.will_answer(answer);
        puppet.wire.elicit("q").await;
        assert_eq!(puppet.wire.next().await[member], sent);
    }
    puppet.wire.send(json!({ "id": 1, "method": "roots/list" })).await;
    assert_eq!(puppet.wire.next().await["error"]["code"], -32601);
}

#[tokio::test]
async fn a_question_ends_when_it_is_withdrawn_or_its_call_is_over() {
    let mut puppet = Puppet::start(Era::Legacy, json!({})).await;
    let caller = RecordingCaller::attended();
    puppet.call("t", caller.clone());
    let call = puppet.wire.expect("tools/call").await;
    puppet.wire.elicit("withdrawn").await;
    puppet.wire.elicit("outlived").await;
    caller.until(|it| it.questions().len() == 2).await;
    puppet.wire.notify("cancelled", json!({ "requestId": "withdrawn" })).await;
    puppet.wire.reply(&call, json!({ "content": [] })).await;
    let answer = puppet.wire.next().await;
    assert_eq!((&answer["id"], &answer["error"]["code"]), (&json!("outlived"), &json!(-32603)));
    caller.will_answer(Ok(text(json!({}))));
    puppet.wire.assert_quiet().await;
}

#[tokio::test]
async fn what_belongs_to_no_call_goes_to_the_standing_caller_or_is_refused() {
    let mut shared = Puppet::start(Era::Legacy, json!({})).await;
    shared.wire.elicit("q").await;
    assert_eq!(shared.wire.next().await["error"]["code"], -32601);
    shared.server.running.roots_changed();
    shared.wire.expect("notifications/roots/list_changed").await;

    let caller = RecordingCaller::default().with_abilities(all_abilities());
    let mut own = Puppet::with(Era::Legacy, json!({}), |launch| {
        launch.abilities = RecordingCaller::attended().abilities();
        launch.standing = Some(Arc::new(caller.clone()));
    })
    .await;
    caller.will_answer(Ok(text(json!({ "action": "cancel" }))));
    own.wire.notify("message", json!({ "level": "info", "data": 1 })).await;
    own.wire.elicit("q").await;
    assert_eq!(own.wire.next().await["result"]["action"], "cancel");
    assert_eq!(caller.logs().len(), 1);
    own.wire.send(json!({ "id": 1, "method": "roots/list" })).await;
    assert_eq!(own.wire.next().await["error"]["code"], -32601, "roots were not declared");
}

#[tokio::test]
async fn a_legacy_servers_log_level_is_lowered_as_callers_need_it() {
    let mut puppet = Puppet::with(Era::Legacy, json!({ "logging": {} }), |_| {}).await;
    for (level, is_set) in [(LogLevel::Error, true), (LogLevel::Info, true), (LogLevel::Error, false)] {
        let mut abilities = all_abilities();
        abilities.log_level = Some(level);
        let caller = RecordingCaller::default().with_abilities(abilities);
        let outcome = puppet.call("t", caller.clone());
        if is_set {
            assert_eq!(puppet.wire.expect("logging/setLevel").await["params"]["level"], json!(level));
        }
        let call = puppet.wire.expect("tools/call").await;
        puppet.wire.notify("message", json!({ "level": "warning", "data": 1 })).await;
        puppet.wire.reply(&call, json!({ "content": [] })).await;
        outcome.await.unwrap().unwrap();
        assert_eq!(caller.logs().len(), usize::from(level == LogLevel::Info));
    }
}
