//! Servers that are stopped, dropped or lost.

use kitbag_core::ErrorCode;
use kitbag_ports::ToolEvent;
use kitbag_testkit::{is_running, read_pids};
use serde_json::json;

use crate::rig::{ERA_FLAGS, Fixture, Started, until};

/// A server with a grandchild that holds its output open, and the pids of both.
async fn tree(era: &str) -> (Fixture, Started, Vec<u32>) {
    let mut fixture = Fixture::new(era, &[]);
    let file = fixture.path("pids");
    fixture.process.args.splice(..0, ["tree", file.to_str().unwrap(), "--"].map(String::from));
    let server = fixture.start().await;
    (fixture, server, read_pids(&file))
}

#[tokio::test]
async fn a_stop_returns_when_the_whole_tree_is_gone() {
    let (_fixture, mut server, pids) = tree("modern").await;
    assert!(pids.iter().copied().all(is_running));
    server.running.stop().await;
    assert!(!pids.into_iter().any(is_running));
    assert!(server.events.try_recv().is_err());
}

#[tokio::test]
async fn dropping_a_server_ends_the_whole_tree() {
    let (_fixture, server, pids) = tree("legacy").await;
    drop(server);
    until(|| !pids.iter().copied().any(is_running)).await;
}

#[tokio::test]
async fn dropping_a_start_ends_the_server() {
    let fixture = Fixture::new("legacy", &["--never-answer"]);
    let start = tokio::spawn(Started::new(fixture.launch()));
    until(|| !fixture.pids().is_empty()).await;
    start.abort();
    until(|| !is_running(fixture.pids()[0])).await;
}

#[tokio::test]
async fn a_death_is_noticed_though_a_grandchild_holds_the_output() {
    for era in ERA_FLAGS {
        let (_fixture, mut server, pids) = tree(era).await;
        let error = server.call("die", json!({})).await.unwrap_err();
        assert_eq!(error.code(), ErrorCode::Uncertain);
        assert!(error.message().contains("exited with status 3"), "{error}");
        assert!(!server.running.is_running());
        assert!(matches!(server.events.try_recv(), Ok(ToolEvent::Ended(_))));
        assert_eq!(server.call("pid", json!({})).await.unwrap_err().code(), ErrorCode::NotSent);
        until(|| !pids.iter().copied().any(is_running)).await;
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_call_still_queued_when_the_server_dies_is_not_sent() {
    use crate::rig::{call, launch};

    // The script reads the handshake and one byte of the first call, and then exits.
    let script = r#"read -r a; echo "$a" | "$@"; read -r b; dd bs=1 count=1 >/dev/null 2>&1; echo full >&2"#;
    let fixture = Fixture::new("legacy", &[]).behind(script);
    let server = Started::new(launch(fixture.source(), Some(kitbag_core::Era::Legacy))).await.unwrap();
    let large = call("echo", json!({ "text": "x".repeat(4 << 20) }));
    let (begun, queued) = tokio::join!(server.running.call(large), server.call("pid", json!({})));
    let begun = begun.unwrap_err();
    assert_eq!((begun.code(), queued.unwrap_err().code()), (ErrorCode::Uncertain, ErrorCode::NotSent));
    assert!(begun.message().ends_with("its stderr: full"), "{begun}");
}
