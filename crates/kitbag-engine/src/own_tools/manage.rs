//! The manager's operations as tools. None takes or gives a secret's value, and none approves.

use std::path::Path;

use futures_util::future::BoxFuture;
use kitbag_core::{
    Arguments, Effect, Input, JsonText, ObjectWriter, Remedy, Result, ToolDefinition, ToolResult,
};
use kitbag_ports::Credentials;
use serde_json::{Value, json};

use super::{Intent, OwnTools, Row};
use crate::{Edit, Manager, OnLoss, Outcome, OwnCall, OwnToolSpec, PendingTool, PreparedView, ToolSummary};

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

impl Row for ManageTool {
    fn is_offered(&self, to: &OwnTools) -> bool {
        to.policy.is_some()
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Inspect => "toolbox_inspect",
            Self::Connect => "toolbox_connect",
            Self::Disconnect => "toolbox_disconnect",
            Self::SetLoadout => "toolbox_set_loadout",
            Self::RemoveLoadout => "toolbox_remove_loadout",
        }
    }

    fn spec(&self, _: &PreparedView) -> OwnToolSpec {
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
        OwnToolSpec::new(self.name(), description, &schema, effect)
    }

    fn interpret<'a>(&'a self, tools: &'a OwnTools, call: OwnCall) -> BoxFuture<'a, Result<Intent>> {
        let manager = call.view.manage(tools.policy.clone(), call.caller);
        Box::pin(async move { self.run(&manager, call.input).await.map(Intent::Answered) })
    }
}

impl ManageTool {
    async fn run(self, manager: &Manager, input: Input) -> Result<ToolResult> {
        let (usage, known): (String, &[&str]) = match self {
            Self::Inspect | Self::Disconnect => (ID_USAGE.into(), &["id"]),
            Self::Connect => {
                (format!("{CONNECT_USAGE}; {}", Remedy::LeaveSecretsToUser), &["id", "definition"])
            }
            Self::SetLoadout => (LOADOUT_USAGE.into(), &["name", "loadout"]),
            Self::RemoveLoadout => (r#"call it like {"name": "review"}"#.into(), &["name"]),
        };
        let mut arguments = Arguments::of(self.name(), usage, input, known)?;
        let none = Credentials::default();
        let answer = match self {
            Self::Inspect => match arguments.optional("id")? {
                Some(id) => with_actions(&manager.tool(&id).await?),
                None => {
                    let tools: Vec<_> =
                        manager.tools().await?.iter().map(|it| outline(it).finish()).collect();
                    let catalog = manager.toolbox().catalog(None).await?;
                    let writer = ObjectWriter::default().with("revision", &catalog.revision());
                    writer.with("tools", &tools).with("loadouts", catalog.loadouts())
                }
            },
            Self::Connect => edited(match (arguments.optional("id")?, arguments.optional("definition")?) {
                (Some(id), None) => manager.connect(&id, none).await?,
                (None, Some(definition)) => {
                    manager.edit(Edit::Add(anchored(definition)), none, OnLoss::Refuse).await?
                }
                _ => return Err(arguments.wrong("needs either `id` or `definition`")),
            }),
            Self::Disconnect => edited(manager.disconnect(&arguments.text("id")?.parse()?).await?),
            Self::SetLoadout => {
                let name = arguments.text("name")?.parse()?;
                let loadout = arguments.optional("loadout")?;
                let edit = Edit::SetLoadout(name, loadout.ok_or_else(|| arguments.wrong("needs `loadout`"))?);
                edited(manager.edit(edit, none, OnLoss::Refuse).await?)
            }
            Self::RemoveLoadout => edited(manager.remove_loadout(&arguments.text("name")?.parse()?).await?),
        };
        Ok(ToolResult::structured(&answer.finish()))
    }
}

/// Makes the definition's paths absolute. A relative path would name a different program for each agent, and the person
/// approves only one.
fn anchored(mut definition: Box<ToolDefinition>) -> Box<ToolDefinition> {
    if let Ok(here) = std::env::current_dir() {
        definition.source.anchor(&here, &Path::is_file);
    }
    definition
}

fn edited(Outcome { revision, changed, warnings, pending, .. }: Outcome) -> ObjectWriter {
    let warnings: Vec<_> = warnings.iter().map(ToString::to_string).collect();
    let steps: Vec<_> = pending.iter().map(next_step).collect();
    let writer = ObjectWriter::default().with("revision", &revision).with("changed", &changed);
    writer.with("warnings", &warnings).with("nextSteps", &steps)
}

/// A tool's summary for an agent. It leaves out the tool's errors, which can quote its source.
fn outline(summary: &ToolSummary) -> ObjectWriter {
    let missing: Vec<_> = summary.missing_secrets.iter().map(|secret| &secret.name).collect();
    let outline = JsonText::from_value(&json!(summary.outline));
    ObjectWriter::default().with_members(&outline, &["system"]).with("missingSecrets", &missing)
}

fn with_actions(summary: &ToolSummary) -> ObjectWriter {
    let actions = summary.tool.actions();
    let actions =
        actions.map(|it| json!({ "id": it.id(), "description": it.description(), "effect": it.effect() }));
    outline(summary).with("actions", &actions.collect::<Vec<Value>>())
}

fn next_step(PendingTool { tool, missing, needs_login, .. }: &PendingTool) -> String {
    Remedy::AwaitConnection { tool: tool.clone(), needs_login: missing.is_empty() && *needs_login }
        .to_string()
}
