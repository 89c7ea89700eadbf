//! What a call sends, and what comes back.

use std::sync::Arc;

use kitbag_contract::RecordingCaller;
use kitbag_core::{ErrorCode, JsonText};
use kitbag_ports::{Abilities, ClientId, LogLevel, ToolEvent};
use serde_json::json;

use crate::rig::{ERA_FLAGS, Fixture, Started, call};

#[tokio::test]
async fn a_result_is_the_servers_own_text() {
    let result = r#"{"z":1.50,"structuredContent":{"n":18446744073709551617},"_meta":{"b":1,"a":2}}"#;
    for era in ERA_FLAGS {
        let server = Fixture::new(era, &[]).start().await;
        assert_eq!(server.call("raw", json!({ "result": result })).await.unwrap().as_json().as_str(), result);
    }
}

#[tokio::test]
async fn images_and_a_tools_own_failure_arrive_whole() {
    let image = r#"{"content":[{"type":"image","data":"AA==","mimeType":"image/png","future":1}]}"#;
    let failure = r#"{"content":[{"type":"text","text":"no such city"}],"isError":true}"#;
    let server = Fixture::new("legacy", &[]).start().await;
    for result in [image, failure] {
        assert_eq!(server.call("raw", json!({ "result": result })).await.unwrap().as_json().as_str(), result);
    }
}

#[tokio::test]
async fn a_lone_surrogate_becomes_a_replacement_character() {
    let server = Fixture::new("legacy", &[]).start().await;
    let result = json!({ "result": r#"{"content":[{"type":"text","text":"a\ud83db"}]}"# });
    assert_eq!(server.call("raw", result).await.unwrap().joined_text(), "a\u{fffd}b");
}

#[tokio::test]
async fn the_callers_meta_is_passed_on_without_what_belongs_to_its_connection() {
    for era in ERA_FLAGS {
        let fixture = Fixture::new(era, &[]);
        let mut call = call("pid", json!({}));
        let version = "io.modelcontextprotocol/protocolVersion";
        call.meta = Some(JsonText::from_value(&json!({ "trace": "t", "progressToken": "x", version: "1" })));
        fixture.start().await.running.call(call).await.unwrap();
        let sent = fixture.received(|it| it["method"] == "tools/call").await;
        let meta = &sent["params"]["_meta"];
        assert_eq!((&meta["trace"], &meta["progressToken"]), (&json!("t"), &sent["id"]));
        assert_eq!(meta[version].as_str(), (era == "modern").then_some("2026-07-28"));
    }
}

#[tokio::test]
async fn an_error_or_an_unusable_answer_fails_one_call() {
    let server = Fixture::new("modern", &[]).start().await;
    for (name, result, cause) in [
        ("fail", "", "the fixture failed on request"),
        ("raw", r#"{"n":NaN}"#, "is not JSON"),
        ("raw", "null", "not a JSON object"),
        ("raw", r#"{"resultType":"input_required"}"#, "does not say which"),
    ] {
        let error = server.call(name, json!({ "result": result })).await.unwrap_err();
        assert_eq!(error.code(), ErrorCode::Upstream);
        assert!(error.message().contains(cause), "{error}");
        server.assert_echoes().await;
    }
}

#[tokio::test]
async fn an_answer_past_the_limit_fails_one_call() {
    let fixture = Fixture::new("legacy", &[]);
    let mut launch = fixture.launch();
    launch.limits.message_bytes = 6 << 20;
    let server = Started::new(launch).await.unwrap();
    let error = server.call("big", json!({ "bytes": 7 << 20 })).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::TooLarge);
    assert_eq!(server.call("big", json!({ "bytes": 5 << 20 })).await.unwrap().joined_text().len(), 5 << 20);
}

#[tokio::test]
async fn a_change_of_the_tools_is_an_event() {
    for era in ERA_FLAGS {
        let fixture = Fixture::new(era, &[]);
        let mut server = fixture.start().await;
        server.call("change", json!({})).await.unwrap();
        assert_eq!(server.events.try_recv(), Ok(ToolEvent::Changed));
    }
}

#[tokio::test]
async fn a_ping_is_answered_and_other_requests_are_refused() {
    let fixture = Fixture::new("legacy", &[]);
    let server = fixture.start().await;
    server.inject(r#""id":"p","method":"ping""#).await;
    assert_eq!(fixture.received(|it| it["id"] == "p").await["result"], json!({}));
    for method in ["roots/list", "sampling/createMessage", "elicitation/create", "unknown"] {
        server.inject(&format!(r#""id":"{method}","method":"{method}""#)).await;
        assert_eq!(fixture.received(|it| it["id"] == method).await["error"]["code"], -32601);
    }
}

#[tokio::test]
async fn a_log_line_reaches_a_caller_only_if_it_wants_it_and_no_other_client_is_calling() {
    let fixture = Fixture::new("modern", &[]);
    let server = fixture.start().await;
    let mut abilities = Abilities::default();
    abilities.log_level = Some(LogLevel::Info);
    let hang = async |client| {
        let caller =
            Arc::new(RecordingCaller::default().with_client(client).with_abilities(abilities.clone()));
        let mut call = call("hang", json!({}));
        call.caller = caller.clone();
        server.spawn(call);
        server.assert_echoes().await;
        caller
    };
    let log = async |level: &str| {
        let params = json!({ "level": level, "data": level });
        server.inject(&format!(r#""method":"notifications/message","params":{params}"#)).await;
    };

    let first = hang(ClientId::HOST).await;
    log("debug").await;
    log("info").await;
    let second = hang(ClientId::unique()).await;
    log("error").await;

    assert_eq!(first.logs().iter().map(|line| line.level).collect::<Vec<_>>(), [LogLevel::Info]);
    assert_eq!(second.logs(), []);
    let sent = fixture.received(|it| it["params"]["name"] == "hang").await;
    assert_eq!(sent["params"]["_meta"]["io.modelcontextprotocol/logLevel"], "info");
}

#[cfg(unix)]
#[tokio::test]
async fn an_answer_in_a_batch_or_with_invalid_utf8_arrives() {
    for (format, line) in [("[%s]", "$line"), (r#"{"note":"\377",%s"#, "${line#?}")] {
        let script = format!(r#""$@" | while read -r line; do printf '{format}\n' "{line}"; done"#);
        let fixture = Fixture::new("legacy", &[]).behind(&script);
        fixture.start().await.assert_echoes().await;
    }
}
