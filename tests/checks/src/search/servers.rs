//! A set's tools, as MCP servers that can be captured and never called.

use std::{collections::BTreeMap, fs, path::Path, sync::Arc};

use anyhow::Result;
use kitbag_core::{
    ActionDefinition, Capture, Error, ErrorCode, JsonText, Source, ToolId, ToolResult, ToolboxFile,
};
use kitbag_ports::{Call, Discovery, Launch, RunningTool, ToolDriver, async_trait};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    server: String,
    name: String,
    description: Option<String>,
    input_schema: Option<JsonText>,
}

pub(super) struct Servers(BTreeMap<ToolId, Vec<ActionDefinition>>);

struct Server(Capture);

impl Servers {
    pub(super) fn read(set: &Path) -> Result<Self> {
        let mut servers = BTreeMap::<ToolId, Vec<ActionDefinition>>::new();
        for listed in serde_json::from_slice::<Vec<Listed>>(&fs::read(set.join("tools.json"))?)? {
            let mut action =
                ActionDefinition::new(listed.name.parse()?, listed.description.unwrap_or_default());
            action.input_schema = listed.input_schema;
            servers.entry(tool_id(&listed.server)?).or_default().push(action);
        }
        Ok(Self(servers))
    }

    pub(super) fn file(&self) -> Result<ToolboxFile> {
        let tool = |id| json!({ "id": id, "source": { "type": "mcp", "command": "listed" } });
        Ok(serde_json::from_value(json!({ "tools": self.0.keys().map(tool).collect::<Vec<_>>() }))?)
    }
}

#[async_trait]
impl ToolDriver for Servers {
    fn handles(&self, source: &Source) -> bool {
        source.mcp().is_some()
    }

    async fn start(&self, launch: Launch) -> Result<Arc<dyn RunningTool>, Error> {
        Ok(Arc::new(Server(Capture::new(self.0.get(launch.tool.id()).cloned().unwrap_or_default()))))
    }
}

#[async_trait]
impl RunningTool for Server {
    async fn discover(&self) -> Result<Discovery, Error> {
        Ok(Discovery::new(Some(self.0.clone()), Vec::new()))
    }

    async fn call(&self, _: Call) -> Result<ToolResult, Error> {
        Err(Error::new(ErrorCode::Unsupported, "these tools are only listed"))
    }

    fn is_running(&self) -> bool {
        true
    }

    async fn stop(&self) {}
}

/// The id that a user might give the server.
fn tool_id(server: &str) -> Result<ToolId> {
    let plain = server.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let id = plain.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    Ok(if id.is_empty() { "server" } else { &id[..id.len().min(24)] }.parse()?)
}
