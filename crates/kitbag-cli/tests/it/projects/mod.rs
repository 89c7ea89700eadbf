//! A project's `kitbag.toml`, its trust and its lock.

mod layering;
mod locking;
mod trusting;

use serde_json::{Value, json};

use crate::support::{User, fixture, text};

/// Sets what the user's [`server`] lists, spaced as Python writes JSON.
fn offer(user: &User, actions: &[&str]) {
    let schema = r#"{"type": "object", "properties": {"caf\u00e9": {"type": "string"}}}"#;
    let entry =
        |name| format!(r#"{{"name": "{name}", "description": "Does {name}", "inputSchema": {schema}}}"#);
    let entries: Vec<_> = actions.iter().map(entry).collect();
    std::fs::write(user.path("tools.json"), format!("[{}]", entries.join(", "))).unwrap();
}

fn server(user: &User, id: &str, actions: &[&str]) -> Value {
    offer(user, actions);
    let [tools, journal] = ["tools.json", "journal"].map(|name| text(&user.path(name)));
    let args = ["mcp", "--tools", &tools, "--journal", &journal];
    json!({ "id": id, "source": { "type": "mcp", "command": fixture(), "args": args } })
}
