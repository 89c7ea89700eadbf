//! What is sent, and how replies are read, the habits of compatible servers included.

use std::collections::BTreeSet;

use kitbag_core::JsonText;
use kitbag_ports::model::{
    Content, EmbedRequest, FinishReason, GenerateRequest, Message, ReplyPart, Tokens, ToolCall, ToolOutput,
    Usage,
};
use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::json;

use super::{
    APIS, Api, ask,
    mock::{Script, sse},
    prompt, service,
};

#[tokio::test]
async fn every_finish_is_normalized_and_keeps_the_providers_word() {
    let cases = [
        (Api::OpenAi, "length", FinishReason::Length),
        (Api::OpenAi, "model_length", FinishReason::ContextLimit),
        (Api::OpenAi, "content_filter", FinishReason::ContentFilter),
        (Api::OpenAi, "abort", FinishReason::Error),
        (Api::OpenAi, "eos", FinishReason::Stop),
        (Api::Anthropic, "stop_sequence", FinishReason::Stop),
        (Api::Anthropic, "max_tokens", FinishReason::Length),
        (Api::Anthropic, "model_context_window_exceeded", FinishReason::ContextLimit),
        (Api::Anthropic, "pause_turn", FinishReason::Pause),
        (Api::Anthropic, "refusal", FinishReason::Refusal),
        (Api::Anthropic, "schema_enforcement_failed", FinishReason::Malformed),
    ];
    for (api, word, reason) in cases {
        let server = Script { finish: Some(word), ..Script::saying("Hi") }.serve(api);
        for is_streamed in [false, true] {
            let finish = ask(&*api.at(&server), prompt(), is_streamed).await.unwrap().finish;
            assert_eq!((finish.reason, finish.provider_reason.as_deref()), (reason, Some(word)));
        }
    }
}

#[tokio::test]
async fn a_stream_gives_the_same_thinking_calls_and_usage_as_a_whole_reply() {
    for api in APIS {
        let server = Script::rich().serve(api);
        let whole = ask(&*api.at(&server), prompt(), false).await.unwrap();
        assert_eq!(ask(&*api.at(&server), prompt(), true).await.unwrap(), whole);
        assert_eq!(whole.usage.tokens(), Some(Script::rich().tokens));
        assert!(
            matches!(&whole.parts[0], ReplyPart::Reasoning(it) if it.text == "Two, I think"),
            "{whole:?}"
        );
    }
}

#[tokio::test]
async fn a_conversation_can_move_to_the_other_api() {
    let (openai, anthropic) = (Script::rich().serve(Api::OpenAi), Script::rich().serve(Api::Anthropic));
    let mut messages = vec![Message::user("Go on")];
    for model in [Api::OpenAi.at(&openai), Api::Anthropic.at(&anthropic)] {
        let mut parts = model.generate(prompt()).await.unwrap().parts;
        parts.push(ReplyPart::ToolCall(ToolCall::new("take:2", "take", "{\"cut")));
        let drawing = Content::Image { media_type: "image/svg+xml".to_owned(), data: "aGk=".to_owned() };
        let answer = |id| Message::Tool(ToolOutput::new(id, vec![drawing.clone()], false));
        messages.extend([Message::Assistant(parts), answer("id0"), answer("id1"), answer("take:2")]);
    }
    Api::OpenAi.at(&openai).generate(GenerateRequest::new(messages.clone())).await.unwrap();
    let sent = openai.requests()[1].text();
    assert_eq!(
        ["reasoning_content", "signed", "cut", "aGk="].map(|it| sent.matches(it).count()),
        [1, 0, 0, 0]
    );

    Api::Anthropic.at(&anthropic).generate(GenerateRequest::new(messages)).await.unwrap();
    let sent = anthropic.requests()[1].json();
    let members = |turn: usize, key: &str| -> Vec<&str> {
        sent["messages"][turn]["content"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|it| it[key].as_str())
            .collect()
    };
    assert_eq!(members(1, "type"), ["text", "tool_use", "tool_use", "tool_use"]);
    assert_eq!((members(3, "signature"), members(3, "data")), (vec!["signed"], vec!["sealed"]));
    assert_eq!(members(1, "id"), ["id0", "id1", "take_2"]);
    assert_eq!([members(1, "id"), members(3, "id")], [members(2, "tool_use_id"), members(4, "tool_use_id")]);
    assert_eq!(BTreeSet::from_iter([members(1, "id"), members(3, "id")].concat()).len(), 6);
}

#[tokio::test]
async fn calls_without_their_own_indexes_or_ids_stay_apart() {
    let call = |index, id: Option<&str>, input| {
        let call = json!({ "index": index, "id": id, "function": { "name": "take", "arguments": input } });
        json!({ "choices": [{ "delta": { "tool_calls": [call] } }] })
    };
    let events = sse(&[
        call(0, Some("a"), json!("[1]")),
        call(0, Some("b"), json!("[2]")),
        call(1, None, json!({ "n": 3 })),
        json!({ "choices": [{ "finish_reason": "stop" }], "usage": { "prompt_tokens": 0, "completion_tokens": 0 } }),
    ]);
    let server = HttpServer::start(move |_| Reply::body(200, "text/event-stream", events.clone()));
    let reply = ask(&*Api::OpenAi.at(&server), prompt(), true).await.unwrap();
    let calls: Vec<_> = reply.tool_calls().map(|call| (call.id.as_str(), call.arguments.as_str())).collect();
    assert_eq!(calls, [("a", "[1]"), ("b", "[2]"), ("call_2", r#"{"n":3}"#)]);
    assert_eq!((reply.finish.reason, reply.usage), (FinishReason::ToolCalls, Usage::Unreported));
}

#[tokio::test]
async fn a_whole_answer_serves_a_stream_and_half_a_surrogate_pair_is_mended() {
    let body = r#"{"choices":[{"message":{"content":null,"refusal":"No \ud83d"},"finish_reason":"stop"}]}"#;
    let server = HttpServer::start(move |_| Reply::json(200, body));
    let reply = ask(&*Api::OpenAi.at(&server), prompt(), true).await.unwrap();
    assert_eq!((reply.text().as_str(), reply.finish.reason), ("No \u{fffd}", FinishReason::Refusal));
}

#[tokio::test]
async fn an_object_in_a_block_of_code_is_taken() {
    let server = Script::saying("```json\n{\"a\":1}\n```\n").serve(Api::OpenAi);
    let request = prompt().with_schema(JsonText::from_value(&json!({ "required": ["a"] })));
    assert_eq!(
        Api::OpenAi.at(&server).generate(request).await.unwrap().object.unwrap().as_str(),
        r#"{"a":1}"#
    );
}

#[tokio::test]
async fn the_base_url_may_be_given_in_any_usual_form_and_the_lower_cap_holds() {
    for (api, whole) in [(Api::OpenAi, "/v1/chat/completions"), (Api::Anthropic, "/v1/messages")] {
        let server = Script::saying("Hi").serve(api);
        for (path, asked, sent) in [("/", None, 50), ("/v1/", Some(9), 9), (whole, Some(99), 50)] {
            let mut request = prompt();
            request.max_output_tokens = asked;
            api.on(service(&server, path).with_max_output_tokens(50)).generate(request).await.unwrap();
            assert_eq!(server.requests().last().unwrap().json()["max_tokens"], sent);
        }
    }
}

#[tokio::test]
async fn many_inputs_are_embedded_in_batches() {
    let server = Script::default().serve(Api::OpenAi);
    let request = EmbedRequest::new((1..=150).map(|length| "x".repeat(length)));
    let embedded = Api::OpenAi.at(&server).embed(request).await.unwrap();
    assert!(embedded.vectors.iter().map(|vector| vector[0] as usize).eq(1..=150));
    assert_eq!((server.requests().len(), embedded.usage.tokens()), (3, Some(Tokens::new(150, 0))));
}
