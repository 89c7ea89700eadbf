//! Listed schemas are ones that every client accepts.

use kitbag_core::Era;
use serde_json::{Map, Value, json};

use crate::{
    peer::{Peer, failure},
    world::World,
};

async fn peer_of(schema: &Value) -> Peer {
    let world = World::with_schema(schema).await;
    world.peer(Era::Legacy).await
}

async fn listed(schema: &Value) -> Value {
    peer_of(schema).await.tools().await[0]["inputSchema"].take()
}

#[tokio::test]
async fn references_are_inlined_and_cycles_are_kept() {
    for home in ["$defs", "definitions"] {
        let to = |name: &str| json!({ "$ref": format!("#/{home}/{name}") });
        let definitions = json!({
            "tags": { "$anchor": "tags", "type": "array" },
            "node": { "type": "object", "properties": { "next": to("node") } },
        });
        let mut described = to("tags");
        described["description"] = json!("Labels");
        let properties = json!({ "tags": described, "tree": to("node"), "data": { "const": to("tags") } });
        let shown = listed(&json!({ "type": "object", "properties": properties, home: definitions })).await;

        let tags = json!({ "description": "Labels", "type": "array", "items": {} });
        assert_eq!(
            shown["properties"],
            json!({ "tags": tags, "tree": to("node"), "data": { "const": to("tags") } })
        );
        assert_eq!(shown[home]["node"], definitions["node"]);
        assert_eq!(shown[home]["tags"]["$anchor"], "tags");
    }
}

#[tokio::test]
async fn references_that_double_at_each_level_stop_at_the_budget() {
    let to = |level: usize| json!({ "$ref": format!("#/$defs/d{level}") });
    let level = |at: usize| (format!("d{at}"), json!({ "properties": { "a": to(at + 1), "b": to(at + 1) } }));
    let mut definitions: Map<_, _> = (0..20).map(level).collect();
    definitions.insert("d20".into(), json!({ "type": "string" }));
    let shown =
        listed(&json!({ "type": "object", "properties": { "x": to(0) }, "$defs": definitions })).await;
    assert!(shown["properties"]["x"]["properties"].is_object());
    assert!(shown.to_string().len() < 100_000);
}

#[tokio::test]
async fn a_root_of_alternatives_becomes_a_wider_object_and_the_original_is_enforced() {
    let (text, number) = (json!({ "type": "string" }), json!({ "type": "integer" }));
    let schema = json!({ "anyOf": [
        { "type": "object", "properties": { "kind": text, "id": number }, "required": ["kind", "id"] },
        { "type": "object", "properties": { "kind": text, "name": text }, "required": ["kind", "name"], "additionalProperties": false },
    ] });
    let properties = json!({ "kind": text, "id": number, "name": { "anyOf": [text, {}] } });
    assert_eq!(
        listed(&schema).await,
        json!({ "type": "object", "properties": properties, "required": ["kind"] })
    );
    failure(&peer_of(&schema).await.call("lab_echo", json!({ "kind": "a" })).await);
}

#[tokio::test]
async fn a_root_that_is_a_reference_or_has_no_properties_gets_them() {
    assert_eq!(listed(&json!({ "type": "object" })).await, json!({ "type": "object", "properties": {} }));
    let node = json!({ "type": "object", "properties": { "next": { "$ref": "#/$defs/node" } } });
    let shown = listed(&json!({ "$ref": "#/$defs/node", "$defs": { "node": node } })).await;
    assert_eq!(
        shown,
        json!({ "type": "object", "properties": node["properties"], "$defs": { "node": node } })
    );
}

#[tokio::test]
async fn a_truncated_result_that_lost_its_promised_structure_is_an_error() {
    let world = World::new().await;
    let source = json!({ "type": "mcp", "transport": "stdio", "command": "lab", "maxOutputBytes": 1024 });
    world.apply(json!({ "tools": [{ "id": "lab", "source": source }] })).await;
    let (mut peer, large) = (world.peer(Era::Modern).await, json!({ "id": "a".repeat(4096) }));
    let cut = peer.call("lab_peek", large.clone()).await;
    assert!(failure(&cut).contains("only a part") && cut.to_string().contains("aaaa"), "{cut}");
    assert_eq!(peer.call("lab_echo", large).await["result"].get("isError"), None);
}

#[tokio::test]
async fn an_object_root_keeps_its_dialect_definitions_and_conditions() {
    let mut schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": { "place": { "$anchor": "place", "type": "string" } },
        "properties": { "from": { "$ref": "#/$defs/place" }, "near": { "type": "boolean" } },
        "allOf": [{ "anyOf": [{ "required": ["from"] }, { "required": ["near"] }] }],
        "if": { "required": ["near"] },
        "then": { "required": ["from"] },
        "additionalProperties": false,
    });
    let shown = listed(&schema).await;
    schema["properties"]["from"] = json!({ "type": "string" });
    assert_eq!(shown, schema);
}
