//! A request for a message.

use std::collections::{HashMap, HashSet};

use kitbag_core::{JsonText, Limits};
use kitbag_net::Request;
use kitbag_ports::model::{Content, GenerateRequest, Message, ModelResult, ReplyPart, ToolChoice};

use crate::remote::{Service, image_placeholder, input_of, is_supported_image, object, typed, unknown};

const VERSION: &str = "2026-10-21";
/// The API requires `max_tokens`.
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
        // Ask for prompt caching, which is off by default: a conversation with tools is sent again after each call.
        body = (body.with("tools", &tools.collect::<Vec<_>>()))
            .with_some("tool_choice", choice.map(|choice| choice.finish()))
            .with("cache_control", &typed("ephemeral").finish());
    }
    if let Some(schema) = &request.schema {
        let mut limits = Limits::default();
        // The schema has already passed the configured depth limit, when it was compiled.
        limits.json_depth = Limits::MAX_JSON_DEPTH;
        let format = typed("json_schema").with("schema", &super::schema::narrowed(schema.to_value(&limits)?));
        body = body.with("output_config", &object().with("format", &format.finish()).finish());
    }
    // Users may give the base URL with `/v1`, or the whole URL of the endpoint.
    let path = service.base_path();
    let base = ["/v1/messages", "/v1"].into_iter().find_map(|end| path.strip_suffix(end)).unwrap_or(path);
    Ok(service
        .post(&format!("{base}/v1/messages"), &body.finish())?
        .with_header("anthropic-version", VERSION)?)
}

/// Merges consecutive messages of one role, since the API wants all the results of a reply's tool calls in the next
/// turn.
fn turns(messages: &[Message]) -> ModelResult<Vec<JsonText>> {
    let (mut turns, mut ids) = (Vec::<(&str, Vec<JsonText>)>::new(), CallIds::default());
    for message in messages {
        let (role, blocks) = match message {
            Message::User(content) => ("user", content_parts(content)?),
            Message::Assistant(parts) => {
                ("assistant", parts.iter().filter_map(|it| reply_part(it, &mut ids)).collect())
            }
            Message::Tool(output) => {
                let result = typed("tool_result")
                    .with("tool_use_id", ids.latest.get(output.call_id.as_str()).unwrap_or(&output.call_id))
                    .with_some(
                        "content",
                        Some(content_parts(&output.content)?).filter(|blocks| !blocks.is_empty()),
                    )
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

/// A text block, unless the text is blank, which the API refuses.
fn text(text: &str) -> Option<JsonText> {
    (!text.trim().is_empty()).then(|| typed("text").with("text", text).finish())
}

fn content_parts(content: &[Content]) -> ModelResult<Vec<JsonText>> {
    let blocks = content.iter().filter_map(|part| match part {
        Content::Text(words) => text(words).map(Ok),
        Content::Image { media_type, data } if is_supported_image(media_type) => {
            let source = typed("base64").with("media_type", media_type).with("data", data);
            Some(Ok(typed("image").with("source", &source.finish()).finish()))
        }
        Content::Image { media_type, .. } => text(&image_placeholder(media_type)).map(Ok),
        _ => Some(Err(unknown("content"))),
    });
    blocks.collect()
}

fn reply_part<'a>(part: &'a ReplyPart, ids: &mut CallIds<'a>) -> Option<JsonText> {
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

/// Rewrites tool call ids. The API wants them unique in the conversation and limited to a few characters, and ids from
/// another model may be neither.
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
