//! The suites that every driver runs, in each era.

use std::{collections::HashSet, sync::Arc};

use kitbag_contract::{DriverHarness, Probe, ProgressHarness, async_trait};
use kitbag_core::{McpSource, McpTransport, Process, ToolDefinition};
use kitbag_mcp::McpDriver;
use kitbag_ports::ToolDriver;
use serde_json::{Value, json};

use crate::rig::{Fixture, definition};

struct Harness(Fixture);

fn harness(era: &str) -> Harness {
    Harness(Fixture::new(era, &[]))
}

#[async_trait]
impl DriverHarness for Harness {
    fn driver(&self) -> Arc<dyn ToolDriver> {
        Arc::new(McpDriver::new())
    }

    fn tool(&self) -> ToolDefinition {
        definition(self.0.source())
    }

    fn unreachable_tool(&self) -> ToolDefinition {
        let absent = self.0.path("absent");
        definition(McpSource::new(McpTransport::Stdio(Process::new(absent.to_str().unwrap(), ["mcp"]))))
    }

    fn probe(&self, probe: Probe<'_>) -> (&'static str, Value) {
        match probe {
            Probe::Echo(text) => ("echo", json!({ "text": text })),
            Probe::Fail => ("env", json!({ "name": "NOT_SET" })),
            Probe::Hang => ("hang", json!({})),
            Probe::Die => ("die", json!({})),
        }
    }

    async fn arrivals(&self) -> usize {
        self.0
            .messages()
            .iter()
            .filter(|it| matches!(it["params"]["name"].as_str(), Some("hang" | "die")))
            .count()
    }

    async fn hanging(&self) -> usize {
        if !self.0.pids().into_iter().any(kitbag_testkit::is_running) {
            return 0;
        }
        let messages = self.0.messages();
        let cancelled: HashSet<_> =
            messages.iter().filter_map(|it| it["params"]["requestId"].as_u64()).collect();
        let hangs = messages.iter().filter(|it| it["params"]["name"] == "hang");
        hangs.filter(|it| !cancelled.contains(&it["id"].as_u64().unwrap())).count()
    }
}

impl ProgressHarness for Harness {
    fn progress(&self, steps: u32) -> (&'static str, Value) {
        ("progress", json!({ "steps": steps }))
    }
}

kitbag_contract::tool_driver_contract!(legacy: harness("legacy"));
kitbag_contract::tool_driver_contract!(modern: harness("modern"));
kitbag_contract::server_driver_contract!(legacy_server: harness("legacy"));
kitbag_contract::server_driver_contract!(modern_server: harness("modern"));
kitbag_contract::progress_driver_contract!(legacy_progress: harness("legacy"));
kitbag_contract::progress_driver_contract!(modern_progress: harness("modern"));
