//! MCP behind tokens.

use std::{io::Read, net::TcpStream};

use kitbag_testkit::{is_running, wait_until};

use super::*;
use crate::support::{strings, text};

#[test]
fn each_token_lists_its_own_view_and_only_an_admin_manages() {
    let user = reader_of(&api());
    let (root, reader) = (admin(&user), user.token("ci", &["--loadout", "reader"]));
    let other = user.token("boss", &["--admin", "--owner", "acme"]);
    let (plain, managing) = (Server::start(&user, &[]), Server::start(&user, &["--manage"]));
    let names = |server: &Server, token| {
        strings(&server.mcp(token, "tools/list", json!({})).ok()["result"]["tools"], "name")
    };

    assert_eq!(names(&plain, &root), ["notes_get", "notes_put", "notes_wipe"]);
    assert!(names(&plain, &other).is_empty());
    assert!(names(&managing, &root).contains(&"toolbox_connect".to_owned()));
    assert_eq!(names(&managing, &reader), ["notes_get"]);
    let disconnect = json!({ "name": "toolbox_disconnect", "arguments": { "id": "notes" } });
    assert_eq!(managing.mcp(&reader, "tools/call", disconnect).body["error"]["code"], -32602);
}

#[test]
fn servers_and_sessions_belong_to_their_token() {
    let user = User::new();
    user.add_fixture("fix", &[]);
    let (one, other) = (admin(&user), user.token("second", &["--admin"]));
    let server = Server::start(&user, &[]);
    let pid = |token| {
        server.mcp(token, "tools/call", json!({ "name": "fix_pid" })).ok()["result"]["content"].clone()
    };
    assert_eq!(pid(&one), pid(&one));
    assert_eq!(pid(&one), server.call(&one, "fix.pid").ok()["content"]);
    assert_ne!(pid(&one), pid(&other));

    let session = server.open_session(&one, "2025-06-18");
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "fix_pid" } });
    for route in ["POST /mcp", "GET /mcp", "DELETE /mcp"] {
        assert_eq!(server.with(&other, route, &[("mcp-session-id", &session)], &call).status, 404);
    }
    server.with(&one, "POST /mcp", &[("mcp-session-id", &session)], &call).ok();
    assert_eq!(
        server.get(&one, "/toolbox/audit?who=token:root").ok()["records"][0]["who"],
        "token:root/mcp:old"
    );
}

#[test]
fn revoking_in_another_process_ends_streams_calls_and_servers() {
    let user = User::new();
    let journal = user.path("journal");
    user.add_fixture("fix", &["--journal", &text(&journal)]);
    let (root, server) = (admin(&user), Server::start(&user, &[]));
    let opened = |mut stream: TcpStream| {
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
        stream
    };
    let session = server.open_session(&root, "2025-06-18");
    let streams = [
        opened(server.open(&root, "GET /mcp", &[("mcp-session-id", &session)], "")),
        opened(server.open_mcp(
            &root,
            "subscriptions/listen",
            json!({ "notifications": { "toolsListChanged": true } }),
        )),
    ];
    let over_rest = server.open(&root, "POST /toolbox/actions/call", &[], r#"{"id":"fix.hang"}"#);
    let over_mcp = server.open_mcp(&root, "tools/call", json!({ "name": "fix_hang" }));
    wait_until("both calls arrive", || {
        std::fs::read_to_string(&journal).unwrap().matches("\"hang\"").count() == 2
    });

    user.ok(&["token", "revoke", "root"]);
    Answer::read(over_rest).fails(401, "unknown_token");
    assert!(Answer::read(over_mcp).text.contains("revoked"));
    for mut stream in streams {
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
    wait_until("its servers stop", || !crate::support::starts(&journal).into_iter().any(is_running));
}
