//! `tools/list`.

use kitbag_core::Era;
use serde_json::{Value, json};

use crate::{peer::ERAS, world::World};

#[tokio::test]
async fn direct_actions_are_listed_in_their_order_without_starting_anything() {
    let world = World::exposing(json!({ "lab.burn": "hidden" })).await;
    let starts = world.starts();
    for era in ERAS {
        assert_eq!(world.peer(era).await.names().await, ["lab_echo", "lab_hold", "lab_peek"]);
    }
    assert_eq!(world.starts(), starts);
}

#[tokio::test]
async fn an_entry_keeps_unknown_members_key_order_and_digits() {
    let world = World::new().await;
    let mut peer = world.peer(Era::Legacy).await;
    peer.send("tools/list", json!({})).await;
    let line = peer.line().await.unwrap();
    assert!(line.contains(r#"{"z":{"type":"integer","maximum":18446744073709551617},"a":{}}"#), "{line}");
    assert!(line.contains(r#""title":"Echo","x-vendor":{"z":1,"a":2}"#), "{line}");
}

#[tokio::test]
async fn each_era_gets_a_list_that_it_accepts() {
    let world = World::new().await;
    let mut legacy = world.peer(Era::Legacy).await.ask("tools/list", json!({})).await["result"].take();
    let mut modern = world.peer(Era::Modern).await.ask("tools/list", json!({})).await["result"].take();
    let (old, new) = (legacy["tools"].take(), modern["tools"].take());

    assert_eq!(legacy, json!({ "tools": null }));
    assert_eq!(
        modern,
        json!({ "tools": null, "resultType": "complete", "ttlMs": 0, "cacheScope": "private" })
    );
    assert_eq!(
        old[2]["inputSchema"],
        json!({ "type": "object", "properties": { "id": { "type": "string" } } })
    );
    assert_eq!(old[2].get("outputSchema"), None);
    assert_eq!(new[2]["outputSchema"], json!({ "type": "array" }));
}

async fn annotations(world: &World) -> Value {
    world.peer(Era::Modern).await.tools().await.iter().map(|tool| tool["annotations"].clone()).collect()
}

#[tokio::test]
async fn hints_agree_with_the_effect_and_the_users_setting_wins() {
    let world = World::new().await;
    let burn = json!({ "readOnlyHint": false, "destructiveHint": true });
    assert_eq!(
        annotations(&world).await,
        json!([null, null, { "title": "Peek", "readOnlyHint": true }, burn])
    );

    world
        .override_actions(
            json!([{ "name": "echo", "effect": "write" }, { "name": "peek", "effect": "destructive" }]),
        )
        .await;
    let echo = json!({ "readOnlyHint": false, "destructiveHint": false });
    let peek = json!({ "title": "Peek", "readOnlyHint": false, "destructiveHint": true });
    assert_eq!(annotations(&world).await, json!([echo, null, peek, burn]));
}

#[tokio::test]
async fn instructions_are_the_views_prompt_text() {
    let world = World::exposing(json!({ "lab.peek": "search" })).await;
    let text = world.live().await.current().await.unwrap().prompt_text();
    let initialized = world.peer(Era::Modern).await.initialize("2025-06-18").await;
    let discovered = world.peer(Era::Modern).await.ask("server/discover", json!({})).await;
    assert_eq!(initialized["result"]["protocolVersion"], "2025-06-18");
    for answer in [initialized, discovered] {
        assert_eq!(answer["result"]["instructions"], text);
        assert_eq!(answer["result"]["capabilities"]["tools"]["listChanged"], true);
    }
}
