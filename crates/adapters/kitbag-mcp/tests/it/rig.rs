//! Starts a server as the engine does, and reads what the fixture received.

use std::{path::PathBuf, sync::Arc, time::Duration};

use kitbag_core::{
    ActionDefinition, Capture, Era, McpSource, McpTransport, Process, Result, Tool, ToolDefinition,
    ToolResult,
};
use kitbag_mcp::McpDriver;
use kitbag_ports::{Call, Launch, RunningTool, ToolDriver, ToolEvent};
use kitbag_testkit::peers::CommandLine;
use serde_json::Value;
use tempfile::TempDir;
use tokio::{sync::mpsc, task::JoinHandle};

pub(crate) const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];
/// The same eras, as the fixture's `--era` takes them.
pub(crate) const ERA_FLAGS: [&str; 2] = ["legacy", "modern"];

/// A fixture's command line, with a journal in a folder of its own.
pub(crate) struct Fixture {
    folder: TempDir,
    pub(crate) process: Process,
}

impl Fixture {
    pub(crate) fn new(era: &str, flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let journal = folder.path().join("journal");
        let args = [&["mcp", "--era", era, "--journal", journal.to_str().unwrap()], flags].concat();
        Self { process: Process::new(kitbag_testkit::fixture().to_str().unwrap(), args), folder }
    }

    pub(crate) fn listing(era: &str, tools: &str, flags: &[&str]) -> Self {
        let mut fixture = Self::new(era, flags);
        let file = fixture.path("tools.json");
        std::fs::write(&file, tools).unwrap();
        fixture.process.args.extend(["--tools".into(), file.to_str().unwrap().into()]);
        fixture
    }

    /// Wraps the fixture in a shell script, which gets the fixture's command line as `"$@"`.
    #[cfg(unix)]
    pub(crate) fn behind(mut self, script: &str) -> Self {
        let Process { command, args, .. } = self.process;
        let shell = ["-c", script, "sh", &command].map(String::from);
        self.process = Process::new("sh", shell.into_iter().chain(args));
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn source(&self) -> McpSource {
        McpSource::new(McpTransport::Stdio(self.process.clone()))
    }

    pub(crate) fn launch(&self) -> Launch {
        launch(self.source(), None)
    }

    pub(crate) async fn start(&self) -> Started {
        Started::new(self.launch()).await.unwrap()
    }

    pub(crate) fn journal(&self) -> String {
        std::fs::read_to_string(self.path("journal")).unwrap_or_default()
    }

    pub(crate) fn pids(&self) -> Vec<u32> {
        self.journal().lines().filter_map(|line| line.strip_prefix("start ")?.parse().ok()).collect()
    }

    pub(crate) fn messages(&self) -> Vec<Value> {
        self.journal().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub(crate) fn methods(&self) -> Vec<String> {
        self.messages().iter().filter_map(|it| it["method"].as_str().map(String::from)).collect()
    }

    /// Waits for a message that fits.
    pub(crate) async fn received(&self, fits: impl Fn(&Value) -> bool) -> Value {
        let find = || self.messages().into_iter().find(&fits);
        until(|| find().is_some()).await;
        find().unwrap()
    }
}

pub(crate) async fn until(holds: impl Fn() -> bool) {
    let poll = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(kitbag_contract::DEADLINE, poll).await.unwrap();
}

pub(crate) fn stdio(line: &CommandLine) -> McpSource {
    McpSource::new(McpTransport::Stdio(Process::new(line.program.to_str().unwrap(), line.args.clone())))
}

pub(crate) fn definition(source: McpSource) -> ToolDefinition {
    ToolDefinition::new("server".parse().unwrap(), source)
}

/// A launch of a server that spoke `era` when it was captured.
pub(crate) fn launch(source: McpSource, era: Option<Era>) -> Launch {
    let mut capture = Capture::default();
    capture.era = era;
    Launch::new(Arc::new(Tool::new(definition(source), era.map(|_| Arc::new(capture))).unwrap()))
}

pub(crate) fn call(name: &str, input: Value) -> Call {
    let source = McpSource::new(McpTransport::Stdio(Process::new("server", [""; 0])));
    let capture = Capture::new([ActionDefinition::new(name.parse().unwrap(), "")]);
    let tool = Tool::new(definition(source), Some(Arc::new(capture))).unwrap();
    Call::new(tool.action(name).unwrap().clone(), input.try_into().unwrap())
}

pub(crate) struct Started {
    pub(crate) running: Arc<dyn RunningTool>,
    pub(crate) events: mpsc::UnboundedReceiver<ToolEvent>,
}

impl Started {
    pub(crate) async fn new(launch: Launch) -> Result<Self> {
        Self::on(&McpDriver::new(), launch).await
    }

    pub(crate) async fn on(driver: &McpDriver, mut launch: Launch) -> Result<Self> {
        let (sender, events) = mpsc::unbounded_channel();
        launch.events = Arc::new(move |event| drop(sender.send(event)));
        Ok(Self { running: driver.start(launch).await?, events })
    }

    pub(crate) async fn call(&self, name: &str, input: Value) -> Result<ToolResult> {
        self.running.call(call(name, input)).await
    }

    pub(crate) fn spawn(&self, call: Call) -> JoinHandle<Result<ToolResult>> {
        let running = Arc::clone(&self.running);
        tokio::spawn(async move { running.call(call).await })
    }

    pub(crate) async fn capture(&self) -> Capture {
        self.running.discover().await.unwrap().capture.unwrap()
    }

    pub(crate) async fn assert_echoes(&self) {
        let result = self.call("echo", serde_json::json!({ "text": "hello" })).await.unwrap();
        assert_eq!(result.joined_text(), "hello");
    }

    /// Has the fixture write a message of its own, with these members, after its answer to a call.
    pub(crate) async fn inject(&self, members: &str) {
        let result = format!("{{}}}}\n{{\"jsonrpc\":\"2.0\",{members}");
        self.call("raw", serde_json::json!({ "result": result })).await.unwrap();
        self.assert_echoes().await;
    }
}
