//! Where documents are read from, and what imported actions send.

use kitbag_core::{ErrorCode, Remedy};
use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::{Value, json};

use crate::support::Api;

fn document(path: &str, method: &str, mut operation: Value) -> Value {
    operation["operationId"] = json!("it");
    json!({ "openapi": "3.0.3", "info": { "title": "T", "version": "1" }, "paths": { path: { method: operation } } })
}

fn with_body(media_type: &str, schema: Value) -> Value {
    document(
        "/it",
        "post",
        json!({ "requestBody": { "required": true, "content": { media_type: { "schema": schema } } } }),
    )
}

/// An API that serves its own document.
fn described(document: Value) -> Api {
    let api = Api::answering(move |request| match request.path() {
        "/openapi.json" => Reply::json(200, &document),
        "/parts/note.json" => Reply::json(200, r#"{ "properties": { "inner": { "$ref": "text.json" } } }"#),
        "/parts/text.json" => Reply::json(200, r#"{ "type": "string", "description": "From a neighbour" }"#),
        _ => Reply::json(200, r#"{"n":"no number"}"#),
    });
    let url = json!(api.server.url("/openapi.json"));
    api.with("openapi", url)
}

async fn schema(api: &Api) -> Value {
    serde_json::from_str(api.discover().await.unwrap().capture.unwrap().actions[0].schema().as_str()).unwrap()
}

#[tokio::test]
async fn a_recursive_body_is_imported_and_sent() {
    let node = json!({ "$ref": "#/components/schemas/Node" });
    let mut document = with_body("application/json", node.clone());
    document["components"]["schemas"]["Node"] =
        json!({ "type": "object", "properties": { "children": { "type": "array", "items": node } } });
    let (api, tree) = (described(document), json!({ "children": [{ "children": [] }] }));
    api.call_imported("it", tree.clone()).await.unwrap();
    assert_eq!(api.last().json(), tree);
}

#[tokio::test]
async fn a_path_and_a_body_can_both_have_an_id() {
    let body = json!({ "schema": { "type": "object", "properties": { "id": { "type": "integer" } } } });
    let api = described(document(
        "/u/{id}",
        "put",
        json!({
            "parameters": [{ "name": "id", "in": "path", "required": true, "schema": { "type": "string" } }],
            "requestBody": { "content": { "application/json": body } },
        }),
    ));
    let properties = schema(&api).await["properties"].as_object().unwrap().clone();
    let input = properties.into_iter().map(|(name, property)| match property["type"].as_str() {
        Some("string") => (name, json!("old")),
        Some("integer") => (name, json!(2)),
        _ => (name, json!({ "id": 2 })),
    });
    api.call_imported("it", input.collect()).await.unwrap();
    assert_eq!((&*api.last().target, api.last().json()), ("/v1/u/old", json!({ "id": 2 })));
}

#[tokio::test]
async fn each_kind_of_body_is_sent_as_declared() {
    let file = json!({ "type": "string", "format": "binary" });
    let fields = json!({ "type": "object", "properties": { "f": file } });
    for (media_type, body, value, expected) in [
        ("application/json", json!({ "type": "array" }), json!([1, 2]), "[1,2]"),
        ("application/x-www-form-urlencoded", fields.clone(), json!("a b"), "f=a%20b"),
        ("multipart/form-data", fields, json!("data:;base64,aGk="), "filename=\"f\""),
        ("application/pdf", file, json!("data:;base64,aGk="), "hi"),
    ] {
        let api = described(with_body(media_type, body));
        let name = schema(&api).await["properties"].as_object().unwrap().keys().next().unwrap().clone();
        api.call_imported("it", json!({ name: value })).await.unwrap();
        let sent = api.last();
        assert!(
            sent.header("content-type").unwrap().starts_with(media_type) && sent.text().contains(expected),
            "{sent:?}"
        );
    }
}

#[tokio::test]
async fn styles_come_from_the_document_and_defaults_fill_only_the_path() {
    let parameters = json!([
        { "name": "v", "in": "path", "required": true, "schema": { "type": "string", "default": "x" } },
        { "name": "limit", "in": "query", "schema": { "type": "integer", "default": 5 } },
        { "name": "filter", "in": "query", "style": "deepObject", "schema": { "type": "object" } },
        { "name": "ids", "in": "query", "explode": false, "schema": { "type": "array" } },
        { "name": "key", "in": "query", "schema": { "type": "string" } },
    ]);
    let api = described(document("/{v}", "get", json!({ "parameters": parameters })));
    let api = api.with("secretQuery", json!(["key"])).secret("key", "k");
    api.call_imported("it", json!({ "filter": { "eq": "x" }, "ids": [1, 2] })).await.unwrap();
    assert_eq!(api.last().target, "/v1/x?key=k&filter%5Beq%5D=x&ids=1,2");
}

#[tokio::test]
async fn null_is_sent_and_an_answer_that_breaks_its_schema_is_returned() {
    let state = json!({ "type": "string", "enum": ["open"], "nullable": true });
    let mut document =
        with_body("application/json", json!({ "type": "object", "properties": { "state": state } }));
    document["paths"]["/it"]["post"]["responses"]["200"]["content"]["application/json"]["schema"] =
        json!({ "type": "object", "properties": { "n": { "type": "integer" } } });
    let api = described(document);
    assert!(schema(&api).await["properties"]["state"]["enum"].as_array().unwrap().contains(&Value::Null));
    assert_eq!(api.discover().await.unwrap().capture.unwrap().actions[0].output_schema, None);
    let result = api.call_imported("it", json!({ "state": null })).await.unwrap();
    assert_eq!(
        (api.last().text(), result.joined_text()),
        (r#"{"state":null}"#.into(), r#"{"n":"no number"}"#.into())
    );
}

#[tokio::test]
async fn neighbours_of_a_file_and_of_a_url_are_read() {
    let document = with_body("application/json", json!({ "$ref": "parts/note.json" }));
    assert!(schema(&described(document.clone())).await.to_string().contains("From a neighbour"));

    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("parts")).unwrap();
    std::fs::write(folder.path().join("api.json"), document.to_string()).unwrap();
    std::fs::write(folder.path().join("parts/note.json"), r#"{"properties":{"near":{}}}"#).unwrap();
    let api = Api::new().with("openapi", json!(folder.path().join("api.json")));
    assert!(schema(&api).await.to_string().contains("near"));
}

#[tokio::test]
async fn another_origin_is_asked_only_on_request_and_gets_no_secret() {
    let other = HttpServer::start(|_| Reply::json(200, r#"{"properties":{"far":{}}}"#));
    let api = described(with_body("application/json", json!({ "$ref": other.url("/far.json") })));
    let api = api.with("secretHeaders", json!(["X-Key"])).secret("X-Key", "k");
    let refused = api.discover().await;
    assert!(format!("{refused:?}").contains("remote") && other.requests().is_empty(), "{refused:?}");

    let api = api.with("import", json!({ "remoteRefs": true }));
    assert!(schema(&api).await.to_string().contains("far"));
    assert_eq!(other.requests()[0].header("x-key"), None);
}

#[tokio::test]
async fn a_failed_introspection_suggests_a_schema_file() {
    let api = Api::answering(|_| Reply::json(400, r#"{"errors":[{"message":"it is off"}]}"#)).graphql();
    let error = api.discover().await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::HttpStatus);
    assert!(
        error.message().contains("it is off") && error.remedy() == Some(&Remedy::GiveSchemaFile),
        "{error:?}"
    );
}
