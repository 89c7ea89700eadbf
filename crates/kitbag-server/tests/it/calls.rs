//! `tools/call`: concurrency, cancellation, progress, logs and `_meta`.

use kitbag_core::{Era, JsonText};
use kitbag_ports::{LogLevel, Progress, ToolLog};
use kitbag_wire::meta;
use serde_json::json;

use crate::{
    peer::{ERAS, failure},
    world::{DONE, World},
};

fn line(level: LogLevel) -> ToolLog {
    ToolLog::new(level, JsonText::from_value(&json!("text")))
}

#[tokio::test]
async fn an_unknown_tool_is_a_protocol_error_and_bad_input_is_a_result() {
    let world = World::exposing(json!({ "lab.burn": "hidden" })).await;
    for era in ERAS {
        let mut peer = world.peer(era).await;
        for name in ["lab_burn", "lab_nothing"] {
            assert_eq!(peer.call(name, json!({})).await["error"]["code"], -32602);
        }
        let answer = peer.call("lab_echo", json!({ "z": "one" })).await;
        assert!(failure(&answer).contains("hint:"));
        assert_eq!(answer["result"]["_meta"]["dev.kitbag/error"], "invalid_input");
    }
}

#[tokio::test]
async fn a_slow_call_holds_up_no_other() {
    let mut world = World::new().await;
    let mut peer = world.peer(Era::Legacy).await;
    let slow = peer.hold(json!({})).await;
    let held = world.held().await;
    assert_eq!(peer.call("lab_echo", json!({ "a": 1 })).await["result"]["structuredContent"]["a"], 1);
    held.answer(DONE);
    assert_eq!(peer.next().await["id"], slow);
}

#[tokio::test]
async fn a_cancelled_call_is_dropped_and_heard_of_no_more() {
    let mut world = World::new().await;
    for era in ERAS {
        let mut peer = world.peer(era).await;
        let id = peer.hold(json!({ "progressToken": 1 })).await;
        let mut held = world.held().await;
        peer.notify("notifications/cancelled", json!({ "requestId": id })).await;
        held.reply.closed().await;
        held.call.caller.progress(Progress::new(1.0, None, None));
        assert_eq!(peer.tools().await.len(), 4);
    }
}

#[tokio::test]
async fn a_tool_that_panics_fails_only_its_own_call() {
    let mut world = World::new().await;
    let mut peer = world.peer(Era::Modern).await;
    peer.hold(json!({})).await;
    drop(world.held().await);
    assert!(failure(&peer.next().await).contains("may have run"));
    assert_eq!(peer.tools().await.len(), 4);
}

#[tokio::test]
async fn progress_and_logs_arrive_in_order_before_the_result_and_never_after() {
    let mut world = World::new().await;
    for era in ERAS {
        let mut peer = world.peer(era).await;
        let id = peer.hold(json!({ "progressToken": "t", meta::LOG_LEVEL: "info" })).await;
        let held = world.held().await;
        let caller = held.call.caller.clone();
        caller.progress(Progress::new(1.0, Some(2.0), Some("half".into())));
        caller.log(line(LogLevel::Debug));
        caller.log(line(LogLevel::Error));
        caller.progress(Progress::new(1.5, None, None));
        held.answer(DONE);

        let first = json!({ "progressToken": "t", "progress": 1, "total": 2, "message": "half" });
        assert_eq!(peer.next().await["params"], first);
        assert_eq!(peer.next().await["params"], json!({ "level": "error", "data": "text" }));
        assert_eq!(peer.next().await["params"], json!({ "progressToken": "t", "progress": 1.5 }));
        assert_eq!(peer.next().await["id"], id);
        caller.progress(Progress::new(2.0, None, None));
        assert_eq!(peer.tools().await.len(), 4);
    }
}

#[tokio::test]
async fn a_client_hears_no_progress_or_log_that_it_did_not_ask_for() {
    let mut world = World::new().await;
    for era in ERAS {
        let mut peer = world.peer(era).await;
        if era == Era::Legacy {
            peer.ask("logging/setLevel", json!({ "level": "critical" })).await;
        }
        let id = peer.hold(json!({})).await;
        let held = world.held().await;
        held.call.caller.progress(Progress::new(1.0, None, None));
        held.call.caller.log(line(LogLevel::Error));
        held.answer(DONE);
        assert_eq!(peer.next().await["id"], id);
    }
}

#[tokio::test]
async fn meta_reaches_the_tool_without_the_connections_keys() {
    let mut world = World::new().await;
    let mut peer = world.peer(Era::Modern).await;
    peer.hold(
        json!({ "progressToken": 1, "baggage": "a=1", "traceparent": "00-1", meta::LOG_LEVEL: "info" }),
    )
    .await;
    let held = world.held().await;
    assert_eq!(held.call.meta.as_ref().unwrap().as_str(), r#"{"baggage":"a=1"}"#);
    assert_eq!(held.call.trace, None);
    peer.hold(json!({})).await;
    assert_eq!(world.held().await.call.meta, None);
}

#[tokio::test]
async fn arguments_keep_their_digits_and_a_lone_surrogate_is_mended() {
    let mut peer = World::exposing(json!({ "lab.peek": "search" })).await.peer(Era::Legacy).await;
    let input = r#"{"z":9007199254740993,"a":"\ud83d"}"#;
    for params in [
        format!(r#"{{"name":"lab_echo","arguments":{input}}}"#),
        format!(r#"{{"name":"toolbox_call","arguments":{{"id":"lab.echo","input":{input}}}}}"#),
    ] {
        peer.write(format!(r#"{{"jsonrpc":"2.0","id":"n","method":"tools/call","params":{params}}}"#)).await;
        let echoed = peer.next().await["result"]["structuredContent"].take();
        assert_eq!(echoed, json!({ "z": 9_007_199_254_740_993_u64, "a": "\u{fffd}" }));
    }
}
