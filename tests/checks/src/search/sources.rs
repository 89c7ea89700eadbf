//! A set's tools, as sources that can be captured and never called.

use std::{collections::BTreeMap, fs, path::Path, sync::Arc};

use anyhow::{Context, Result};
use kitbag_core::{
    ActionDefinition, ActionId, Capture, Error, ErrorCode, JsonText, Source, ToolDefinition, ToolId,
    ToolResult, ToolboxFile,
};
use kitbag_ports::{Call, Discovery, Launch, RunningTool, ToolDriver, async_trait};
use serde::Deserialize;
use serde_json::json;

use crate::apis;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    server: String,
    name: String,
    description: Option<String>,
    input_schema: Option<JsonText>,
}

pub(super) struct Sources(BTreeMap<ToolId, (ToolDefinition, Capture)>);

struct Captured(Capture);

impl Sources {
    /// The MCP servers of a `tools.json`.
    pub(super) fn listed_in(file: &Path) -> Result<Self> {
        let mut servers = BTreeMap::<ToolId, Vec<ActionDefinition>>::new();
        for listed in serde_json::from_slice::<Vec<Listed>>(&fs::read(file)?)? {
            let mut action =
                ActionDefinition::new(listed.name.parse()?, listed.description.unwrap_or_default());
            action.input_schema = listed.input_schema;
            servers.entry(tool_id(&listed.server)?).or_default().push(action);
        }
        let source: Source = serde_json::from_value(json!({ "type": "mcp", "command": "listed" }))?;
        let tool = |(id, actions): (ToolId, _)| {
            (id.clone(), (ToolDefinition::new(id, source.clone()), Capture::new(actions)))
        };
        Ok(Self(servers.into_iter().map(tool).collect()))
    }

    /// For each tool that the `labels` name, the API document in `folder` that has the most of their actions.
    pub(super) fn imported_from(folder: &Path, labels: &[ActionId]) -> Result<Self> {
        let files = apis::documents(folder).with_context(|| format!("cannot list {}", folder.display()))?;
        let documents = files.iter().map(|file| apis::load(file)).collect::<Result<Vec<_>>>()?;
        let mut sources = BTreeMap::new();
        for id in labels.iter().map(ActionId::tool) {
            if sources.contains_key(id) {
                continue;
            }
            let labelled = |document: &&apis::Subject| {
                let has = |name| document.capture.actions.iter().any(|action| action.name.as_str() == name);
                labels.iter().filter(|label| label.tool() == id && has(label.name())).count()
            };
            let document = (documents.iter().max_by_key(labelled).filter(|best| labelled(best) > 0))
                .with_context(|| format!("no document in {} has the actions of `{id}`", folder.display()))?;
            let tool = ToolDefinition::new(id.clone(), document.tool.source.clone());
            sources.insert(id.clone(), (tool, document.capture.clone()));
        }
        Ok(Self(sources))
    }

    pub(super) fn file(&self) -> Result<ToolboxFile> {
        let tools: Vec<_> = self.0.values().map(|(tool, _)| tool).collect();
        Ok(serde_json::from_value(json!({ "tools": tools }))?)
    }
}

#[async_trait]
impl ToolDriver for Sources {
    fn handles(&self, _: &Source) -> bool {
        true
    }

    async fn start(&self, launch: Launch) -> Result<Arc<dyn RunningTool>, Error> {
        let capture = self.0.get(launch.tool.id()).map(|(_, capture)| capture.clone());
        Ok(Arc::new(Captured(capture.unwrap_or_default())))
    }
}

#[async_trait]
impl RunningTool for Captured {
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
