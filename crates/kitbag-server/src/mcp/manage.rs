//! The engine's management operations as tools. None takes or gives a secret's value, and none approves.

use std::path::Path;

use kitbag_core::{
    Arguments, Effect, Input, JsonText, ObjectWriter, Remedy, Result, ToolDefinition, ToolResult,
};
use kitbag_engine::{Managed, Management, Outcome, OwnTool, PendingTool, ToolReport};
use kitbag_ports::Credentials;
use serde_json::{Value, json};

use super::call::Context;

const CONNECT_USAGE: &str = r#"call it like {"id": "git"}, or like {"definition": {"id": "memory", "source": {"type": "mcp", "command": "mcp-server-memory"}}}"#;
const LOADOUT_USAGE: &str =
    r#"call it like {"name": "review", "loadout": {"toolIds": ["git", "notes.get"]}}"#;
const ID_USAGE: &str = r#"call it like {"id": "git"}"#;

#[derive(Clone, Copy)]
pub(super) enum ManageTool {
    Inspect,
    Connect,
    Disconnect,
    SetLoadout,
    RemoveLoadout,
}

impl ManageTool {
    pub(super) const ALL: [Self; 5] =
        [Self::Inspect, Self::Connect, Self::Disconnect, Self::SetLoadout, Self::RemoveLoadout];

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.name() == name)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Inspect => "toolbox_inspect",
            Self::Connect => "toolbox_connect",
            Self::Disconnect => "toolbox_disconnect",
            Self::SetLoadout => "toolbox_set_loadout",
            Self::RemoveLoadout => "toolbox_remove_loadout",
        }
    }

    pub(super) fn tool(self) -> OwnTool {
        let id = json!({ "type": "string", "description": "A tool's id" });
        let name = json!({ "type": "string", "description": "A loadout's name" });
        let object =
            |text: &str| json!({ "type": "object", "description": text, "additionalProperties": true });
        let (description, effect, properties, required): (_, _, _, &[&str]) = match self {
            Self::Inspect => (
                "Lists the catalog's tools with their connections, and its loadouts. With `id`, one tool's actions.",
                Effect::Read,
                json!({ "id": id }),
                &[],
            ),
            Self::Connect => (
                "Connects a known tool by `id`, or adds one from a `definition`. The user is asked to approve. \
                 Never put a secret's value in a definition: name it in `secretEnv` or `secretHeaders`, \
                 and the user gives it at their terminal.",
                Effect::Write,
                json!({ "id": id, "definition": object(
                    r#"A tool, such as {"id":"docs","source":{"type":"mcp","transport":"http","url":"https://…"}} or {"id":"memory","source":{"type":"mcp","command":"npx","args":["…"]}}"#
                ) }),
                &[],
            ),
            Self::Disconnect => (
                "Stops a tool for every agent and drops its secrets. Its definition stays.",
                Effect::Destructive,
                json!({ "id": id }),
                &["id"],
            ),
            Self::SetLoadout => (
                "Adds a loadout, or replaces one whole. Unless that only narrows it, the user is asked to approve.",
                Effect::Write,
                json!({ "name": name, "loadout": object(
                    r#"Such as {"toolIds":["git","notes.get"],"exposure":{"git":"search"},"readOnly":true}"#
                ) }),
                &["name", "loadout"],
            ),
            Self::RemoveLoadout => (
                "Deletes a loadout, which stops every agent that uses it.",
                Effect::Destructive,
                json!({ "name": name }),
                &["name"],
            ),
        };
        let schema = json!({ "type": "object", "properties": properties, "required": required });
        OwnTool::new(self.name(), description, &schema, effect)
    }

    pub(super) async fn run(self, context: &Context, input: Input) -> Result<ToolResult> {
        let managed = context.live.manage(self.operation(input)?, &*context.caller).await?;
        Ok(ToolResult::structured(&render(&managed)))
    }

    fn operation(self, input: Input) -> Result<Management> {
        let (usage, known): (String, &[&str]) = match self {
            Self::Inspect | Self::Disconnect => (ID_USAGE.into(), &["id"]),
            Self::Connect => {
                (format!("{CONNECT_USAGE}; {}", Remedy::LeaveSecretsToUser), &["id", "definition"])
            }
            Self::SetLoadout => (LOADOUT_USAGE.into(), &["name", "loadout"]),
            Self::RemoveLoadout => (r#"call it like {"name": "review"}"#.into(), &["name"]),
        };
        let mut arguments = Arguments::of(self.name(), usage, input, known)?;
        Ok(match self {
            Self::Inspect => arguments.optional("id")?.map_or(Management::Overview, Management::Inspect),
            Self::Connect => match (arguments.optional("id")?, arguments.optional("definition")?) {
                (Some(id), None) => Management::Connect(id, Credentials::default()),
                (None, Some(definition)) => Management::Add(anchored(definition), Credentials::default()),
                _ => return Err(arguments.wrong("needs either `id` or `definition`")),
            },
            Self::Disconnect => Management::Disconnect(arguments.text("id")?.parse()?),
            Self::SetLoadout => {
                let (name, loadout) = (arguments.text("name")?.parse()?, arguments.optional("loadout")?);
                Management::SetLoadout(name, loadout.ok_or_else(|| arguments.wrong("needs `loadout`"))?)
            }
            Self::RemoveLoadout => Management::RemoveLoadout(arguments.text("name")?.parse()?),
        })
    }
}

/// A relative path would mean another program to each agent, and the person approves only one.
fn anchored(mut definition: Box<ToolDefinition>) -> Box<ToolDefinition> {
    if let Ok(here) = std::env::current_dir() {
        definition.source.anchor(&here, &Path::is_file);
    }
    definition
}

fn render(managed: &Managed) -> JsonText {
    let writer = ObjectWriter::default();
    let writer = match managed {
        Managed::Overview { revision, tools, loadouts, .. } => {
            let tools: Vec<_> = tools.iter().map(|report| summary(report).finish()).collect();
            writer.with("revision", revision).with("tools", &tools).with("loadouts", loadouts)
        }
        Managed::Tool(report) => {
            let actions = report.tool.actions().map(|action| {
                json!({ "id": action.id(), "description": action.description(), "effect": action.effect() })
            });
            summary(report).with("actions", &actions.collect::<Vec<Value>>())
        }
        Managed::Edited(Outcome { revision, changed, warnings, pending, .. }) => {
            let warnings: Vec<_> = warnings.iter().map(ToString::to_string).collect();
            let steps: Vec<_> = pending.iter().map(next_step).collect();
            (writer.with("revision", revision).with("changed", changed))
                .with("warnings", &warnings)
                .with("nextSteps", &steps)
        }
        _ => writer,
    };
    writer.finish()
}

/// The source is left out: people write tokens into `env` and `headers`, whatever they are told.
fn summary(report: &ToolReport) -> ObjectWriter {
    let missing: Vec<_> = report.missing.iter().map(|slot| slot.name.as_str()).collect();
    (ObjectWriter::default().with("id", report.tool.id()).with("description", report.tool.description()))
        .with("type", report.tool.definition().source.type_name())
        .with("status", &report.status.to_string())
        .with("missingSecrets", &missing)
        .with("actionCount", &report.tool.actions().len())
}

fn next_step(PendingTool { tool, missing, needs_login, .. }: &PendingTool) -> String {
    Remedy::AwaitConnection { tool: tool.clone(), needs_login: missing.is_empty() && *needs_login }
        .to_string()
}
