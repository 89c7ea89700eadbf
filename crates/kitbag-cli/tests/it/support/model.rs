//! What the tests' scripted models share.

use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::{Value, json};

use super::User;

/// A streamed reply of OpenAI's API in one chunk. It reports 100 tokens of input and 10 of output.
pub(crate) fn streamed(delta: &Value) -> Reply {
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 10 });
    let chunk = json!({ "choices": [{ "delta": delta, "finish_reason": "stop" }], "usage": usage });
    Reply::body(200, "text/event-stream", format!("data: {chunk}\n\ndata: [DONE]\n\n"))
}

/// Adds `server` as the model `mock`, which speaks OpenAI's API and needs no key.
#[track_caller]
pub(crate) fn add_model(user: &User, server: &HttpServer, flags: &[&str]) {
    let add = ["model", "add", "mock", "--openai", &server.url("/v1"), "--model", "m", "--no-key"];
    user.ok(&[&add[..], flags].concat());
}
