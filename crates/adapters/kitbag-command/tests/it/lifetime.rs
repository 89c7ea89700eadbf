//! When a call's processes start and end.

use kitbag_core::ErrorCode;
use kitbag_testkit::{is_running, read_pids, wait_until};
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::tool::{Started, run};

fn wait_until_gone(pids: &[u32]) {
    wait_until("the tree has ended", || !pids.iter().copied().any(is_running));
}

#[tokio::test]
async fn a_grandchild_that_holds_stdout_ends_with_the_call() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pids");
    assert_eq!(run(json!({ "args": ["tree", file, "--", "exit", "0", "ok"] })).await.joined_text(), "ok");
    wait_until_gone(&read_pids(&file));
}

#[tokio::test]
async fn dropping_a_call_kills_its_tree() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pids");
    let tool = Started::new(json!({ "args": ["tree", file] }), json!({})).await;
    let pids = tokio::select! {
        result = tool.call(json!({})) => panic!("the call returned {result:?}"),
        pids = spawn_blocking(move || read_pids(&file)) => pids.unwrap(),
    };
    wait_until_gone(&pids);
    assert!(tool.running.is_running());
}

#[tokio::test]
async fn a_stop_kills_calls_in_flight_and_refuses_later_ones() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pids");
    let tool = Started::new(json!({ "args": ["tree", file] }), json!({})).await;
    let (result, ()) = tokio::join!(tool.call(json!({})), async {
        let pids = spawn_blocking(move || read_pids(&file)).await.unwrap();
        tool.running.stop().await;
        assert!(!pids.into_iter().any(is_running));
    });
    assert_eq!(result.unwrap_err().code(), ErrorCode::Uncertain);
    assert_eq!(tool.call(json!({})).await.unwrap_err().code(), ErrorCode::NotSent);
}

#[tokio::test]
async fn a_missing_program_is_a_warning_at_discovery_and_an_error_at_a_call() {
    let tool = Started::new(json!({ "command": "no-such-program" }), json!({})).await;
    let discovery = tool.running.discover().await.unwrap();
    assert!(discovery.capture.is_none());
    assert!(discovery.warnings[0].message().contains("`no-such-program` was not found"));
    assert_eq!(tool.call(json!({})).await.unwrap_err().code(), ErrorCode::StartFailed);
}
