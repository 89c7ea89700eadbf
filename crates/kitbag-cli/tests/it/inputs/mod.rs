//! What a call may carry: pins, argument names, paths and encodings.

mod changes;
mod edits;
mod effects;
mod encodings;
mod generated_pins;
mod graphql;
mod habits;
mod names;
mod needs_node;
#[cfg(unix)]
mod paths;
mod pins;
mod unknown_arguments;

use serde_json::{Value, json};

use crate::support::{Ran, User, text};

/// An action that takes any value for each of these arguments, and no others.
fn action(name: &str, arguments: &[&str], target: Value) -> Value {
    let properties: Value = arguments.iter().map(|name| (*name, json!({}))).collect();
    json!({ "name": name, "inputSchema": { "type": "object", "properties": properties }, "target": target })
}

fn call(user: &User, action: &str, input: &Value, flags: &[&str]) -> Ran {
    user.run(&[&["call", action, "--input", &input.to_string()], flags].concat())
}

/// Connects the fixture's MCP server as `srv`, listing `tools`.
fn add_server(user: &User, tools: &Value) {
    let [listing, journal] = [user.write("tools.json", tools.to_string()), text(&user.path("journal"))];
    user.add_fixture("srv", &["--tools", &listing, "--journal", &journal]);
}

/// The arguments of each call that `srv` has received.
fn server_calls(user: &User) -> Vec<Value> {
    let journal = std::fs::read_to_string(user.path("journal")).unwrap();
    let messages = journal.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    messages.filter(|it| it["method"] == "tools/call").map(|it| it["params"]["arguments"].clone()).collect()
}

/// Makes a project of one tool, and lets `age` turn its locked actions into those of an earlier release.
fn project_with_old_capture(user: &User, source: &Value, age: impl FnOnce(&mut Value)) {
    let file = json!({ "tools": [{ "id": "old", "source": source }] });
    user.write_project(&file);
    user.ok(&["trust", "--yes"]);
    user.ok(&["lock"]);
    let mut lock: Value =
        serde_json::from_slice(&std::fs::read(user.path("work/kitbag.lock")).unwrap()).unwrap();
    age(&mut lock["tools"]["old"]["capture"]["actions"]);
    user.write("kitbag.lock", lock.to_string());
    std::fs::remove_dir_all(user.path("home")).unwrap();
    user.ok(&["trust", "--yes"]);
}
