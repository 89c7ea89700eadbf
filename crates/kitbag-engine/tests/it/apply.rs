//! A file becomes one revision, or changes nothing.

use futures_util::future::join_all;
use kitbag_core::{ConnectionStatus, ErrorCode, Limits, Revision, ToolboxFile};
use serde_json::json;

use crate::{faults::Step, rig::*};

fn both() -> ToolboxFile {
    file([server("notes", json!({})), server("mail", json!({}))])
        .with_loadout(id("work"), granting(&["notes.read", "mail"]))
}

#[tokio::test]
async fn tools_and_loadouts_arrive_as_one_revision() {
    let rig = Rig::new();
    let outcome = rig.apply(both()).await.unwrap();

    assert_eq!((outcome.revision, outcome.changed), (Revision(1), true));
    assert_eq!(actions(&rig.view_of("work").await), ["mail.read", "mail.write", "notes.read"]);
    assert!(rig.driver.running().is_empty());
}

#[tokio::test]
async fn an_unchanged_file_makes_no_revision_and_contacts_no_source() {
    let first = Rig::new();
    first.apply(both()).await.unwrap();
    let rig = first.neighbour();

    for outcome in [rig.apply(both()).await.unwrap(), rig.mirror(both(), &Default::default()).await.unwrap()]
    {
        assert_eq!((outcome.revision, outcome.changed), (Revision(1), false));
    }
    assert!(rig.driver.starts().is_empty());
}

#[tokio::test]
async fn a_fault_anywhere_in_a_file_is_placed_and_changes_nothing() {
    let rig = Rig::new();
    rig.driver.fail_start("broken", "no such program");
    for (file, code, place) in [
        (both().with_tool(server("broken", json!({}))), ErrorCode::StartFailed, "tools[2]"),
        (both().with_tool(server("mail", json!({}))), ErrorCode::InvalidDefinition, "tools[2].id"),
        (
            both().with_loadout(id("typo"), granting(&["notes.raed"])),
            ErrorCode::InvalidDefinition,
            "loadouts.typo.toolIds[0]",
        ),
    ] {
        let error = rig.apply(file).await.unwrap_err();
        assert_eq!((error.code(), error.place().to_string().as_str()), (code, place));
        assert!(error.hint().is_some());
        assert_eq!(rig.revision().await.unwrap(), Revision(0));
        assert!(rig.driver.running().is_empty());
    }
}

#[tokio::test]
async fn applying_leaves_off_what_the_user_switched_off() {
    let rig = Rig::new();
    rig.apply(both()).await.unwrap();
    rig.disable(&id("notes")).await.unwrap();
    rig.disconnect(&id("mail")).await.unwrap();

    assert!(!rig.apply(both()).await.unwrap().changed);
    assert_eq!(rig.status("notes").await, ConnectionStatus::Disabled);
    assert_eq!(rig.status("mail").await, ConnectionStatus::Disconnected);
}

#[tokio::test]
async fn mirroring_removes_what_the_file_lacks_and_applying_does_not() {
    let rig = Rig::new();
    rig.apply(both()).await.unwrap();
    let smaller = file([server("notes", json!({}))]);

    assert!(!rig.apply(smaller.clone()).await.unwrap().changed);
    assert_eq!(rig.mirror(smaller.clone(), &Default::default()).await.unwrap().revision, Revision(2));
    assert_eq!(rig.export(None).await.unwrap(), smaller);
}

#[tokio::test]
async fn mirroring_leaves_out_a_broken_tool_and_tries_it_again() {
    let rig = Rig::new();
    rig.driver.fail_start("mail", "no such program");
    let outcome = rig.mirror(both(), &Default::default()).await.unwrap();
    assert!(outcome.warnings[0].message().contains("no such program"));
    assert_eq!(actions(&rig.view_of("work").await), ["notes.read"]);
    assert!(!rig.mirror(both(), &Default::default()).await.unwrap().changed);

    rig.driver.allow_start("mail");
    rig.mirror(both(), &Default::default()).await.unwrap();
    rig.call("mail.read").await.unwrap();
}

#[tokio::test]
async fn mirroring_for_one_tool_contacts_no_other() {
    let rig = Rig::new();
    let mut options = kitbag_engine::MirrorOptions::default();
    options.only = Some(id("notes"));
    assert_eq!(rig.mirror(both(), &options).await.unwrap().warnings, []);
    assert_eq!(rig.driver.discoveries(), [id("notes")]);

    rig.mirror(both(), &Default::default()).await.unwrap();
    assert_eq!(rig.driver.discoveries(), [id("notes"), id("mail")]);
}

#[tokio::test]
async fn racing_edits_lose_nothing_and_discover_once() {
    let rig = Rig::with_notes(json!({})).await;
    join_all((0..8).map(async |n| {
        let other = rig.neighbour();
        other.add(guarded(&format!("t{n}"), json!({})), token("some-secret")).await.unwrap();
        other.grant(&format!("l{n}"), &["notes"]).await;
        assert_eq!(other.driver.starts().len(), 1);
    }))
    .await;

    let catalog = rig.catalog(None).await.unwrap();
    assert_eq!((catalog.revision(), catalog.tools().len(), catalog.loadouts().len()), (Revision(17), 9, 8));
    assert_eq!(rig.backend.entries().await.len(), 8);
}

#[tokio::test]
async fn a_clash_of_names_is_refused_whichever_tool_comes_first() {
    let bare = || server("bare", json!({ "prefix": false }));
    for (name, other) in [("notes_read", json!({})), ("read", json!({ "prefix": false }))] {
        for [first, second] in [[bare(), server("notes", other.clone())], [server("notes", other), bare()]] {
            let rig = Rig::new();
            rig.driver.offer("bare", &[name]);
            assert_eq!(code(rig.apply(file([first.clone(), second.clone()])).await), ErrorCode::NameClash);
            rig.put(first).await.unwrap();
            assert_eq!(code(rig.put(second).await), ErrorCode::NameClash);
            assert_eq!(rig.revision().await.unwrap(), Revision(1));
        }
    }
}

#[tokio::test]
async fn the_action_limit_counts_the_whole_catalog_and_a_replaced_tool_once() {
    let mut limits = Limits::default();
    limits.catalog_actions = 4;
    let rig = Rig::built(|builder| builder.limits(limits));
    rig.apply(both()).await.unwrap();
    rig.put(server("notes", json!({ "command": "other" }))).await.unwrap();

    assert_eq!(
        rig.put(command("job", json!({ "type": "object" }))).await.unwrap_err(),
        limits.too_many_actions(5)
    );
    assert_eq!(rig.revision().await.unwrap(), Revision(2));
}

#[tokio::test]
async fn a_passing_failure_while_mirroring_keeps_the_capture_and_the_users_switch() {
    let rig = Rig::new();
    let tools = file([guarded("notes", json!({ "secretFrom": { "TOKEN": "REF" } }))]);
    rig.backend.provide("REF", "first-secret");
    rig.mirror(tools.clone(), &Default::default()).await.unwrap();
    rig.disable(&id("notes")).await.unwrap();
    rig.driver.offer("notes", &["read", "write", "purge"]);
    rig.backend.fail(Step::Resolve);
    let _ = rig.mirror(tools.clone(), &Default::default()).await;
    rig.backend.mend();
    rig.mirror(tools, &Default::default()).await.unwrap();

    let report = rig.tool(&id("notes")).await.unwrap();
    assert_eq!((report.status, report.tool.actions().len()), (ConnectionStatus::Disabled, 2));
}
