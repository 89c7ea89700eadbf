//! `toolbox_search`, `toolbox_call`, and a tool that the program puts beside them.

use std::sync::Arc;

use kitbag_contract::MemoryStore;
use kitbag_core::{Effect, Era, ToolResult};
use kitbag_engine::{OwnTool, OwnToolSpec, Toolbox};
use serde_json::{Value, json};

use crate::{
    peer::{ERAS, Peer, failure},
    world::World,
};

async fn world() -> World {
    World::exposing(json!({ "lab.peek": "search", "lab.burn": "hidden" })).await
}

#[tokio::test]
async fn a_searchable_action_is_reached_only_through_search_and_call() {
    let world = world().await;
    for era in ERAS {
        let mut peer = world.peer(era).await;
        assert_eq!(
            peer.names().await,
            [
                "toolbox_search",
                "toolbox_describe",
                "toolbox_call",
                "toolbox_call_read",
                "lab_echo",
                "lab_hold"
            ]
        );
        for name in ["lab_peek", "lab.peek"] {
            assert_eq!(peer.call(name, json!({})).await["error"]["code"], -32602);
        }

        let found = peer.call("toolbox_search", json!({ "query": "sample" })).await["result"].take();
        let schema = json!({ "type": "object", "properties": { "id": { "type": "string" } } });
        let hit = json!({ "id": "lab.peek", "name": "lab_peek", "description": "Looks at a sample", "inputSchema": schema, "readOnly": true });
        assert_eq!(found["structuredContent"], json!({ "results": [hit] }));
        let copy: Value = serde_json::from_str(found["content"][0]["text"].as_str().unwrap()).unwrap();
        assert_eq!(copy, found["structuredContent"]);

        let called = peer.call("toolbox_call", json!({ "id": "lab.peek", "input": { "id": "7" } })).await;
        assert_eq!(called["result"]["structuredContent"], json!({ "id": "7" }));
    }
}

#[tokio::test]
async fn search_and_call_do_not_exist_when_nothing_is_searchable() {
    let mut peer = World::new().await.peer(Era::Modern).await;
    assert_eq!(peer.call("toolbox_search", json!({ "query": "x" })).await["error"]["code"], -32602);
    assert_eq!(peer.call("toolbox_call", json!({ "id": "lab.echo" })).await["error"]["code"], -32602);
}

#[tokio::test]
async fn input_in_a_string_is_decoded_once() {
    let mut peer = world().await.peer(Era::Modern).await;
    let once = json!({ "a": 1 }).to_string();
    let twice = json!(once).to_string();
    let answer = peer.call("toolbox_call", json!({ "id": "lab.echo", "input": once })).await;
    assert_eq!(answer["result"]["structuredContent"], json!({ "a": 1 }));
    let answer = peer.call("toolbox_call", json!({ "id": "lab.echo", "input": twice })).await;
    assert!(failure(&answer).contains("JSON object"));
}

#[tokio::test]
async fn a_hidden_id_fails_as_an_unknown_one_does() {
    let mut peer = world().await.peer(Era::Modern).await;
    let hidden = peer.call("toolbox_call", json!({ "id": "lab.burn" })).await;
    let unknown = peer.call("toolbox_call", json!({ "id": "lab.turn" })).await;
    assert_eq!(failure(&hidden).replace("burn", "turn"), failure(&unknown));
}

#[tokio::test]
async fn wrong_arguments_are_results_that_say_how_to_correct_them() {
    let mut peer = world().await.peer(Era::Legacy).await;
    for (tool, arguments, named) in [
        ("toolbox_search", json!({}), "`query`"),
        ("toolbox_search", json!({ "query": " " }), "`query`"),
        ("toolbox_search", json!({ "query": "x", "limit": 0 }), "`limit`"),
        ("toolbox_search", json!({ "query": "x", "limit": 1.5 }), "`limit`"),
        ("toolbox_search", json!({ "query": "x", "tool": ["lab"] }), "`tool`"),
        ("toolbox_describe", json!({}), "`id`"),
        ("toolbox_describe", json!({ "id": "lab.peek", "pointer": 1 }), "`pointer`"),
        ("toolbox_call", json!({ "id": 7 }), "`id`"),
        ("toolbox_call", json!({ "id": "lab.echo", "input": [] }), "`input`"),
        ("toolbox_call", json!({ "id": "lab.echo", "arguments": {} }), "`arguments`"),
    ] {
        let answer = peer.call(tool, arguments).await;
        assert!(
            failure(&answer).contains(named) && failure(&answer).contains("hint: call it like"),
            "{answer}"
        );
    }
}

#[tokio::test]
async fn a_tool_that_the_program_added_is_listed_and_called() {
    let spec = OwnToolSpec::new("toolbox_echo", "Repeats", &json!({ "type": "object" }), Effect::Read);
    let echo = OwnTool::new(spec, |call| async move { Ok(ToolResult::structured(&call.input.to_json())) });
    let toolbox = Toolbox::builder(Arc::new(MemoryStore::default())).own_tool(echo).build().unwrap();
    let mut peer = Peer::connect(toolbox.follow(None).await.unwrap(), Era::Modern);

    assert_eq!(peer.names().await, ["toolbox_echo"]);
    let called = peer.call("toolbox_echo", json!({ "n": 1 })).await;
    assert_eq!(called["result"]["structuredContent"], json!({ "n": 1 }));
    assert_eq!(peer.call("toolbox_ask", json!({ "question": "Why?" })).await["error"]["code"], -32602);
}
