//! The HTTP+SSE transport.

use std::{
    io::Write,
    sync::{Mutex, mpsc},
};

use kitbag_core::{Endpoint, ErrorCode, McpSource, McpTransport};
use kitbag_ports::{Credentials, ToolEvent};
use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::json;

use super::scripted::{self, EVENTS, event, held, is_call, result, text};
use crate::rig::{Started, launch};

pub(crate) fn source(url: &str) -> McpSource {
    McpSource::new(McpTransport::Sse(Endpoint::new(url.parse().unwrap())))
}

/// A server for one session, whose stream ends at a call of `die`.
fn server() -> HttpServer {
    let (sender, events) = mpsc::channel::<Option<String>>();
    let events = Mutex::new(Some(events));
    HttpServer::start(move |request| {
        if request.method == "GET" {
            let events = events.lock().unwrap().take().unwrap();
            return Reply::stream(EVENTS, move |stream| {
                stream.write_all(b"event: endpoint\ndata: /messages?session=1\n\n")?;
                events.iter().map_while(|it| it).try_for_each(|it| stream.write_all(it.as_bytes()))
            });
        }
        let message = request.json();
        let opened = json!({ "protocolVersion": "2024-11-05", "capabilities": {}, "serverInfo": { "name": "s", "version": "1" } });
        let _ = sender.send(match message["method"].as_str().unwrap() {
            "initialize" => Some(event(&result(request, opened))),
            _ if is_call(request, "die") => None,
            "tools/call" => Some(event(&text(request, &message["params"]["arguments"]["text"]))),
            _ => Some(String::new()),
        });
        Reply::status(202)
    })
}

#[tokio::test]
async fn messages_go_to_the_named_endpoint_with_the_credentials() {
    let http = server();
    let mut endpoint = Endpoint::new(http.url("/sse").parse().unwrap());
    endpoint.secret_query = ["key".parse().unwrap()].into();
    let mut credentials = Credentials::default();
    credentials.secrets.insert("key".parse().unwrap(), "k".into());
    credentials.access_token = Some("token".into());
    let mut launch = launch(McpSource::new(McpTransport::Sse(endpoint)), None);
    launch.credentials = credentials.into();
    let _started = Started::new(launch).await.unwrap();
    let requests = http.requests();
    assert_eq!([&requests[0].target, &requests[1].target], ["/sse?key=k", "/messages?session=1&key=k"]);
    assert!(requests.iter().all(|it| it.header("authorization") == Some("Bearer token")));
}

#[tokio::test]
async fn the_end_of_the_stream_is_the_end_of_the_server() {
    let http = server();
    let mut started = Started::new(launch(source(&http.url("/sse")), None)).await.unwrap();
    started.assert_echoes().await;
    assert_eq!(started.call("die", json!({})).await.unwrap_err().code(), ErrorCode::Uncertain);
    assert!(matches!(started.events.recv().await, Some(ToolEvent::Ended(_))));
}

#[tokio::test]
async fn an_endpoint_on_another_origin_is_refused() {
    let other = HttpServer::start(|_| Reply::status(202));
    let named = format!("event: endpoint\ndata: {}\n\n", other.url("/messages"));
    let http = HttpServer::start(move |_| held(named.clone(), || {}));
    let error = Started::new(launch(source(&http.url("/sse")), None)).await.err().unwrap();
    assert_eq!((error.code(), other.requests().len()), (ErrorCode::RedirectRefused, 0));
}

#[tokio::test]
async fn the_wrong_transport_is_pointed_to_the_right_one() {
    let http = HttpServer::start(|_| Reply::status(405));
    for (source, hint) in [
        (scripted::source(&http.url("/sse")), "set `transport` to `sse`"),
        (source(&http.url("/mcp")), "set `transport` to `http`"),
    ] {
        let error = Started::new(launch(source, None)).await.err().unwrap();
        assert!(error.hint().unwrap().contains(hint), "{error:?}");
    }
}
