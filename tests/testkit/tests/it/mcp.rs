//! The fixture's MCP server has the faults that it promises.

use serde_json::{Value, json};

use crate::client::Client;
use crate::command_line::fixture;

fn start(flags: &[&str]) -> Client {
    Client::start(fixture(&["mcp"]).args(flags))
}

fn modern(mut params: Value) -> Value {
    params["_meta"] = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28" });
    params
}

#[test]
fn a_legacy_server_refuses_or_ignores_the_probe() {
    assert_eq!(start(&[]).request("server/discover", modern(json!({})))["error"]["code"], -32601);

    let mut silent = start(&["--era", "silent-legacy"]);
    silent.begin(1, "server/discover", modern(json!({})));
    assert_eq!(silent.request("ping", json!({}))["id"], 0);
}

#[test]
fn a_modern_server_wants_the_version_in_every_request() {
    let mut client = start(&["--era", "modern"]);
    assert_eq!(client.request("initialize", json!({}))["error"]["code"], -32022);
    assert_eq!(client.request("tools/list", json!({}))["error"]["code"], -32602);
    let discovered = client.request("server/discover", modern(json!({})));
    assert_eq!(discovered["result"]["supportedVersions"], json!(["2026-07-28"]));
    assert_eq!(client.request("tools/list", modern(json!({})))["result"]["resultType"], "complete");
}

#[test]
fn a_modern_server_announces_changes_to_its_listeners() {
    let mut client = start(&["--era", "modern"]);
    client.begin(7, "subscriptions/listen", modern(json!({ "notifications": { "toolsListChanged": true } })));
    assert_eq!(client.message()["method"], "notifications/subscriptions/acknowledged");
    client.begin(8, "tools/call", modern(json!({ "name": "change" })));
    let change = client.message();
    assert_eq!(change["method"], "notifications/tools/list_changed");
    assert_eq!(change["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], 7);
}

#[test]
fn arguments_come_back_byte_for_byte() {
    let arguments = r#"{"z":123456789012345678901234567890,"a":0.50,"s":"\ud83d"}"#;
    let mut client = start(&[]).initialized();
    client.send(format!(
        r#"{{"id":1,"method":"tools/call","params":{{"name":"arguments","arguments":{arguments}}}}}"#
    ));
    assert!(client.line().contains(&format!(r#""structuredContent":{arguments}"#)));
}

#[test]
fn a_hanging_call_blocks_no_other_and_the_journal_has_both() {
    let journal = tempfile::NamedTempFile::new().unwrap();
    let mut client = start(&["--journal", journal.path().to_str().unwrap()]).initialized();
    client.begin(1, "tools/call", json!({ "name": "hang" }));
    assert_eq!(client.call("echo", json!({ "text": "hi" })), "hi");
    let journal = std::fs::read_to_string(journal.path()).unwrap();
    assert!(journal.starts_with(&format!("start {}\n", client.server.id())));
    assert_eq!(journal.matches("tools/call").count(), 2);
}

#[test]
fn progress_comes_before_the_result() {
    let mut client = start(&[]).initialized();
    let params =
        json!({ "name": "progress", "arguments": { "steps": 2 }, "_meta": { "progressToken": "t" } });
    client.begin(1, "tools/call", params);
    assert_eq!([1, 2].map(|_| client.message()["params"]["progress"].clone()), [1, 2]);
    assert_eq!(client.message()["id"], 1);
}

#[test]
fn dying_leaves_the_call_unanswered() {
    let mut client = start(&[]).initialized();
    client.begin(1, "tools/call", json!({ "name": "die" }));
    assert_eq!(client.line(), "");
    assert_eq!(client.server.wait().unwrap().code(), Some(3));
}

#[test]
fn tools_from_a_file_are_paged_and_read_again() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "[{\n\"name\":\"a:b\"},{\"name\":\"c\"}]").unwrap();
    let mut client = start(&["--tools", file.path().to_str().unwrap(), "--page-size", "1"]).initialized();
    let first = client.request("tools/list", json!({}))["result"].take();
    assert_eq!(first["tools"], json!([{ "name": "a:b" }]));
    let second = client.request("tools/list", json!({ "cursor": first["nextCursor"] }));
    assert_eq!(second["result"], json!({ "tools": [{ "name": "c" }] }));
    assert_eq!(client.call("a:b", json!({})), "a:b");

    std::fs::write(&file, "[]").unwrap();
    assert_eq!(client.request("tools/list", json!({}))["result"], json!({ "tools": [] }));
}

#[test]
fn a_stuck_cursor_never_advances() {
    let mut client = start(&["--stuck-cursor"]).initialized();
    let first = client.request("tools/list", json!({}));
    let cursor = first["result"]["nextCursor"].as_str().unwrap();
    assert_eq!(client.request("tools/list", json!({ "cursor": cursor })), first);
}

#[test]
fn noise_is_written_before_an_exit_at_start() {
    let output =
        fixture(&["mcp", "--banner", "--stderr-bytes", "300000", "--exit-at-start"]).output().unwrap();
    assert!(String::from_utf8(output.stdout).is_err());
    assert_eq!((output.stderr.len(), output.stderr.contains(&b'\n')), (300_000, false));
    assert_eq!(output.status.code(), Some(3));
}
