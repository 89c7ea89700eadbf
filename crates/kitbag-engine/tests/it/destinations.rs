//! A secret goes only where it was given for.

use kitbag_core::{Change, ConnectionStatus, ErrorCode, Revision};
use kitbag_ports::{Commit, Credentials, Timestamp};
use serde_json::{Value, json};

use crate::rig::*;

const URL: &str = "http://127.0.0.1:8001/mcp";

async fn edited(before: Value, after: Value) -> Rig {
    let rig = Rig::new();
    rig.add(guarded("notes", before), token("first-secret")).await.unwrap();
    rig.put(guarded("notes", after)).await.unwrap();
    rig
}

/// A tool that was moved to another program, and given another secret for it.
async fn moved() -> Rig {
    let rig = Rig::with_token("first-secret").await;
    rig.add(guarded("notes", json!({ "command": "other" })), token("other-secret")).await.unwrap();
    rig.neighbour()
}

#[tokio::test]
async fn a_new_destination_needs_the_secret_again() {
    for (before, after) in [
        (json!({}), json!({ "command": "other" })),
        (json!({}), json!({ "args": ["--verbose"] })),
        (json!({}), json!({ "cwd": "/elsewhere" })),
        (json!({}), json!({ "env": { "PROXY": "on" } })),
        (json!({}), json!({ "url": URL })),
        (json!({ "url": URL }), json!({ "url": "http://127.0.0.1:8002/mcp" })),
        (json!({ "url": URL }), json!({ "url": "http://localhost:8001/mcp" })),
        (json!({ "url": URL }), json!({ "url": "https://127.0.0.1:8001/mcp" })),
    ] {
        let rig = edited(before, after.clone()).await;
        assert_eq!(code(rig.call("notes.read").await), ErrorCode::Disconnected, "{after}");
        assert_eq!(code(rig.connect(&id("notes"), Credentials::default()).await), ErrorCode::Disconnected);
        assert_eq!(rig.driver.starts().len(), 1, "{after}");
        assert_eq!(rig.backend.entries().await.len(), 1, "the secret is kept for undoing {after}");
    }
}

#[tokio::test]
async fn a_new_timeout_or_path_keeps_the_secret() {
    for (before, after) in [
        (json!({}), json!({ "timeoutMs": 5000, "sharing": "shared", "deny": ["write"] })),
        (json!({ "url": URL }), json!({ "url": "http://127.0.0.1:8001/v2/mcp" })),
    ] {
        assert_eq!(edited(before, after).await.token_of("notes.read").await, "first-secret");
    }
}

#[tokio::test]
async fn a_disabled_tool_does_not_carry_its_secret_to_a_new_destination() {
    let rig = Rig::with_token("first-secret").await;
    rig.disable(&id("notes")).await.unwrap();
    rig.put(guarded("notes", json!({ "command": "other" }))).await.unwrap();

    assert_eq!(code(rig.enable(&id("notes")).await), ErrorCode::Disconnected);
    assert_eq!(rig.driver.starts().len(), 1);
}

#[tokio::test]
async fn an_old_view_never_gets_the_secret_of_a_new_destination() {
    let rig = moved().await;
    let old = rig.prepare(kitbag_engine::ViewRequest::default().at(Revision(1))).await.unwrap();
    assert_eq!(rig.token_of("notes.read").await, "other-secret");

    assert_eq!(code(old.call(request("notes.read")).await), ErrorCode::Disconnected);
    assert_eq!((rig.starts(), rig.driver.calls().len()), (1, 1));
}

#[tokio::test]
async fn a_rollback_to_another_destination_runs_with_the_secret_that_was_given_for_it() {
    let rig = moved().await;
    rig.rollback(Revision(1)).await.unwrap();

    assert_eq!(rig.token_of("notes.read").await, "first-secret");
    rig.rollback(Revision(2)).await.unwrap();
    assert_eq!(rig.token_of("notes.read").await, "other-secret");
}

#[tokio::test]
async fn a_retired_secret_whose_time_is_up_does_not_come_back_and_goes_with_the_next_edit() {
    let (rig, notes) = (moved().await, id("notes"));
    let mut connection = rig.catalog(None).await.unwrap().connections()[&notes].clone();
    let days_left = (connection.retired[0].expires_at - Timestamp::now().as_second()) as f64 / 86_400.0;
    assert_eq!(days_left.round(), 30.0);
    connection.retired[0].expires_at = 1;
    let aged = Commit::new(Revision(2), "age", vec![Change::PutConnection(notes, connection)]);
    rig.store().commit(rig.owner(), aged).await.unwrap();

    rig.grant("unrelated", &["notes"]).await;
    assert_eq!(rig.backend.entries().await.len(), 1);
    rig.rollback(Revision(1)).await.unwrap();
    assert_eq!(rig.status("notes").await, ConnectionStatus::Disconnected);
}

#[tokio::test]
async fn a_rollback_to_the_same_destination_keeps_the_newest_secret() {
    let rig = edited(json!({}), json!({ "timeoutMs": 5000 })).await;
    rig.connect(&id("notes"), token("other-secret")).await.unwrap();
    rig.rollback(Revision(1)).await.unwrap();

    assert_eq!(rig.token_of("notes.read").await, "other-secret");
}

#[tokio::test]
async fn a_tool_that_is_moved_while_it_connects_does_not_get_the_secret() {
    let (rig, notes) = (Rig::new(), id("notes"));
    rig.put(guarded("notes", json!({}))).await.unwrap();
    rig.driver.hold_starts();

    let (outcome, ()) = tokio::join!(rig.connect(&notes, token("first-secret")), async {
        rig.driver.until(|driver| driver.starts().len() == 1).await;
        rig.neighbour().put(guarded("notes", json!({ "command": "other" }))).await.unwrap();
        rig.driver.release();
    });
    assert_eq!(code(outcome), ErrorCode::Conflict);
    assert!(rig.backend.entries().await.is_empty());
}
