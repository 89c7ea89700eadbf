//! Records for the store suites to keep.

use std::sync::Arc;

use kitbag_core::{
    ActionDefinition, Capture, Change, Connection, ConnectionStatus, Digest, Era, Exposure, JsonText,
    Loadout, Tool,
};
use serde_json::json;

use crate::run::id;

/// A schema whose key order and numbers would change if a store parsed and printed it.
const SCHEMA: &str =
    r#"{"type":"object","properties":{"z":{"maximum":123456789012345678901234567890},"a":{"const":1.10}}}"#;

/// An MCP tool with a capture. `version` makes one put of the tool differ from another.
pub(super) fn tool(name: &str, version: usize) -> Arc<Tool> {
    let source = json!({ "type": "mcp", "command": "server", "prefix": version.is_multiple_of(2) });
    let definition = json!({ "id": name, "description": format!("v{version} é \0 🧰"), "source": source });
    let mut capture = Capture::new((0..=version % 3).map(|number| {
        let mut action = ActionDefinition::new(id(&format!("action{number}")), "Acts");
        action.input_schema = Some(JsonText::parse(SCHEMA).expect("the schema is JSON"));
        action
    }));
    capture.era = Some(Era::Legacy);
    let definition = serde_json::from_str(&definition.to_string()).expect("the definition is valid");
    Arc::new(Tool::new(definition, Some(Arc::new(capture))).expect("the tool is valid"))
}

pub(super) fn put_tool(name: &str, version: usize) -> Change {
    Change::PutTool(tool(name, version))
}

pub(super) fn put_connection(name: &str, version: usize) -> Change {
    let mut connection = Connection::new(ConnectionStatus::Disabled);
    connection.credential = Some(id(&format!("secret/{version}")));
    connection.destination = Some(Digest::of([name]));
    connection.search_path = Some("/usr/bin:/opt/é".into());
    Change::PutConnection(id(name), connection)
}

pub(super) fn put_loadout(name: &str, version: usize) -> Change {
    let loadout = Loadout::default()
        .grant(id(&format!("tool{version}")))
        .expose(id("zip.pack"), Exposure::Hidden)
        .expose(id("git"), Exposure::Search);
    Change::PutLoadout(id(name), Arc::new(loadout))
}
