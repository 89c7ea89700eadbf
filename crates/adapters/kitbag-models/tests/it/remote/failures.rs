//! The error code of each failure, and whether it is worth a retry.

use std::{io::Write, time::Duration};

use kitbag_core::{ErrorCode, JsonText, Limits};
use kitbag_ports::model::{EmbedRequest, ModelError, ModelProvider, RerankRequest, Retry, Usage};
use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::json;

use super::{
    APIS, Api, KEY, ask,
    mock::{End, Script, sse},
    prompt, service,
};

async fn failure(model: &dyn ModelProvider, is_streamed: bool) -> ModelError {
    let failure =
        ask(model, prompt(), is_streamed).await.map_or_else(Some, |reply| reply.finish.error).unwrap();
    assert!(failure.error.hint().is_some(), "{failure:?}");
    failure
}

fn class(failure: &ModelError) -> (ErrorCode, Retry) {
    (failure.code(), failure.retry)
}

#[tokio::test]
async fn a_status_says_what_failed_and_whether_to_retry() {
    use ErrorCode::{HttpStatus, LimitExceeded, RateLimited, Timeout, Unauthorized};
    let (later, never) = (Retry::Later(None), Retry::Never);
    let cases = [
        (400, "invalid_request_error", "no such field", HttpStatus, never),
        (400, "context_length_exceeded", "too many", LimitExceeded, never),
        (400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum", LimitExceeded, never),
        (400, "exceed_context_size_error", "try increasing it", LimitExceeded, never),
        (401, "authentication_error", "bad key", Unauthorized, never),
        (404, "not_found_error", "no such model", HttpStatus, never),
        (413, "request_too_large", "too large", LimitExceeded, never),
        (429, "rate_limit_error", "slow down", RateLimited, later),
        (429, "insufficient_quota", "pay", HttpStatus, never),
        (500, "api_error", "oops", HttpStatus, later),
        (504, "timeout_error", "gave up", Timeout, later),
        (529, "overloaded_error", "Overloaded", HttpStatus, later),
    ];
    for (status, kind, message, code, retry) in cases {
        let body = json!({ "error": { "type": kind, "message": message } });
        let server = HttpServer::start(move |_| Reply::json(status, &body));
        for (api, is_streamed) in APIS.into_iter().zip([false, true, true]) {
            let failure = failure(&*api.at(&server), is_streamed).await;
            assert_eq!(class(&failure), (code, retry), "{failure}");
            assert!(failure.to_string().ends_with(&format!("HTTP {status}: {message}")), "{failure}");
        }
        assert_eq!(server.requests().len(), APIS.len(), "each makes one attempt");
    }
}

#[tokio::test]
async fn headers_say_how_long_to_wait() {
    let wait = |milliseconds| Retry::Later(Some(Duration::from_millis(milliseconds)));
    let cases = [
        ("retry-after", "7", wait(7000)),
        ("retry-after-ms", "250", wait(250)),
        ("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT", wait(0)),
        ("retry-after", "-1", Retry::Later(None)),
        ("retry-after", "1e999", Retry::Later(None)),
        ("x-should-retry", "false", Retry::Never),
    ];
    for (name, value, retry) in cases {
        let server = HttpServer::start(move |_| Reply::status(429).header(name, value));
        assert_eq!(failure(&*Api::OpenAi.at(&server), false).await.retry, retry, "{name}: {value}");
    }
}

#[tokio::test]
async fn no_error_holds_the_key() {
    let echo =
        format!("{KEY} {} {} {}", KEY.replace('/', "\\/"), "sk-a%2Fb%2Bc%3D0123456789", KEY.repeat(100));
    let error = json!({ "type": "error", "error": { "message": echo } });
    let answers = [
        (401, "application/json", error.to_string()),
        (500, "text/plain", echo.clone()),
        (200, "application/json", error.to_string()),
        (200, "text/event-stream", sse(&[error])),
        (200, "application/json", json!({ "usage": echo }).to_string()),
    ];
    for (status, media_type, body) in answers {
        let server = HttpServer::start(move |_| Reply::body(status, media_type, body.clone()));
        for (api, is_streamed) in APIS.into_iter().flat_map(|api| [(api, false), (api, true)]) {
            let shown = format!("{:?}", failure(&*api.at(&server), is_streamed).await);
            assert!(shown.contains("[redacted]") && !shown.contains("sk-a"), "{shown}");
        }
        assert!(!format!("{:?}", service(&server, "")).contains("sk-a"));
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let other = Script::saying("Hi").serve(Api::OpenAi);
    let target = other.url("/v1/chat/completions");
    let server = HttpServer::start(move |_| Reply::status(307).header("location", &target));
    assert_eq!(
        class(&failure(&*Api::OpenAi.at(&server), false).await),
        (ErrorCode::RedirectRefused, Retry::Never)
    );
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn an_error_within_a_stream_keeps_the_text_and_drops_the_calls() {
    let events = sse(&[
        json!({ "type": "message_start", "message": { "usage": { "input_tokens": 5, "output_tokens": 1 } } }),
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "So" } }),
        json!({ "type": "content_block_start", "index": 1, "content_block": { "type": "tool_use", "name": "take" } }),
        json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } }),
    ]);
    let server = HttpServer::start(move |_| Reply::body(200, "text/event-stream", events.clone()));
    let reply = ask(&*Api::Anthropic.at(&server), prompt(), true).await.unwrap();
    assert_eq!(
        (reply.text().as_str(), reply.tool_calls().count(), reply.usage),
        ("So", 0, Usage::Unreported)
    );
    assert_eq!(class(&reply.finish.error.unwrap()), (ErrorCode::Upstream, Retry::Later(None)));
}

#[tokio::test]
async fn a_lost_or_silent_or_foreign_answer_may_have_been_billed() {
    let lost = HttpServer::start(|_| Reply::hang_up());
    let page = HttpServer::start(|_| Reply::body(200, "text/html", "<html>"));
    for (api, is_streamed) in APIS.into_iter().flat_map(|api| [(api, false), (api, true)]) {
        assert_eq!(class(&failure(&*api.at(&lost), is_streamed).await), (ErrorCode::Uncertain, Retry::Now));
        assert_eq!(
            class(&failure(&*api.at(&page), is_streamed).await),
            (ErrorCode::InvalidJson, Retry::Never)
        );
        let silent = Script { end: End::Stall, ..Script::saying("Begun") }.serve(api);
        let hasty = api.on(service(&silent, api.path()).with_timeout(Duration::from_millis(50)));
        assert_eq!(failure(&*hasty, is_streamed).await.code(), ErrorCode::Timeout);
    }
}

#[tokio::test]
async fn an_endless_reply_is_refused_and_not_taken_for_a_full_context() {
    let piece = sse(&[json!({ "choices": [{ "delta": { "content": "more ".repeat(20) } }] })]);
    for media_type in ["text/event-stream", "application/json"] {
        let piece = piece.clone();
        let server = HttpServer::start(move |_| {
            let piece = piece.clone();
            Reply::stream(media_type, move |stream| {
                std::iter::repeat(()).try_for_each(|()| stream.write_all(piece.as_bytes()))
            })
        });
        let mut limits = Limits::default();
        limits.message_bytes = 4096;
        let failure = failure(&*Api::OpenAi.on(service(&server, "").with_limits(limits)), true).await;
        assert_eq!(class(&failure), (ErrorCode::Upstream, Retry::Never));
        assert!(failure.to_string().contains("4096 bytes"), "{failure}");
    }
}

#[tokio::test]
async fn a_schema_that_is_not_valid_is_refused_before_anything_is_sent() {
    let server = Script::saying("{}").serve(Api::OpenAi);
    let request = prompt().with_schema(JsonText::from_value(&json!({ "type": "thing" })));
    assert_eq!(Api::OpenAi.at(&server).generate(request).await.unwrap_err().code(), ErrorCode::InvalidSchema);
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn vectors_and_scores_that_do_not_match_the_request_are_refused() {
    for indexes in [&[0][..], &[0, 0], &[0, 2]] {
        let items: Vec<_> =
            indexes.iter().map(|it| json!({ "index": it, "embedding": [1], "relevance_score": 1 })).collect();
        let server = HttpServer::start(move |_| Reply::json(200, json!({ "data": items })));
        let model = Api::OpenAi.at(&server);
        assert_eq!(model.embed(EmbedRequest::new(["a", "b"])).await.unwrap_err().code(), ErrorCode::Upstream);
        assert_eq!(
            model.rerank(RerankRequest::new("a", ["a", "b"])).await.unwrap_err().code(),
            ErrorCode::Upstream
        );
    }
}
