//! When servers start and stop, and who shares them.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::future::join_all;
use kitbag_contract::{Behaviour, RecordingCaller};
use kitbag_core::ErrorCode;
use kitbag_engine::ClientHandle;
use serde_json::json;

use crate::rig::*;

async fn call_as(rig: &Rig, client: &ClientHandle) {
    let caller = RecordingCaller::default().with_client(client.id());
    rig.send(request("notes.read").with_caller(Arc::new(caller))).await.unwrap();
}

#[tokio::test]
async fn a_server_starts_at_its_first_call_and_once_for_all_who_wait() {
    let rig = Rig::with_notes(json!({})).await;
    assert!(rig.driver.running().is_empty());

    let outcomes = join_all((0..8).map(|_| rig.call("notes.read"))).await;
    assert!(outcomes.iter().all(Result::is_ok));
    assert_eq!((rig.starts(), rig.driver.calls().len()), (1, 8));
}

#[tokio::test]
async fn a_start_outlives_the_caller_who_caused_it() {
    let rig = Rig::with_notes(json!({})).await;
    rig.driver.hold_starts();
    let first = rig.spawn(request("notes.read")).await;
    rig.driver.until(|_| rig.starts() == 1).await;
    first.abort();
    assert!(first.await.unwrap_err().is_cancelled());

    rig.driver.release();
    rig.call("notes.read").await.unwrap();
    assert_eq!((rig.starts(), rig.driver.calls().len()), (1, 1));
}

#[tokio::test]
async fn a_failed_start_is_tried_again_by_the_next_call() {
    let rig = Rig::with_notes(json!({})).await;
    rig.driver.fail_start("notes", "no such program");
    assert_eq!(code(rig.call("notes.read").await), ErrorCode::StartFailed);

    rig.driver.allow_start("notes");
    rig.call("notes.read").await.unwrap();
}

#[tokio::test]
async fn a_server_that_does_not_start_holds_up_no_other_tool_and_no_edit() {
    let rig = Rig::with_notes(json!({})).await;
    rig.put(server("mail", json!({}))).await.unwrap();
    rig.call("mail.read").await.unwrap();
    rig.driver.hold_starts();
    let stuck = rig.spawn(request("notes.read")).await;
    rig.driver.until(|_| rig.starts() == 2).await;

    rig.call("mail.read").await.unwrap();
    rig.disable(&id("notes")).await.unwrap();
    assert_eq!(code(stuck.await.unwrap()), ErrorCode::Disabled);
    assert_eq!(rig.driver.running(), [id("mail")]);
}

#[tokio::test]
async fn a_call_whose_server_dies_is_uncertain_and_the_next_gets_a_new_server() {
    let rig = Rig::with_notes(json!({})).await;
    rig.driver.behave("notes.write", Behaviour::Die);
    assert_eq!(code(rig.call("notes.write").await), ErrorCode::Uncertain);
    assert_eq!((rig.starts(), rig.driver.calls().len()), (1, 1));

    rig.call("notes.read").await.unwrap();
    assert_eq!(rig.starts(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_server_is_idle_only_from_the_end_of_its_last_call() {
    let rig = Rig::with_notes(json!({ "idleTimeoutMs": 5000 })).await;
    let call = rig.hang().await;
    pass(30).await;
    rig.driver.release();
    call.await.unwrap().unwrap();

    pass(4).await;
    assert_eq!(rig.driver.running().len(), 1);
    pass(2).await;
    assert!(rig.driver.running().is_empty());
    rig.call("notes.read").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn only_a_connected_client_keeps_its_server_past_ten_minutes() {
    let rig = Rig::with_notes(json!({})).await;
    let client = rig.client();
    call_as(&rig, &client).await;
    rig.call("notes.read").await.unwrap();

    pass(599).await;
    assert_eq!(rig.driver.running().len(), 2);
    pass(2).await;
    assert_eq!(rig.driver.running().len(), 1);
    call_as(&rig, &client).await;
    assert_eq!(rig.starts(), 2);
}

#[tokio::test]
async fn closing_a_client_stops_its_own_server_and_not_a_shared_one() {
    for (sharing, started) in [("client", 2), ("shared", 1)] {
        let rig = Rig::with_notes(json!({ "sharing": sharing })).await;
        let (one, other) = (rig.client(), rig.client());
        call_as(&rig, &one).await;
        call_as(&rig, &other).await;

        one.close().await;
        assert_eq!(rig.driver.running().len(), 1, "{sharing}");
        call_as(&rig, &other).await;
        assert_eq!(rig.starts(), started, "{sharing}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_restart_lets_calls_in_flight_finish_on_the_old_server() {
    let rig = Rig::with_notes(json!({})).await;
    let call = rig.hang().await;
    rig.neighbour().restart(&id("notes")).await.unwrap();
    rig.call("notes.read").await.unwrap();
    pass(1).await;
    assert_eq!(rig.driver.running().len(), 2);

    rig.driver.release();
    call.await.unwrap().unwrap();
    pass(1).await;
    assert_eq!(rig.driver.running().len(), 1);
}

#[tokio::test]
async fn a_server_outlives_a_new_timeout_and_not_a_new_command() {
    let rig = Rig::with_notes(json!({})).await;
    rig.call("notes.read").await.unwrap();
    rig.put(server("notes", json!({ "timeoutMs": 9000 }))).await.unwrap();
    rig.call("notes.read").await.unwrap();
    assert_eq!(rig.starts(), 1);

    rig.put(server("notes", json!({ "command": "other" }))).await.unwrap();
    assert!(rig.driver.running().is_empty());
}

#[tokio::test]
async fn shutting_down_or_dropping_a_toolbox_ends_its_servers() {
    let rig = Rig::with_notes(json!({})).await;
    rig.call("notes.read").await.unwrap();
    rig.shutdown().await;
    assert!(rig.driver.running().is_empty());

    rig.call("notes.read").await.unwrap();
    let driver = rig.driver.clone();
    drop(rig);
    assert!(driver.running().is_empty());
}

#[tokio::test]
async fn the_hosts_environment_reaches_each_start_and_is_not_stored() {
    let rig = Rig::built(|builder| builder.extra_env(|tool| [("FOR".into(), format!("only-{tool}"))].into()));
    rig.put(server("notes", json!({}))).await.unwrap();
    rig.call("notes.read").await.unwrap();

    let given: Vec<_> = rig.driver.starts().into_iter().map(|launch| launch.extra_env).collect();
    assert_eq!(given, vec![BTreeMap::from([("FOR".to_owned(), "only-notes".to_owned())]); 2]);
    assert!(!rig.in_the_clear().await.contains("only-notes"));
}

#[tokio::test(start_paused = true)]
async fn a_new_idle_timeout_applies_to_the_running_server() {
    let rig = Rig::with_notes(json!({})).await;
    rig.call("notes.read").await.unwrap();
    rig.put(server("notes", json!({ "idleTimeoutMs": 1000 }))).await.unwrap();
    rig.call("notes.read").await.unwrap();
    pass(5).await;
    assert!(rig.driver.running().is_empty());
}
