//! The file in which Kitbag keeps its copies of Gemini's policies. It is written whole.

use std::path::PathBuf;

use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table};

use super::{Client, Places};

pub(super) const HEADER: &str = "# Your rules for MCP servers, repeated for the names that their tools have through Kitbag.\n\
                                 # `kitbag install gemini` writes this file anew, and `kitbag uninstall gemini` deletes it.\n";

pub(super) fn file(places: &Places) -> PathBuf {
    places.settings_folder(Client::Gemini).join("policies/kitbag.toml")
}

/// The TOML of a copy of `policy`, which is given as JSON, that applies to the `tool` of `server`.
pub(super) fn copy(policy: &str, server: &str, tool: &str) -> String {
    let members: Map<String, Value> = serde_json::from_str(policy).unwrap_or_default();
    let mut table = Table::from_iter([("mcpName", server), ("toolName", tool)]);
    for (key, value) in members.iter().filter(|(key, _)| !["mcpName", "toolName"].contains(&key.as_str())) {
        table.extend(as_toml(value).map(|value| (key, Item::Value(value))));
    }
    format!("\n[[rule]]\n{}", DocumentMut::from(table))
}

fn as_toml(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Null => return None,
        Value::String(text) => text.into(),
        Value::Bool(_) | Value::Number(_) => value.to_string().parse().ok()?,
        Value::Array(items) => items.iter().filter_map(as_toml).collect(),
        Value::Object(members) => {
            members.iter().filter_map(|(key, value)| Some((key, as_toml(value)?))).collect()
        }
    })
}
