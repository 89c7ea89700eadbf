//! Results are kept exact, and made valid for the client's revision.

use kitbag_core::Era;
use serde_json::json;

use crate::{peer::Peer, world::World};

/// What a client of `version` receives when the tool answers `result`.
async fn relayed(version: &str, result: &str) -> String {
    let mut world = World::new().await;
    let era = if version == "2026-07-28" { Era::Modern } else { Era::Legacy };
    let mut peer = Peer::connect(world.live().await, era);
    if era == Era::Legacy {
        peer.initialize(version).await;
    }
    peer.hold(json!({})).await;
    world.held().await.answer(result);
    let line = peer.line().await.unwrap();
    line.split_once(r#""result":"#).unwrap().1.strip_suffix('}').unwrap().to_owned()
}

#[tokio::test]
async fn unknown_fields_key_order_and_digits_are_kept_across_eras() {
    let body = r#""z":1.50,"content":[{"type":"new"}],"structuredContent":{"n":18446744073709551617,"a":0}"#;
    let (legacy, modern) = (format!("{{{body}}}"), format!(r#"{{{body},"resultType":"complete"}}"#));
    for sent in [&legacy, &modern] {
        assert_eq!(relayed("2025-11-25", sent).await, legacy);
        assert_eq!(relayed("2026-07-28", sent).await, modern);
    }
}

#[tokio::test]
async fn structured_content_that_is_no_object_is_text_for_a_legacy_client() {
    let sent = r#"{"content":[],"structuredContent":[1,2],"resultType":"complete"}"#;
    assert_eq!(relayed("2026-07-28", sent).await, sent);
    let text = r#"{"content":[{"type":"text","text":"[1,2]"}]}"#;
    assert_eq!(relayed("2025-11-25", sent).await, text);
    let with_copy = r#"{"content":[{"type":"text","text":"[1,2]"}],"structuredContent":[1, 2]}"#;
    assert_eq!(relayed("2025-11-25", with_copy).await, text);
}

#[tokio::test]
async fn what_clients_would_refuse_or_misread_is_mended() {
    let sent =
        r#"{"structuredContent":{},"isError":null,"_meta":{"io.modelcontextprotocol/serverInfo":{},"k":1}}"#;
    assert_eq!(relayed("2025-11-25", sent).await, r#"{"structuredContent":{},"_meta":{"k":1},"content":[]}"#);
}

#[tokio::test]
async fn a_block_that_is_too_new_for_the_client_becomes_text() {
    let sent = r#"{"content":[{"type":"resource_link","uri":"file:///a"},{"type":"audio"}]}"#;
    for (version, kinds) in [
        ("2025-06-18", ["resource_link", "audio"]),
        ("2025-03-26", ["text", "audio"]),
        ("2024-11-05", ["text", "text"]),
    ] {
        let result: serde_json::Value = serde_json::from_str(&relayed(version, sent).await).unwrap();
        assert_eq!([&result["content"][0]["type"], &result["content"][1]["type"]], kinds);
        assert!(result.to_string().contains("file:///a"));
    }
}
