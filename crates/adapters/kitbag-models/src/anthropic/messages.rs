//! Reads a message, whole or in events.

use std::collections::HashMap;

use kitbag_core::{Error, ErrorCode, JsonText};
use kitbag_net::Request;
use kitbag_ports::model::{Finish, FinishReason, GenerateRequest, ModelResult, Tokens, Usage};
use serde::Deserialize;
use serde_json::Value;

use crate::remote::{Dialect, Draft, Progress, ServerError, Service, parse, typed, unusable};

#[derive(Deserialize)]
struct Message {
    content: Option<Vec<Block>>,
    stop_reason: Option<String>,
    usage: Option<Counts>,
    error: Option<Value>,
}

/// A content block, or a delta to a block or to the message. It is one struct because serde's tagged enums cannot hold
/// unparsed JSON.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    #[serde(rename = "type")]
    kind: String,
    text: String,
    thinking: String,
    signature: String,
    data: String,
    id: String,
    name: Option<String>,
    input: Option<JsonText>,
    partial_json: String,
    stop_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    index: usize,
    message: Option<Message>,
    content_block: Block,
    delta: Block,
    usage: Option<Counts>,
    error: Value,
}

/// Token counts. Each is a running total, and a later event leaves out those that have not changed.
#[derive(Clone, Copy, Default, Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    output_tokens_details: Option<Details>,
}

#[derive(Clone, Copy, Deserialize)]
struct Details {
    thinking_tokens: Option<u64>,
}

impl Counts {
    fn after(self, earlier: Self) -> Usage {
        let Some((uncached, output)) = self.input_tokens.or(earlier.input_tokens).zip(self.output_tokens)
        else {
            return Usage::Unreported;
        };
        let read = self.cache_read_input_tokens.or(earlier.cache_read_input_tokens).unwrap_or(0);
        let written = self.cache_creation_input_tokens.or(earlier.cache_creation_input_tokens).unwrap_or(0);
        let mut tokens = Tokens::new(uncached.saturating_add(read).saturating_add(written), output);
        (tokens.cache_read, tokens.cache_write) = (read, written);
        tokens.reasoning = self.output_tokens_details.and_then(|it| it.thinking_tokens).unwrap_or(0);
        Usage::Reported(tokens)
    }
}

#[derive(Default)]
pub(super) struct Messages {
    /// Maps the index of each thinking or tool block to its position in the draft.
    positions: HashMap<usize, usize>,
    /// The counts from `message_start`. They are incomplete, so they are not reported for a reply that breaks off.
    opening: Counts,
}

impl Dialect for Messages {
    fn request(service: &Service, request: &GenerateRequest, is_streamed: bool) -> ModelResult<Request> {
        super::request::build(service, request, is_streamed)
    }

    fn whole(&mut self, body: &[u8], draft: &mut Draft) -> ModelResult<()> {
        let message: Message = parse(body)?;
        if let Some(error) = message.error {
            return Err(ServerError::of(&error).into_failure());
        }
        for block in message.content.ok_or_else(|| unusable("has no content"))? {
            begin(block, draft);
        }
        draft.usage = message.usage.unwrap_or_default().after(self.opening);
        draft.finish = Some(message.stop_reason.map_or(FinishReason::Stop.into(), finish));
        Ok(())
    }

    fn event(&mut self, data: &[u8], draft: &mut Draft) -> ModelResult<Progress> {
        let Event { kind, index, message, mut content_block, delta, usage, error } = parse(data)?;
        match kind.as_str() {
            "message_start" => self.opening = message.and_then(|message| message.usage).unwrap_or_default(),
            "content_block_start" => {
                // A streamed tool call starts with `{}` as a placeholder, and its real input follows in deltas.
                content_block.input.take_if(|input| input.members().is_empty());
                self.positions.extend(begin(content_block, draft).map(|position| (index, position)));
            }
            "content_block_delta" => match (delta.kind.as_str(), self.positions.get(&index).copied()) {
                ("text_delta", _) => draft.write(delta.text),
                ("thinking_delta", Some(position)) => draft.think(position, delta.thinking),
                ("signature_delta", Some(position)) => sign(position, &delta.signature, draft),
                ("input_json_delta", Some(position)) => {
                    draft.extend_call(position, None, &delta.partial_json)
                }
                _ => {}
            },
            "message_delta" => {
                draft.usage = usage.map_or(draft.usage, |usage| usage.after(self.opening));
                draft.finish = delta.stop_reason.map(finish).or(draft.finish.take());
            }
            "message_stop" => return Ok(Progress::Done),
            "error" => return Err(ServerError::of(&error).into_failure()),
            _ => {}
        }
        Ok(Progress::Open)
    }
}

/// Adds a block to the draft, and returns its position if it is a thought or a tool call.
fn begin(block: Block, draft: &mut Draft) -> Option<usize> {
    match block.kind.as_str() {
        "text" => {
            draft.write(block.text);
            None
        }
        "thinking" => {
            let position = draft.begin_thought();
            draft.think(position, block.thinking);
            sign(position, &block.signature, draft);
            Some(position)
        }
        "redacted_thinking" => {
            let position = draft.begin_thought();
            draft.seal(position, |_| typed("redacted_thinking").with("data", &block.data).finish());
            Some(position)
        }
        "tool_use" => {
            let position = draft.begin_call(block.id);
            draft.extend_call(position, block.name, block.input.as_ref().map_or("", JsonText::as_str));
            Some(position)
        }
        _ => None,
    }
}

fn sign(position: usize, signature: &str, draft: &mut Draft) {
    if !signature.is_empty() {
        draft.seal(position, |text| {
            typed("thinking").with("thinking", text).with("signature", signature).finish()
        });
    }
}

fn finish(word: String) -> Finish {
    let reason = match word.as_str() {
        "max_tokens" => FinishReason::Length,
        "model_context_window_exceeded" => FinishReason::ContextLimit,
        "tool_use" => FinishReason::ToolCalls,
        "pause_turn" => FinishReason::Pause,
        "refusal" => FinishReason::Refusal,
        "schema_enforcement_failed" => FinishReason::Malformed,
        _ => FinishReason::Stop,
    };
    let mut finish = Finish::new(reason, word);
    finish.error = (reason == FinishReason::Malformed).then(|| {
        Error::new(ErrorCode::InvalidOutput, "its answer does not fit the schema")
            .with_hint("ask again")
            .into()
    });
    finish
}
