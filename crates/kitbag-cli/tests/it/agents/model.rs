//! One scripted model that speaks the four agents' APIs.

use std::sync::{Arc, Mutex};

use kitbag_testkit::http::{HttpServer, Received, Reply};
use serde_json::{Value, json};

/// The next call of one of Kitbag's tools, given the results so far. `None` ends the turn.
pub(super) type Script = Box<dyn Fn(&[String]) -> Option<(&'static str, Value)> + Send>;

/// What the model was sent in one run of an agent.
#[derive(Default)]
pub(super) struct Heard {
    /// The first request that offered tools, whole.
    pub(super) opening: Value,
    /// The text of each call's result, as it first arrived.
    pub(super) results: Vec<String>,
}

pub(super) struct Model {
    server: HttpServer,
    state: Arc<Mutex<(Script, Heard)>>,
}

impl Model {
    pub(super) fn start() -> Self {
        let state: Arc<Mutex<(Script, Heard)>> = Arc::new(Mutex::new((Box::new(|_| None), Heard::default())));
        let shared = state.clone();
        let server = HttpServer::start(move |request| {
            let Some(api) = Api::of(request) else { return Reply::status(404) };
            let (body, (script, heard)) = (request.json(), &mut *shared.lock().unwrap());
            // A request without tools is for something else, such as the session's title.
            if body["tools"].as_array().is_none_or(Vec::is_empty) {
                return api.reply(0, None);
            }
            heard.results.extend(api.results(&body).into_iter().skip(heard.results.len()).map(text_of));
            if heard.opening.is_null() {
                heard.opening = body;
            }
            api.reply(heard.results.len(), script(&heard.results))
        });
        Self { server, state }
    }

    pub(super) fn url(&self) -> String {
        self.server.url("")
    }

    /// Follows `script` while `run` lasts.
    pub(super) fn during(&self, script: Script, run: impl FnOnce()) -> Heard {
        self.state.lock().unwrap().0 = script;
        run();
        std::mem::take(&mut self.state.lock().unwrap().1)
    }
}

/// The text of a tool result, in the format of any of the APIs.
fn text_of(result: &Value) -> String {
    match result {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(text_of).collect::<Vec<_>>().join("\n"),
        _ => ["text", "output", "error"]
            .iter()
            .find_map(|key| result.get(key))
            .map(text_of)
            .unwrap_or_default(),
    }
}

#[derive(Clone, Copy)]
enum Api {
    Anthropic,
    Responses,
    ChatCompletions,
    Gemini,
}

impl Api {
    fn of(request: &Received) -> Option<Self> {
        match request.path() {
            "/v1/messages" => Some(Self::Anthropic),
            "/v1/responses" => Some(Self::Responses),
            "/v1/chat/completions" => Some(Self::ChatCompletions),
            path => path.ends_with(":streamGenerateContent").then_some(Self::Gemini),
        }
    }

    fn results(self, body: &Value) -> Vec<&Value> {
        fn items<'a>(of: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
            of[key].as_array().into_iter().flatten()
        }
        match self {
            Self::Anthropic => (items(body, "messages").flat_map(|it| items(it, "content")))
                .filter(|it| it["type"] == "tool_result")
                .map(|it| &it["content"])
                .collect(),
            Self::Responses => items(body, "input")
                .filter(|it| it["type"] == "function_call_output")
                .map(|it| &it["output"])
                .collect(),
            Self::ChatCompletions => {
                items(body, "messages").filter(|it| it["role"] == "tool").map(|it| &it["content"]).collect()
            }
            Self::Gemini => (items(body, "contents").flat_map(|it| items(it, "parts")))
                .filter_map(|it| it.pointer("/functionResponse/response"))
                .collect(),
        }
    }

    /// Streams the call under the name that this API's agent gives it, or a final text if there is no call.
    fn reply(self, number: usize, call: Option<(&str, Value)>) -> Reply {
        let id = format!("call_{number}");
        let events = match self {
            Self::Anthropic => anthropic(&id, call),
            Self::Responses => {
                let item = match call {
                    Some((name, input)) => json!({
                        "type": "function_call", "call_id": id, "namespace": "mcp__kitbag", "name": name,
                        "arguments": input.to_string(),
                    }),
                    None => {
                        json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "Done." }] })
                    }
                };
                vec![
                    json!({ "type": "response.created", "response": { "id": id } }),
                    json!({ "type": "response.output_item.done", "item": item }),
                    json!({ "type": "response.completed", "response": { "id": id } }),
                ]
            }
            Self::ChatCompletions => {
                let (delta, end) = call.map_or((json!({ "content": "Done." }), "stop"), |(name, input)| {
                    let function = json!({ "name": format!("kitbag_{name}"), "arguments": input.to_string() });
                    (json!({ "tool_calls": [{ "index": 0, "id": id, "type": "function", "function": function }] }), "tool_calls")
                });
                vec![json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": end }] })]
            }
            Self::Gemini => {
                let part = call.map_or(json!({ "text": "Done." }), |(name, input)| {
                    json!({ "functionCall": { "name": format!("mcp_kitbag_{name}"), "args": input } })
                });
                vec![
                    json!({ "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }] }),
                ]
            }
        };
        let event = |data: &Value| {
            let name = data["type"].as_str().map(|name| format!("event: {name}\n"));
            format!("{}data: {data}\n\n", name.unwrap_or_default())
        };
        Reply::body(200, "text/event-stream", events.iter().map(event).collect::<String>())
    }
}

fn anthropic(id: &str, call: Option<(&str, Value)>) -> Vec<Value> {
    let (block, delta, end) = match call {
        Some((name, input)) => (
            json!({ "type": "tool_use", "id": id, "name": format!("mcp__kitbag__{name}"), "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        ),
        None => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": "Done." }),
            "end_turn",
        ),
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message = json!({
        "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage,
    });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": end }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}
