//! Views are frozen, and cost nothing to list and search.

use kitbag_core::{ErrorCode, Exposure, Input, Revision};
use kitbag_engine::{CallRequest, ViewRequest};
use kitbag_ports::Credentials;
use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn a_view_keeps_the_schema_that_it_was_prepared_with() {
    let rig = Rig::new();
    rig.put(command("job", json!({ "type": "object" }))).await.unwrap();
    let old = rig.view().await;
    rig.put(command("job", json!({ "type": "object", "required": ["path"] }))).await.unwrap();

    assert_eq!(code(rig.call("job.run").await), ErrorCode::InvalidInput);
    old.call(request("job.run")).await.unwrap();
}

#[tokio::test]
async fn a_view_gains_nothing_from_a_wider_loadout_or_a_new_tool() {
    let rig = Rig::with_notes(json!({})).await;
    rig.grant("work", &["notes.read"]).await;
    let (named, all) = (rig.view_of("work").await, rig.view().await);
    rig.put(server("mail", json!({}))).await.unwrap();
    rig.grant("work", &["notes", "mail"]).await;

    assert_eq!(actions(&named), ["notes.read"]);
    assert_eq!(code(named.call(request("notes.write")).await), ErrorCode::UnknownAction);
    assert_eq!(code(all.call(request("mail.read")).await), ErrorCode::UnknownAction);
    rig.view_of("work").await.call(request("mail.read")).await.unwrap();
}

#[tokio::test]
async fn a_view_is_prepared_at_an_exact_revision() {
    let rig = Rig::with_notes(json!({})).await;
    rig.put(server("mail", json!({}))).await.unwrap();
    let at = |revision| rig.prepare(ViewRequest::default().at(Revision(revision)));

    assert!(at(0).await.unwrap().is_empty());
    let first = at(1).await.unwrap();
    assert_eq!((first.revision(), actions(&first)), (Revision(1), vec!["notes.read", "notes.write"]));
    assert_eq!(code(at(3).await), ErrorCode::UnknownRevision);
}

#[tokio::test]
async fn hidden_ungranted_and_unknown_actions_get_one_answer() {
    let rig = Rig::with_notes(json!({})).await;
    let hiding = granting(&["notes"]).expose(id("notes.write"), Exposure::Hidden);
    let hidden = rig.prepare(ViewRequest::given(hiding)).await.unwrap();
    let ungranted = rig.prepare(ViewRequest::given(granting(&["notes.read"]))).await.unwrap();
    let other = Rig::new();
    other.driver.offer("notes", &["read"]);
    other.put(server("notes", json!({}))).await.unwrap();

    let unknown = other.call("notes.write").await.unwrap_err();
    assert_eq!(hidden.call(request("notes.write")).await.unwrap_err(), unknown);
    assert_eq!(ungranted.call(request("notes.write")).await.unwrap_err(), unknown);
    assert_eq!(rig.starts(), 0);
}

#[tokio::test]
async fn a_searchable_action_is_called_by_its_id_and_not_as_a_listed_one() {
    let rig = Rig::with_notes(json!({})).await;
    let loadout = granting(&["notes"]).expose(id("notes.write"), Exposure::Search);
    let view = rig.prepare(ViewRequest::given(loadout)).await.unwrap();
    let listed = |name: &str| view.call(CallRequest::listed(name, Input::default()));

    listed("notes_read").await.unwrap();
    assert_eq!(code(listed("notes_write").await), ErrorCode::UnknownAction);
    view.call(request("notes.write")).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_live_view_follows_another_process() {
    let rig = Rig::with_notes(json!({})).await;
    rig.grant("work", &["notes.read"]).await;
    let (live, other) = (rig.follow(Some(id("work"))).await.unwrap(), rig.neighbour());
    let first = live.current().await.unwrap();

    let (second, ()) = tokio::join!(live.changed(first.revision()), other.grant("work", &["notes"]));
    assert_eq!(actions(&first), ["notes.read"]);
    assert_eq!(actions(&second), ["notes.read", "notes.write"]);

    other.remove_loadout(&id("work")).await.unwrap();
    assert!(live.current().await.unwrap().is_empty());
    assert_eq!(code(live.call(request("notes.read")).await), ErrorCode::UnknownAction);
    other.grant("work", &["notes.write"]).await;
    live.call(request("notes.write")).await.unwrap();
}

#[tokio::test]
async fn what_a_server_adds_after_its_capture_is_not_granted() {
    let rig = Rig::with_notes(json!({})).await;
    let notes = id("notes");
    rig.call("notes.read").await.unwrap();
    rig.driver.offer("notes", &["read", "write", "purge"]).change("notes");

    rig.restart(&notes).await.unwrap();
    rig.put(server("notes", json!({ "timeoutMs": 5 }))).await.unwrap();
    rig.disconnect(&notes).await.unwrap();
    rig.connect(&notes, Credentials::default()).await.unwrap();

    assert_eq!(actions(&rig.view().await), ["notes.read", "notes.write"]);
    assert_eq!(code(rig.call("notes.purge").await), ErrorCode::UnknownAction);
}

#[tokio::test]
async fn listing_and_searching_start_nothing_and_read_no_secret() {
    let first = Rig::with_token("first-secret").await;
    first.backend.provide("MAIL", "mail-secret");
    first.put(guarded("mail", json!({ "secretFrom": { "TOKEN": "MAIL" } }))).await.unwrap();
    first.backend.take_steps();

    let rig = first.neighbour();
    let view = rig.follow(None).await.unwrap().current().await.unwrap();
    assert_eq!(view.actions().len(), 4);
    assert_eq!(view.search("write", 5).await.len(), 2);
    rig.export(None).await.unwrap();

    assert!(rig.driver.starts().is_empty());
    assert_eq!(rig.backend.take_steps(), []);
}
