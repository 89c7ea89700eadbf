//! A request for a message.

use std::collections::{HashMap, HashSet};

use kitbag_core::{JsonText, Limits};
use kitbag_net::Request;
use kitbag_ports::model::{Content, GenerateRequest, Message, ModelResult, ReplyPart, ToolChoice};

use crate::remote::{Service, input_of, is_shown, left_out, object, typed, unknown};

const VERSION: &str = "2026-10-21";
/// The API demands a cap.
const DEFAULT_MAX_TOKENS: u32 = 8192;

pub(super) fn build(service: &Service, request: &GenerateRequest, is_streamed: bool) -> ModelResult<Request> {
    let mut body = object()
        .with("model", service.model())
        .with("max_tokens", &service.output_cap(request.max_output_tokens).unwrap_or(DEFAULT_MAX_TOKENS))
        .with_some("system", request.system.as_ref().filter(|text| !text.trim().is_empty()))
        .with("messages", &turns(&request.messages)?)
        .with_some("stream", is_streamed.then_some(true));
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            let named = object().with("name", &tool.name).with("description", &tool.description);
            named.with("input_schema", &tool.input_schema).finish()
        });
        let choice = match &request.tool_choice {
            ToolChoice::Auto => None,
            ToolChoice::None => Some(typed("none")),
            ToolChoice::Required => Some(typed("any")),
            ToolChoice::Named(name) => Some(typed("tool").with("name", name)),
            _ => return Err(unknown("tool choice")),
        };
        // A conversation with tools is sent again after each call, and nothing is cached unless asked.
        body = (body.with("tools", &tools.collect::<Vec<_>>()))
            .with_some("tool_choice", choice.map(|choice| choice.finish()))
            .with("cache_control", &typed("ephemeral").finish());
    }
    if let Some(schema) = &request.schema {
        let mut limits = Limits::default();
        // The schema has been compiled under the limits in force.
        limits.json_depth = Limits::MAX_JSON_DEPTH;
        let format = typed("json_schema").with("schema", &super::schema::narrowed(schema.to_value(&limits)?));
        body = body.with("output_config", &object().with("format", &format.finish()).finish());
    }
    // People also give the base with its version, or the whole URL.
    let path = service.base_path();
    let base = ["/v1/messages", "/v1"].into_iter().find_map(|end| path.strip_suffix(end)).unwrap_or(path);
    Ok(service
        .post(&format!("{base}/v1/messages"), &body.finish())?
        .with_header("anthropic-version", VERSION)?)
}

/// Neighbours of one role become one turn, since all the answers to a reply's calls have to be in the next.
fn turns(messages: &[Message]) -> ModelResult<Vec<JsonText>> {
    let (mut turns, mut ids) = (Vec::<(&str, Vec<JsonText>)>::new(), CallIds::default());
    for message in messages {
        let (role, blocks) = match message {
            Message::User(content) => ("user", shown(content)?),
            Message::Assistant(parts) => {
                ("assistant", parts.iter().filter_map(|it| said(it, &mut ids)).collect())
            }
            Message::Tool(output) => {
                let result = typed("tool_result")
                    .with("tool_use_id", ids.latest.get(output.call_id.as_str()).unwrap_or(&output.call_id))
                    .with_some("content", Some(shown(&output.content)?).filter(|blocks| !blocks.is_empty()))
                    .with_some("is_error", output.is_error.then_some(true));
                ("user", vec![result.finish()])
            }
            _ => return Err(unknown("message")),
        };
        match turns.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => turns.push((role, blocks)),
        }
    }
    Ok(turns
        .iter()
        .map(|(role, blocks)| object().with("role", role).with("content", blocks).finish())
        .collect())
}

/// The API refuses a blank text.
fn text(text: &str) -> Option<JsonText> {
    (!text.trim().is_empty()).then(|| typed("text").with("text", text).finish())
}

fn shown(content: &[Content]) -> ModelResult<Vec<JsonText>> {
    let blocks = content.iter().filter_map(|part| match part {
        Content::Text(words) => text(words).map(Ok),
        Content::Image { media_type, data } if is_shown(media_type) => {
            let source = typed("base64").with("media_type", media_type).with("data", data);
            Some(Ok(typed("image").with("source", &source.finish()).finish()))
        }
        Content::Image { media_type, .. } => text(&left_out(media_type)).map(Ok),
        _ => Some(Err(unknown("content"))),
    });
    blocks.collect()
}

fn said<'a>(part: &'a ReplyPart, ids: &mut CallIds<'a>) -> Option<JsonText> {
    match part {
        ReplyPart::Text(words) => text(words),
        // Thinking that is not signed, or that another provider wrote, would be refused.
        ReplyPart::Reasoning(reasoning) => reasoning.opaque.clone().filter(|block| {
            let kind = block.members().get("type").map(|kind| kind.get());
            matches!(kind, Some("\"thinking\"" | "\"redacted_thinking\""))
        }),
        ReplyPart::ToolCall(call) => {
            let block = typed("tool_use").with("id", &ids.assign(&call.id)).with("name", &call.name);
            Some(block.with("input", &input_of(call)).finish())
        }
        _ => None,
    }
}

/// The API wants ids that are plain, and unique in the conversation. Another model's need not be.
#[derive(Default)]
struct CallIds<'a> {
    used: HashSet<String>,
    latest: HashMap<&'a str, String>,
}

impl<'a> CallIds<'a> {
    fn assign(&mut self, given: &'a str) -> String {
        let mut id = given.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        while id.is_empty() || !self.used.insert(id.clone()) {
            id = format!("{id}_{}", self.used.len());
        }
        self.latest.insert(given, id.clone());
        id
    }
}
