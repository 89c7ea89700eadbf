//! What is sent to a server that behaves.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use kitbag_contract::RecordingCaller;
use kitbag_core::{Era, Tool};
use kitbag_ports::{Abilities, Call, LogLevel, ToolEvent};
use kitbag_testkit::http::Reply;
use serde_json::json;

use super::scripted::*;
use crate::rig::{ERAS, call, definition, until};

#[tokio::test]
async fn a_legacy_session_is_named_in_each_request_and_deleted_at_the_stop() {
    let server = Scripted::new(Era::Legacy);
    let started = server.start().await;
    assert_eq!(started.capture().await.era, Some(Era::Legacy));
    started.running.stop().await;
    let requests: Vec<_> = server.http.requests().into_iter().filter(|it| it.method != "GET").collect();
    let names = requests.iter().map(|it| it.json()["method"].as_str().unwrap_or(&it.method).to_owned());
    let expected = ["server/discover", "initialize", "notifications/initialized", "tools/list", "DELETE"];
    assert_eq!(names.collect::<Vec<_>>(), expected);
    for request in &requests[2..] {
        let headers = ["mcp-session-id", "mcp-protocol-version", "mcp-method"].map(|it| request.header(it));
        assert_eq!(headers, [Some("1"), Some("2025-06-18"), None]);
    }
}

#[tokio::test]
async fn a_modern_call_repeats_its_name_and_marked_arguments_in_headers() {
    let server = Scripted::with(Era::Modern, |request| {
        let marked = |kind, header| json!({ "type": kind, "x-mcp-header": header });
        let tool = |name, properties| json!({ "name": name, "inputSchema": { "type": "object", "properties": properties } });
        let tools = [
            tool(
                "echo",
                json!({
                    "text": marked("string", "Text"), "dry": marked("boolean", "Dry"), "absent": marked("string", "Absent"),
                    "page": { "type": "object", "properties": { "size": marked("integer", "Size") } },
                }),
            ),
            tool("float", json!({ "a": marked("number", "A") })),
            tool("twice", json!({ "a": marked("string", "A"), "b": marked("string", "a") })),
            tool("spaced", json!({ "a": marked("string", "A B") })),
            tool("in_array", json!({ "a": { "type": "array", "items": marked("string", "A") } })),
        ];
        (request.json()["method"] == "tools/list")
            .then(|| Reply::json(200, result(request, json!({ "tools": tools }))))
    });
    let started = server.start().await;
    let discovery = started.running.discover().await.unwrap();
    let capture = discovery.capture.unwrap();
    assert_eq!((capture.actions.len(), discovery.warnings.len()), (1, 4));
    let tool = Tool::new(definition(server.source()), Some(Arc::new(capture))).unwrap();
    for (text, sent) in [("a b", "a b"), ("é\n", "=?base64?w6kK?="), (" a", "=?base64?IGE=?=")] {
        let input = json!({ "text": text, "dry": true, "page": { "size": 42.0 } }).try_into().unwrap();
        started.running.call(Call::new(tool.action("echo").unwrap().clone(), input)).await.unwrap();
        let request = server.posts("tools/call").pop().unwrap();
        let names =
            ["protocol-version", "method", "name", "param-text", "param-dry", "param-size", "param-absent"];
        let values = names.map(|name| request.header(&format!("mcp-{name}")).unwrap_or("none"));
        assert_eq!(values, ["2026-07-28", "tools/call", "echo", sent, "true", "42", "none"]);
    }
}

#[tokio::test]
async fn only_a_legacy_server_is_told_of_a_cancellation_by_notification() {
    for era in ERAS {
        let server = Scripted::new(era);
        let started = server.start().await;
        let hanging = started.spawn(call("hang", json!({})));
        until(|| !server.posts("tools/call").is_empty()).await;
        hanging.abort();
        let expected = usize::from(era == Era::Legacy);
        until(|| server.state.closed.load(SeqCst) == 1).await;
        started.assert_echoes().await;
        until(|| server.posts("notifications/cancelled").len() == expected).await;
    }
}

#[tokio::test]
async fn a_change_arrives_on_the_background_stream_which_is_opened_again() {
    for era in ERAS {
        let server = Scripted::with(era, |request| {
            (request.method == "GET" || request.json()["method"] == "subscriptions/listen").then(|| {
                Reply::body(200, EVENTS, notification("notifications/tools/list_changed", json!({})))
            })
        });
        let mut started = server.start().await;
        for _ in 0..2 {
            assert_eq!(started.events.recv().await, Some(ToolEvent::Changed));
        }
    }
}

#[tokio::test]
async fn a_log_line_reaches_the_call_on_whose_stream_it_came() {
    for era in ERAS {
        let server = Scripted::with(era, |request| {
            let line = notification("notifications/message", json!({ "level": "info", "data": "mine" }));
            is_call(request, "log")
                .then(|| Reply::body(200, EVENTS, line + &event(&text(request, &json!("")))))
        });
        let started = server.start().await;
        let mut abilities = Abilities::default();
        abilities.log_level = Some(LogLevel::Debug);
        let callers = [(); 2].map(|()| RecordingCaller::default().with_abilities(abilities.clone()));
        let [mut logging, mut hanging] = ["log", "hang"].map(|name| call(name, json!({})));
        (logging.caller, hanging.caller) = (Arc::new(callers[0].clone()), Arc::new(callers[1].clone()));
        let (logging, _hanging) = (started.spawn(logging), started.spawn(hanging));
        logging.await.unwrap().unwrap();
        assert_eq!(callers.map(|caller| caller.logs().len()), [1, 0]);
    }
}

#[tokio::test]
async fn a_result_keeps_its_own_text() {
    const RESULT: &str = r#"{"z":18446744073709551617,"content":[],"a":1.50}"#;
    let server = Scripted::with(Era::Modern, |request| {
        let reply = format!(r#"{{"jsonrpc":"2.0","id":{},"result":{RESULT}}}"#, request.json()["id"]);
        is_call(request, "raw").then(|| Reply::json(200, reply))
    });
    let result = server.start().await.call("raw", json!({})).await.unwrap();
    assert_eq!(serde_json::to_string(&result).unwrap(), RESULT);
}
