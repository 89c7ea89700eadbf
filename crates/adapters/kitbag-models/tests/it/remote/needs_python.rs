//! The makers' SDKs and the adapters hold the same conversation with the same mock.

#![allow(clippy::disallowed_methods, reason = "the SDKs are the peers under test")]

use kitbag_core::JsonText;
use kitbag_ports::model::{Content, EmbedRequest, Message, ToolChoice, ToolOutput, ToolSpec};
use kitbag_testkit::{http::Received, peers, workspace_root};
use serde_json::{Value, json};

use super::{Api, KEY, ask, mock::Script, prompt};

async fn compare(api: Api, name: &str, base: &str) {
    let schema = json!({
        "type": "object",
        "properties": {
            "count": { "type": "integer", "minimum": 1, "description": "How many" },
            "kind": { "type": "string", "enum": ["a", "b"] },
            "days": { "type": "array", "minItems": 2, "items": { "$ref": "#/$defs/day" } },
            "either": { "oneOf": [{ "type": "object" }, { "type": "string", "format": "date" }] },
        },
        "required": ["count"],
        "$defs": { "day": { "type": "string", "maxLength": 10 } },
    });
    let (ours, theirs) = (Script::rich().serve(api), Script::rich().serve(api));
    let (model, mut read) = (api.at(&ours), Vec::new());
    for is_streamed in [false, true] {
        let mut request =
            prompt().with_tools(vec![ToolSpec::new("take", "Takes some", JsonText::from_value(&schema))]);
        (request.system, request.max_output_tokens) = (Some("Be brief".to_owned()), Some(100));
        let reply = ask(&*model, request.clone(), is_streamed).await.unwrap();
        let calls = reply.tool_calls().map(|call| json!([call.id, call.name, call.input().unwrap()]));
        read.push(json!({
            "text": reply.text(),
            "calls": calls.collect::<Vec<_>>(),
            "finish": reply.finish.provider_reason,
            "tokens": reply.usage.tokens(),
        }));
        let picture = Content::Image { media_type: "image/png".to_owned(), data: "aGk=".to_owned() };
        request.messages.extend([
            Message::Assistant(reply.parts),
            Message::Tool(ToolOutput::new("id0", vec![Content::Text("Taken".to_owned()), picture], false)),
            Message::Tool(ToolOutput::new("id1", vec![Content::Text("None left".to_owned())], true)),
        ]);
        request.tool_choice = ToolChoice::None;
        ask(&*model, request.with_schema(JsonText::from_value(&schema)), is_streamed).await.unwrap();
    }
    if api == Api::OpenAi {
        read.push(json!(model.embed(EmbedRequest::new(["one", "three"])).await.unwrap().vectors));
    }

    let output = std::process::Command::new(peers::python())
        .arg(workspace_root().join("tests/peers/models/sdks.py"))
        .args([name, &theirs.url(base), KEY, &schema.to_string()])
        .env("NO_PROXY", "127.0.0.1")
        .env("no_proxy", "127.0.0.1")
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(Value::from(read), serde_json::from_slice::<Value>(&output.stdout).unwrap());
    let essence = |request: &Received| {
        let headers =
            ["authorization", "x-api-key", "anthropic-version", "content-type"].map(|it| request.header(it));
        json!([request.method, request.target, headers, request.json()])
    };
    assert_eq!(ours.requests().len(), theirs.requests().len());
    for (ours, theirs) in ours.requests().iter().map(essence).zip(theirs.requests().iter().map(essence)) {
        assert!(ours == theirs, "the adapter sent\n{ours}\nand the SDK\n{theirs}");
    }
}

#[tokio::test]
#[ignore = "needs python"]
async fn the_openai_sdk_sends_and_reads_the_same() {
    compare(Api::OpenAi, "openai", "/v1").await;
}

#[tokio::test]
#[ignore = "needs python"]
async fn the_anthropic_sdk_sends_and_reads_the_same() {
    compare(Api::Anthropic, "anthropic", "").await;
}

#[tokio::test]
#[ignore = "needs python"]
async fn the_openai_sdk_sends_and_reads_the_same_responses() {
    compare(Api::Responses, "responses", "/v1").await;
}
