//! How parameters and request bodies become an action's arguments.

use kitbag_core::{ImportOptions, ToolDefinition};
use serde_json::json;

use super::{V30, accepts, post, read, schema, target};

const SWAGGER: &str = "swagger: '2.0'\n";

#[test]
fn a_path_parameter_and_a_body_member_of_one_name_can_both_be_set() {
    let action = post(
        V30,
        "/u/{id}",
        "{parameters: [{name: id, in: path, schema: {type: integer}}],
        requestBody: {required: true, content: {application/json: {schema: {allOf: [
          {properties: {id: {type: string}, made: {readOnly: true}}, required: [id, made]},
          {properties: {name: {type: string}}}]}}}}}",
    );
    assert!(accepts(&action, json!({"id": 1, "body_id": "a", "name": "n"})));
    assert!(!accepts(&action, json!({"id": 1})));
    assert!(!accepts(&action, json!({"id": 1, "body_id": "a", "made": 1})));
    assert_eq!(target(&action)["body"], json!({"fields": [{"name": "id", "from": "body_id"}]}));
}

#[test]
fn a_body_without_named_members_is_one_argument() {
    for (body, input) in [("{type: array}", json!([1])), ("{type: object}", json!({"any": 1}))] {
        let action = post(V30, "/", &format!("{{requestBody: {{content: {{'*/*': {{schema: {body}}}}}}}}}"));
        assert!(accepts(&action, json!({"body": input})));
        assert_eq!(target(&action)["body"], json!({"from": "body", "optional": true}));
    }
}

#[test]
fn further_arguments_are_taken_only_if_the_body_takes_them() {
    let action = post(
        V30,
        "/",
        "{requestBody: {content: {application/json: {schema:
        {properties: {a: {}}, additionalProperties: {type: integer}}}}}}",
    );
    assert!(accepts(&action, json!({"b": 1})) && !accepts(&action, json!({"b": "x"})));
    assert!(!accepts(&post(V30, "/", "{}"), json!({"b": 1})));
}

#[test]
fn bytes_and_files_are_strings_that_may_be_data_urls() {
    let binary = post(V30, "/", "{requestBody: {required: true, content: {image/png: {}}}}");
    assert_eq!(
        target(&binary)["body"],
        json!({"encoding": "binary", "contentType": "image/png", "from": "body"})
    );
    let multipart = post(
        V30,
        "/",
        "{requestBody: {content: {multipart/form-data: {schema:
        {properties: {file: {type: array, items: {type: string, format: binary}}}}}}}}",
    );
    let swagger = post(SWAGGER, "/", "{parameters: [{name: file, in: formData, type: file}]}");
    for action in [&multipart, &swagger] {
        assert_eq!(
            target(action)["body"],
            json!({"encoding": "multipart", "optional": true, "fields": [{"name": "file", "file": true}]})
        );
    }
    for (action, name) in [(binary, "body"), (multipart, "file"), (swagger, "file")] {
        assert!(schema(&action)["properties"][name]["description"].as_str().unwrap().contains("`data:`"));
    }
}

#[test]
fn a_patch_that_is_an_object_is_sent_as_a_merge_patch() {
    let action = post(
        SWAGGER,
        "/",
        "{consumes: [application/json-patch+json, application/merge-patch+json],
        parameters: [{name: body, in: body, schema: {type: object}}]}",
    );
    assert_eq!(target(&action)["body"]["contentType"], "application/merge-patch+json");
}

#[test]
fn styles_and_collection_formats_reach_the_target() {
    let action = post(
        V30,
        "/",
        "{parameters: [{name: f, in: query, style: deepObject},
        {name: ids, in: query, explode: false}, {name: j, in: query, content: {application/json: {}}}]}",
    );
    assert_eq!(
        target(&action)["parameters"],
        json!([{"name": "f", "in": "query", "style": "deepObject"},
        {"name": "ids", "in": "query", "explode": false}, {"name": "j", "in": "query", "style": "json"}])
    );
    let action = post(SWAGGER, "/", "{parameters: [{name: a, in: query, type: array},
        {name: b, in: query, type: array, collectionFormat: multi}, {name: c, in: query, type: array, collectionFormat: pipes}]}");
    assert_eq!(
        target(&action)["parameters"],
        json!([{"name": "a", "in": "query", "explode": false},
        {"name": "b", "in": "query"}, {"name": "c", "in": "query", "style": "pipeDelimited"}])
    );
}

#[test]
fn a_path_keeps_its_query_loses_its_fragment_and_cannot_name_a_secret() {
    let action = post(V30, "/a/{user id}/{secret:KEY}?v=2#other", "{}");
    assert_eq!(target(&action)["path"], "/a/{user_id}/{secret_KEY}?v=2");
    assert_eq!(schema(&action)["required"], json!(["user_id", "secret_KEY"]));
}

#[test]
fn what_kitbag_sends_itself_is_no_argument() {
    let api = read(
        "openapi: 3.0.0\npaths: {/a: {
        parameters: [{name: n, in: query, required: true}, {name: Accept, in: header}],
        get: {parameters: [{name: n, in: query}, {name: x-key, in: header}, {name: key, in: query}]}}}",
    );
    let tool = r#"{"id": "t", "source": {"type": "api", "baseUrl": "http://localhost",
        "secretHeaders": ["X-Key"], "secretQuery": ["key"]}}"#;
    let secrets = serde_json::from_str::<ToolDefinition>(tool).unwrap().secret_slots();
    let imported = api.import(&ImportOptions::default(), &secrets).unwrap();
    assert_eq!(
        schema(&imported.capture.actions[0]),
        json!({"type": "object", "properties": {"n": {}}, "additionalProperties": false})
    );
}

#[test]
fn an_optional_body_that_is_an_object_or_null_is_spread() {
    let action = post(
        V30,
        "/",
        "{requestBody: {content: {application/json: {schema:
        {anyOf: [{properties: {a: {type: integer}}, required: [a]}, {type: 'null'}]}}}}}",
    );
    assert!(accepts(&action, json!({"a": 1})) && accepts(&action, json!({})));
    assert!(!accepts(&action, json!({"a": "x"})));
}

#[test]
fn a_body_with_a_discriminator_takes_the_properties_of_its_subtypes() {
    let action = post(
        V30,
        "/",
        "{requestBody: {content: {application/json: {schema:
        {properties: {kind: {}}, discriminator: {propertyName: kind}}}}}}",
    );
    assert!(accepts(&action, json!({"kind": "cat", "lives": 9})));
}

#[test]
fn parts_keep_the_order_of_the_document() {
    let action = post(
        V30,
        "/",
        "{requestBody: {content: {multipart/form-data: {schema:
        {properties: {meta: {type: object}, file: {format: binary}}}}}}}",
    );
    assert_eq!(target(&action)["body"]["fields"], json!([{"name": "meta"}, {"name": "file", "file": true}]));
}
