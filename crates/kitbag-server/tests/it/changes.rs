//! A client is told when its list changes.

use kitbag_core::Era;
use kitbag_wire::meta;
use serde_json::json;

use crate::world::World;

#[tokio::test]
async fn a_legacy_client_is_notified() {
    let world = World::new().await;
    let mut peer = world.peer(Era::Legacy).await;
    world.expose(json!({ "lab.burn": "hidden" })).await;
    assert_eq!(peer.next().await["method"], "notifications/tools/list_changed");
    assert_eq!(peer.names().await, ["lab_echo", "lab_hold", "lab_peek"]);
    assert_eq!(peer.call("lab_burn", json!({})).await["error"]["code"], -32602);
}

#[tokio::test]
async fn a_modern_client_is_notified_while_it_listens_even_of_a_change_since_its_last_list() {
    let world = World::new().await;
    let mut peer = world.peer(Era::Modern).await;
    assert_eq!(peer.tools().await.len(), 4);
    world.expose(json!({ "lab.burn": "hidden" })).await;

    let id =
        peer.send("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } })).await;
    assert_eq!(peer.next().await["method"], "notifications/subscriptions/acknowledged");
    let changed = peer.next().await;
    assert_eq!(changed["method"], "notifications/tools/list_changed");
    assert_eq!(changed["params"]["_meta"][meta::SUBSCRIPTION_ID], id);

    world.expose(json!({ "lab": "hidden" })).await;
    assert_eq!(peer.next().await, changed);
    assert!(peer.tools().await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_leaves_the_list_as_it_is_goes_unannounced() {
    let world = World::new().await;
    let mut peer = world.peer(Era::Legacy).await;
    world.apply(json!({ "loadouts": { "other": { "toolIds": ["lab.echo"] } } })).await;
    // The paused clock moves only when every task has done all that it can.
    let wait = tokio::time::timeout(std::time::Duration::from_secs(10), peer.line());
    assert_eq!(wait.await.ok(), None);
}
