//! Reads a chat completion, whole or in chunks.

use std::collections::HashMap;

use kitbag_core::JsonText;
use kitbag_net::Request;
use kitbag_ports::model::{Finish, FinishReason, GenerateRequest, ModelResult, Tokens, Usage};
use serde::Deserialize;
use serde_json::Value;

use crate::remote::{Dialect, Draft, Progress, ServerError, Service, abandoned, parse, unusable};

/// The fields in which compatible servers send the model's thinking. OpenAI itself sends none.
pub(super) const THOUGHT_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

#[derive(Deserialize)]
struct Completion {
    choices: Option<Vec<Choice>>,
    usage: Option<Counts>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    message: Option<Delta>,
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<MessageContent>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    tool_calls: Option<Vec<Call>>,
}

/// A text or, from Mistral, a list of texts and thoughts.
#[derive(Deserialize)]
#[serde(untagged)]
enum MessageContent {
    Text(String),
    Chunks(Vec<Chunk>),
}

#[derive(Deserialize)]
struct Chunk {
    text: Option<String>,
    thinking: Option<MessageContent>,
}

impl MessageContent {
    /// Splits the content into its text and its thinking.
    fn split(self) -> (String, String) {
        match self {
            Self::Text(text) => (text, String::new()),
            Self::Chunks(chunks) => (chunks.into_iter())
                .map(|it| {
                    (it.text.unwrap_or_default(), it.thinking.map(|it| it.split().0).unwrap_or_default())
                })
                .unzip(),
        }
    }
}

#[derive(Deserialize)]
struct Call {
    index: Option<usize>,
    id: Option<String>,
    function: Option<Function>,
    /// Gemini's signature of the thinking that led to this call. Gemini refuses the next request unless it is sent
    /// back.
    extra_content: Option<JsonText>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    arguments: Option<JsonText>,
}

/// Token counts, under the names of both Chat Completions and the Responses API. Some servers send both.
#[derive(Deserialize)]
pub(super) struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    input_tokens_details: Option<Details>,
    output_tokens_details: Option<Details>,
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl Counts {
    /// Every request has input tokens, so a count of zero means that the server did not count.
    pub(super) fn usage(self) -> Usage {
        let written = self.completion_tokens.or(self.output_tokens).unwrap_or(0);
        let input = self
            .prompt_tokens
            .or(self.input_tokens)
            .or(self.total_tokens.map(|total| total.saturating_sub(written)));
        let Some(input) = input.filter(|input| *input > 0) else { return Usage::Unreported };
        // Some servers count thinking in the total alone.
        let mut tokens =
            Tokens::new(input, written.max(self.total_tokens.unwrap_or(0).saturating_sub(input)));
        let read = self.prompt_tokens_details.or(self.input_tokens_details).unwrap_or_default();
        tokens.cache_read = read.cached_tokens.unwrap_or(0);
        tokens.cache_write = read.cache_write_tokens.unwrap_or(0);
        tokens.reasoning = self
            .completion_tokens_details
            .or(self.output_tokens_details)
            .and_then(|it| it.reasoning_tokens)
            .unwrap_or(0);
        Usage::Reported(tokens)
    }
}

#[derive(Default)]
pub(super) struct Chat {
    /// Maps each tool call index to the position in the draft of the latest call with that index.
    calls: HashMap<Option<usize>, usize>,
    thought: Option<usize>,
    has_refused: bool,
}

impl Dialect for Chat {
    fn request(service: &Service, request: &GenerateRequest, is_streamed: bool) -> ModelResult<Request> {
        Ok(super::post(service, "chat/completions", &super::request::body(service, request, is_streamed)?)?)
    }

    fn whole(&mut self, body: &[u8], draft: &mut Draft) -> ModelResult<()> {
        let choice = first_choice(body, draft)?.and_then(|it| Some((it.message?, it.finish_reason)));
        let (mut message, reason) = choice.ok_or_else(|| unusable("has no message"))?;
        for (index, call) in message.tool_calls.iter_mut().flatten().enumerate() {
            call.index = Some(index);
        }
        self.take(message, draft)?;
        draft.finish = Some(reason.map_or(FinishReason::Stop.into(), |reason| self.finish(reason)));
        Ok(())
    }

    fn event(&mut self, data: &[u8], draft: &mut Draft) -> ModelResult<Progress> {
        if data.trim_ascii() == b"[DONE]" {
            return Ok(Progress::Done);
        }
        if let Some(choice) = first_choice(data, draft)? {
            if let Some(delta) = choice.delta {
                self.take(delta, draft)?;
            }
            if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
                draft.finish = Some(self.finish(reason));
            }
        }
        Ok(Progress::Open)
    }
}

/// The text of a call's arguments, which come as a string or, from some servers, as the object itself.
pub(super) fn arguments_text(arguments: Option<JsonText>) -> ModelResult<String> {
    match arguments {
        Some(text) if text.as_str().starts_with('"') => parse(text.as_str().as_bytes()),
        other => Ok(other.map(|object| object.as_str().to_owned()).unwrap_or_default()),
    }
}

fn first_choice(data: &[u8], draft: &mut Draft) -> ModelResult<Option<Choice>> {
    let completion: Completion = parse(data)?;
    if let Some(error) = completion.error {
        return Err(ServerError::of(&error).into_failure());
    }
    if let Some(usage @ Usage::Reported(_)) = completion.usage.map(Counts::usage) {
        draft.usage = usage;
    }
    Ok(completion.choices.into_iter().flatten().next())
}

impl Chat {
    fn take(&mut self, delta: Delta, draft: &mut Draft) -> ModelResult<()> {
        let mut thoughts = THOUGHT_FIELDS.into_iter().zip([delta.reasoning_content, delta.reasoning]);
        if let Some((field, piece)) =
            thoughts.find_map(|(field, it)| Some((field, it.filter(|it| !it.is_empty())?)))
        {
            let position = *self.thought.get_or_insert_with(|| {
                let position = draft.begin_thought();
                draft.seal(position, |_| JsonText::from_value(&field.into()));
                position
            });
            draft.think(position, piece);
        }
        let (text, thinking) = delta.content.map(MessageContent::split).unwrap_or_default();
        if !thinking.is_empty() {
            let position = *self.thought.get_or_insert_with(|| draft.begin_thought());
            draft.think(position, thinking);
        }
        self.has_refused |= delta.refusal.as_ref().is_some_and(|text| !text.is_empty());
        draft.write(text);
        draft.write(delta.refusal.unwrap_or_default());
        delta.tool_calls.into_iter().flatten().try_for_each(|call| self.take_call(call, draft))
    }

    fn take_call(&mut self, call: Call, draft: &mut Draft) -> ModelResult<()> {
        let (id, function) = (call.id.unwrap_or_default(), call.function.unwrap_or_default());
        let name = function.name.filter(|name| !name.is_empty());
        // Some servers give every call the index 0, or none, and tell them apart by their ids.
        let begins_another = |position: &usize| {
            name.is_some() && !id.is_empty() && draft.call(*position).is_some_and(|known| known.id != id)
        };
        let known = self.calls.get(&call.index).copied().filter(|position| !begins_another(position));
        let position = known.unwrap_or_else(|| draft.begin_call(id));
        self.calls.insert(call.index, position);
        draft.extend_call(position, name, &arguments_text(function.arguments)?);
        if let Some(signature) = &call.extra_content {
            draft.sign_call(position, signature);
        }
        Ok(())
    }

    fn finish(&self, word: String) -> Finish {
        let reason = match word.as_str() {
            _ if self.has_refused => FinishReason::Refusal,
            "length" => FinishReason::Length,
            "model_length" => FinishReason::ContextLimit,
            "tool_calls" | "function_call" => FinishReason::ToolCalls,
            "content_filter" => FinishReason::ContentFilter,
            "error" | "abort" => FinishReason::Error,
            // Servers have many words of their own for a plain end, such as `eos`.
            _ => FinishReason::Stop,
        };
        let mut finish = Finish::new(reason, word);
        finish.error = (reason == FinishReason::Error).then(abandoned);
        finish
    }
}
