//! Exact comparison of the content that passes through Kitbag. Several of the suite's checks would pass on an error result too.

use kitbag_testkit::peers;
use serde_json::{Value, json};

use super::{Era, script, server::Gateway};
use crate::support::Ran;

const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const WAV: &str = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQIAAAAAAA==";

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

/// Each request, and the result that it has to get.
fn exchanges() -> Vec<(Value, Value)> {
    let request = |method: &str, params: Value| json!({ "method": method, "params": params });
    let call = |name: &str| request("tools/call", json!({ "name": name, "arguments": {} }));
    let gives = |name, content: Value| (call(name), json!({ "content": content }));
    let echoes = |name, answers: Value| gives(name, json!([text(&format!("state-ok {answers}"))]));
    let reads = |contents: Value| {
        (request("resources/read", json!({ "uri": contents["uri"] })), json!({ "contents": [contents] }))
    };
    let prompts = |params, words: &str| {
        (request("prompts/get", params), json!({ "messages": [{ "role": "user", "content": text(words) }] }))
    };

    let image = json!({ "type": "image", "data": PNG, "mimeType": "image/png" });
    let mixed = json!({ "uri": "test://mixed-content-resource", "mimeType": "text/plain", "text": "Mixed." });
    let filled = |field: &str| json!({ "action": "accept", "content": { field: format!("my {field}") } });
    let sampled = json!({ "model": "echo", "role": "assistant", "content": text("Greet") });
    let roots = json!({ "roots": [{ "uri": "file:///project" }] });
    let prompt = "test_prompt_with_arguments";
    let partial = json!({ "ref": { "type": "ref/prompt", "name": prompt }, "argument": { "name": "arg1", "value": "walk" } });
    vec![
        gives("test_simple_text", json!([text("Plain text.")])),
        gives("test_audio_content", json!([{ "type": "audio", "data": WAV, "mimeType": "audio/wav" }])),
        gives(
            "test_multiple_content_types",
            json!([text("Three kinds."), image, { "type": "resource", "resource": mixed }]),
        ),
        (call("test_error_handling"), json!({ "content": [text("It failed on purpose.")], "isError": true })),
        echoes(
            "test_input_required_result_multi_round",
            json!({ "step1": filled("name"), "step2": filled("color") }),
        ),
        echoes(
            "test_input_required_result_multiple_inputs",
            json!({ "user_name": filled("name"), "greeting": sampled, "roots": roots }),
        ),
        reads(json!({ "uri": "test://static-text", "mimeType": "text/plain", "text": "Static text." })),
        reads(json!({ "uri": "test://static-binary", "mimeType": "image/png", "blob": PNG })),
        reads(
            json!({ "uri": "test://template/7/data", "mimeType": "application/json", "text": r#"{"id":"7"}"# }),
        ),
        prompts(json!({ "name": prompt, "arguments": { "arg1": "a", "arg2": "é" } }), "arg1='a', arg2='é'"),
        prompts(json!({ "name": "test_input_required_result_prompt" }), &filled("context").to_string()),
        (
            request("completion/complete", partial),
            json!({ "completion": { "values": ["walked", "walking"] } }),
        ),
    ]
}

#[test]
#[ignore = "needs node"]
fn content_and_answers_arrive_unchanged_between_any_two_eras() {
    let (requests, expected): (Vec<_>, Vec<_>) = exchanges().into_iter().unzip();
    for fixture in [Era::Legacy, Era::Modern] {
        let gateway = Gateway::start(fixture);
        for client in [Era::Legacy, Era::Modern] {
            let mut command = gateway.user.program(peers::node());
            command.arg(script("probe.cjs")).args([&gateway.url, client.revision()]);
            command.env("NODE_PATH", peers::node_modules());
            let output = Ran::of(command, &json!(requests).to_string());
            let results: Vec<Value> = serde_json::from_str(&output.ok()).unwrap();
            assert_eq!(results.len(), expected.len());
            for ((result, expected), request) in results.iter().zip(&expected).zip(&requests) {
                assert_eq!(result, expected, "a {client:?} client asked a {fixture:?} server {request}");
            }
        }
    }
}
