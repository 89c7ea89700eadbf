//! Made-up actions, the same in every run, and the text of a large result.

use serde_json::{Value, json};

/// How many actions a made-up tool has.
pub(crate) const PER_TOOL: usize = 100;

const VERBS: [&str; 20] = [
    "list", "create", "delete", "update", "archive", "export", "import", "merge", "approve", "reject",
    "assign", "publish", "restore", "rename", "copy", "lock", "share", "count", "verify", "schedule",
];
const KINDS: [&str; 25] = [
    "draft", "billing", "team", "private", "weekly", "remote", "legal", "urgent", "partner", "mobile",
    "regional", "customer", "vendor", "security", "staging", "annual", "guest", "payroll", "support",
    "travel", "design", "medical", "retail", "student", "network",
];
const NOUNS: [&str; 20] = [
    "invoice",
    "ticket",
    "report",
    "message",
    "contact",
    "branch",
    "folder",
    "event",
    "order",
    "payment",
    "comment",
    "label",
    "webhook",
    "dashboard",
    "contract",
    "image",
    "note",
    "policy",
    "survey",
    "task",
];

/// A verb, a kind and a noun, which no other of the first 10,000 actions has.
pub(crate) fn words(number: usize) -> [&'static str; 3] {
    [VERBS[number % 20], KINDS[number / 20 % 25], NOUNS[number / 500 % 20]]
}

pub(crate) fn name(number: usize) -> String {
    format!("{}_{number}", words(number).join("_"))
}

/// The action as an MCP server lists it.
pub(crate) fn listed(number: usize) -> Value {
    let [verb, kind, noun] = words(number);
    json!({
        "name": name(number),
        "description": format!("{verb} a {kind} {noun} in the workspace. Returns the {noun} with its id and owner."),
        "inputSchema": {
            "type": "object",
            "properties": {
                "id": { "type": "string", "description": format!("The id of the {noun}") },
                "limit": { "type": "integer", "minimum": 1, "maximum": number + 100 },
                "state": { "type": "string", "enum": ["open", "closed"] },
            },
            "required": ["id"],
        },
    })
}

pub(crate) fn tool_id(tool: usize) -> String {
    format!("s{tool}")
}

/// An entry of a toolbox file with [`PER_TOOL`] actions, each of which prints `hello`.
pub(crate) fn command_tool(tool: usize) -> Value {
    let action = |number| {
        let mut action = listed(number);
        action["target"] = json!({ "args": ["hello", "{id}"] });
        action
    };
    let actions: Vec<_> = (tool * PER_TOOL..(tool + 1) * PER_TOOL).map(action).collect();
    json!({ "id": tool_id(tool), "source": { "type": "cli", "command": "echo" }, "actions": actions })
}

/// Lines of text, which JSON has to escape here and there.
pub(crate) fn text(bytes: usize) -> String {
    const LINE: &str =
        "The quick brown fox jumps over the lazy dog, and the dog says \"good morning\" to it.\n";
    let mut text = LINE.repeat(bytes.div_ceil(LINE.len()));
    text.truncate(bytes);
    text
}
