//! The body of a request for a chat completion.

use kitbag_core::JsonText;
use kitbag_ports::model::{
    Content, GenerateRequest, Message, ModelResult, ReplyPart, ToolChoice, ToolOutput,
};

use super::chat::THOUGHT_FIELDS;
use crate::remote::{Service, image_placeholder, input_of, is_supported_image, object, typed, unknown};

pub(super) fn body(service: &Service, request: &GenerateRequest, is_streamed: bool) -> ModelResult<JsonText> {
    let mut body = object()
        .with("model", service.model())
        .with("messages", &messages(request, service.host())?)
        .with_some(cap_field(service.host()), service.output_cap(request.max_output_tokens))
        .with_some("temperature", request.temperature);
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            let function = object().with("name", &tool.name).with("description", &tool.description);
            typed("function")
                .with("function", &function.with("parameters", &tool.input_schema).finish())
                .finish()
        });
        body = body.with("tools", &tools.collect::<Vec<_>>());
        let named =
            |name: &str| typed("function").with("function", &object().with("name", name).finish()).finish();
        body = body.with_some("tool_choice", tool_choice(&request.tool_choice, named)?);
    }
    if let Some(schema) = &request.schema {
        // `strict` would refuse most schemas, such as any with an optional property.
        let format = object().with("name", "answer").with("schema", schema).finish();
        body = body.with("response_format", &typed("json_schema").with("json_schema", &format).finish());
    }
    if is_streamed {
        body = body
            .with("stream", &true)
            .with("stream_options", &object().with("include_usage", &true).finish());
    }
    Ok(body.finish())
}

/// The value of `tool_choice`, unless that is the default. OpenAI's two APIs differ only in how they name a tool.
pub(super) fn tool_choice(
    choice: &ToolChoice,
    named: impl FnOnce(&str) -> JsonText,
) -> ModelResult<Option<JsonText>> {
    let word = |word: &str| Some(JsonText::from_value(&word.into()));
    Ok(match choice {
        ToolChoice::Auto => None,
        ToolChoice::None => word("none"),
        ToolChoice::Required => word("required"),
        ToolChoice::Named(name) => Some(named(name)),
        _ => return Err(unknown("tool choice")),
    })
}

/// The name of the output token limit. OpenAI's reasoning models refuse `max_tokens`, and some other servers know only
/// that.
fn cap_field(host: &str) -> &'static str {
    if super::is_openai(host) { "max_completion_tokens" } else { "max_tokens" }
}

fn messages(request: &GenerateRequest, host: &str) -> ModelResult<Vec<JsonText>> {
    let system = request.system.iter().filter(|text| !text.is_empty());
    let mut messages: Vec<_> =
        system.map(|text| object().with("role", "system").with("content", text).finish()).collect();
    // A tool message can hold only text, so pictures are sent in a user message after the last tool result.
    let mut pictures = Vec::new();
    for (at, message) in request.messages.iter().enumerate() {
        messages.push(match message {
            Message::User(content) => user(content)?,
            Message::Assistant(parts) => assistant(parts, host),
            Message::Tool(output) => tool(output, &mut pictures)?,
            _ => return Err(unknown("message")),
        });
        if !pictures.is_empty() && !matches!(request.messages.get(at + 1), Some(Message::Tool(_))) {
            messages.push(user(&std::mem::take(&mut pictures))?);
        }
    }
    Ok(messages)
}

fn user(content: &[Content]) -> ModelResult<JsonText> {
    let message = object().with("role", "user");
    if let [Content::Text(text)] = content {
        return Ok(message.with("content", text).finish());
    }
    let parts = content.iter().map(|part| match part {
        Content::Text(text) => Ok(typed("text").with("text", text).finish()),
        Content::Image { media_type, data } if is_supported_image(media_type) => {
            let url = object().with("url", &format!("data:{media_type};base64,{data}"));
            Ok(typed("image_url").with("image_url", &url.finish()).finish())
        }
        Content::Image { media_type, .. } => {
            Ok(typed("text").with("text", &image_placeholder(media_type)).finish())
        }
        _ => Err(unknown("content")),
    });
    Ok(message.with("content", &parts.collect::<ModelResult<Vec<_>>>()?).finish())
}

fn assistant(parts: &[ReplyPart], host: &str) -> JsonText {
    let (mut text, mut calls, mut thought) = (String::new(), Vec::new(), None);
    for part in parts {
        match part {
            ReplyPart::Text(piece) => text.push_str(piece),
            ReplyPart::ToolCall(call) => {
                let function = object().with("name", &call.name).with("arguments", input_of(call).as_str());
                // Send the signature only to the host that issued it, since another server may refuse an unknown
                // member.
                let extra = call.opaque.as_ref().and_then(|by_host| by_host.members().get(host).copied());
                let call = typed("function").with("id", &call.id).with("function", &function.finish());
                calls.push(call.with_some("extra_content", extra).finish());
            }
            ReplyPart::Reasoning(reasoning) => {
                let named = reasoning.opaque.as_ref().map(|opaque| opaque.as_str().trim_matches('"'));
                thought = named.filter(|field| THOUGHT_FIELDS.contains(field)).zip(Some(&reasoning.text));
            }
            _ => {}
        }
    }
    let message = object().with("role", "assistant");
    if calls.is_empty() {
        return message.with("content", &text).finish();
    }
    // The thinking that led to calls goes back in the field that it came in. Some models need it to go on.
    let message = match thought {
        Some((field, text)) => message.with(field, text),
        None => message,
    };
    message.with("content", &Some(text).filter(|text| !text.is_empty())).with("tool_calls", &calls).finish()
}

fn tool(output: &ToolOutput, pictures: &mut Vec<Content>) -> ModelResult<JsonText> {
    let texts = output.content.iter().map(|part| match part {
        Content::Text(text) => Ok(text.clone()),
        Content::Image { media_type, .. } if is_supported_image(media_type) => {
            pictures.extend([Content::Text(format!("From the call {}:", output.call_id)), part.clone()]);
            Ok("[a picture, which follows]".to_owned())
        }
        Content::Image { media_type, .. } => Ok(image_placeholder(media_type)),
        _ => Err(unknown("content")),
    });
    let text = texts.collect::<ModelResult<Vec<_>>>()?.join("\n");
    let text = if output.is_error { format!("Error: {text}") } else { text };
    Ok(object().with("role", "tool").with("tool_call_id", &output.call_id).with("content", &text).finish())
}

#[cfg(test)]
mod tests {
    use super::cap_field;

    #[test]
    fn only_openai_gets_the_newer_name_of_the_cap() {
        let fields = ["api.openai.com", "ours.openai.azure.com", "localhost", "notopenai.com"].map(cap_field);
        assert_eq!(fields, ["max_completion_tokens", "max_completion_tokens", "max_tokens", "max_tokens"]);
    }
}
