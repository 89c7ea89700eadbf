//! How serving ends.

use kitbag_core::Era;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::{
    peer::{Peer, failure, hello},
    world::World,
};

#[tokio::test]
async fn requests_that_are_sent_at_once_before_the_input_ends_are_all_answered() {
    let world = World::new().await;
    let mut peer = Peer::connect(world.live().await, Era::Legacy);
    peer.send("initialize", hello("2025-11-25")).await;
    peer.send("tools/list", json!({})).await;
    peer.send("tools/call", json!({ "name": "lab_echo" })).await;
    peer.send("ping", json!({})).await;
    peer.input.shutdown().await.unwrap();

    let mut answered = Vec::new();
    for _ in 0..4 {
        let answer = peer.next().await;
        assert!(answer["result"].is_object(), "{answer}");
        answered.push(answer["id"].as_u64().unwrap());
    }
    answered.sort_unstable();
    assert_eq!(answered, [1, 2, 3, 4]);
    assert_eq!(peer.line().await, None);
    peer.server.await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_call_that_outlasts_the_drain_is_cancelled_and_its_server_stopped() {
    let mut world = World::new().await;
    let mut peer = world.peer(Era::Modern).await;
    peer.hold(json!({})).await;
    let held = world.held().await;
    let stops = world.stops();
    peer.input.shutdown().await.unwrap();

    assert!(failure(&peer.next().await).contains("input ended"));
    assert!(held.reply.is_closed());
    peer.server.await.unwrap().unwrap();
    assert_eq!(world.stops(), stops + 1);
}

#[tokio::test]
async fn a_subscription_is_completed_when_the_input_ends() {
    let mut peer = World::new().await.peer(Era::Modern).await;
    let id =
        peer.send("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } })).await;
    peer.next().await;
    peer.input.shutdown().await.unwrap();
    let last = peer.next().await;
    assert_eq!((&last["id"], &last["result"]["resultType"]), (&json!(id), &json!("complete")));
    peer.server.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_closed_output_ends_serving_quietly_and_cancels_calls() {
    let mut world = World::new().await;
    let mut peer = world.peer(Era::Legacy).await;
    peer.hold(json!({})).await;
    let mut held = world.held().await;
    drop(peer.output);
    peer.input.write_all(b"{\"jsonrpc\":\"2.0\",\"id\":9,\"method\":\"ping\"}\n").await.unwrap();
    peer.server.await.unwrap().unwrap();
    held.reply.closed().await;
}
