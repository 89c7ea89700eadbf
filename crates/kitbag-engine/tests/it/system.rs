//! System tools pass the same gate, and are out of users' reach.

use std::sync::Arc;

use kitbag_contract::MemoryStore;
use kitbag_core::{ActionDefinition, ErrorCode, Revision, ToolResult};
use kitbag_engine::{SystemTool, Toolbox};
use kitbag_ports::Credentials;
use serde_json::json;

use crate::rig::*;

fn clock() -> SystemTool {
    let action = |name| ActionDefinition::new(id(name), "Tells the time");
    let strict = json!({ "type": "object", "additionalProperties": false });
    SystemTool::new(id("clock"), "A clock")
        .action(action("noon").with_input_schema(&strict), |_| async { Ok(ToolResult::text("12:00")) })
        .action(action("break"), |_| async { panic!("the spring snapped") })
}

fn rig() -> Rig {
    Rig::built(|builder| builder.system_tool(clock()))
}

#[tokio::test]
async fn users_cannot_edit_replace_or_connect_a_system_tool() {
    let (rig, clock) = (rig(), id("clock"));
    for outcome in [
        rig.put(server("clock", json!({}))).await,
        rig.add(server("clock", json!({})), Credentials::default()).await,
        rig.mirror(file([server("clock", json!({}))]), &Default::default()).await,
        rig.connect(&clock, Credentials::default()).await,
        rig.disconnect(&clock).await,
        rig.disable(&clock).await,
        rig.enable(&clock).await,
        rig.restart(&clock).await,
        rig.remove(&clock).await,
    ] {
        assert_eq!(code(outcome), ErrorCode::SystemTool);
    }
    assert_eq!(rig.revision().await.unwrap(), Revision(0));
}

#[tokio::test]
async fn a_stored_tool_of_the_same_id_does_not_take_its_place() {
    let rig = rig();
    let other = rig.neighbour();
    other.driver.offer("clock", &["noon"]);
    other.put(server("clock", json!({}))).await.unwrap();
    other.disable(&id("clock")).await.unwrap();

    assert_eq!(rig.call("clock.noon").await.unwrap().joined_text(), "12:00");
}

#[tokio::test]
async fn a_system_tool_is_granted_and_validated_like_any_other_and_never_exported() {
    let rig = rig();
    rig.grant("work", &["clock.noon"]).await;

    assert_eq!(code(rig.view_of("work").await.call(request("clock.break")).await), ErrorCode::UnknownAction);
    assert_eq!(code(rig.call_with("clock.noon", json!({ "zone": 1 })).await), ErrorCode::InvalidInput);
    assert!(rig.export(None).await.unwrap().tools.is_empty());
}

#[tokio::test]
async fn a_panic_fails_its_own_call_alone() {
    let rig = rig();
    assert_eq!(code(rig.call("clock.break").await), ErrorCode::Uncertain);
    assert_eq!(rig.call("clock.noon").await.unwrap().joined_text(), "12:00");
}

#[test]
fn two_system_tools_cannot_share_an_id() {
    let builder =
        Toolbox::builder(Arc::new(MemoryStore::default())).system_tool(clock()).system_tool(clock());
    assert_eq!(code(builder.build().map(drop)), ErrorCode::InvalidDefinition);
}
