//! Servers that refuse a token, lose a session, redirect or break off, and URLs that are not MCP servers.

use std::{
    sync::{
        Arc, Barrier, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use kitbag_core::{Era, Error, ErrorCode};
use kitbag_mcp::McpDriver;
use kitbag_net::{Net, NetConfig};
use kitbag_ports::{Credentials, Operation, Request, ToolDriver, ToolEvent};
use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::json;

use super::scripted::*;
use crate::rig::{ERAS, Started, call, launch};

async fn failed_start(url: &str) -> Error {
    Started::new(launch(source(url), None)).await.err().unwrap()
}

fn token(token: &str) -> Arc<Credentials> {
    let mut credentials = Credentials::default();
    credentials.access_token = Some(token.into());
    Arc::new(credentials)
}

#[tokio::test]
async fn a_refused_token_gives_the_challenge_and_leaves_the_tool_usable() {
    for (era, status, reason) in
        [(Era::Legacy, 401, "invalid_token"), (Era::Modern, 403, "insufficient_scope")]
    {
        let valid = Arc::new(Mutex::new("Bearer one"));
        let wanted = Arc::clone(&valid);
        let server = Scripted::with(era, move |request| {
            let challenge = format!(r#"Bearer error="{reason}", scope="write""#);
            (request.header("authorization") != Some(*wanted.lock().unwrap()))
                .then(|| Reply::status(status).header("www-authenticate", &challenge))
        });
        let at_start = failed_start(&server.http.url("/mcp")).await;
        let mut launch = launch(server.source(), None);
        launch.credentials = token("one");
        let started = Started::new(launch).await.unwrap();
        started.capture().await;
        *valid.lock().unwrap() = "Bearer two";
        let at_discovery = started.running.discover().await.unwrap_err();
        let mut call = call("echo", json!({ "text": "hello" }));
        call.credentials = token("one");
        for error in [at_start, at_discovery, started.running.call(call.clone()).await.unwrap_err()] {
            assert_eq!(error.code(), ErrorCode::Unauthorized, "{error:?}");
            assert_eq!(error.challenge().unwrap().scopes, ["write"]);
        }
        call.credentials = token("two");
        assert_eq!(started.running.call(call).await.unwrap().joined_text(), "hello");
        started.capture().await;
    }
}

#[tokio::test]
async fn calls_that_find_the_session_lost_share_one_new_handshake() {
    let server = Scripted::new(Era::Legacy);
    let started = server.start().await;
    started.assert_echoes().await;
    server.state.session.fetch_add(1, SeqCst);
    tokio::join!(started.assert_echoes(), started.assert_echoes(), started.assert_echoes());
    assert_eq!((server.posts("initialize").len(), server.posts("notifications/initialized").len()), (2, 2));
    let calls = server.posts("tools/call");
    assert_eq!(calls.iter().filter(|it| it.header("mcp-session-id") == Some("3")).count(), 3);
}

#[tokio::test]
async fn a_session_that_is_lost_again_is_not_renewed_twice() {
    let server = Scripted::with(Era::Legacy, |request| is_call(request, "echo").then(|| Reply::status(404)));
    let error = server.start().await.call("echo", json!({})).await.unwrap_err();
    assert_eq!((error.code(), server.posts("tools/call").len()), (ErrorCode::NotSent, 2));
}

#[tokio::test]
async fn a_server_that_opens_no_new_session_ends_the_tool_with_the_call_unsent() {
    let has_changed = AtomicBool::new(false);
    let server = Scripted::with(Era::Legacy, move |request| {
        let is_call = is_call(request, "echo");
        (has_changed.fetch_or(is_call, SeqCst) || is_call).then(|| Reply::status(404))
    });
    let mut started = server.start().await;
    assert_eq!(started.call("echo", json!({})).await.unwrap_err().code(), ErrorCode::NotSent);
    assert!(matches!(started.events.recv().await, Some(ToolEvent::Ended(_))));
}

#[tokio::test]
async fn a_broken_stream_is_resumed_and_its_call_never_repeated() {
    for status in [200, 401, 404] {
        let reply = Mutex::new(String::new());
        let server = Scripted::with(Era::Legacy, move |request| {
            if is_call(request, "slow") {
                *reply.lock().unwrap() = event(&text(request, &json!("late")));
                return Some(Reply::body(200, EVENTS, "id: a\nretry: 1\ndata:\n\nid: b\ndata: {\"half"));
            }
            (request.header("last-event-id") == Some("a"))
                .then(|| Reply::body(status, EVENTS, reply.lock().unwrap().clone()))
        });
        let outcome = server.start().await.call("slow", json!({})).await;
        let expected = if status == 200 { Ok("late".to_owned()) } else { Err(ErrorCode::Uncertain) };
        assert_eq!(outcome.map(|it| it.joined_text()).map_err(|it| it.code()), expected);
        assert_eq!(server.posts("tools/call").len(), 1);
    }
}

#[tokio::test]
async fn each_failed_answer_has_its_code_and_the_tool_lives_on() {
    let server = Scripted::with(Era::Modern, |request| {
        let refusal = json!({ "jsonrpc": "2.0", "id": null, "error": { "code": -32020, "message": "no" } });
        Some(match request.json()["params"]["name"].as_str()? {
            "gateway" => Reply::status(502),
            "busy" => Reply::status(429),
            "refused" => Reply::json(400, refusal),
            "silent" => Reply::status(202),
            "big" => Reply::json(200, text(request, &json!("x".repeat(5000)))),
            "big_event" => Reply::body(200, EVENTS, event(&text(request, &json!("x".repeat(5000))))),
            _ => return None,
        })
    });
    let mut launch = launch(server.source(), None);
    launch.limits.message_bytes = 4096;
    let started = Started::new(launch).await.unwrap();
    use ErrorCode::{HttpStatus, TooLarge, Uncertain, Upstream};
    let cases = [
        ("die", Uncertain),
        ("gateway", Uncertain),
        ("busy", HttpStatus),
        ("refused", Upstream),
        ("silent", Upstream),
        ("big", TooLarge),
        ("big_event", TooLarge),
    ];
    for (name, code) in cases {
        assert_eq!(started.call(name, json!({})).await.unwrap_err().code(), code, "{name}");
        started.assert_echoes().await;
    }
}

#[tokio::test]
async fn a_url_that_is_not_an_mcp_server_fails_the_start_with_what_was_found() {
    let server = HttpServer::start(|request| match request.path() {
        "/page" => Reply::body(200, "text/html", "<html>"),
        "/sse" => Reply::status(405),
        _ => Reply::status(404),
    });
    let urls = [
        (server.url("/page"), "a web page"),
        (server.url("/sse"), "HTTP 405"),
        (server.url("/"), "HTTP 404"),
    ];
    for (url, cause) in urls.into_iter().chain([("http://127.0.0.1:0".to_owned(), "cannot reach")]) {
        let error = failed_start(&url).await;
        assert_eq!(error.code(), ErrorCode::StartFailed);
        assert!(error.message().contains(cause) && error.hint().unwrap().contains("URL"), "{error:?}");
    }
}

#[tokio::test]
async fn calls_go_straight_to_where_the_handshake_was_redirected() {
    for (era, status) in ERAS.into_iter().flat_map(|era| [301, 302, 307, 308].map(|status| (era, status))) {
        let server = Scripted::with(era, move |request| {
            (request.path() == "/mcp").then(|| Reply::status(status).header("location", "/v2/mcp/"))
        });
        server.start().await.assert_echoes().await;
        let calls = server.posts("tools/call");
        assert_eq!(calls.iter().map(|it| it.path()).collect::<Vec<_>>(), ["/v2/mcp/"], "{era:?} {status}");
    }
}

#[tokio::test]
async fn a_balancers_cookie_goes_back_in_either_era() {
    for era in ERAS {
        let server = Scripted::with(era, |request| {
            let back = Reply::status(307).header("location", "/mcp").header("set-cookie", "lb=a; HttpOnly");
            (request.header("cookie") != Some("lb=a")).then_some(back)
        });
        server.start().await.assert_echoes().await;
        assert_eq!(server.posts("tools/call").len(), 1);
    }
}

#[tokio::test]
async fn the_address_policy_holds_for_servers() {
    let server = Scripted::new(Era::Modern);
    let net = Net::new(NetConfig::default().with_policy("loopback".parse().unwrap()));
    let error = McpDriver::new().with_net(net).start(launch(server.source(), None)).await.err().unwrap();
    assert_eq!((error.code(), server.http.requests().len()), (ErrorCode::AddressRefused, 0));
}

#[tokio::test]
async fn a_server_that_stays_unreachable_is_reported_as_ended() {
    let has_listened = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&has_listened);
    let server = Scripted::with(Era::Modern, move |request| {
        (request.json()["method"] == "subscriptions/listen").then(|| {
            flag.store(true, SeqCst);
            Reply::hang_up()
        })
    });
    let mut started = server.start().await;
    crate::rig::until(|| has_listened.load(SeqCst)).await;
    drop(server);
    assert!(matches!(started.events.recv().await, Some(ToolEvent::Ended(_))));
    assert!(!started.running.is_running());
}

#[tokio::test]
async fn a_new_session_is_subscribed_to_what_the_lost_one_was() {
    let server = Scripted::with(Era::Legacy, |request| {
        let (info, capabilities) =
            (json!({ "name": "s", "version": "1" }), json!({ "resources": { "subscribe": true } }));
        let opened =
            json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info });
        let reply = |outcome| Reply::json(200, super::scripted::result(request, outcome));
        match request.json()["method"].as_str()? {
            "initialize" => Some(reply(opened).header("mcp-session-id", "0")),
            "resources/subscribe" | "resources/unsubscribe" => Some(reply(json!({}))),
            "tools/call" => Some(Reply::status(404)),
            _ => None,
        }
    });
    let started = server.start().await;
    let [kept, dropped] = ["a:kept", "a:dropped"].map(String::from);
    for operation in
        [Operation::Subscribe(kept), Operation::Subscribe(dropped.clone()), Operation::Unsubscribe(dropped)]
    {
        started.running.request(Request::new(operation)).await.unwrap();
    }
    started.call("echo", json!({})).await.unwrap_err();
    let uris: Vec<_> =
        server.posts("resources/subscribe").iter().map(|it| it.json()["params"]["uri"].take()).collect();
    assert_eq!(uris, ["a:kept", "a:dropped", "a:kept"]);
}

#[tokio::test]
async fn calls_wait_until_the_background_stream_is_open() {
    let open = Mutex::new(None);
    let server = Scripted::with(Era::Legacy, move |request| {
        let session = request.header("mcp-session-id").map(str::to_owned);
        if request.method == "GET" {
            // The stream opens slowly, so that a call that did not wait for it would arrive first.
            std::thread::sleep(Duration::from_millis(50));
            *open.lock().unwrap() = session;
            return Some(held(String::new(), || {}));
        }
        (is_call(request, "echo") && *open.lock().unwrap() != session).then(|| Reply::status(400))
    });
    let started = server.start().await;
    started.assert_echoes().await;
    server.state.session.fetch_add(1, SeqCst);
    started.assert_echoes().await;
    assert_eq!(server.posts("initialize").len(), 2);
}

#[tokio::test]
async fn calls_go_ahead_if_the_server_never_opens_the_background_stream() {
    let called = Barrier::new(2);
    let server = Scripted::with(Era::Legacy, move |request| {
        if request.method == "GET" || is_call(request, "echo") {
            called.wait();
        }
        None
    });
    server.start().await.assert_echoes().await;
}
