//! Each client's config is found and read as that client finds and reads it.

use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::json;

use super::{config, import, newcomer, put, read, server, source};
use crate::support::{fixture, service::mcp_reply, text};

#[test]
fn geminis_bare_url_is_streamable_http_and_its_home_can_move() {
    let (user, remote) = (newcomer(), HttpServer::start(mcp_reply));
    let moved = text(&user.path("moved"));
    let user = user.with_env("GEMINI_CLI_HOME", Some(&moved));
    config(
        &user,
        "moved/.gemini/settings.json",
        json!({ "far": { "url": remote.url("/mcp") }, "Off": server("value-1") }),
    );
    put(&user, "moved/.gemini/mcp-server-enablement.json", &json!({ "off": { "enabled": false } }));

    assert_eq!(import(&user, &["gemini"]), ["far connected", "off disabled"]);
    assert_eq!(source(&user, 0)["transport"], "http");
}

#[test]
fn opencodes_newer_layout_and_both_of_its_files_are_read_and_replaced() {
    let (user, json, jsonc) =
        (newcomer(), ".config/opencode/opencode.json", ".config/opencode/opencode.jsonc");
    let entry = |era| json!({ "type": "local", "command": [fixture(), "mcp", "--era", era] });
    put(&user, json, &json!({ "mcp": { "older": entry("legacy") } }));
    put(
        &user,
        jsonc,
        &json!({ "mcp": { "timeout": { "execution": 90_000 }, "servers": { "newer": entry("modern") } } }),
    );

    assert_eq!(import(&user, &[]), ["older connected", "newer connected"]);
    assert_eq!(source(&user, 0)["timeoutMs"], 90_000);
    user.ok(&["install", "opencode", "--replace"]);

    assert_eq!(read(&user, json), json!({ "mcp": {} }));
    let servers = read(&user, jsonc)["mcp"]["servers"].take();
    assert_eq!(
        (servers.as_object().unwrap().len(), &servers["kitbag"]["timeout"]["execution"]),
        (1, &json!(3_630_000))
    );
    assert_eq!(user.json(&["install", "opencode"])["changed"], false);
}

#[cfg(unix)]
#[test]
fn windsurfs_newer_agent_and_a_packaged_claude_desktop_are_found() {
    let user = newcomer();
    let local = text(&user.path("local"));
    let user = user.with_env("LOCALAPPDATA", Some(&local));
    let (older, newer) = (".codeium/windsurf/mcp_config.json", ".config/devin/mcp_config.json");
    config(
        &user,
        "local/Packages/Claude_x1/LocalCache/Roaming/Claude/claude_desktop_config.json",
        json!({ "a": server("value-1") }),
    );
    config(&user, older, json!({ "b": server("value-2") }));
    config(&user, newer, json!({ "c": server("value-3") }));

    assert_eq!(import(&user, &[]), ["a connected", "b connected", "c connected"]);
    user.ok(&["install", "windsurf", "--replace"]);

    for file in [older, newer] {
        assert_eq!(
            read(&user, file)["mcpServers"].as_object().unwrap().keys().collect::<Vec<_>>(),
            ["kitbag"]
        );
    }
}

#[test]
fn the_older_transport_is_tried_second_only_where_the_client_would() {
    for (mut entry, tries) in [(json!({}), true), (json!({ "type": "http" }), false)] {
        let (user, remote) = (newcomer(), HttpServer::start(|_| Reply::status(405)));
        entry["url"] = remote.url("/events").into();
        config(&user, ".gemini/settings.json", json!({ "old": entry }));
        assert_eq!(import(&user, &[]), ["old disabled"]);
        assert_eq!(remote.requests().iter().any(|request| request.method == "GET"), tries);
    }
}
