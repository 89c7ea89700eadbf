//! Operations that differ only in their query string, and parameters that are the whole query string.

use serde_json::{Value, json};

use super::{add, call, call_pinned, document};
use crate::support::{
    User,
    service::{empty_api, last_request},
};

#[test]
fn operations_under_x_ms_paths_are_imported_and_send_no_mere_label() {
    let (user, server) = (User::new(), empty_api());
    user.write(
        "shared.json",
        json!({ "color": { "name": "color", "in": "query", "type": "string" } }).to_string(),
    );
    let comp = json!({ "name": "comp", "in": "query", "required": true, "type": "string", "enum": ["list"] });
    let get = |id: &str, parameters: Value| json!({ "get": { "operationId": id, "parameters": parameters } });
    let document = json!({
        "swagger": "2.0", "host": server.address().to_string(), "schemes": ["http"],
        "paths": { "/pets": get("all", json!([])) },
        "x-ms-paths": {
            "/pets?color={color}": get("byColor", json!([{ "$ref": "shared.json#/color" }])),
            "/pets?comp=list&flat": get("flat", json!([comp])),
            "/pets?op=tags": get("tags", json!([])),
            "/pets?_overload=plain": get("plain", json!([])),
        },
    });
    add(&user, &document, &[]);
    for (action, input, sent) in [
        ("t.all", json!({}), "/pets"),
        ("t.byColor", json!({ "color": "red" }), "/pets?color=red"),
        ("t.byColor", json!({}), "/pets"),
        ("t.flat", json!({}), "/pets?comp=list"),
        ("t.tags", json!({}), "/pets?op=tags"),
        ("t.plain", json!({}), "/pets"),
    ] {
        call(&user, action, &input).ok();
        assert_eq!(last_request(&server).target, sent);
    }
}

fn with_whole_queries(url: &str) -> Value {
    let form = "application/x-www-form-urlencoded";
    let fields = json!({ "owner": {}, "tags": { "type": "array" }, "near": { "type": "object" }, "ids": {} });
    let contents = [
        (
            "fields",
            form,
            json!({ "schema": { "properties": fields }, "encoding": { "ids": { "explode": false } } }),
        ),
        ("open", form, json!({ "schema": { "type": "object", "additionalProperties": true } })),
        ("raw", form, json!({ "schema": { "type": "string" } })),
        ("json", "application/json", json!({ "schema": { "type": "object" } })),
        ("text", "application/jsonpath", json!({ "schema": { "type": "string" } })),
    ];
    let paths = contents.into_iter().map(|(id, media, content)| {
        let parameter = json!({ "name": "q", "in": "querystring", "content": { media: content } });
        (format!("/{id}"), json!({ "get": { "operationId": id, "parameters": [parameter] } }))
    });
    document(url, paths.collect())
}

#[test]
fn a_parameter_that_is_the_whole_query_is_sent_in_its_media_type() {
    let (user, server) = (User::new(), empty_api());
    add(&user, &with_whole_queries(&server.url("")), &[]);
    for (action, input, sent) in [
        ("t.fields", json!({ "tags": ["a + b", "c"] }), "/fields?tags=a%20%2B%20b&tags=c"),
        ("t.fields", json!({ "near": { "x": 1 } }), "/fields?near=%7B%22x%22%3A1%7D"),
        ("t.fields", json!({ "ids": [1, 2] }), "/fields?ids=1,2"),
        ("t.open", json!({ "q": { "any": true } }), "/open?any=true"),
        ("t.raw", json!({ "q": "a=b+c&d=%26#" }), "/raw?a=b%20c&d=%26%23"),
        ("t.json", json!({ "q": { "n": [1, 2] } }), "/json?%7B%22n%22%3A%5B1%2C2%5D%7D"),
        ("t.text", json!({ "q": "$.a.b[1:1]" }), "/text?%24.a.b%5B1%3A1%5D"),
        ("t.text", json!({}), "/text"),
    ] {
        call(&user, action, &input).ok();
        assert_eq!(last_request(&server).target, sent);
    }
}

#[test]
fn a_whole_query_sets_neither_a_pinned_name_nor_a_secret() {
    let (user, server) = (User::new(), empty_api());
    let file = user.write("api.json", with_whole_queries(&server.url("")).to_string());
    user.feed(&["add", "t", "--openapi", &file, "--secret-query", "key"], "sesame\n").ok();
    for (action, q) in [
        ("t.open", json!({ "owner": "other" })),
        ("t.raw", json!("a=b&%6Fwner=other")),
        ("t.json", json!({ "owner": "other" })),
        ("t.text", json!("owner=other")),
    ] {
        call_pinned(&user, action, &json!({ "q": q })).fails(2, "fixed by the loadout");
    }
    call(&user, "t.raw", &json!({ "q": "%6Bey=mine" })).fails(2, "cannot choose");
    assert!(server.requests().is_empty());
    call_pinned(&user, "t.fields", &json!({})).ok();
    assert_eq!(last_request(&server).target, "/fields?key=sesame&owner=acme");
}

#[test]
fn the_query_method_reads_and_what_cannot_be_sent_is_named() {
    let (user, server) = (User::new(), empty_api());
    let body = json!({ "content": { "application/json": { "schema": { "properties": { "text": {} } } } } });
    let paths = json!({ "/notes": {
        "query": { "operationId": "find", "requestBody": body },
        "put": { "parameters": [{ "name": "x", "in": "trailer", "required": true }] },
        "additionalOperations": { "COPY": {} },
    } });
    let added = add(&user, &document(&server.url(""), paths), &[]);
    assert!(
        added.stderr.contains("`PUT /notes` was skipped")
            && added.stderr.contains("`COPY /notes` was skipped")
    );
    call(&user, "t.find", &json!({ "text": "a" })).ok();
    assert_eq!(
        (last_request(&server).method, last_request(&server).json()),
        ("QUERY".to_owned(), json!({ "text": "a" }))
    );
    assert_eq!(user.json(&["list"])["actions"][0]["effect"], "read");
}
