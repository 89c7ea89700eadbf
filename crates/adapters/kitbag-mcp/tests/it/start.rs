//! Starting a server, and finding its era.

use std::{sync::Arc, time::Duration};

use kitbag_contract::MemoryLogger;
use kitbag_core::{Era, ErrorCode};
use kitbag_ports::Credentials;
use serde_json::json;

use crate::rig::{ERA_FLAGS, Fixture, Started, launch};

async fn era_found(fixture: &Fixture, captured: Option<Era>) -> Era {
    let server = Started::new(launch(fixture.source(), captured)).await.unwrap();
    server.assert_echoes().await;
    server.capture().await.era.unwrap()
}

#[tokio::test]
async fn the_era_is_found_in_one_start_whatever_was_captured() {
    for (flag, era) in [("legacy", Era::Legacy), ("modern", Era::Modern)] {
        for captured in [None, Some(Era::Legacy), Some(Era::Modern)] {
            let fixture = Fixture::new(flag, &[]);
            assert_eq!(era_found(&fixture, captured).await, era);
            assert_eq!(fixture.pids().len(), 1);
        }
    }
}

#[tokio::test]
async fn with_a_captured_era_the_other_eras_handshake_is_not_tried() {
    for (flag, era, other) in
        [("legacy", Era::Legacy, "server/discover"), ("modern", Era::Modern, "initialize")]
    {
        let fixture = Fixture::new(flag, &[]);
        era_found(&fixture, Some(era)).await;
        assert!(!fixture.methods().contains(&other.into()), "{:?}", fixture.methods());
    }
}

#[tokio::test]
async fn a_server_that_ignores_the_probe_is_initialized_and_the_probe_is_not_cancelled() {
    let fixture = Fixture::new("silent-legacy", &[]);
    assert_eq!(era_found(&fixture, None).await, Era::Legacy);
    assert_eq!(
        fixture.methods()[..4],
        ["server/discover", "initialize", "notifications/initialized", "tools/call"]
    );
}

#[cfg(unix)]
#[tokio::test]
async fn a_server_that_exits_on_the_probe_is_started_again() {
    let script = r#"read -r a; case $a in *server/discover*) exit 1;; esac; { echo "$a"; cat; } | "$@""#;
    assert_eq!(era_found(&Fixture::new("legacy", &[]).behind(script), None).await, Era::Legacy);
}

#[cfg(unix)]
#[tokio::test]
async fn a_server_that_starts_after_both_openings_were_sent_keeps_its_era() {
    let script = r#"read -r a; read -r b; { echo "$a"; echo "$b"; cat; } | "$@""#;
    for (flag, era) in [("legacy", Era::Legacy), ("modern", Era::Modern)] {
        assert_eq!(era_found(&Fixture::new(flag, &[]).behind(script), None).await, era);
    }
}

#[tokio::test]
async fn a_server_that_never_answers_is_ended_and_the_error_names_the_setting() {
    let fixture = Fixture::new("legacy", &["--never-answer"]);
    let mut source = fixture.source();
    source.start_timeout = Duration::from_millis(300);
    let error = Started::new(launch(source, None)).await.err().unwrap();
    assert_eq!(error.code(), ErrorCode::StartFailed);
    assert!(error.message().contains("startTimeoutMs, 300 ms"), "{error}");
    assert!(!fixture.pids().into_iter().any(kitbag_testkit::is_running));
}

#[tokio::test]
async fn a_server_that_exits_at_start_is_reported_with_its_status_and_stderr() {
    let mut fixture = Fixture::new("legacy", &[]);
    fixture.process.args = ["exit", "7", "", "no such database"].map(String::from).into();
    let error = Started::new(fixture.launch()).await.err().unwrap();
    assert_eq!(error.code(), ErrorCode::StartFailed);
    assert_eq!(
        error.message(),
        "the MCP handshake failed: the server exited with status 7; its stderr: no such database"
    );
}

#[tokio::test]
async fn a_flood_on_stderr_blocks_nothing_and_is_cut_in_errors() {
    let server = Fixture::new("legacy", &["--stderr-bytes", "262144"]).start().await;
    server.assert_echoes().await;
    assert!(server.call("die", json!({})).await.unwrap_err().message().len() < 5000);
}

#[tokio::test]
async fn noise_on_stdout_is_skipped_and_logged() {
    for era in ERA_FLAGS {
        let (fixture, logger) = (Fixture::new(era, &["--banner"]), MemoryLogger::default());
        let mut launch = fixture.launch();
        launch.logger = Arc::new(logger.clone());
        Started::new(launch).await.unwrap().assert_echoes().await;
        assert!(logger.records().iter().any(|record| record.message.contains("not a message")));
    }
}

#[tokio::test]
async fn secrets_and_extra_variables_reach_the_server_and_not_the_log() {
    let (mut fixture, logger) = (Fixture::new("legacy", &[]), MemoryLogger::default());
    fixture.process.secret_env.push("TOKEN".parse().unwrap());
    let mut launch = fixture.launch();
    launch.credentials = Arc::new(Credentials::default().with("TOKEN".parse().unwrap(), "marker"));
    launch.extra_env.insert("EXTRA".into(), "more".into());
    launch.logger = Arc::new(logger.clone());
    let server = Started::new(launch).await.unwrap();
    for (name, value) in [("TOKEN", "marker"), ("EXTRA", "more")] {
        assert_eq!(server.call("env", json!({ "name": name })).await.unwrap().joined_text(), value);
    }
    server.inject("noise with the marker").await;
    let log = format!("{:?}", logger.records());
    assert!(log.contains("not a message") && !log.contains("marker"), "{log}");
}
