//! Servers of the official SDKs.

use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Stdio},
    sync::Arc,
};

use kitbag_contract::RecordingCaller;
use kitbag_core::{Era, McpSource, Tool};
use kitbag_ports::Call;
use kitbag_testkit::peers::{self, CommandLine};
use serde_json::json;

use super::scripted::source;
use crate::rig::{Started, call, definition, launch};

pub(crate) struct Listening(Child, u16);

impl Listening {
    pub(crate) fn start(line: &CommandLine, port: Option<u16>) -> Self {
        let port =
            port.unwrap_or_else(|| TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
        let child =
            line.command().env("PORT", port.to_string()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let server = Self(child.unwrap(), port);
        kitbag_testkit::wait_until("the server listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://localhost:{}{path}", self.1)
    }

    pub(crate) fn source(&self) -> McpSource {
        source(&self.url("/mcp"))
    }

    /// Starts a new process on the same port, which knows no session. The wait does not block the runtime.
    async fn restart(self, line: &CommandLine) -> Self {
        let (port, line) = (self.1, line.clone());
        drop(self);
        tokio::task::spawn_blocking(move || Self::start(&line, Some(port))).await.unwrap()
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

mod needs_node {
    use super::*;

    #[tokio::test]
    #[ignore = "needs node"]
    async fn server_everything_is_called_with_progress_and_again_after_a_restart() {
        let line = peers::node_server("server-everything").arg("streamableHttp");
        let process = Listening::start(&line, None);
        let server = Started::new(launch(process.source(), None)).await.unwrap();
        let discovery = server.running.discover().await.unwrap();
        assert_eq!((discovery.capture.unwrap().era, discovery.warnings), (Some(Era::Legacy), vec![]));
        let caller = Arc::new(RecordingCaller::attended());
        let mut call = call("trigger-long-running-operation", json!({ "duration": 0.03, "steps": 3 }));
        call.caller = caller.clone();
        assert!(!server.running.call(call).await.unwrap().is_error());
        assert_eq!(caller.reports().len(), 3);

        let process = process.restart(&line).await;
        // If the restart was slow, the driver has reported the server as ended. The engine would then start it again.
        let server = match server.running.is_running() {
            true => server,
            false => Started::new(launch(process.source(), None)).await.unwrap(),
        };
        assert_eq!(server.call("echo", json!({ "message": "hi" })).await.unwrap().joined_text(), "Echo: hi");
        server.running.stop().await;
    }
}

mod needs_python {
    use super::*;

    #[tokio::test]
    #[ignore = "needs python"]
    async fn the_python_sdk_is_called_in_both_eras_with_a_marked_argument() {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/http/server.py");
        let process = Listening::start(&peers::python_server("python").arg(script), None);
        for captured in [None, Some(Era::Legacy)] {
            let server = Started::new(launch(process.source(), captured)).await.unwrap();
            let capture = server.capture().await;
            assert_eq!(capture.era, captured.or(Some(Era::Modern)));
            let tool = Tool::new(definition(process.source()), Some(Arc::new(capture))).unwrap();
            let mut call = Call::new(
                tool.action("greet").unwrap().clone(),
                json!({ "name": "Zoë" }).try_into().unwrap(),
            );
            let caller = Arc::new(RecordingCaller::attended());
            call.caller = caller.clone();
            assert_eq!(server.running.call(call).await.unwrap().joined_text(), "Hello, Zoë");
            assert_eq!(caller.reports().len(), 1);
            server.running.stop().await;
        }
    }
}
