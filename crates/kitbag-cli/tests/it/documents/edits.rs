//! A document that was edited after its import.

use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::{Value, json};

use super::{add, document};
use crate::support::{User, service::empty_api};

const REFRESH: &str = "`kitbag refresh t`";

fn with_operations(url: &str, ids: &[&str]) -> Value {
    document(url, ids.iter().map(|id| (format!("/{id}"), json!({ "get": { "operationId": id } }))).collect())
}

#[test]
fn adding_a_tool_again_names_refresh_only_if_the_document_has_changed() {
    let (user, server) = (User::new(), empty_api());
    let [before, after] = [&["a"][..], &["a", "b"]].map(|ids| with_operations(&server.url(""), ids));
    add(&user, &before, &[]);
    assert!(!add(&user, &before, &["--replace"]).stderr.contains("refresh"));
    assert!(add(&user, &after, &["--replace"]).stderr.contains(REFRESH));
    // A new operation is not granted until a refresh is accepted.
    assert_eq!(user.listed(&[]), ["t.a"]);
    user.ok(&["refresh", "t", "--accept"]);
    assert_eq!(user.listed(&[]), ["t.a", "t.b"]);
}

#[test]
fn applying_a_file_again_names_refresh_for_each_kind_of_document() {
    let server = empty_api();
    let url = server.url("");
    let openapi = |ids| with_operations(&url, ids).to_string();
    for (source, before, after) in [
        (json!({ "type": "api", "baseUrl": url, "openapi": "doc" }), openapi(&["a"]), openapi(&["b"])),
        (
            json!({ "type": "graphql", "url": url, "schema": "doc" }),
            "type Query { a: Int }".into(),
            "type Query { a(n: Int): Int }".into(),
        ),
        (
            json!({ "type": "graphql", "url": url, "schema": "schema", "operations": "doc" }),
            "query q { a }".into(),
            "query q { b }".into(),
        ),
    ] {
        let user = User::new();
        user.write("schema", "type Query { a: Int, b: Int }");
        user.write("tools.json", json!({ "tools": [{ "id": "t", "source": source }] }).to_string());
        let apply = |text: &str| {
            user.write("doc", text);
            let applied = user.run(&["apply", "tools.json"]);
            assert_eq!(applied.status, 0, "{applied:#?}");
            applied.stderr.contains(REFRESH)
        };
        assert_eq!([apply(&before), apply(&before), apply(&after)], [false, false, true]);
    }
}

#[test]
fn a_document_that_cannot_be_read_again_costs_the_tool_nothing() {
    let user = User::new();
    let documents = HttpServer::start(|_| Reply::json(200, with_operations("/", &["a"])));
    let source =
        json!({ "type": "api", "baseUrl": documents.url(""), "openapi": documents.url("/api.json") });
    user.write("tools.json", json!({ "tools": [{ "id": "t", "source": source }] }).to_string());
    user.ok(&["apply", "tools.json"]);
    let user = user.with_env("KITBAG_NET_DENY", Some("loopback"));
    for command in [["apply", "tools.json"], ["connect", "t"]] {
        let ran = user.run(&command);
        assert!(
            ran.status == 0 && ran.stderr.contains("was not read again") && ran.stderr.contains(REFRESH),
            "{ran:#?}"
        );
    }
    assert_eq!(user.listed(&[]), ["t.a"]);
}

#[test]
fn a_file_that_names_an_operation_of_the_edited_document_is_told_of_refresh() {
    let (user, server) = (User::new(), empty_api());
    let tool =
        json!({ "id": "t", "source": { "type": "api", "baseUrl": server.url(""), "openapi": "api.json" } });
    user.write("api.json", with_operations("/", &["a"]).to_string());
    user.apply(&json!({ "tools": [tool] }));
    user.write("api.json", with_operations("/", &["a", "b"]).to_string());
    let mut overriding = tool.clone();
    overriding["actions"] = json!([{ "name": "b", "effect": "write" }]);
    for file in [
        json!({ "tools": [overriding] }),
        json!({ "tools": [tool], "loadouts": { "l": { "toolIds": ["t.b"] } } }),
    ] {
        user.run(&["apply", &user.write("tools.json", file.to_string())]).fails(2, REFRESH);
    }
}
