//! The `Idempotency-Key` header.

use kitbag_server::HttpLimits;
use serde_json::json;

use super::client::{Site, request};
use crate::world::{DONE, World};

#[tokio::test]
async fn a_keyed_call_outlives_its_connection_and_a_shutdown_waits_for_it() {
    let mut world = World::new().await;
    let mut site = Site::of(&world, HttpLimits::default()).await;
    let hold = json!({ "name": "lab_hold" });
    let held = tokio::select! {
        _ = site.modern("tools/call", hold.clone(), &[("idempotency-key", "k")]) => panic!("it answered"),
        held = world.held() => held,
    };
    assert!(!held.call.caller.is_sole());
    site.stop.take().unwrap().send(()).unwrap();
    while tokio::net::TcpStream::connect(site.address).await.is_ok() {}
    assert!(!site.serving.is_finished());
    held.answer(DONE);
    site.serving.await.unwrap();

    let site = Site::of(&world, HttpLimits::default()).await;
    let headers = [("mcp-session-id", &*site.session().await), ("idempotency-key", "\"k\"")];
    let again = site.send("POST", &headers, &request("tools/call", hold)).await.next().await.unwrap();
    assert_eq!(again["result"]["content"][0]["text"], "done");
    assert_eq!(world.reached(), ["hold"]);
}

#[tokio::test]
async fn a_legacy_cancellation_stops_a_keyed_call() {
    let mut world = World::new().await;
    let site = Site::of(&world, HttpLimits::default()).await;
    let session = site.session().await;
    let headers = [("mcp-session-id", &*session), ("idempotency-key", "k")];
    let hold = request("tools/call", json!({ "name": "lab_hold" }));
    let cancel =
        json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } });
    tokio::join!(site.send("POST", &headers, &hold), async {
        let mut held = world.held().await;
        site.legacy("POST", &session, &cancel).await;
        held.reply.closed().await;
    });
    let again = site.send("POST", &headers, &hold).await.next().await.unwrap();
    assert_eq!(again["result"]["_meta"]["dev.kitbag/error"], "uncertain");
}

#[tokio::test]
async fn a_header_that_contradicts_the_body_is_refused() {
    let world = World::new().await;
    let site = Site::of(&world, HttpLimits::default()).await;
    let call = json!({ "name": "lab_echo", "_meta": { "dev.kitbag/idempotencyKey": "a" } });
    assert_eq!(
        site.modern("tools/call", call, &[("idempotency-key", "b")]).await.error().await,
        (400, -32602)
    );
}
