//! The differences among servers that offer OpenAI's API.

use kitbag_core::ErrorCode;
use kitbag_ports::model::{FinishReason, Message, Reasoning, ReplyPart, Retry, ToolOutput};
use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::{Value, json};

use super::{
    Api, ask,
    mock::{Script, sse},
    prompt,
};

/// A server whose every completion has this message.
fn saying(message: Value) -> HttpServer {
    HttpServer::start(move |request| match request.json()["stream"] == true {
        true => Reply::body(
            200,
            "text/event-stream",
            sse(&[json!({ "choices": [{ "delta": message, "finish_reason": "stop" }] })]),
        ),
        false => Reply::json(200, json!({ "choices": [{ "message": message, "finish_reason": "stop" }] })),
    })
}

#[tokio::test]
async fn a_gateway_that_names_the_responses_route_is_asked_there_from_then_on() {
    let server = HttpServer::start(|request| match request.path() {
        "/v1/chat/completions" => Reply::json(
            400,
            json!({ "error": { "message": "Function tools are not supported here. Please use /v1/responses instead." } }),
        ),
        _ => Script::rich().answer(Api::Responses, request),
    });
    let model = Api::OpenAi.at(&server);
    for is_streamed in [true, false] {
        assert_eq!(ask(&*model, prompt(), is_streamed).await.unwrap().tool_calls().count(), 2);
    }
    let paths: Vec<_> = server.requests().iter().map(|it| it.path().to_owned()).collect();
    assert_eq!(paths, ["/v1/chat/completions", "/v1/responses", "/v1/responses"]);
}

#[tokio::test]
async fn a_response_that_is_cut_short_or_fails_is_not_taken_for_a_whole_one() {
    for is_streamed in [false, true] {
        let server = Script { finish: Some("max_output_tokens"), ..Script::rich() }.serve(Api::Responses);
        let reply = ask(&*Api::Responses.at(&server), prompt(), is_streamed).await.unwrap();
        assert_eq!(reply.finish.reason, FinishReason::Length);
    }
    let error = json!({ "code": "context_length_exceeded", "message": "Too long" });
    for event in [
        json!({ "type": "error", "error": error }),
        json!({ "type": "response.failed", "response": { "error": error } }),
    ] {
        let server = HttpServer::start(move |_| {
            Reply::body(200, "text/event-stream", sse(std::slice::from_ref(&event)))
        });
        let failure = ask(&*Api::Responses.at(&server), prompt(), true).await.unwrap().finish.error.unwrap();
        assert_eq!(failure.code(), ErrorCode::LimitExceeded);
    }
}

#[tokio::test]
async fn reasoning_that_leads_to_nothing_or_is_another_providers_is_not_sent_to_responses() {
    let server = Script::saying("Yes").serve(Api::Responses);
    let thought = |opaque: Value| {
        ReplyPart::Reasoning(Reasoning::new("", Some(kitbag_core::JsonText::from_value(&opaque))))
    };
    let mut request = prompt();
    request.messages.push(Message::Assistant(vec![
        thought(json!({ "type": "thinking", "signature": "signed" })),
        ReplyPart::Text("So".to_owned()),
        thought(json!({ "type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "sealed" })),
    ]));
    ask(&*Api::Responses.at(&server), request, false).await.unwrap();
    assert_eq!(
        server.requests()[0].json()["input"].as_array().unwrap()[1..],
        [json!({ "role": "assistant", "content": "So" })]
    );
}

#[tokio::test]
async fn geminis_thought_signature_goes_back_with_its_call_and_to_no_other_server() {
    let extra = json!({ "google": { "thought_signature": "signed" } });
    let server = saying(
        json!({ "tool_calls": [{ "id": "c", "function": { "name": "take", "arguments": "{}" }, "extra_content": extra }] }),
    );
    for is_streamed in [false, true] {
        let (model, mut request) = (Api::OpenAi.at(&server), prompt());
        let said = Message::Assistant(ask(&*model, prompt(), is_streamed).await.unwrap().parts);
        // A session stores the message between two requests.
        let stored = serde_json::to_string(&said).unwrap();
        for (stored, expected) in
            [(stored.clone(), &extra), (stored.replace("127.0.0.1", "elsewhere"), &Value::Null)]
        {
            request.messages.truncate(1);
            request.messages.extend([
                serde_json::from_str(&stored).unwrap(),
                Message::Tool(ToolOutput::new("c", Vec::new(), false)),
            ]);
            ask(&*model, request.clone(), is_streamed).await.unwrap();
            assert_eq!(
                &server.requests().pop().unwrap().json()["messages"][1]["tool_calls"][0]["extra_content"],
                expected
            );
        }
    }
}

#[tokio::test]
async fn mistrals_list_of_chunks_is_read_as_thinking_and_text() {
    let text = |text| json!({ "type": "text", "text": text });
    let server = saying(
        json!({ "content": [{ "type": "thinking", "thinking": [text("Hm")] }, text("Yes"), text(", two")] }),
    );
    for is_streamed in [false, true] {
        let reply = ask(&*Api::OpenAi.at(&server), prompt(), is_streamed).await.unwrap();
        assert_eq!(
            reply.parts,
            [ReplyPart::Reasoning(Reasoning::new("Hm", None)), ReplyPart::Text("Yes, two".to_owned())]
        );
    }
}

#[tokio::test]
async fn geminis_words_for_a_full_context_are_known() {
    let message = "The input token count (34000) exceeds the maximum number of tokens allowed (32768).";
    let server = HttpServer::start(move |_| {
        Reply::json(400, json!([{ "error": { "code": 400, "message": message } }]))
    });
    let failure = ask(&*Api::OpenAi.at(&server), prompt(), false).await.unwrap_err();
    assert_eq!((failure.code(), failure.retry), (ErrorCode::LimitExceeded, Retry::Never));
    assert!(failure.to_string().ends_with(message), "{failure}");
}
