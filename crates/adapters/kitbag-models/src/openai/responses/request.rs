//! The body of a request for a response. Nothing is stored at the server, so each request has the whole conversation.

use kitbag_core::JsonText;
use kitbag_ports::model::{Content, GenerateRequest, Message, ModelResult, ReplyPart, ToolOutput};

use crate::{
    openai::request::tool_choice,
    remote::{Service, image_placeholder, input_of, is_supported_image, object, typed, unknown},
};

/// The `type` of the empty thought that stores a text's phase, and also the member that holds the phase.
pub(super) const PHASE: &str = "phase";

pub(super) fn body(service: &Service, request: &GenerateRequest, is_streamed: bool) -> ModelResult<JsonText> {
    let mut items = Vec::new();
    for message in &request.messages {
        match message {
            Message::User(content) => {
                items.push(object().with("role", "user").with("content", &content_parts(content)?).finish())
            }
            Message::Assistant(parts) => {
                items.extend((0..parts.len()).filter_map(|at| reply_part(&parts[at..])))
            }
            Message::Tool(output) => items.push(tool_result(output)?),
            _ => return Err(unknown("message")),
        }
    }
    let mut body = (object().with("model", service.model()).with("store", &false))
        .with_some("instructions", request.system.as_ref().filter(|text| !text.is_empty()))
        .with("input", &items)
        .with_some("max_output_tokens", service.output_cap(request.max_output_tokens))
        .with_some("temperature", request.temperature)
        .with_some("stream", is_streamed.then_some(true));
    // `strict` is on unless it is turned off, and would make every optional argument a required one.
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            let named = typed("function").with("name", &tool.name).with("description", &tool.description);
            named.with("parameters", &tool.input_schema).with("strict", &false).finish()
        });
        body = body.with("tools", &tools.collect::<Vec<_>>());
        let named = |name: &str| typed("function").with("name", name).finish();
        body = body.with_some("tool_choice", tool_choice(&request.tool_choice, named)?);
    }
    if let Some(schema) = &request.schema {
        let format =
            typed("json_schema").with("name", "answer").with("schema", schema).with("strict", &false);
        body = body.with("text", &object().with("format", &format.finish()).finish());
    }
    Ok(body.finish())
}

fn content_parts(content: &[Content]) -> ModelResult<Vec<JsonText>> {
    let parts = content.iter().map(|part| match part {
        Content::Text(text) => Ok(typed("input_text").with("text", text)),
        Content::Image { media_type, data } if is_supported_image(media_type) => Ok(typed("input_image")
            .with("image_url", &format!("data:{media_type};base64,{data}"))
            .with("detail", "auto")),
        Content::Image { media_type, .. } => {
            Ok(typed("input_text").with("text", &image_placeholder(media_type)))
        }
        _ => Err(unknown("content")),
    });
    parts.map(|part| part.map(|part| part.finish())).collect()
}

/// The input item for `parts[0]`. The other parts are what follows it in the same reply.
fn reply_part(parts: &[ReplyPart]) -> Option<JsonText> {
    let (part, later) = parts.split_first()?;
    match part {
        ReplyPart::Text(text) => {
            let phase = later
                .first()
                .and_then(|next| thought(next, PHASE))
                .and_then(|it| it.members().get(PHASE).copied());
            Some(object().with("role", "assistant").with("content", text).with_some(PHASE, phase).finish())
        }
        ReplyPart::ToolCall(call) => {
            let named = typed("function_call").with("call_id", &call.id).with("name", &call.name);
            Some(named.with("arguments", input_of(call).as_str()).finish())
        }
        // The API refuses reasoning that no text or call follows, and reasoning with only an id, since nothing is
        // stored there.
        _ => thought(part, "reasoning").cloned().filter(|item| {
            let has = |name| item.members().get(name).is_some_and(|it| !["null", "[]"].contains(&it.get()));
            (has("encrypted_content") || has("content"))
                && later.iter().any(|it| !matches!(it, ReplyPart::Reasoning(_)))
        }),
    }
}

/// The opaque data of a reasoning part, if its `type` is `kind`.
fn thought<'a>(part: &'a ReplyPart, kind: &str) -> Option<&'a JsonText> {
    let ReplyPart::Reasoning(reasoning) = part else { return None };
    reasoning
        .opaque
        .as_ref()
        .filter(|it| it.members().get("type").is_some_and(|it| it.get().trim_matches('"') == kind))
}

fn tool_result(output: &ToolOutput) -> ModelResult<JsonText> {
    let (item, mut content) =
        (typed("function_call_output").with("call_id", &output.call_id), output.content.clone());
    match content.first_mut().filter(|_| output.is_error) {
        Some(Content::Text(text)) => text.insert_str(0, "Error: "),
        _ if output.is_error => content.insert(0, Content::Text("Error:".to_owned())),
        _ => {}
    }
    Ok(match &content[..] {
        [Content::Text(text)] => item.with("output", text).finish(),
        _ => item.with("output", &content_parts(&content)?).finish(),
    })
}
