//! The official clients, with a token.

use kitbag_testkit::{peers, workspace_root};

use super::*;
use crate::support::{Ran, strings, text};

fn lists_and_calls_with_its_token(program: &std::path::Path, script: &str) {
    let api = api();
    let user = reader_of(&api).with_env("NODE_PATH", Some(&text(&peers::node_modules())));
    let (reader, server) = (user.token("ci", &["--loadout", "reader"]), Server::start(&user, &[]));
    let run = |token: &str| {
        let mut client = user.program(program);
        client.arg(workspace_root().join("tests/peers/clients").join(script));
        client.arg(format!("http://{}/mcp", server.address)).env("BEARER", token);
        Ran::of(client, "{\"do\":\"list\"}\n{\"do\":\"call\",\"name\":\"notes_get\",\"input\":{}}\n")
    };

    let answers: Vec<Value> =
        run(&reader).ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(strings(&answers[0]["ok"]["tools"], "name"), ["notes_get"]);
    assert_eq!(answers[1]["ok"]["structuredContent"]["path"], "/get");
    user.ok(&["token", "revoke", "ci"]);
    assert_ne!(run(&reader).status, 0);
    assert_eq!(api.requests().len(), 1);
}

#[test]
#[ignore = "needs node and python"]
fn the_typescript_client_lists_and_calls_with_its_token() {
    lists_and_calls_with_its_token(&peers::node(), "client.cjs");
}

#[test]
#[ignore = "needs node and python"]
fn the_python_client_lists_and_calls_with_its_token() {
    lists_and_calls_with_its_token(&peers::python(), "client.py");
}
