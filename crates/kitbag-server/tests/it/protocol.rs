//! Messages that are wrong get JSON-RPC's errors, and the connection lives.

use kitbag_core::{Era, Limits};
use kitbag_wire::meta;
use serde_json::{Value, json};

use crate::{
    peer::{ERAS, Peer},
    world::World,
};

fn request(method: &str, params: &str) -> Vec<u8> {
    format!(r#"{{"jsonrpc":"2.0","id":"x","method":"{method}","params":{params}}}"#).into()
}

#[tokio::test]
async fn each_bad_message_gets_its_error() {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let large = "a".repeat(Limits::default().message_bytes);
    let (x, null) = (&json!("x"), &Value::Null);
    let cases = [
        (b"{nonsense".to_vec(), null, -32700),
        (b"\xff\xfe".to_vec(), null, -32700),
        (br#"[{"jsonrpc":"2.0","id":1,"method":"ping"}]"#.to_vec(), null, -32600),
        (br#"{"jsonrpc":"2.0","id":"x"}"#.to_vec(), x, -32600),
        (br#"{"jsonrpc":"2.0","id":1.5,"method":"ping"}"#.to_vec(), &json!(1.5), -32600),
        (request("tools/call", &format!(r#"{{"name":"{large}"}}"#)), x, -32600),
        (request("ping", &format!(r#"{{"a":{deep}}}"#)), x, -32600),
        (request("tools/call", &format!(r#"{{"name":"lab_echo","arguments":{{"a":{deep}}}}}"#)), x, -32602),
        (request("tools/call", r#"{"name":"lab_echo","arguments":[]}"#), x, -32602),
        (request("tools/call", r#"{"name":7}"#), x, -32602),
        (request("tools/call", r#"[null,"lab_echo",{},null]"#), x, -32602),
        (request("tools/list", r#"{"cursor":"2"}"#), x, -32602),
        (request("tools/list", r#"{"_meta":7}"#), x, -32602),
        (request("no/such", "{}"), x, -32601),
    ];
    let mut peer = World::new().await.peer(Era::Legacy).await;
    for (at, (line, id, code)) in cases.into_iter().enumerate() {
        peer.write(line).await;
        let answer = peer.next().await;
        assert_eq!((&answer["id"], &answer["error"]["code"]), (id, &json!(code)), "case {at}: {answer}");
    }
    assert_eq!(peer.ask("ping", json!({})).await["result"], json!({}));
}

#[tokio::test]
async fn a_stray_response_is_ignored() {
    let world = World::new().await;
    for era in ERAS {
        let mut peer = world.peer(era).await;
        peer.write(r#"{"jsonrpc":"2.0","id":9,"result":{}}"#).await;
        assert_eq!(peer.ask("no/such", json!({})).await["error"]["code"], -32601);
    }
}

#[tokio::test]
async fn the_raw_path_refuses_a_bad_meta_exactly_as_rmcp_does() {
    let world = World::new().await;
    for (given, code) in [
        (json!({}), -32602),
        (json!({ meta::PROTOCOL_VERSION: "2026-07-28" }), -32602),
        (json!({ meta::CLIENT_CAPABILITIES: {} }), -32602),
        (json!({ meta::PROTOCOL_VERSION: 7, meta::CLIENT_CAPABILITIES: null }), -32602),
        (json!({ meta::PROTOCOL_VERSION: "2099-01-01", meta::CLIENT_CAPABILITIES: {} }), -32022),
    ] {
        let mut peer = Peer::connect(world.live().await, Era::Legacy);
        let expected = peer.ask("server/discover", json!({ "_meta": given })).await["error"].take();
        assert_eq!(expected["code"], code);
        for method in ["tools/list", "tools/call"] {
            assert_eq!(
                peer.ask(method, json!({ "name": "lab_echo", "_meta": given })).await["error"],
                expected
            );
        }
    }
}
