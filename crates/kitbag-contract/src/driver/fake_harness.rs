//! The harness under which the fake driver runs the suites.

use std::sync::Arc;

use kitbag_core::{Source, ToolDefinition};
use kitbag_ports::{ToolDriver, async_trait};
use serde_json::{Value, json};

use super::{Behaviour, DriverHarness, FakeDriver, Probe, ProgressHarness};

/// Runs the driver suites on a [`FakeDriver`], or on a driver that wraps one.
pub struct FakeDriverHarness {
    fake: FakeDriver,
    driver: Arc<dyn ToolDriver>,
}

impl FakeDriverHarness {
    /// Tests the driver that `wrap` makes of a fake.
    pub fn wrapping<D: ToolDriver>(wrap: impl FnOnce(FakeDriver) -> D) -> Self {
        let fake = FakeDriver::default();
        fake.offer("probe", &["echo", "fail", "hang", "die", "progress"])
            .behave("probe.fail", Behaviour::Fail("failed on request".into()))
            .behave("probe.hang", Behaviour::Hang)
            .behave("probe.die", Behaviour::Die)
            .behave("probe.progress", Behaviour::Progress(1))
            .fail_start("absent", "the program does not exist");
        Self { driver: Arc::new(wrap(fake.clone())), fake }
    }
}

impl Default for FakeDriverHarness {
    fn default() -> Self {
        Self::wrapping(|fake| fake)
    }
}

fn server(id: &str) -> ToolDefinition {
    let definition = json!({ "id": id, "source": { "type": "mcp", "command": id } });
    serde_json::from_str(&definition.to_string()).expect("the definition is valid")
}

#[async_trait]
impl DriverHarness for FakeDriverHarness {
    fn driver(&self) -> Arc<dyn ToolDriver> {
        self.driver.clone()
    }

    fn tool(&self) -> ToolDefinition {
        server("probe")
    }

    fn unreachable_tool(&self) -> ToolDefinition {
        server("absent")
    }

    fn also_handles(&self, source: &Source) -> bool {
        self.fake.handles(source)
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
        self.fake.calls().iter().filter(|call| matches!(call.action.id().name(), "hang" | "die")).count()
    }

    async fn hanging(&self) -> usize {
        self.fake.in_flight()
    }
}

impl ProgressHarness for FakeDriverHarness {
    fn progress(&self, steps: u32) -> (&'static str, Value) {
        ("progress", json!({ "steps": steps }))
    }
}
