//! References within a document, and to its neighbours.

use kitbag_core::{Limits, Location};
use kitbag_import::openapi::OpenApi;
use serde_json::json;

use super::{accepts, import, import_from, names, read};

fn referring_to(reference: &str) -> String {
    format!(
        "openapi: 3.0.0\npaths: {{/a: {{get: {{parameters: [{{name: a, in: query, schema: {{$ref: '{reference}'}}}}]}}}}}}"
    )
}

#[test]
fn neighbouring_files_are_resolved_against_the_file_that_names_them() {
    let mut api = read(&referring_to("./parts/a%20b.yaml#/x~1y"));
    for (path, text) in
        [("api/parts/a b.yaml", "x/y: {$ref: ../n.json}"), ("api/n.json", r#"{"type": "integer"}"#)]
    {
        let missing = api.missing();
        let [Location::File(found)] = &missing[..] else { panic!("{missing:?}") };
        assert_eq!(std::path::Path::new(found), std::path::Path::new(path));
        api.supply(&missing[0], text.as_bytes()).unwrap();
    }
    assert!(api.missing().is_empty());
    let action = &import_from(&api).capture.actions[0];
    assert!(accepts(action, json!({"a": 1})) && !accepts(action, json!({"a": "x"})));
}

#[test]
fn a_document_from_the_network_never_names_a_file() {
    let missing = |reference| {
        OpenApi::read("http://localhost/v1/api", referring_to(reference).as_bytes(), &Limits::default())
            .unwrap()
            .missing()
    };
    assert_eq!(missing("/data/a.yaml"), [Location::Url("http://localhost/data/a.yaml".parse().unwrap())]);
    assert_eq!(missing("file:///data/a.yaml"), []);
}

#[test]
fn an_unresolved_schema_accepts_anything_with_a_warning() {
    let imported = import(&referring_to("#/gone"));
    assert!(accepts(&imported.capture.actions[0], json!({"a": [1]})));
    assert!(imported.warnings[0].message().contains("`#/gone`"));
}

#[test]
fn a_broken_operation_is_skipped_alone() {
    let imported = import(
        "openapi: 3.0.0\nloop: {$ref: '#/loop'}\npaths: {/a: {get: {},
        put: {parameters: [{$ref: '#/gone'}]}, post: {requestBody: {$ref: '#/loop'}}}, /../b: {get: {}}}",
    );
    assert_eq!(names(&imported), ["get_a"]);
    let skipped: Vec<_> = imported.skipped.iter().map(|skipped| &skipped.operation).collect();
    assert_eq!(skipped, ["PUT /a", "POST /a", "GET /../b"]);
}
