//! The domain, through its public API.
#![allow(clippy::unwrap_used)]

mod catalog;
mod challenge;
mod definitions;
mod invariants;
mod json;
mod names;
mod offerings;
mod policy;
mod results;
mod search;
mod text;

use kitbag_core::{ActionDefinition, Capture, Catalog, Change, Loadout, Tool, ToolDefinition};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn parse<T: serde::de::DeserializeOwned>(value: &Value) -> T {
    serde_json::from_str(&value.to_string()).unwrap()
}

fn action(name: &str, description: &str) -> ActionDefinition {
    ActionDefinition::new(name.parse().unwrap(), description)
}

fn server(id: &str) -> ToolDefinition {
    parse(&json!({ "id": id, "source": { "type": "mcp", "command": "server" } }))
}

/// A captured MCP server with actions of these names.
fn tool(id: &str, names: &[&str]) -> Tool {
    let capture = Capture::new(names.iter().map(|name| action(name, "")));
    Tool::new(server(id), Some(capture.into())).unwrap()
}

fn catalog(tools: impl IntoIterator<Item = Tool>) -> Catalog {
    Catalog::default().commit(tools.into_iter().map(|tool| Change::PutTool(tool.into())))
}

fn granting(selectors: &[&str]) -> Loadout {
    parse(&json!({ "toolIds": selectors }))
}

/// A slow but plainly correct glob matcher, which tries every split. Patterns are checked against it.
fn glob(pattern: &[u8], text: &[u8]) -> bool {
    match pattern.split_first() {
        None => text.is_empty(),
        Some((b'*', rest)) => (0..=text.len()).any(|skipped| glob(rest, &text[skipped..])),
        Some((byte, rest)) => text.first() == Some(byte) && glob(rest, &text[1..]),
    }
}
