//! `kitbag serve --http`.

use crate::support::User;

#[test]
fn serving_without_auth_has_to_be_asked_for_and_stays_on_loopback() {
    let user = User::new();
    user.run(&["serve", "--http", "0", "--loadout", "review"]).fails(2, "--no-auth");
    user.run(&["serve", "--http", "0.0.0.0:0", "--no-auth"]).fails(2, "loopback");
    user.run(&["serve", "--http", "nowhere", "--no-auth"]).fails(2, "127.0.0.1:8080");
}

#[cfg(unix)]
#[test]
fn a_call_in_flight_at_sigterm_gets_its_result() {
    use std::{
        io::{BufRead, BufReader, Read, Write},
        net::TcpStream,
        process::Stdio,
    };

    use serde_json::json;

    let user = User::new();
    let script = "echo > started; while [ ! -e go ]; do sleep 0.02; done; echo finished";
    let source = json!({ "type": "cli", "command": "sh" });
    let action =
        json!({ "name": "run", "description": "Waits for a file", "target": { "args": ["-c", script] } });
    user.apply(&json!({ "tools": [{ "id": "slow", "source": source, "actions": [action] }] }));
    let mut server =
        user.command(&["serve", "--http", "0", "--no-auth"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(server.stderr.take().unwrap()).lines();
    let note = notes.next().unwrap().unwrap();
    let address = note.split_once("http://").unwrap().1.strip_suffix("/mcp").unwrap();

    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({ "name": "slow_run", "_meta": meta });
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
    let mut socket = TcpStream::connect(address).unwrap();
    let request = format!(
        "POST /mcp HTTP/1.1\r\nhost: {address}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\
         mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: slow_run\r\n\r\n{body}",
        body.len()
    );
    socket.write_all(request.as_bytes()).unwrap();
    kitbag_testkit::wait_until("the call starts", || user.path("work/started").exists());
    assert!(user.program("sh").args(["-c", "kill $0", &server.id().to_string()]).status().unwrap().success());
    kitbag_testkit::wait_until("the port closes", || TcpStream::connect(address).is_err());
    user.write("go", "");

    let mut answer = String::new();
    socket.read_to_string(&mut answer).unwrap();
    assert!(answer.contains("finished"), "{answer}");
    assert_eq!(server.wait().unwrap().code(), Some(0));
}
