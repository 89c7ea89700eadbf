//! Node's own HTTP/2 server, over TLS.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use kitbag_testkit::{
    http::{HttpServer, Reply},
    peers, workspace_root,
};
use serde_json::json;

use super::{api, user};

#[test]
#[ignore = "needs node"]
fn http2_is_spoken_and_only_a_post_that_the_server_did_not_begin_is_sent_again() {
    let (user, plain) = (user(), HttpServer::start(|_| Reply::status(200)));
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let [key, cert] = [("key.pem", issued.signing_key.serialize_pem()), ("cert.pem", issued.cert.pem())]
        .map(|(name, pem)| user.write(name, pem));
    let mut command = Command::new(peers::node());
    command.arg(workspace_root().join("tests/peers/apis/http2.cjs")).args([&key, &cert, &plain.url("/")]);
    let mut node = command.env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(node.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let user = user.with_env("KITBAG_CA_FILE", Some(&cert));
    user.apply(&json!({ "tools": [api(&format!("https://127.0.0.1:{port}"))] }));

    user.ok(&["call", "api.post", "at=refused", "text=a"]);
    for at in ["at=reset", "at=goaway"] {
        user.run(&["call", "api.post", at, "text=a"]).fails(1, "it may have run");
    }
    user.run(&["call", "api.get", "at=plain"]).fails(1, "it is not HTTPS");
    assert!(plain.requests().is_empty());
    let seen = json!({ "/refused": 2, "/reset": 1, "/goaway": 1, "/plain": 1, "/seen": 1 });
    let answer = user.json(&["call", "api.get", "at=seen"])["structuredContent"].take();
    assert_eq!(answer, json!({ "version": "2.0", "seen": seen }));
    // Waiting closes its stdin, which ends it.
    node.wait().unwrap();
}
