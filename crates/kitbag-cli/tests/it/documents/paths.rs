//! Path parameters that may contain slashes, and still cannot escape from their place in the path.

use serde_json::{Value, json};

use super::{add, call, call_pinned, document};
use crate::support::{
    User,
    service::{empty_api, last_request},
};

/// A document with one action for each spelling of such a parameter, named `a0`, `a1` and so on, under `/v1/0`, `/v1/1` and so on.
fn spelt(url: &str, spellings: &[(&str, Value)]) -> Value {
    let paths = spellings.iter().enumerate().map(|(n, (placeholder, further))| {
        let mut parameter =
            json!({ "name": "name", "in": "path", "required": true, "schema": { "type": "string" } });
        parameter.as_object_mut().unwrap().extend(further.as_object().unwrap().clone());
        let operation = json!({ "operationId": format!("a{n}"), "parameters": [parameter] });
        (format!("/{n}/{placeholder}/end"), json!({ "get": operation }))
    });
    document(url, paths.collect())
}

fn reserved() -> Vec<(&'static str, Value)> {
    vec![
        ("{+name}", json!({})),
        ("{name}", json!({ "allowReserved": true })),
        ("{name}", json!({ "x-ms-skip-url-encoding": true })),
    ]
}

fn several_steps() -> Vec<(&'static str, Value)> {
    vec![
        ("{name+}", json!({})),
        ("{*name}", json!({})),
        ("{name=shelves/*}", json!({})),
        ("{name:.*}", json!({})),
        ("{name}", json!({ "x-multi-segment": true })),
        ("{name}", json!({ "schema": { "type": "string", "pattern": "shelves/[^/]+|.*" } })),
    ]
}

#[test]
fn slashes_stay_where_the_document_says_so_and_nothing_ends_the_path() {
    for (spellings, sent) in [
        (reserved(), "a/b:c%20d%20e%3Ff%23g%25"),
        (several_steps(), "a/b%3Ac%2520d%20e%3Ff%23g%25"),
        (vec![("{name}", json!({}))], "a%2Fb%3Ac%2520d%20e%3Ff%23g%25"),
    ] {
        let (user, server) = (User::new(), empty_api());
        add(&user, &spelt(&server.url("/v1"), &spellings), &[]);
        for n in 0..spellings.len() {
            call(&user, &format!("t.a{n}"), &json!({ "name": "a/b:c%20d e?f#g%" })).ok();
            assert_eq!(last_request(&server).target, format!("/v1/{n}/{sent}/end"));
        }
    }
}

#[test]
fn a_value_with_slashes_cannot_climb() {
    let (user, server) = (User::new(), empty_api());
    add(&user, &spelt(&server.url("/v1"), &[reserved().remove(0), several_steps().remove(0)]), &[]);
    for name in ["..", "a/../../b", "a/./b", "a\\..\\b", "a/..;/b", "/", ""] {
        for action in ["t.a0", "t.a1"] {
            call(&user, action, &json!({ "name": name })).fails(2, "path");
        }
    }
    for name in ["%2e%2E/b", "a/.%2e", "a%2f..%2fb", "a%5c..", "%2e"] {
        call(&user, "t.a0", &json!({ "name": name })).fails(2, "path");
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_scope_with_a_leading_slash_stays_on_the_host() {
    let (user, server) = (User::new(), empty_api());
    add(
        &user,
        &document(&server.url(""), json!({ "/{+scope}/locks": { "get": { "operationId": "a" } } })),
        &[],
    );
    call(&user, "t.a", &json!({ "scope": "/subscriptions/1" })).ok();
    assert_eq!(last_request(&server).target, "/subscriptions/1/locks");
}

#[test]
fn a_written_path_takes_reserved_expansion_too() {
    let (user, server) = (User::new(), empty_api());
    let action = json!({ "name": "a", "inputSchema": { "properties": { "dir": {}, "file": {} } },
        "target": { "method": "GET", "path": "/{+dir}/{file}" } });
    let source = json!({ "type": "api", "baseUrl": server.url("") });
    user.apply(&json!({ "tools": [{ "id": "t", "source": source, "actions": [action] }] }));
    call(&user, "t.a", &json!({ "dir": "a/b", "file": "c/d" })).ok();
    assert_eq!(last_request(&server).target, "/a/b/c%2Fd");
    assert!(user.ok(&["export"]).contains("/{+dir}/{file}"));
}

#[test]
fn reserved_characters_carry_no_other_value_for_a_pinned_name() {
    let (user, server) = (User::new(), empty_api());
    let parameters =
        json!([{ "name": "q", "in": "query", "allowReserved": true }, { "name": "owner", "in": "query" }]);
    let paths = json!({ "/{+name}": { "get": { "operationId": "a", "parameters": parameters } } });
    add(&user, &document(&server.url(""), paths), &[]);
    call_pinned(&user, "t.a", &json!({ "name": "a/b;%6Fwner=other/c" })).fails(2, "fixed by the loadout");
    assert!(server.requests().is_empty());
    call_pinned(&user, "t.a", &json!({ "name": "a?owner=x", "q": "a/b:c&owner=x;owner=y+#" })).ok();
    assert_eq!(last_request(&server).target, "/a%3Fowner=x?q=a/b:c%26owner=x%3Bowner=y%2B%23&owner=acme");
}
