//! The reference servers.

use kitbag_core::Era;
use kitbag_testkit::peers::{self, CommandLine};
use serde_json::json;

use crate::rig::{Started, launch, stdio};

async fn start(line: CommandLine, era: Option<Era>) -> Started {
    Started::new(launch(stdio(&line), era)).await.unwrap()
}

mod needs_node {
    use std::sync::Arc;

    use kitbag_contract::RecordingCaller;

    use super::*;
    use crate::rig::call;

    #[tokio::test]
    #[ignore = "needs node"]
    async fn server_everything_is_captured_and_called_with_progress() {
        let server = start(peers::node_server("server-everything"), None).await;
        let discovery = server.running.discover().await.unwrap();
        let capture = discovery.capture.unwrap();
        assert_eq!((capture.era, discovery.warnings), (Some(Era::Legacy), vec![]));
        assert!(capture.description.contains("Everything") && !capture.instructions.is_empty());
        assert!(capture.actions.iter().any(|action| action.output_schema.is_some()));
        assert_eq!(server.call("echo", json!({ "message": "hi" })).await.unwrap().joined_text(), "Echo: hi");

        let caller = Arc::new(RecordingCaller::attended());
        let mut call = call("trigger-long-running-operation", json!({ "duration": 0.03, "steps": 3 }));
        call.caller = caller.clone();
        assert!(!server.running.call(call).await.unwrap().is_error());
        assert_eq!(caller.reports().iter().map(|it| it.done).collect::<Vec<_>>(), [1.0, 2.0, 3.0]);
        server.running.stop().await;
    }
}

mod needs_python {
    use kitbag_core::Effect;
    use kitbag_testkit::GitRepository;

    use super::*;

    #[tokio::test]
    #[ignore = "needs python"]
    async fn mcp_server_git_is_captured_and_called_whatever_era_is_expected() {
        let repository = GitRepository::new();
        for captured in [None, Some(Era::Modern), Some(Era::Legacy)] {
            let server = start(peers::python_server("mcp-server-git"), captured).await;
            let capture = server.capture().await;
            assert_eq!(capture.era, captured.or(Some(Era::Modern)));
            let log = capture.actions.iter().find(|action| action.name.as_str() == "git_log").unwrap();
            assert_eq!(log.effect, Some(Effect::Read));
            let result = server.call("git_log", json!({ "repo_path": repository.path() })).await.unwrap();
            assert!(result.joined_text().contains("Add a greeting"), "{result:?}");
            server.running.stop().await;
        }
    }

    #[cfg(unix)]
    #[tokio::test]
    #[ignore = "needs python"]
    async fn mcp_server_time_works_when_it_starts_after_both_openings_were_sent() {
        let script = r#"read -r a; read -r b; { echo "$a"; echo "$b"; cat; } | "$0""#;
        let shell = CommandLine { program: "sh".into(), args: vec!["-c".into(), script.into()] };
        let server = start(shell.arg(peers::python_program("mcp-server-time")), None).await;
        let result = server.call("get_current_time", json!({ "timezone": "Asia/Tokyo" })).await.unwrap();
        assert!(result.joined_text().contains("+09:00"), "{result:?}");
        assert_eq!(server.capture().await.era, Some(Era::Modern));
    }
}
