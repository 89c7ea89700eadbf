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
    use std::net::TcpStream;

    use kitbag_testkit::wait_until;
    use serde_json::json;

    use crate::{
        support::signal,
        team::server::{Answer, Server},
    };

    let user = User::new();
    let script = "echo > started; while [ ! -e go ]; do sleep 0.02; done; echo finished";
    let source = json!({ "type": "cli", "command": "sh" });
    let action =
        json!({ "name": "run", "description": "Waits for a file", "target": { "args": ["-c", script] } });
    user.apply(&json!({ "tools": [{ "id": "slow", "source": source, "actions": [action] }] }));
    let mut server = Server::start(&user, &["--no-auth"]);
    let call = server.open_mcp("", "tools/call", json!({ "name": "slow_run" }));

    wait_until("the call starts", || user.path("work/started").exists());
    signal("TERM", server.child.id());
    wait_until("the port closes", || TcpStream::connect(&server.address).is_err());
    user.write("go", "");

    let answer = Answer::read(call);
    assert!(answer.text.contains("finished"), "{answer:#?}");
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
}
