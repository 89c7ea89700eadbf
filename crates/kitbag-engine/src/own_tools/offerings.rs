//! Resources and prompts as tools, for the agent and for clients that know nothing else.

use futures_util::future::BoxFuture;
use kitbag_core::{
    Arguments, Effect, Input, JsonText, ObjectWriter, Offer, Offered, OfferingKind, Result, ToolResult, View,
};
use kitbag_ports::Operation;
use serde_json::{Map, Value, json};

use super::{Intent, OwnTools, Row};
use crate::{OfferingRequest, OwnCall, OwnToolSpec, PreparedView};

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 500;

#[derive(Clone, Copy)]
pub(super) enum OfferingTool {
    Resources,
    Read,
    Prompts,
    Prompt,
}

impl Row for OfferingTool {
    fn is_offered(&self, OwnTools { view, .. }: &OwnTools) -> bool {
        match self {
            Self::Resources | Self::Read => view.loadout().resources == Offer::AsTools,
            Self::Prompts | Self::Prompt => view.loadout().prompts == Offer::AsTools,
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Resources => "toolbox_resources",
            Self::Read => "toolbox_read",
            Self::Prompts => "toolbox_prompts",
            Self::Prompt => "toolbox_prompt",
        }
    }

    fn spec(&self, _: &PreparedView) -> OwnToolSpec {
        let listing = json!({
            "type": "object",
            "properties": {
                "filter": { "type": "string", "description": "Words that each entry must contain" },
                "limit": { "type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT },
            },
        });
        let (description, schema) = match self {
            Self::Resources => ("Lists the resources and URI templates that `toolbox_read` reads.", listing),
            Self::Prompts => ("Lists the prompts that `toolbox_prompt` fills in.", listing),
            Self::Read => (
                "Reads a resource: one that is listed, fits a template, or was linked in a result.",
                json!({ "type": "object", "properties": { "uri": { "type": "string" } }, "required": ["uri"] }),
            ),
            Self::Prompt => (
                "Fills in a prompt that `toolbox_prompts` lists, and gives its messages.",
                json!({
                    "type": "object",
                    "properties": {
                        "name": { "type": "string" },
                        "arguments": { "type": "object", "additionalProperties": { "type": "string" } },
                    },
                    "required": ["name"],
                }),
            ),
        };
        OwnToolSpec::new(self.name(), description, &schema, Effect::Read)
    }

    fn interpret<'a>(&'a self, _: &'a OwnTools, call: OwnCall) -> BoxFuture<'a, Result<Intent>> {
        Box::pin(async move { self.intent(&call.view, call.input) })
    }
}

impl OfferingTool {
    fn intent(self, view: &View, input: Input) -> Result<Intent> {
        use OfferingKind::{Prompt, Resource, Template};
        match self {
            Self::Resources => self
                .list(view, input, &[("resources", Resource), ("resourceTemplates", Template)])
                .map(Intent::Answered),
            Self::Prompts => self.list(view, input, &[("prompts", Prompt)]).map(Intent::Answered),
            Self::Read => {
                let usage = r#"call it like {"uri": "file:///notes.md"}"#;
                let uri = Arguments::of(self.name(), usage, input, &["uri"])?.text("uri")?;
                Ok(Intent::Request(OfferingRequest::new(Operation::Read(uri))))
            }
            Self::Prompt => {
                let usage = r#"call it like {"name": "git_review", "arguments": {"branch": "main"}}"#;
                let mut given = Arguments::of(self.name(), usage, input, &["name", "arguments"])?;
                let name = given.text("name")?;
                let arguments = prompt_arguments(&mut given)?;
                Ok(Intent::Request(OfferingRequest::new(Operation::GetPrompt { name, arguments })))
            }
        }
    }

    fn list(self, view: &View, input: Input, kinds: &[(&str, OfferingKind)]) -> Result<ToolResult> {
        let usage = r#"call it like {"filter": "readme", "limit": 10}"#;
        let mut arguments = Arguments::of(self.name(), usage, input, &["filter", "limit"])?;
        let mut room = arguments.limit(DEFAULT_LIMIT, MAX_LIMIT)?;
        let filter = match arguments.take("filter") {
            Value::Null => String::new(),
            Value::String(filter) => filter.to_lowercase(),
            _ => return Err(arguments.wrong("takes a `filter` that is a string")),
        };
        let (mut result, mut total) = (ObjectWriter::default(), 0);
        for &(member, kind) in kinds {
            let found: Vec<_> = view.offerings().of_kind(kind).filter(|one| fits(one, &filter)).collect();
            let shown: Vec<_> = found.iter().take(room).map(|one| one.listing()).collect();
            (room, total) = (room - shown.len(), total + found.len());
            result = result.with(member, &shown);
        }
        Ok(ToolResult::structured(&result.with("total", &total).finish()))
    }
}

fn fits(offered: &Offered, filter: &str) -> bool {
    if filter.is_empty() {
        return true;
    }
    let members = offered.offering.listing.members();
    let texts = ["name", "title", "description"].map(|key| string(members.get(key).map(|text| text.get())));
    let text =
        format!("{} {}", offered.exposed, texts.map(Option::unwrap_or_default).join(" ")).to_lowercase();
    filter.split_whitespace().all(|word| text.contains(word))
}

fn string(json: Option<&str>) -> Option<String> {
    serde_json::from_str(json?).ok()
}

/// A prompt takes only strings, and a model will write `3` for `"3"`.
fn prompt_arguments(given: &mut Arguments) -> Result<Option<JsonText>> {
    let as_string = |value: Value| if value.is_string() { value } else { value.to_string().into() };
    let members = match given.take("arguments") {
        Value::Null => return Ok(None),
        Value::Object(members) => Some(members),
        Value::String(text) => serde_json::from_str(&text).ok(),
        _ => None,
    };
    let members = members.ok_or_else(|| given.wrong("takes `arguments` that are a JSON object"))?;
    let set = members.into_iter().filter(|(_, value)| !value.is_null());
    let strings: Map<_, _> = set.map(|(key, value)| (key, as_string(value))).collect();
    Ok(Some(JsonText::from_value(&strings.into())))
}
