//! SDL and introspection results, sound and flawed.

use apollo_compiler::{ExecutableDocument, introspection, request};
use kitbag_core::{Limits, Remedy};
use kitbag_import::graphql::{INTROSPECTION_QUERY, Schema};
use serde_json::{Value, json};

use super::{LIBRARY, accepts, action, document, import, read, refusal};

/// What an executor answers to the query.
fn introspect(sdl: &str) -> Value {
    let schema = apollo_compiler::Schema::parse_and_validate(sdl, "schema").unwrap();
    let query = ExecutableDocument::parse_and_validate(&schema, INTROSPECTION_QUERY, "query").unwrap();
    let operation = query.operations.get(None).unwrap();
    let variables = request::coerce_variable_values(&schema, operation, &Default::default()).unwrap();
    let answer =
        introspection::partial_execute(&schema, &schema.implementers_map(), &query, operation, &variables);
    serde_json::to_value(answer.unwrap()).unwrap()
}

#[test]
fn introspection_gives_the_same_actions_as_sdl_with_or_without_its_wrapper() {
    let answer = introspect(LIBRARY);
    for text in [answer.to_string(), answer["data"].to_string()] {
        let imported = read(&text).import().unwrap();
        assert_eq!(imported.capture, import(LIBRARY).capture);
        assert_eq!(imported.warnings, []);
    }
}

#[test]
fn an_introspected_directive_can_be_used_in_an_operation() {
    let schema = read(&introspect("directive @cached(ttl: Int) on QUERY type Query { a: Int }").to_string());
    assert_eq!(
        schema.import_operations("ops", b"query q @cached(ttl: 1) { a }").unwrap().capture.actions.len(),
        1
    );
}

#[test]
fn a_default_that_does_not_parse_still_makes_its_argument_optional() {
    let answer =
        introspect("type Query { q(n: Int! = 12345): Int }").to_string().replace("12345", "<object at 0x1>");
    assert!(accepts(action(&read(&answer).import().unwrap(), "q"), &json!({})));
}

#[test]
fn a_name_that_is_not_one_never_reaches_a_document() {
    let answer = introspect("type Query { odd: Int }").to_string().replace("odd", "a } mutation { b");
    assert!(refusal(&answer).message().contains("is not a GraphQL name"));
}

#[test]
fn refused_introspection_points_to_a_schema_file() {
    let error = refusal(r#"{"data": null, "errors": [{"message": "introspection is disabled"}]}"#);
    assert!(error.message().ends_with("introspection is disabled"));
    assert_eq!(error.remedy(), Some(&Remedy::GiveSchemaInAnyFormat));
}

#[test]
fn what_is_no_schema_is_refused_by_its_cause() {
    for (text, cause) in [
        ("", "empty"),
        ("<!doctype html>", "HTML"),
        (r#"{"openapi": "3.0.0"}"#, "no `__schema`"),
        (r#"{"data": {"__schema": {"#, "not the result of GraphQL introspection"),
        ("query q { a }", "no query or mutation type"),
    ] {
        assert!(refusal(text).message().contains(cause), "{text}");
    }
    assert_eq!(refusal("type Query {\r\n  a: Int\r\n  b Int\r\n}").place().line, Some(3));
}

#[test]
fn a_schema_that_fails_strict_validation_still_loads() {
    let sdl = "scalar String\ninterface I { x: Int }\ntype Empty\n\
        type T implements I { a: Int @auth, lost: Lost }\ntype T { b: Int }\n\
        extend type Query { t(when: AWSDate): T, lost: Lost }";
    let imported = read(sdl).import().unwrap();
    assert_eq!(document(action(&imported, "t")), "query t($when: AWSDate) { t(when: $when) { a } }");
    assert_eq!(imported.warnings[0].place().line, Some(5));
    assert!(imported.skipped[0].reason.contains("`Lost`"));
}

#[test]
fn utf16_is_read() {
    let bytes: Vec<u8> = format!("\u{feff}{LIBRARY}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let imported = Schema::read("schema", &bytes, &Limits::default()).unwrap().import().unwrap();
    assert_eq!(imported.capture, import(LIBRARY).capture);
}
