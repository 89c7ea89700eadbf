//! TLS, proxies, bad requests and stopping.

use std::io::{Read, Write};

use kitbag::net::{Net, NetConfig, Request, parse_url};

use super::*;

#[test]
fn bad_requests_are_refused_while_others_are_served() {
    let api = api();
    let user = reader_of(&api);
    let (root, server) = (admin(&user), Server::start(&user, &[]));
    let (call, length) = ("POST /toolbox/actions/call", |bytes| [("content-length", bytes)]);
    let _stalled: Vec<_> = (0..20)
        .flat_map(|_| [server.raw("GET /toolbox HTT"), server.open(&root, call, &length("100"), "{")])
        .collect();

    // None of these bodies is sent, so each refusal comes from the head alone.
    Answer::read(server.open(&root, call, &length("17000000"), "")).fails(413, "limit_exceeded");
    assert_eq!(Answer::read(server.open(&root, "POST /mcp", &length("17000000"), "")).status, 413);
    Answer::read(server.open("", call, &length("1000"), "")).fails(401, "unknown_token");
    Answer::read(server.open(&root, call, &[("content-type", "text/plain")], "")).fails(415, "usage");
    assert_eq!(Answer::read(server.raw("\u{1}\u{2} nonsense\r\n\r\n")).status, 400);
    let many = vec![("x-padding", "x"); 200];
    assert_eq!(Answer::read(server.open(&root, "GET /toolbox", &many, "")).status, 431);

    let deep =
        format!(r#"{{"id":"notes.get","input":{{"a":{}{}}}}}"#, "[".repeat(50_000), "]".repeat(50_000));
    Answer::read(server.open(&root, call, &[], &deep)).fails(400, "limit_exceeded");
    for body in ["", "{", r#"["notes.get"]"#, "{}", r#"{"id":1}"#, r#"{"id":"notes.get","inptu":{}}"#] {
        Answer::read(server.open(&root, call, &[], body)).fails(400, "usage");
    }
    let mistyped = server.send(&root, call, json!({ "id": "notes.get", "inpt": {} })).fails(400, "usage");
    assert_eq!(mistyped.body["hint"], "did you mean `input`?");
    let mistake = json!({ "definition": { "id": "Notes!", "source": { "type": "api" } } });
    server.send(&root, "POST /toolbox/tools", mistake).fails(400, "invalid_id");
    Answer::read(server.open(&root, call, &[], "\u{FEFF}\r\n{\"id\": \"notes.get\"}\r\n")).ok();
    assert_eq!(api.requests().len(), 1);
}

#[test]
fn slow_and_endless_requests_are_cut_off() {
    let user = User::new().with_env("KITBAG_MAX_MESSAGE_BYTES", Some("100"));
    let (root, server) = (admin(&user), Server::start(&user, &["--read-timeout", "2s"]));
    let mut head = server.raw("GET /toolbox HTT");
    let body = server.open(&root, "POST /toolbox/tools", &[("content-length", "50")], "{");
    let endless = server.raw(&format!(
        "POST /toolbox/tools HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {root}\r\n\
         content-type: application/json\r\ntransfer-encoding: chunked\r\n\r\nff\r\n{}\r\n",
        " ".repeat(0xff)
    ));
    Answer::read(endless).fails(413, "limit_exceeded");
    Answer::read(body).fails(408, "timeout");
    head.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn a_token_that_is_revoked_while_its_body_arrives_changes_nothing() {
    let user = User::new();
    let (root, server) = (admin(&user), Server::start(&user, &[]));
    let leaving = user.token("leaving", &["--admin"]);
    let body = r#"{"name":"late","admin":true}"#;
    let length = body.len().to_string();
    let headers = [("content-length", &*length), ("expect", "100-continue")];
    let mut request = server.open(&leaving, "POST /toolbox/tokens", &headers, "");
    let mut go_on = *b"HTTP/1.1 100 Continue\r\n\r\n";
    request.read_exact(&mut go_on).unwrap();
    assert!(go_on.starts_with(b"HTTP/1.1 100"), "the token was taken, and the body is awaited");

    user.ok(&["token", "revoke", "leaving"]);
    request.write_all(body.as_bytes()).unwrap();
    Answer::read(request).fails(401, "unknown_token");
    assert!(!server.get(&root, "/toolbox/tokens").ok().to_string().contains("late"));
}

#[test]
fn host_and_origin_are_checked_with_and_without_a_proxy() {
    let user = User::new();
    let root = admin(&user);
    let direct = Server::start(&user, &[]);
    let proxied = Server::start(&user, &["--behind-tls-proxy"]);
    let named = Server::start(&user, &["--behind-tls-proxy", "--public-url", "https://tools.example"]);
    let (site, elsewhere) = (("origin", "https://tools.example"), ("origin", "https://elsewhere.example"));
    let (host, inner) = (("host", "tools.example"), ("host", "kitbag:8080"));
    let cases: [(&[_], _); 8] = [
        (&[], [200, 200, 200]),
        (&[("host", "localhost:1"), ("origin", "http://localhost:1")], [200, 200, 200]),
        (&[elsewhere], [403, 403, 403]),
        (&[host, site], [403, 200, 200]),
        (&[host, elsewhere], [403, 403, 403]),
        (&[host, ("origin", "http://tools.example")], [403, 403, 403]),
        (&[inner, site], [403, 403, 200]),
        (&[inner, site, ("x-forwarded-host", "tools.example")], [403, 200, 200]),
    ];
    for (headers, expected) in cases {
        let status = |server: &Server| server.with(&root, "GET /toolbox", headers, &Value::Null).status;
        assert_eq!([&direct, &proxied, &named].map(status), expected, "{headers:?}");
    }
    assert_eq!(direct.with(&root, "POST /mcp", &[elsewhere], &Value::Null).status, 403);
    direct.with("", "GET /readyz", &[inner], &Value::Null).ok();
}

#[tokio::test]
async fn the_server_serves_tls_while_a_handshake_stalls() {
    let user = User::new();
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (cert, key) = (
        user.write("cert.pem", issued.cert.pem()),
        user.write("key.pem", issued.signing_key.serialize_pem()),
    );
    user.run(&["serve", "--http", "0", "--tls-cert", &key, "--tls-key", &key]).fails(2, "certificate");
    user.run(&["serve", "--http", "0", "--tls-cert", &cert, "--tls-key", &cert]).fails(2, "key");
    let server = Server::start(&user, &["--tls-cert", &cert, "--tls-key", &key]);
    let _stalled = server.raw("");

    let net = Net::new(NetConfig::default().with_ca_file(cert));
    let request = Request::get(parse_url(&format!("https://{}/healthz", server.address)).unwrap());
    assert_eq!(net.get(request, 100).await.unwrap(), b"ok\n");
}

#[cfg(unix)]
#[test]
fn at_sigterm_the_server_turns_unready_finishes_its_calls_and_stores_their_records() {
    use std::{net::TcpStream, sync::mpsc};

    use kitbag_testkit::wait_until;

    use crate::support::signal;

    let (release, released) = mpsc::channel::<()>();
    let released = std::sync::Mutex::new(released);
    let api = HttpServer::start(move |_| {
        let _ = released.lock().unwrap().recv();
        Reply::json(200, json!({ "is": "finished" }))
    });
    let user = reader_of(&api);
    let root = admin(&user);
    let (mut server, mut lingering) =
        (Server::start(&user, &["--drain", "5m"]), Server::start(&user, &["--linger", "5m"]));
    let call = server.open(&root, "POST /toolbox/actions/call", &[], r#"{"id":"notes.put"}"#);
    wait_until("the call arrives", || !api.requests().is_empty());
    lingering.get("", "/readyz").ok();
    signal("TERM", server.child.id());
    signal("TERM", lingering.child.id());

    wait_until("it is unready", || lingering.get("", "/readyz").status == 503);
    lingering.get(&root, "/toolbox").ok();
    wait_until("the port closes", || TcpStream::connect(&server.address).is_err());
    drop(release);
    assert!(Answer::read(call).ok().to_string().contains("finished"));
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
    assert_eq!(user.json(&["log", "-n", "1"])["records"][0]["who"], "token:root");

    signal("TERM", lingering.child.id());
    assert_eq!(lingering.child.wait().unwrap().code(), Some(143));
}
