//! Resources, prompts and completion.

use kitbag_core::Era;
use serde_json::json;

use crate::{
    peer::{ERAS, failure},
    world::World,
};

async fn offering() -> World {
    let world = World::new().await;
    world.offer(json!(true)).await;
    world
}

#[tokio::test]
async fn offerings_are_listed_read_and_completed_with_each_eras_fields() {
    let world = offering().await;
    for era in ERAS {
        let mut peer = world.peer(era).await;
        assert_eq!(peer.ask("resources/list", json!({})).await["result"]["resources"][0]["x-vendor"], 1);
        let templates = peer.ask("resources/templates/list", json!({})).await;
        assert_eq!(templates["result"]["resourceTemplates"][0]["name"], "Samples");
        assert_eq!(peer.ask("prompts/list", json!({})).await["result"]["prompts"][0]["name"], "lab_greet");

        let mut expected = json!({ "contents": [{ "uri": "lab://notes", "text": "noted" }], "x": 1 });
        if era == Era::Modern {
            (expected["resultType"], expected["ttlMs"]) = (json!("complete"), json!(0));
            expected["cacheScope"] = json!("private");
        }
        assert_eq!(peer.ask("resources/read", json!({ "uri": "lab://notes" })).await["result"], expected);

        let params = json!({ "ref": { "type": "ref/prompt", "name": "lab_greet" }, "argument": { "name": "a", "value": "" } });
        assert_eq!(
            peer.ask("completion/complete", params).await["result"]["completion"]["values"][0],
            "greet"
        );
    }
}

#[tokio::test]
async fn errors_have_the_code_of_the_clients_era_and_keep_a_servers_data() {
    let world = offering().await;
    for (era, code) in [(Era::Legacy, -32002), (Era::Modern, -32602)] {
        let mut peer = world.peer(era).await;
        let unknown = peer.ask("resources/read", json!({ "uri": "lab://other" })).await["error"].take();
        assert_eq!((&unknown["code"], &unknown["data"]["uri"]), (&json!(code), &json!("lab://other")));
        let lost = peer.ask("resources/read", json!({ "uri": "lab://lost/1" })).await["error"].take();
        assert_eq!(lost, json!({ "code": code, "message": "no", "data": { "why": 1 } }));
        assert_eq!(peer.ask("prompts/get", json!({ "name": "greet" })).await["error"]["code"], -32602);

        assert_eq!(peer.call("lab_echo", json!({ "fail": -32042 })).await["error"]["data"]["why"], 1);
        assert!(failure(&peer.call("lab_echo", json!({ "fail": -32603 })).await).contains("said no"));
    }
}

#[tokio::test]
async fn a_subscriber_of_either_era_hears_of_an_update() {
    let world = offering().await;
    for era in ERAS {
        let mut peer = world.peer(era).await;
        if era == Era::Legacy {
            assert_eq!(
                peer.ask("resources/subscribe", json!({ "uri": "lab://notes" })).await["result"],
                json!({})
            );
        } else {
            let wanted = json!({ "resourceSubscriptions": ["lab://notes", "lab://other"] });
            peer.send("subscriptions/listen", json!({ "notifications": wanted })).await;
            assert_eq!(
                peer.next().await["params"]["notifications"],
                json!({ "resourceSubscriptions": ["lab://notes"] })
            );
        }
        peer.send("tools/call", json!({ "name": "lab_echo", "arguments": { "touch": true } })).await;
        let messages = [peer.next().await, peer.next().await];
        let update = messages.iter().find(|message| message["method"] == "notifications/resources/updated");
        assert_eq!(update.unwrap()["params"]["uri"], "lab://notes");
    }
}

#[tokio::test]
async fn granting_offerings_announces_their_lists_alone() {
    let world = World::new().await;
    let mut peer = world.peer(Era::Legacy).await;
    assert_eq!(peer.ask("resources/list", json!({})).await["result"], json!({ "resources": [] }));
    world.offer(json!(true)).await;
    assert_eq!(peer.next().await["method"], "notifications/resources/list_changed");
    assert_eq!(peer.next().await["method"], "notifications/prompts/list_changed");
}

#[tokio::test]
async fn offerings_are_tools_only_if_the_loadout_says_so() {
    let world = offering().await;
    let mut peer = world.peer(Era::Modern).await;
    assert_eq!(peer.call("toolbox_read", json!({ "uri": "lab://notes" })).await["error"]["code"], -32602);
    world.offer(json!("tools")).await;
    assert_eq!(
        peer.names().await[..4],
        ["toolbox_resources", "toolbox_read", "toolbox_prompts", "toolbox_prompt"]
    );

    let found =
        peer.call("toolbox_resources", json!({ "filter": "SAMPLES" })).await["result"]["structuredContent"]
            .take();
    assert_eq!(
        (&found["resources"], &found["resourceTemplates"][0]["name"]),
        (&json!([]), &json!("Samples"))
    );
    let first =
        peer.call("toolbox_resources", json!({ "limit": 1 })).await["result"]["structuredContent"].take();
    assert_eq!((&first["total"], &first["resourceTemplates"]), (&json!(2), &json!([])));
    let read = peer.call("toolbox_read", json!({ "uri": "lab://notes" })).await;
    assert_eq!(read["result"]["content"], json!([{ "type": "text", "text": "noted" }]));
    let prompt = peer.call("toolbox_prompt", json!({ "name": "lab_greet", "arguments": { "n": 3 } })).await;
    assert_eq!(prompt["result"]["content"][0]["text"], r#"{"n":"3"}"#);
    assert!(
        failure(&peer.call("toolbox_read", json!({ "uri": "lab://other" })).await).contains("lab://other")
    );
}
