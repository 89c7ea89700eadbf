//! Streamable HTTP.

mod client;
mod keys;

use std::time::Duration;

use kitbag_ports::Progress;
use kitbag_server::HttpLimits;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use self::client::{Site, request};
use crate::world::{Held, World, question};

async fn site() -> (World, Site) {
    let world = World::new().await;
    let site = Site::of(&world, HttpLimits::default()).await;
    (world, site)
}

fn hold() -> Value {
    json!({ "name": "lab_hold", "_meta": { "progressToken": 7 } })
}

/// The next held call, once it has reported progress, which starts its stream.
async fn under_way(world: &mut World) -> Held {
    let held = world.held().await;
    held.call.caller.progress(Progress::new(1.0, None, None));
    held
}

#[tokio::test]
async fn a_lone_answer_is_plain_json_in_each_era() {
    let (_world, site) = site().await;
    let params = json!({ "name": "lab_echo", "arguments": { "a": 1 } });
    let legacy = site.legacy("POST", &site.session().await, &request("tools/call", params.clone())).await;
    for mut reply in [legacy, site.modern("tools/call", params, &[]).await] {
        assert_eq!(reply.headers["content-type"], "application/json");
        assert_eq!(reply.next().await.unwrap()["result"]["structuredContent"], json!({ "a": 1 }));
    }
    let discovered = site.modern("server/discover", json!({}), &[]).await.next().await.unwrap();
    assert_eq!(discovered["result"]["capabilities"]["resources"]["subscribe"], true);
}

#[tokio::test]
async fn a_wrong_request_gets_its_status_and_code() {
    let (_world, site) = site().await;
    for (header, expected) in [
        (("host", "evil.example"), (403, -32600)),
        (("origin", "http://evil.example"), (403, -32600)),
        (("origin", "null"), (403, -32600)),
        (("content-type", "text/plain"), (415, -32600)),
        (("accept", "text/html"), (406, -32600)),
        (("mcp-protocol-version", "2025-11-25"), (400, -32020)),
        (("mcp-method", "tools/list"), (400, -32020)),
        (("mcp-name", "lab_burn"), (400, -32020)),
    ] {
        let reply = site.modern("tools/call", json!({ "name": "lab_echo" }), &[header]).await;
        assert_eq!(reply.error().await, expected, "{header:?}");
    }
    for method in ["ping", "initialize", "resources/subscribe", "no/such"] {
        assert_eq!(site.modern(method, json!({}), &[]).await.error().await, (404, -32601), "{method}");
    }
    let lacking = json!({ "name": "lab_echo", "arguments": { "fail": -32021 } });
    assert_eq!(site.modern("tools/call", lacking, &[]).await.error().await, (400, -32021));
    let list = request("tools/list", json!({}));
    assert_eq!(
        site.send("POST", &[("mcp-protocol-version", "2026-07-28")], &list).await.error().await,
        (400, -32602)
    );
    assert_eq!(site.send("POST", &[], &list).await.error().await, (400, -32600));
    assert_eq!(site.send("GET", &[], &Value::Null).await.status, 405);
}

#[tokio::test]
async fn a_marked_argument_has_to_match_its_header() {
    let schema =
        json!({ "type": "object", "properties": { "city": { "type": "string", "x-mcp-header": "City" } } });
    let site = Site::of(&World::with_schema(&schema).await, HttpLimits::default()).await;
    let params = json!({ "name": "lab_echo", "arguments": { "city": "Köln" } });
    for (headers, status) in [
        (&[("mcp-param-city", "=?base64?S8O2bG4=?=")][..], 200),
        (&[("mcp-param-city", "Bonn")], 400),
        (&[], 400),
    ] {
        assert_eq!(site.modern("tools/call", params.clone(), headers).await.status, status, "{headers:?}");
    }
}

#[tokio::test]
async fn a_body_that_is_too_large_or_too_slow_is_refused() {
    let mut limits = HttpLimits::default();
    limits.read_timeout = Duration::from_secs(1);
    let site = Site::of(&World::new().await, limits).await;
    for (length, status) in [(1 << 30, "HTTP/1.1 413"), (10, "HTTP/1.1 408")] {
        let mut socket = TcpStream::connect(site.address).await.unwrap();
        let head = format!(
            "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n"
        );
        socket.write_all(head.as_bytes()).await.unwrap();
        let mut answer = [0; 12];
        socket.read_exact(&mut answer).await.unwrap();
        assert_eq!(answer, status.as_bytes());
    }
}

#[tokio::test]
async fn closing_a_modern_stream_cancels_its_call() {
    let (mut world, site) = site().await;
    let (mut reply, mut held) = tokio::join!(site.modern("tools/call", hold(), &[]), under_way(&mut world));
    assert_eq!(reply.headers["content-type"], "text/event-stream");
    assert_eq!(reply.next().await.unwrap()["params"]["progressToken"], 7);
    drop(reply);
    held.reply.closed().await;
}

#[tokio::test]
async fn a_legacy_call_asks_on_its_stream_outlives_it_and_ends_when_cancelled() {
    let (mut world, site) = site().await;
    let (session, other, call) = (site.session().await, site.session().await, request("tools/call", hold()));
    let (mut reply, mut held) = tokio::join!(site.legacy("POST", &session, &call), under_way(&mut world));
    reply.next().await;
    let (answer, ()) = tokio::join!(held.call.caller.ask(question("who?")), async {
        let id = reply.next().await.unwrap()["id"].take();
        drop(reply);
        for (session, who) in [(&other, "other"), (&session, "own")] {
            let answer = json!({ "jsonrpc": "2.0", "id": id, "result": { "who": who } });
            assert_eq!(site.legacy("POST", session, &answer).await.status, 202);
        }
    });
    assert_eq!(answer.unwrap().as_str(), r#"{"who":"own"}"#);
    assert!(!held.reply.is_closed());
    let cancel =
        json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } });
    site.legacy("POST", &session, &cancel).await;
    held.reply.closed().await;
}

#[tokio::test]
async fn a_session_hears_of_changes_until_it_is_deleted() {
    let (world, site) = site().await;
    let (session, ping) = (site.session().await, request("ping", json!({})));
    assert_eq!(site.legacy("POST", &session, &ping).await.next().await.unwrap()["result"], json!({}));
    let mut standing = site.legacy("GET", &session, &Value::Null).await;
    world.expose(json!({ "lab.burn": "hidden" })).await;
    assert_eq!(standing.next().await.unwrap()["method"], "notifications/tools/list_changed");
    assert_eq!(site.legacy("DELETE", &session, &Value::Null).await.status, 200);
    assert_eq!(standing.next().await, None);
    assert_eq!(site.legacy("POST", &session, &ping).await.status, 404);
}

#[tokio::test]
async fn sessions_are_capped_and_an_idle_one_makes_room() {
    let mut limits = HttpLimits::default();
    limits.sessions = 1;
    let site = Site::of(&World::new().await, limits).await;
    let session = site.session().await;
    assert_eq!(site.handshake().await.status, 503);
    tokio::time::pause();
    tokio::time::sleep(limits.session_idle * 2).await;
    tokio::time::resume();
    assert_eq!(site.legacy("POST", &session, &request("ping", json!({}))).await.status, 404);
    assert_eq!(site.handshake().await.status, 200);
}

#[tokio::test]
async fn stopping_ends_subscriptions_and_lets_a_call_finish() {
    let (mut world, mut site) = site().await;
    let mut listening = site.modern("subscriptions/listen", json!({ "notifications": {} }), &[]).await;
    assert_eq!(listening.next().await.unwrap()["method"], "notifications/subscriptions/acknowledged");
    let (mut reply, held) = tokio::join!(site.modern("tools/call", hold(), &[]), under_way(&mut world));
    let stops = world.stops();

    site.stop.take();
    assert_eq!(listening.next().await.unwrap()["result"]["resultType"], "complete");
    held.answer(r#"{"content":[],"done":true}"#);
    reply.next().await;
    assert_eq!(reply.next().await.unwrap()["result"]["done"], true);
    site.serving.await.unwrap();
    assert_eq!(world.stops(), stops + 1);
}
