//! A helper that starts a command tool with one action, and calls it.

use std::sync::Arc;

use kitbag_command::CommandDriver;
use kitbag_core::{Result, Tool, ToolResult};
use kitbag_ports::{Call, Credentials, Launch, RunningTool, ToolDriver};
use serde_json::{Value, json};

/// The value of the secret `TOKEN`.
pub(crate) const TOKEN: &str = "QQQQ-QQQQ-QQQQ";

pub(crate) struct Started {
    tool: Arc<Tool>,
    pub(crate) running: Arc<dyn RunningTool>,
}

impl Started {
    /// The program is the fixture, unless `source` names another.
    pub(crate) async fn new(mut source: Value, mut action: Value) -> Self {
        source["type"] = json!("cli");
        if source["command"].is_null() {
            source["command"] = json!(kitbag_testkit::fixture());
        }
        action["name"] = json!("run");
        let definition = json!({ "id": "test", "source": source, "actions": [action] }).to_string();
        let tool = Arc::new(Tool::new(serde_json::from_str(&definition).unwrap(), None).unwrap());
        Self { running: CommandDriver::new().start(Launch::new(tool.clone())).await.unwrap(), tool }
    }

    pub(crate) async fn call(&self, input: Value) -> Result<ToolResult> {
        let mut call = Call::new(self.tool.action("run").unwrap().clone(), input.try_into().unwrap());
        call.credentials = Credentials::default().with("TOKEN".parse().unwrap(), TOKEN).into();
        self.running.call(call).await
    }
}

/// Calls a source that needs no input.
pub(crate) async fn run(source: Value) -> ToolResult {
    Started::new(source, json!({})).await.call(json!({})).await.unwrap()
}
