//! How an HTTP response becomes a tool's result.

use kitbag_core::{ErrorCode, ToolResult};
use kitbag_testkit::http::Reply;
use serde_json::json;

use crate::support::{Api, parsed};

fn serving(media_type: &'static str, body: &'static [u8]) -> Api {
    Api::answering(move |_| Reply::body(200, media_type, body))
}

#[tokio::test]
async fn json_is_structured_and_keeps_every_digit() {
    let result = serving("application/vnd.api+json", b"{\"n\":18446744073709551617}\n").get().await.unwrap();
    assert_eq!(result.structured_content().unwrap().as_str(), r#"{"n":18446744073709551617}"#);
}

#[tokio::test]
async fn text_is_read_in_its_charset() {
    for (media_type, body, text) in [
        ("text/plain; charset=ISO-8859-1", &b"caf\xe9"[..], "café"),
        ("text/csv; charset=\"shift_jis\"", b"\x93\xfa", "日"),
        ("application/x-yaml", b"a: 1\n", "a: 1\n"),
    ] {
        assert_eq!(serving(media_type, body).get().await.unwrap().joined_text(), text);
    }
}

#[tokio::test]
async fn binary_answers_are_images_audio_or_resources() {
    for (media_type, kind) in [("image/png", "image"), ("audio/wav", "audio")] {
        let result = parsed(&serving(media_type, b"\0\xff").get().await.unwrap());
        assert_eq!(result["content"], json!([{ "type": kind, "data": "AP8=", "mimeType": media_type }]));
    }
    let result = parsed(&serving("application/zip", b"\0\xff").get().await.unwrap());
    let resource = json!({ "uri": "kitbag://answer/api.it", "mimeType": "application/zip", "blob": "AP8=" });
    assert_eq!(result["content"], json!([{ "type": "resource", "resource": resource }]));
}

#[tokio::test]
async fn past_the_bound_text_is_cut_and_binary_is_refused() {
    let result =
        serving("text/plain", "ééé".as_bytes()).with("maxOutputBytes", json!(5)).get().await.unwrap();
    assert!(result.joined_text().starts_with("éé\n[truncated"), "{result:?}");
    assert_eq!(parsed(&result)["_meta"][ToolResult::TRUNCATED], true);
    let error = serving("image/png", &[0; 900]).with("maxOutputBytes", json!(1000)).get().await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::TooLarge);
}

#[tokio::test]
async fn a_cut_leaves_no_part_of_a_secret() {
    let api = serving("text/plain", b"key: hunter2hunter2").secret("Authorization", "Bearer hunter2hunter2");
    let result = api.with("maxOutputBytes", json!(15)).get().await.unwrap();
    assert!(result.joined_text().starts_with("key: \n[truncated"), "{result:?}");
}

#[tokio::test]
async fn headers_that_the_next_call_needs_are_in_the_result() {
    let api = Api::answering(|request| match &*request.method {
        "HEAD" => Reply::body(200, "text/plain", "four").header("etag", "x").header("set-cookie", "s=1"),
        "POST" => Reply::status(201).header("location", "/n/7"),
        _ => Reply::json(200, "[]").header("link", r#"</n?p=1>; rel="prev", </n?p=3>; rel="next""#),
    });
    let text = async |method| api.call(json!({ "method": method }), json!({})).await.unwrap().joined_text();
    assert_eq!(text("HEAD").await, "HTTP 200 OK\ncontent-type: text/plain\ncontent-length: 4\netag: x");
    assert_eq!(text("POST").await, "HTTP 201 Created\nLocation: /n/7");
    let page = api.get().await.unwrap();
    assert_eq!(page.joined_text(), "[]");
    assert_eq!(page.meta::<String>(kitbag_core::ToolResult::NOTE).unwrap(), "There is a next page: /n?p=3");
}

#[tokio::test]
async fn graphql_errors_make_an_error_that_keeps_the_data() {
    let api = Api::answering(|request| {
        Reply::json(200, json!({ "data": { "a": 1 }, "errors": request.json()["variables"]["errors"] }))
    });
    let (api, target) = (api.graphql(), json!({ "document": "{ a }" }));
    assert!(!api.call(target.clone(), json!({ "errors": [] })).await.unwrap().is_error());
    assert_eq!(api.last().json(), json!({ "query": "{ a }", "variables": { "errors": [] } }));
    let result = api.call(target, json!({ "errors": [{ "message": "no b" }] })).await.unwrap();
    assert!(result.is_error() && result.joined_text().contains("no b"));
    assert_eq!(parsed(&result)["structuredContent"]["data"], json!({ "a": 1 }));
}
