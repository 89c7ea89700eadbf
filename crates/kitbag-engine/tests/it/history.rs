//! History, rollback and export.

use kitbag_core::{ConnectionStatus, ErrorCode, Revision};
use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn history_names_each_edit_newest_first() {
    let rig = Rig::with_notes(json!({})).await;
    rig.grant("work", &["notes"]).await;
    rig.disable(&id("notes")).await.unwrap();
    rig.disable(&id("notes")).await.unwrap();
    let summaries = async |before, limit| -> Vec<_> {
        rig.history(before, limit).await.unwrap().into_iter().map(|info| info.summary).collect()
    };

    assert_eq!(summaries(None, 9).await, ["disable notes", "set loadout work", "apply notes"]);
    assert_eq!(summaries(Some(Revision(3)), 1).await, ["set loadout work"]);
}

#[tokio::test]
async fn a_rollback_is_a_new_revision_and_contacts_no_source() {
    let first = Rig::with_notes(json!({})).await;
    first.grant("work", &["notes.read"]).await;
    first.driver.offer("notes", &["other"]);
    let later = file([server("notes", json!({ "command": "other" })), server("mail", json!({}))]);
    first.mirror(later.with_loadout(id("play"), granting(&["mail"])), &Default::default()).await.unwrap();

    let rig = first.neighbour();
    assert_eq!(rig.rollback(Revision(2)).await.unwrap().revision, Revision(4));
    assert_eq!(rig.export(None).await.unwrap(), rig.export(Some(Revision(2))).await.unwrap());
    assert!(rig.driver.starts().is_empty());
    assert!(!rig.rollback(Revision(2)).await.unwrap().changed);
    assert_eq!(code(rig.rollback(Revision(9)).await), ErrorCode::UnknownRevision);
    rig.view_of("work").await.call(request("notes.read")).await.unwrap();
}

#[tokio::test]
async fn a_rollback_never_revives_a_disconnected_tool() {
    for is_removed in [false, true] {
        let rig = Rig::with_notes(json!({})).await;
        rig.put(server("notes", json!({ "timeoutMs": 5 }))).await.unwrap();
        rig.disconnect(&id("notes")).await.unwrap();
        if is_removed {
            rig.remove(&id("notes")).await.unwrap();
        }
        rig.rollback(Revision(1)).await.unwrap();
        assert_eq!(code(rig.call("notes.read").await), ErrorCode::Disconnected);
    }
}

#[tokio::test]
async fn a_removed_tool_comes_back_without_its_secrets() {
    let rig = Rig::with_token("first-secret").await;
    rig.remove(&id("notes")).await.unwrap();
    assert!(rig.backend.entries().await.is_empty());

    let outcome = rig.rollback(Revision(1)).await.unwrap();
    assert_eq!(outcome.pending[0].missing[0].name.as_str(), "TOKEN");
    assert_eq!(rig.status("notes").await, ConnectionStatus::Disconnected);
}

#[tokio::test]
async fn an_export_applies_elsewhere_and_asks_for_the_secrets_again() {
    let rig = Rig::with_token("first-secret").await;
    rig.grant("work", &["notes.read"]).await;
    let exported = rig.export(None).await.unwrap();

    let elsewhere = Rig::new();
    assert_eq!(elsewhere.apply(exported.clone()).await.unwrap().pending[0].tool.as_str(), "notes");
    assert_eq!(elsewhere.export(None).await.unwrap(), exported);
    assert!(elsewhere.driver.starts().is_empty());

    elsewhere.connect(&id("notes"), token("other-secret")).await.unwrap();
    assert_eq!(actions(&elsewhere.view_of("work").await), ["notes.read"]);
}
