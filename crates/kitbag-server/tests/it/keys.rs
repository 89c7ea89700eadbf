//! Run-once keys, and who is calling.

use std::time::Duration;

use kitbag_core::Era;
use serde_json::{Value, json};

use crate::{
    peer::{ERAS, failure},
    world::{DONE, World, question},
};

fn keyed() -> Value {
    json!({ "dev.kitbag/idempotencyKey": "k" })
}

#[tokio::test]
async fn a_keyed_call_outlives_its_connection_and_answers_the_next_client() {
    for era in ERAS {
        let mut world = World::new().await;
        let mut first = world.peer(era).await;
        first.hold(keyed()).await;
        let held = world.held().await;
        first.server.abort();
        assert!(first.server.await.is_err());

        let mut second = world.peer(era).await;
        second.hold(keyed()).await;
        let other = second.ask("tools/call", json!({ "name": "lab_echo", "_meta": keyed() })).await;
        assert!(failure(&other).contains("another call"));
        assert_eq!(held.call.meta, None);
        held.answer(DONE);
        assert_eq!(second.next().await["result"]["content"][0]["text"], "done");
        assert_eq!(world.reached(), ["hold"]);
    }
}

#[tokio::test]
async fn a_cancellation_stops_a_keyed_call_which_never_runs_again() {
    for (era, is_parked) in [(Era::Legacy, false), (Era::Modern, false), (Era::Modern, true)] {
        let mut world = World::new().await;
        let mut peer = world.attentive_peer(era).await;
        let mut id = peer.hold(keyed()).await;
        let mut held = world.held().await;
        if is_parked {
            let (answer, retry) = tokio::join!(held.call.caller.ask(question("a")), async {
                let state = peer.next().await["result"]["requestState"].clone();
                let retry =
                    json!({ "name": "lab_hold", "requestState": state, "inputResponses": { "input-1": {} } });
                peer.send("tools/call", retry).await
            });
            id = answer.map(|_| retry).unwrap();
        }
        peer.notify("notifications/cancelled", json!({ "requestId": id })).await;
        held.reply.closed().await;

        peer.hold(keyed()).await;
        assert!(failure(&peer.next().await).contains("uncertain"));
        assert_eq!(world.reached(), ["hold"]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_end_of_the_input_waits_for_a_keyed_call() {
    let mut world = World::new().await;
    let mut peer = world.peer(Era::Modern).await;
    peer.hold(keyed()).await;
    let held = world.held().await;
    drop(peer.input);
    tokio::time::sleep(Duration::from_secs(30)).await;
    held.answer(DONE);
    assert!(peer.output.next_line().await.unwrap().unwrap().contains("done"));
    peer.server.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_malformed_key_is_refused_and_not_ignored() {
    let world = World::new().await;
    let mut peer = world.peer(Era::Legacy).await;
    for key in [json!(7), json!(""), json!("k".repeat(256))] {
        peer.hold(json!({ "dev.kitbag/idempotencyKey": key })).await;
        assert_eq!(peer.next().await["error"]["code"], -32602);
    }
    assert!(world.reached().is_empty());
}

#[tokio::test]
async fn the_audit_log_names_the_client() {
    let world = World::new().await;
    world.peer(Era::Legacy).await.call("lab_echo", json!({})).await;
    let mut modern = world.peer(Era::Modern).await;
    modern.call("lab_echo", json!({})).await;
    let meta = json!({ kitbag_wire::meta::CLIENT_INFO: { "name": "new\nagent", "version": "1" } });
    modern.ask("tools/call", json!({ "name": "lab_echo", "_meta": meta })).await;
    let records = world.toolbox.audit_after(0, 10).await.unwrap();
    assert_eq!(
        Vec::from_iter(records.iter().map(|record| &*record.who)),
        ["mcp:test", "mcp", "mcp:newagent"]
    );
}
