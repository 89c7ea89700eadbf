//! Compressed answers are decoded, within the limits.

use std::io::{Read, Write};

use flate2::{
    Compression,
    read::{DeflateEncoder, GzEncoder, ZlibEncoder},
};
use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::json;

use super::{user, user_of};
use crate::support::service::{mcp_reply, remote_file};

const BODY: &[u8] = br#"{"a":"plain"}"#;

fn all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(plain: &[u8]) -> Vec<u8> {
    all(GzEncoder::new(plain, Compression::default()))
}

fn coded(status: u16, coding: &str, body: Vec<u8>) -> Reply {
    Reply::body(status, "application/json", body).header("content-encoding", coding)
}

#[test]
fn each_coding_is_decoded_however_it_is_spelt() {
    let cases = [
        ("gzip", gzip(BODY)),
        ("X-GZip", [gzip(&BODY[..5]), gzip(&BODY[5..])].concat()),
        ("deflate", all(ZlibEncoder::new(BODY, Compression::default()))),
        ("deflate", all(DeflateEncoder::new(BODY, Compression::default()))),
        ("br", all(brotli::CompressorReader::new(BODY, 4096, 5, 22))),
        ("identity", BODY.to_vec()),
        ("UTF-8", BODY.to_vec()),
    ];
    let count = cases.len();
    let server = HttpServer::start(move |request| {
        let (coding, body) = cases[request.path()[1..].parse::<usize>().unwrap()].clone();
        coded(200, coding, body)
    });
    let user = user_of(&server.url(""));
    for case in 0..count {
        assert_eq!(user.ok(&["call", "api.get", &format!("at={case}")]).trim().as_bytes(), BODY, "{case}");
    }
    assert_eq!(server.requests()[0].header("accept-encoding"), Some("gzip, deflate, br"));
    assert!(user.ok(&["call", "api.head", "at=0"]).contains("content-length"));
}

#[test]
fn an_error_is_decoded_and_a_broken_body_is_no_success() {
    let server = HttpServer::start(|request| match request.path() {
        "/error" => coded(422, "gzip", gzip(BODY)),
        "/empty" => coded(204, "gzip", Vec::new()),
        "/half" => coded(200, "gzip", gzip(BODY)[..20].to_vec()),
        "/zstd" => coded(200, "zstd", BODY.to_vec()),
        _ => coded(200, "gzip", BODY.to_vec()),
    });
    let user = user_of(&server.url(""));
    user.run(&["call", "api.post", "at=error"]).fails(1, "plain");
    assert_eq!(user.ok(&["call", "api.post", "at=empty"]).trim(), "HTTP 204 No Content");
    for at in ["at=half", "at=zstd", "at=unpacked"] {
        user.run(&["call", "api.post", at]).fails(1, "cannot be decompressed");
    }
    assert_eq!(server.requests().len(), 5);
}

#[test]
fn a_bomb_without_an_end_stops_at_each_limit() {
    let member = gzip(&vec![b'x'; 1 << 20]);
    let server = HttpServer::start(move |request| {
        let media_type = match request.json()["method"].as_str() {
            Some("tools/call") if request.json()["params"]["name"] == "echo" => "text/event-stream",
            None | Some("tools/call") if request.path() != "/mcp" || request.method == "POST" => {
                "application/json"
            }
            _ => return mcp_reply(request),
        };
        let member = member.clone();
        let endless = move |stream: &mut std::net::TcpStream| loop {
            stream.write_all(&member)?;
        };
        Reply::stream(media_type, endless).header("content-encoding", "gzip")
    });
    let user = user_of(&server.url(""));
    let ran = user.run(&["call", "api.get", "at=bomb"]);
    assert!(ran.stderr.contains("maxOutputBytes") && ran.ok().trim().len() == 1 << 20);
    let user = user
        .with_env("KITBAG_MAX_DOCUMENT_BYTES", Some("100000"))
        .with_env("KITBAG_MAX_MESSAGE_BYTES", Some("100000"));
    user.run(&["add", "doc", "--openapi", &server.url("/doc")]).fails(2, "KITBAG_MAX_DOCUMENT_BYTES");
    user.ok(&["add", "srv", &server.url("/mcp")]);
    for action in ["srv.echo", "srv.fail"] {
        user.run(&["call", action]).fails(1, "KITBAG_MAX_MESSAGE_BYTES");
    }
}

#[test]
fn a_compressed_event_is_read_while_its_stream_stays_open() {
    let server = HttpServer::start(|request| {
        if request.json()["method"] != "tools/call" {
            return mcp_reply(request);
        }
        let result = json!({ "content": [{ "type": "text", "text": "unpacked" }] });
        let reply = json!({ "jsonrpc": "2.0", "id": request.json()["id"], "result": result });
        let events = move |stream: &mut std::net::TcpStream| {
            let mut stream = flate2::write::GzEncoder::new(stream, Compression::default());
            write!(stream, "data: {reply}\n\n")?;
            stream.flush()?;
            stream.get_mut().read(&mut [0]).map(drop)
        };
        Reply::stream("text/event-stream", events).header("content-encoding", "gzip")
    });
    let user = user();
    user.apply(&remote_file("srv", &server.url("/mcp"), json!({})));
    assert_eq!(user.ok(&["call", "srv.echo"]).trim(), "unpacked");
}
