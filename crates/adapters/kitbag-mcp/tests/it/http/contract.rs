//! The suites that every driver runs, in each era.
//!
//! The suite for servers that die is not among them: over HTTP a lost answer says nothing of the other calls.

use std::sync::{Arc, Mutex, atomic::Ordering::SeqCst};

use kitbag_contract::{DriverHarness, Probe, ProgressHarness, async_trait};
use kitbag_core::{Era, ToolDefinition};
use kitbag_mcp::McpDriver;
use kitbag_ports::ToolDriver;
use serde_json::{Value, json};

use super::scripted::{Scripted, is_call, source};
use crate::rig::definition;

/// Each tool gets its own server, since a scripted server knows only one session.
struct Harness(Era, Mutex<Vec<Scripted>>);

fn harness(era: Era) -> Harness {
    Harness(era, Mutex::default())
}

impl Harness {
    fn count(&self, names: &[&str]) -> usize {
        let calls: Vec<_> = self.1.lock().unwrap().iter().flat_map(|it| it.posts("tools/call")).collect();
        calls.iter().filter(|call| names.iter().any(|name| is_call(call, name))).count()
    }
}

#[async_trait]
impl DriverHarness for Harness {
    fn driver(&self) -> Arc<dyn ToolDriver> {
        Arc::new(McpDriver::new())
    }

    fn tool(&self) -> ToolDefinition {
        let server = Scripted::new(self.0);
        let tool = definition(server.source());
        self.1.lock().unwrap().push(server);
        tool
    }

    fn unreachable_tool(&self) -> ToolDefinition {
        // Nothing can listen on port 0.
        definition(source("http://127.0.0.1:0/mcp"))
    }

    fn probe(&self, probe: Probe<'_>) -> (&'static str, Value) {
        match probe {
            Probe::Echo(text) => ("echo", json!({ "text": text })),
            Probe::Fail => ("fail", json!({})),
            Probe::Hang => ("hang", json!({})),
            Probe::Die => ("die", json!({})),
        }
    }

    async fn arrivals(&self) -> usize {
        self.count(&["hang", "die"])
    }

    async fn hanging(&self) -> usize {
        let closed: usize = self.1.lock().unwrap().iter().map(|it| it.state.closed.load(SeqCst)).sum();
        self.count(&["hang"]) - closed
    }
}

impl ProgressHarness for Harness {
    fn progress(&self, steps: u32) -> (&'static str, Value) {
        ("progress", json!({ "steps": steps }))
    }
}

kitbag_contract::tool_driver_contract!(legacy: harness(Era::Legacy));
kitbag_contract::tool_driver_contract!(modern: harness(Era::Modern));
kitbag_contract::progress_driver_contract!(legacy_progress: harness(Era::Legacy));
kitbag_contract::progress_driver_contract!(modern_progress: harness(Era::Modern));
