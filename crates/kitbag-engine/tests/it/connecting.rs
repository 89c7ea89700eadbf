//! Connecting is all or nothing, and the vault holds only what a connection names.

use futures_util::future::join_all;
use kitbag_core::{ConnectionStatus, ErrorCode, Revision};
use kitbag_ports::Credentials;
use serde_json::json;

use crate::{faults::Step, rig::*};

#[track_caller]
fn assert_only(entries: &[String], value: &str) {
    assert!(matches!(entries, [entry] if entry.contains(value)), "{entries:?}");
}

#[tokio::test]
async fn a_tool_that_lacks_its_secret_waits_untried_until_it_is_connected() {
    let rig = Rig::new();
    let outcome = rig.put(guarded("notes", json!({}))).await.unwrap();
    assert_eq!(outcome.pending[0].missing[0].name.as_str(), "TOKEN");
    assert_eq!(code(rig.call("notes.read").await), ErrorCode::Disconnected);
    assert_eq!(code(rig.connect(&id("notes"), Credentials::default()).await), ErrorCode::Disconnected);
    assert!(rig.driver.starts().is_empty());

    rig.connect(&id("notes"), token("first-secret")).await.unwrap();
    assert_eq!(rig.neighbour().token_of("notes.read").await, "first-secret");
    assert!(!rig.in_the_clear().await.contains("first-secret"));
}

#[tokio::test]
async fn a_failure_before_the_revision_leaves_the_earlier_secret_alone() {
    for step in [None, Some(Step::Lock), Some(Step::Set), Some(Step::Commit)] {
        let rig = Rig::with_token("first-secret").await;
        match step {
            Some(step) => rig.backend.fail(step),
            None => drop(rig.driver.fail_start("notes", "the token is refused")),
        }
        rig.connect(&id("notes"), token("other-secret")).await.unwrap_err();
        rig.backend.mend();

        assert_eq!(rig.revision().await.unwrap(), Revision(1), "{step:?}");
        assert_only(&rig.backend.entries().await, "first-secret");
        assert_eq!(rig.neighbour().token_of("notes.read").await, "first-secret");
    }
}

#[tokio::test]
async fn a_failed_sweep_is_a_warning_and_the_next_connect_makes_up_for_it() {
    for step in [Step::List, Step::Delete] {
        let rig = Rig::with_token("first-secret").await;
        rig.backend.fail(step);
        let outcome = rig.connect(&id("notes"), token("other-secret")).await.unwrap();
        assert!(outcome.warnings[0].message().contains("still in the vault"));
        assert_eq!(rig.token_of("notes.read").await, "other-secret");

        rig.backend.mend();
        rig.connect(&id("notes"), token("third-secret")).await.unwrap();
        assert_only(&rig.backend.entries().await, "third-secret");
    }
}

#[tokio::test]
async fn a_secret_that_no_revision_came_to_name_is_never_used_and_is_swept_later() {
    let rig = Rig::with_token("first-secret").await;
    rig.backend.fail(Step::Commit);
    rig.backend.fail(Step::Delete);
    rig.connect(&id("notes"), token("other-secret")).await.unwrap_err();
    rig.backend.mend();
    assert_eq!(rig.backend.entries().await.len(), 2);

    let next = rig.neighbour();
    assert_eq!(next.token_of("notes.read").await, "first-secret");
    next.disconnect(&id("notes")).await.unwrap();
    assert!(rig.backend.entries().await.is_empty());
}

#[tokio::test]
async fn racing_connects_leave_one_secret_and_it_is_the_one_in_use() {
    let rig = Rig::with_token("first-secret").await;
    let connect =
        async |n| rig.neighbour().connect(&id("notes"), token(&format!("secret-{n}"))).await.unwrap();
    let outcomes = join_all((0..8).map(connect)).await;
    let last = (0..8).max_by_key(|&n| outcomes[n].revision).unwrap();

    assert_eq!(rig.token_of("notes.read").await, format!("secret-{last}"));
    assert_only(&rig.backend.entries().await, &format!("secret-{last}"));
}

#[tokio::test]
async fn a_new_secret_replaces_the_running_server_of_another_process() {
    let rig = Rig::with_token("first-secret").await;
    rig.call("notes.read").await.unwrap();
    rig.neighbour().connect(&id("notes"), token("other-secret")).await.unwrap();

    assert_eq!(rig.token_of("notes.read").await, "other-secret");
    assert_eq!(token_in(&rig.driver.starts().pop().unwrap().credentials), "other-secret");
}

#[tokio::test]
async fn disconnecting_drops_the_secret_stops_the_server_and_keeps_the_schemas() {
    let rig = Rig::with_token("first-secret").await;
    rig.call("notes.read").await.unwrap();
    let before = rig.tool(&id("notes")).await.unwrap();
    rig.disconnect(&id("notes")).await.unwrap();

    assert!(rig.backend.entries().await.is_empty());
    assert!(rig.driver.running().is_empty());
    let after = rig.tool(&id("notes")).await.unwrap();
    assert_eq!(
        (after.status, after.missing.len(), after.tool),
        (ConnectionStatus::Disconnected, 1, before.tool)
    );
    assert_eq!(code(rig.enable(&id("notes")).await), ErrorCode::Disconnected);
}

#[tokio::test]
async fn two_accounts_on_one_service_are_two_tools() {
    let rig = Rig::with_token("first-secret").await;
    rig.driver.offer("notes-work", &["read"]);
    rig.add(guarded("notes-work", json!({})), token("other-secret")).await.unwrap();
    assert_eq!(rig.token_of("notes.read").await, "first-secret");

    rig.disconnect(&id("notes")).await.unwrap();
    assert_eq!(rig.token_of("notes-work.read").await, "other-secret");
}

#[tokio::test]
async fn an_unusable_value_is_refused_without_being_repeated() {
    let rig = Rig::new();
    let undeclared = token("fine").with(id("OTHER"), "marker");
    for given in [token(""), token("marker\0"), token("marker\r\nHost: x"), undeclared] {
        let error =
            rig.add(guarded("notes", json!({ "url": "http://127.0.0.1/mcp" })), given).await.unwrap_err();
        assert_eq!(error.code(), ErrorCode::InvalidInput);
        assert!(!format!("{error:?}").contains("marker"));
    }
    assert!(rig.driver.starts().is_empty());
}

#[tokio::test]
async fn a_value_from_the_host_is_looked_up_at_each_call_and_never_stored() {
    let rig = Rig::new();
    let definition = guarded("notes", json!({ "secretFrom": { "TOKEN": "team/notes" } }));
    assert_eq!(rig.put(definition.clone()).await.unwrap().pending.len(), 1);
    rig.backend.provide("team/notes", "first-secret");
    assert_eq!(rig.put(definition).await.unwrap().pending, []);

    assert_eq!(rig.token_of("notes.read").await, "first-secret");
    rig.backend.provide("team/notes", "other-secret");
    assert_eq!(rig.token_of("notes.read").await, "other-secret");
    assert!(rig.backend.entries().await.is_empty());
    assert!(!rig.in_the_clear().await.contains("-secret"));
}

#[tokio::test]
async fn a_vault_that_cannot_be_read_fails_only_the_tools_with_secrets() {
    let rig = Rig::with_token("first-secret").await.neighbour();
    rig.backend.fail(Step::Get);
    rig.put(server("mail", json!({}))).await.unwrap();

    assert_eq!(code(rig.call("notes.read").await), ErrorCode::Vault);
    rig.call("mail.read").await.unwrap();
}

#[tokio::test]
async fn a_vault_that_cannot_be_locked_does_not_prevent_a_disconnect() {
    let rig = Rig::with_token("first-secret").await;
    rig.backend.fail(Step::Lock);
    let _ = rig.disconnect(&id("notes")).await;
    assert_eq!(rig.status("notes").await, ConnectionStatus::Disconnected);
}

#[tokio::test]
async fn a_connect_that_a_disconnect_overtakes_does_not_connect_without_secrets() {
    let (rig, notes) = (Rig::with_token("first-secret").await, id("notes"));
    rig.disable(&notes).await.unwrap();
    rig.driver.hold_starts();
    let _ = tokio::join!(rig.connect(&notes, Credentials::default()), async {
        rig.driver.until(|driver| driver.starts().len() == 2).await;
        rig.neighbour().disconnect(&notes).await.unwrap();
        rig.driver.release();
    });
    assert_eq!(rig.status("notes").await, ConnectionStatus::Disconnected);
}
