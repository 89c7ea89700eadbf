//! rmcp's own client, in each era.

use rmcp::{
    ClientLifecycleMode, ClientServiceExt,
    model::{CallToolRequestParams, ProtocolVersion},
};
use serde_json::json;

use crate::world::World;

async fn lists_searches_and_calls(lifecycle: ClientLifecycleMode) {
    let world = World::exposing(json!({ "lab.peek": "search", "lab.burn": "hidden" })).await;
    let (ours, theirs) = tokio::io::duplex(1 << 16);
    let (reader, writer) = tokio::io::split(theirs);
    let server = tokio::spawn(kitbag_server::serve_stream(world.live().await, reader, writer));
    let client = ().serve_with_lifecycle(ours, lifecycle).await.unwrap();
    let call = |name: &'static str, arguments: serde_json::Value| {
        client.call_tool(
            CallToolRequestParams::new(name).with_arguments(arguments.as_object().unwrap().clone()),
        )
    };

    let names: Vec<_> = client.list_all_tools().await.unwrap().into_iter().map(|tool| tool.name).collect();
    assert_eq!(
        names,
        ["toolbox_search", "toolbox_describe", "toolbox_call", "toolbox_call_read", "lab_echo", "lab_hold"]
    );
    let echoed = call("lab_echo", json!({ "a": 1 })).await.unwrap();
    assert_eq!(echoed.structured_content, Some(json!({ "a": 1 })));
    let found = call("toolbox_search", json!({ "query": "sample" })).await.unwrap();
    assert_eq!(found.structured_content.unwrap()["results"][0]["id"], "lab.peek");
    assert!(call("lab_burn", json!({})).await.unwrap_err().to_string().contains("no action"));

    client.cancel().await.unwrap();
    server.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_legacy_client_lists_searches_and_calls() {
    lists_searches_and_calls(ClientLifecycleMode::Initialize).await;
}

#[tokio::test]
async fn a_modern_client_lists_searches_and_calls() {
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    lists_searches_and_calls(ClientLifecycleMode::Discover { preferred_versions }).await;
}
