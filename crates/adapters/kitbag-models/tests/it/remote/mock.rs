//! A mock of OpenAI's and Anthropic's APIs. The inputs of tool calls are spliced in as text, to keep every digit.

use std::io::{Read, Write};

use kitbag_ports::model::Tokens;
use kitbag_testkit::http::{HttpServer, Received, Reply};
use serde_json::{Value, json};

use super::Api;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum End {
    #[default]
    Whole,
    BreakOff,
    Stall,
}

#[derive(Clone, Default)]
pub(super) struct Script {
    pub(super) thought: Option<&'static str>,
    pub(super) pieces: Vec<String>,
    /// The name and the input of each tool call.
    pub(super) calls: Vec<(String, String)>,
    pub(super) finish: Option<&'static str>,
    pub(super) tokens: Tokens,
    pub(super) end: End,
}

pub(super) fn sse(events: &[Value]) -> String {
    let name =
        |event: &Value| event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    events.iter().map(|event| format!("{}data: {event}\n\n", name(event))).collect()
}

impl Script {
    pub(super) fn saying(text: &str) -> Self {
        Self { pieces: vec![text.to_owned()], tokens: Tokens::new(11, 7), ..Self::default() }
    }

    /// A reply with reasoning, text, two tool calls and every kind of token count.
    pub(super) fn rich() -> Self {
        let mut script = Self { thought: Some("Two, I think"), ..Self::saying("Taking") };
        script.calls =
            [r#"{"count":1}"#, r#"{"count":2}"#].map(|it| ("take".to_owned(), it.to_owned())).into();
        (script.tokens.cache_read, script.tokens.cache_write, script.tokens.reasoning) = (5, 2, 3);
        script
    }

    pub(super) fn serve(self, api: Api) -> HttpServer {
        HttpServer::start(move |request| self.answer(api, request))
    }

    pub(super) fn answer(&self, api: Api, request: &Received) -> Reply {
        let body = request.json();
        let is_streamed = body["stream"] == true;
        let text = match (api, request.path()) {
            (Api::OpenAi, "/v1/chat/completions") => self.completion(is_streamed),
            (Api::OpenAi, "/v1/embeddings") => embeddings(&body).to_string(),
            (Api::OpenAi, "/v1/rerank") => ranking(&body).to_string(),
            (Api::Responses, "/v1/responses") => self.response(is_streamed),
            (Api::Anthropic, "/v1/messages") => self.message(is_streamed),
            _ => return Reply::status(404),
        };
        let media_type = if is_streamed { "text/event-stream" } else { "application/json" };
        let end = self.end;
        if end == End::Whole {
            return Reply::body(200, media_type, text);
        }
        let said = text.find(&self.pieces[0]).filter(|_| is_streamed);
        let cut = said.map_or(text.len() / 2, |at| at + text[at..].find("\n\n").unwrap() + 2);
        Reply::stream(media_type, move |stream| {
            stream.write_all(&text.as_bytes()[..cut])?;
            if end == End::Stall { stream.read(&mut [0]).map(drop) } else { Ok(()) }
        })
    }

    fn completion(&self, is_streamed: bool) -> String {
        let tokens = self.tokens;
        let usage = json!({
            "prompt_tokens": tokens.input, "completion_tokens": tokens.output, "total_tokens": tokens.total(),
            "prompt_tokens_details": { "cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write },
            "completion_tokens_details": { "reasoning_tokens": tokens.reasoning },
        });
        let finish = self.finish.unwrap_or(if self.calls.is_empty() { "stop" } else { "tool_calls" });
        let call = |at: usize, arguments: &str| {
            let function = json!({ "name": self.calls[at].0, "arguments": arguments });
            json!({ "index": at, "id": format!("id{at}"), "type": "function", "function": function })
        };
        let envelope = |object: &str, choices: Value, usage: &Value| json!({ "id": "c", "object": object, "created": 1, "model": "m", "choices": choices, "usage": usage });
        if !is_streamed {
            let calls: Vec<_> =
                self.calls.iter().enumerate().map(|(at, (_, input))| call(at, input)).collect();
            let message = json!({
                "role": "assistant", "content": self.pieces.concat(), "refusal": null,
                "reasoning_content": self.thought, "tool_calls": calls,
            });
            let choices = json!([{ "index": 0, "message": message, "finish_reason": finish }]);
            return envelope("chat.completion", choices, &usage).to_string();
        }
        let mut deltas = vec![json!({ "role": "assistant", "content": "" })];
        deltas.extend(self.thought.map(|thought| json!({ "reasoning_content": thought })));
        deltas.extend(self.pieces.iter().map(|piece| json!({ "content": piece })));
        for (at, (_, input)) in self.calls.iter().enumerate() {
            deltas.push(json!({ "tool_calls": [call(at, "")] }));
            let more = |half| json!({ "tool_calls": [{ "index": at, "function": { "arguments": half } }] });
            deltas.extend(halves(input).map(more));
        }
        let chunk = |delta: Value, finish: Option<&str>| {
            let choices = json!([{ "index": 0, "delta": delta, "finish_reason": finish }]);
            envelope("chat.completion.chunk", choices, &Value::Null)
        };
        let mut chunks: Vec<_> = deltas.into_iter().map(|delta| chunk(delta, None)).collect();
        chunks.extend([chunk(json!({}), Some(finish)), envelope("chat.completion.chunk", json!([]), &usage)]);
        sse(&chunks) + "data: [DONE]\n\n"
    }

    fn message(&self, is_streamed: bool) -> String {
        let tokens = self.tokens;
        let details = json!({ "thinking_tokens": tokens.reasoning });
        let finish = self.finish.unwrap_or(if self.calls.is_empty() { "end_turn" } else { "tool_use" });
        let mut message = json!({
            "id": "msg", "type": "message", "role": "assistant", "model": "m", "content": [], "stop_reason": null,
            "usage": {
                "input_tokens": tokens.input - tokens.cache_read - tokens.cache_write, "output_tokens": 1,
                "cache_read_input_tokens": tokens.cache_read, "cache_creation_input_tokens": tokens.cache_write,
            },
        });
        // For each content block: its final form, its form in `content_block_start`, and its deltas.
        let mut blocks = Vec::<(Value, Value, Vec<Value>)>::new();
        if let Some(thought) = self.thought {
            let block =
                |text, signature| json!({ "type": "thinking", "thinking": text, "signature": signature });
            let mut deltas =
                halves(thought).map(|it| json!({ "type": "thinking_delta", "thinking": it })).to_vec();
            deltas.push(json!({ "type": "signature_delta", "signature": "signed" }));
            let hidden = json!({ "type": "redacted_thinking", "data": "sealed" });
            blocks.extend([
                (block(thought, "signed"), block("", ""), deltas),
                (hidden.clone(), hidden, vec![]),
            ]);
        }
        if !self.pieces.is_empty() {
            let block = |text: &str| json!({ "type": "text", "text": text });
            let deltas = self.pieces.iter().map(|piece| json!({ "type": "text_delta", "text": piece }));
            blocks.push((block(&self.pieces.concat()), block(""), deltas.collect()));
        }
        for (at, (name, input)) in self.calls.iter().enumerate() {
            let block =
                |input| json!({ "type": "tool_use", "id": format!("id{at}"), "name": name, "input": input });
            let deltas =
                halves(input).map(|half| json!({ "type": "input_json_delta", "partial_json": half }));
            blocks.push((block(json!("INPUT")), block(json!({})), deltas.into()));
        }
        if !is_streamed {
            message["content"] = blocks.into_iter().map(|(whole, ..)| whole).collect();
            message["stop_reason"] = finish.into();
            message["usage"]["output_tokens"] = tokens.output.into();
            message["usage"]["output_tokens_details"] = details;
            return self
                .calls
                .iter()
                .fold(message.to_string(), |text, (_, input)| text.replacen("\"INPUT\"", input, 1));
        }
        let mut events =
            vec![json!({ "type": "message_start", "message": message }), json!({ "type": "ping" })];
        for (index, (_, start, deltas)) in blocks.into_iter().enumerate() {
            events.push(json!({ "type": "content_block_start", "index": index, "content_block": start }));
            events.extend(
                deltas.iter().map(|it| json!({ "type": "content_block_delta", "index": index, "delta": it })),
            );
            events.push(json!({ "type": "content_block_stop", "index": index }));
        }
        let usage = json!({ "output_tokens": tokens.output, "output_tokens_details": details });
        events.push(json!({ "type": "message_delta", "delta": { "stop_reason": finish }, "usage": usage }));
        events.push(json!({ "type": "message_stop" }));
        sse(&events)
    }
}

pub(super) fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.len() / 2).into()
}

/// A text's vector is its length and its first byte. The vectors are listed in reverse order.
fn embeddings(body: &Value) -> Value {
    let texts = body["input"].as_array().unwrap();
    let data = texts.iter().map(|text| text.as_str().unwrap()).enumerate().rev().map(|(index, text)| {
        json!({ "object": "embedding", "index": index, "embedding": [text.len() as f32, f32::from(text.as_bytes()[0])] })
    });
    let usage = json!({ "prompt_tokens": texts.len(), "total_tokens": texts.len() });
    json!({ "object": "list", "model": "m", "data": data.collect::<Vec<_>>(), "usage": usage })
}

/// Scores each document by its length. Like some real servers, it ignores `top_n` and does not sort.
fn ranking(body: &Value) -> Value {
    let documents = body["documents"].as_array().unwrap().iter().enumerate();
    let results = documents
        .map(|(index, text)| json!({ "index": index, "relevance_score": text.as_str().unwrap().len() }));
    json!({ "results": results.collect::<Vec<_>>(), "usage": { "total_tokens": 9 } })
}
