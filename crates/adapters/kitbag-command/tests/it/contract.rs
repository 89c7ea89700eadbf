//! Runs the contract suite that every driver has to pass.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use kitbag_command::CommandDriver;
use kitbag_contract::{DriverHarness, Probe};
use kitbag_core::ToolDefinition;
use kitbag_ports::{ToolDriver, async_trait};
use kitbag_testkit::{fixture, is_running, read_pids};
use serde_json::{Value, json};
use tempfile::TempDir;

kitbag_contract::tool_driver_contract!(Harness::new());

/// Each call that hangs or dies writes a pid file of its own.
struct Harness {
    folder: TempDir,
    files: AtomicUsize,
}

impl Harness {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), files: AtomicUsize::new(0) }
    }

    fn file(&self, number: usize) -> PathBuf {
        self.folder.path().join(number.to_string())
    }

    fn written(&self) -> impl Iterator<Item = PathBuf> {
        (0..self.files.load(Ordering::SeqCst)).map(|number| self.file(number)).filter(|file| file.exists())
    }
}

fn definition(command: &Path) -> ToolDefinition {
    let action = |name, args: &[&str]| json!({ "name": name, "inputSchema": { "properties": { "text": {} } }, "target": { "args": args } });
    let actions = [
        action("echo", &["exit", "0", "{text}"]),
        action("fail", &["exit", "1"]),
        action("hang", &["hang", "{text}"]),
        action("die", &["tree", "{text}", "--", "exit", "3"]),
    ];
    let tool = json!({ "id": "probe", "source": { "type": "cli", "command": command }, "actions": actions });
    serde_json::from_str(&tool.to_string()).unwrap()
}

#[async_trait]
impl DriverHarness for Harness {
    fn driver(&self) -> Arc<dyn ToolDriver> {
        Arc::new(CommandDriver::new())
    }

    fn tool(&self) -> ToolDefinition {
        definition(fixture())
    }

    fn unreachable_tool(&self) -> ToolDefinition {
        definition(&self.folder.path().join("absent"))
    }

    fn probe(&self, probe: Probe<'_>) -> (&'static str, Value) {
        let new_file = || json!({ "text": self.file(self.files.fetch_add(1, Ordering::SeqCst)) });
        match probe {
            Probe::Echo(text) => ("echo", json!({ "text": text })),
            Probe::Fail => ("fail", json!({})),
            Probe::Hang => ("hang", new_file()),
            Probe::Die => ("die", new_file()),
        }
    }

    async fn arrivals(&self) -> usize {
        self.written().count()
    }

    async fn hanging(&self) -> usize {
        self.written().filter(|file| read_pids(file).into_iter().any(is_running)).count()
    }
}
