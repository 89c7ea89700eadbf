//! `add --openapi` and `add --graphql`, and what their tools then send.

use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::{Value, json};

use crate::support::{User, service::last_request};

fn server() -> HttpServer {
    HttpServer::start(|request| match request.body.is_empty() {
        true => Reply::json(200, "{}"),
        false => Reply::json(200, request.text()),
    })
}

fn document(url: &str) -> Value {
    let id = json!({ "name": "id", "in": "path", "required": true, "schema": { "type": "integer" } });
    let body = json!({ "type": "object", "properties": { "id": { "type": "integer" } } });
    let responses = json!({ "200": { "description": "Done" } });
    json!({
        "openapi": "3.0.3",
        "info": { "title": "Notes", "version": "1" },
        "servers": [{ "url": url }],
        "paths": { "/notes/{id}": {
            "parameters": [id],
            "get": { "operationId": "get", "tags": ["reading"], "responses": responses },
            "put": { "operationId": "put", "responses": responses,
                "requestBody": { "content": { "application/json": { "schema": body } } } },
        } },
    })
}

fn secured(url: &str, scheme: Value) -> String {
    let mut document = document(url);
    document["components"] = json!({ "securitySchemes": { "main": scheme } });
    document["security"] = json!([{ "main": [] }]);
    document.to_string()
}

#[test]
fn a_document_gives_the_server_and_filters_choose_the_actions() {
    let (user, server) = (User::new(), server());
    user.write("notes.json", document(&server.url("/v1")).to_string());
    user.ok(&["add", "all", "--openapi", "notes.json"]);
    user.ok(&["add", "tagged", "--openapi", "notes.json", "--tag", "reading"]);
    user.ok(&["add", "writes", "--openapi", "notes.json", "--method", "put", "--path", "/notes/*"]);
    assert_eq!(user.listed(&[]), ["all.get", "all.put", "tagged.get", "writes.put"]);
    assert!(server.requests().is_empty());
    user.ok(&["call", "all.get", "id=7"]);
    assert_eq!(last_request(&server).target, "/v1/notes/7");
}

#[test]
fn the_base_url_is_used_as_given_and_asked_for_if_there_is_none() {
    let (user, server) = (User::new(), server());
    user.write("notes.json", document("/v1").to_string());
    user.run(&["add", "notes", "--openapi", "notes.json"]).fails(2, "--base-url");
    let added = user.run(&["add", "notes", "--openapi", "notes.json", "--base-url", &server.url("")]);
    assert!(added.stderr.contains("warning: ") && added.stderr.contains("/v1"), "{added:#?}");
    user.ok(&["call", "notes.get", "id=7"]);
    assert_eq!(last_request(&server).target, "/notes/7");
}

#[test]
fn every_digit_is_kept_in_the_url_the_body_and_the_result() {
    let (user, server) = (User::new(), server());
    user.apply(
        &json!({ "tools": [{ "id": "n", "source": { "type": "api", "baseUrl": server.url("") }, "actions": [{
        "name": "put", "inputSchema": { "properties": { "p": {}, "q": {}, "b": {} } },
        "target": { "method": "PUT", "path": "/{p}", "parameters": [{ "name": "q", "in": "query" }] },
    }] }] }),
    );
    for n in ["9007199254740993", "18446744073709551617"] {
        let result =
            user.ok(&["--json", "call", "n.put", "--input", &format!(r#"{{"p":{n},"q":{n},"b":{n}}}"#)]);
        let (sent, body) = (last_request(&server), format!(r#"{{"b":{n}}}"#));
        assert_eq!((sent.text(), sent.target), (body.clone(), format!("/{n}?q={n}")));
        assert!(result.contains(&body), "{result}");
    }
}

#[test]
fn a_security_scheme_becomes_a_secret_that_can_be_given_later() {
    let oauth = json!({ "type": "oauth2", "flows": { "authorizationCode": { "scopes": {},
        "authorizationUrl": "http://127.0.0.1:1/authorize", "tokenUrl": "http://127.0.0.1:1/token" } } });
    for (scheme, header, sent) in [
        (json!({ "type": "apiKey", "in": "header", "name": "X-Key" }), "x-key", "me:sesame"),
        (json!({ "type": "http", "scheme": "bearer" }), "authorization", "Bearer me:sesame"),
        (json!({ "type": "http", "scheme": "basic" }), "authorization", "Basic bWU6c2VzYW1l"),
        (oauth, "authorization", "Bearer me:sesame"),
    ] {
        let (user, server) = (User::new(), server());
        user.write("notes.json", secured(&server.url(""), scheme.clone()));
        let added = user.feed(&["add", "notes", "--openapi", "notes.json"], "not a secret\n");
        assert!(added.stderr.contains("`kitbag connect notes`"), "{added:#?}");
        assert_eq!(added.stderr.contains("--client-id"), scheme["type"] == "oauth2");
        user.ok(&["call", "notes.get", "id=1"]);
        assert_eq!(last_request(&server).header(header), None);
        user.feed(&["connect", "notes"], "me:sesame\n").ok();
        user.ok(&["call", "notes.get", "id=1"]);
        assert_eq!(last_request(&server).header(header), Some(sent));
    }
}

#[test]
fn a_client_id_takes_the_login_from_the_document() {
    let (user, server) = (User::new(), server());
    let flow = json!({ "authorizationUrl": server.url("/authorize"), "tokenUrl": server.url("/token"), "scopes": {} });
    let scheme = json!({ "type": "oauth2", "flows": { "authorizationCode": flow } });
    user.write("notes.json", secured(&server.url(""), scheme));
    let added = user.run(&["add", "notes", "--openapi", "notes.json", "--client-id", "mine"]);
    assert!(added.stderr.contains("kitbag login notes"), "{added:#?}");
    let exported = user.ok(&["export"]);
    assert!(exported.contains(&server.url("/authorize")) && exported.contains(&server.url("/token")));
}

#[test]
fn secret_flags_win_and_reach_a_document_that_needs_them() {
    let user = User::new();
    let server = HttpServer::start(|request| match request.header("x-mine") {
        Some("open-sesame") => {
            Reply::json(200, secured("/v1", json!({ "type": "http", "scheme": "bearer" })))
        }
        _ => Reply::status(401),
    });
    let add = ["add", "notes", "--openapi", &server.url("/openapi.json"), "--secret-header", "X-Mine"];
    user.feed(&add, "open-sesame\n").fails(1, "--base-url");
    let base = server.url("/v1");
    let add = [&add[..], &["--base-url", &base]].concat();
    user.feed(&add, "open-sesame\n").ok();
    user.ok(&["call", "notes.get", "id=1"]);
    assert_eq!(last_request(&server).target, "/v1/notes/1");
    assert!(!user.ok(&["export"]).contains("Authorization"));
}

#[test]
fn a_large_import_suggests_search() {
    let (user, server) = (User::new(), server());
    let mut large = document(&server.url(""));
    for n in 0..60 {
        large["paths"][format!("/{n}")] = json!({ "get": { "responses": {} } });
    }
    let added = user.run(&["add", "big", "--openapi", &user.write("big.json", large.to_string())]);
    assert!(added.stderr.contains("Importing") && added.stderr.contains("--search big"), "{added:#?}");
}

#[test]
fn a_schema_and_operations_are_imported_without_asking_the_endpoint() {
    let (user, server) = (User::new(), HttpServer::start(|_| Reply::json(200, r#"{"data":{"a":1}}"#)));
    user.write("schema.graphql", "type Query { a(n: Int): Int, b: Int }");
    user.write("mine.graphql", "query Mine($n: Int) { a(n: $n) }");
    let url = server.url("/graphql");
    user.ok(&["add", "g", "--graphql", &url, "--schema", "schema.graphql", "--operations", "mine.graphql"]);
    assert_eq!((user.listed(&[]), server.requests().len()), (vec!["g.Mine".to_owned()], 0));
    user.ok(&["call", "g.Mine", "n=2"]);
    assert_eq!(last_request(&server).json()["variables"], json!({ "n": 2 }));
}

#[test]
fn the_address_policy_holds_for_documents_introspection_and_calls() {
    let (user, server) = (User::new().with_env("KITBAG_NET_DENY", Some("loopback")), server());
    user.write("notes.json", document(&server.url("")).to_string());
    user.ok(&["add", "notes", "--openapi", "notes.json"]);
    user.run(&["call", "notes.get", "id=1"]).fails(1, "loopback");
    user.run(&["add", "a", "--openapi", &server.url("/openapi.json")]).fails(1, "loopback");
    user.run(&["add", "b", "--graphql", &server.url("/graphql")]).fails(1, "loopback");
    assert!(server.requests().is_empty());
}

#[test]
fn a_flag_of_another_kind_of_source_is_refused() {
    let (user, server) = (User::new(), server());
    let url = server.url("");
    for flags in [
        &["--graphql", &url, "--tag", "a"][..],
        &["--openapi", &url, "--schema", "a"],
        &["--openapi", &url, "--env", "A=b"],
        &[&url, "--base-url", &url],
    ] {
        user.run(&[&["add", "x"], flags].concat()).fails(2, "cannot be used with");
    }
}
