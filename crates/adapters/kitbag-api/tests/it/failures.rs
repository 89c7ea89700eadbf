//! How calls fail, and which are sent again.

use std::sync::atomic::{AtomicUsize, Ordering};

use kitbag_core::{ErrorCode, ToolResult};
use kitbag_testkit::http::Reply;
use serde_json::json;

use crate::support::{Api, parsed};

fn failing_once(fault: fn() -> Reply) -> Api {
    let seen = AtomicUsize::new(0);
    Api::answering(move |_| match seen.fetch_add(1, Ordering::SeqCst) {
        0 => fault(),
        _ => Reply::json(200, r#"{"data":{}}"#),
    })
}

#[tokio::test]
async fn only_what_changes_nothing_is_sent_again() {
    let faults: [fn() -> Reply; 3] = [
        || Reply::status(429).header("retry-after", "0"),
        || Reply::status(503).header("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"),
        Reply::hang_up,
    ];
    for fault in faults {
        for (target, requests) in [
            (json!({ "method": "GET" }), 2),
            (json!({ "method": "HEAD" }), 2),
            (json!({ "document": "query { a }" }), 2),
            (json!({ "method": "POST" }), 1),
            (json!({ "method": "PUT" }), 1),
            (json!({ "method": "DELETE" }), 1),
            (json!({ "document": "mutation { a }" }), 1),
        ] {
            let api = failing_once(fault);
            let api = if target["document"].is_string() { api.graphql() } else { api };
            let result =
                api.call_action(json!({ "name": "it", "effect": "read", "target": target }), json!({})).await;
            assert_eq!(api.server.requests().len(), requests, "{target}");
            assert_eq!(result.is_ok_and(|result| !result.is_error()), requests == 2, "{target}");
        }
    }
}

#[tokio::test]
async fn a_request_is_sent_at_most_four_times() {
    let api = Api::answering(|_| Reply::status(502).header("retry-after", "0"));
    assert!(api.get().await.unwrap().is_error());
    assert_eq!(api.server.requests().len(), 4);
}

#[tokio::test]
async fn a_wait_past_the_deadline_fails_at_once_and_is_named() {
    for (wait, words) in [("3600", "try again in 3600 s"), ("Fri, 01 Jan 2100 00:00:00 GMT", "try again in ")]
    {
        let api = Api::answering(move |_| Reply::status(429).header("retry-after", wait));
        assert!(api.get().await.unwrap().joined_text().contains(words));
        assert_eq!(api.server.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_failing_status_quotes_the_start_of_its_body() {
    let result = Api::answering(|_| Reply::body(422, "text/plain", "é".repeat(9000))).get().await.unwrap();
    assert_eq!(parsed(&result)["_meta"][ToolResult::ERROR_CODE], "http_status");
    assert!(result.joined_text().contains("HTTP 422"));
    assert_eq!(result.joined_text().matches('é').count(), 2000);
}

#[tokio::test]
async fn refused_credentials_carry_their_challenge_and_the_reason() {
    for status in [401, 403] {
        let challenge = r#"Bearer error="insufficient_scope", scope="write""#;
        let api =
            Api::answering(move |_| Reply::json(status, "read only").header("www-authenticate", challenge));
        let error = api.get().await.unwrap_err();
        assert_eq!(error.code(), ErrorCode::Unauthorized);
        assert!(error.message().ends_with(": read only") && error.challenge().unwrap().scopes == ["write"]);
    }
}
