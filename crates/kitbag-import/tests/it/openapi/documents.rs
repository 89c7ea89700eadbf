//! Names, descriptions and filters of operations, and documents that are flawed or refused.

use kitbag_core::{Effect, HttpMethod, ImportOptions, Limits};
use kitbag_import::openapi::OpenApi;

use super::{V30, import, names, post, read};

#[test]
fn names_are_distinct_whatever_the_order() {
    let (a, b) = ("/a: {get: {operationId: 'list *'}}", "/b: {get: {operationId: list}}");
    let (forth, back) =
        (import(&format!("{V30}paths: {{{a}, {b}}}")), import(&format!("{V30}paths: {{{b}, {a}}}")));
    let (forth, back) = (names(&forth), names(&back));
    assert_eq!(forth, [back[1], back[0]]);
    assert!(forth[0] != forth[1] && forth[0].starts_with("list_"));
}

#[test]
fn a_description_leads_with_the_summary_and_is_bounded() {
    let long = "It goes on. ".repeat(500);
    let action =
        post(V30, "/a/{id}", &format!("{{summary: Add, description: {long}, deprecated: true, tags: [x]}}"));
    assert!(action.description.starts_with("Add. It goes on.") && action.description.len() < 700);
    assert!(action.description.ends_with("on. Deprecated. Tags: x"));
    assert_eq!((action.name.as_str(), action.implied_effect()), ("post_a_id", Effect::Write));
    assert_eq!(post(V30, "/a", "{}").description, "POST /a");
}

#[test]
fn filters_combine_and_one_that_matches_nothing_names_what_exists() {
    let api = read(
        "openapi: 3.0.0\npaths: {/a/1: {get: {tags: [pets]}, put: {tags: [pets]}}, /b: {get: {tags: [shop]}}}",
    );
    let mut options = ImportOptions::default();
    options.paths = vec!["/a/*".parse().unwrap()];
    options.methods = vec![HttpMethod::Get];
    assert_eq!(names(&api.import(&options, &[]).unwrap()), ["get_a_1"]);
    options.tags = vec!["shop".parse().unwrap()];
    assert_eq!(
        api.import(&options, &[]).unwrap_err().message(),
        "no operation passes all the filters at once"
    );
    options.tags = vec!["users".parse().unwrap()];
    assert_eq!(api.import(&options, &[]).unwrap_err().hint(), Some("the document has `pets`, `shop`"));
}

#[test]
fn what_cannot_be_imported_is_refused_by_its_cause() {
    for (text, cause) in [
        ("name: x", "not an OpenAPI document"),
        ("<!doctype html>", "a web page"),
        ("swaggerVersion: '1.2'", "version `1.2`"),
        ("openapi: 3.1.0\nwebhooks: {a: {post: {}}}", "no operations"),
    ] {
        let api = OpenApi::read("a.yaml", text.as_bytes(), &Limits::default());
        let error = api.and_then(|api| api.import(&ImportOptions::default(), &[])).unwrap_err();
        assert!(error.message().contains(cause) && error.hint().is_some(), "{error}");
        assert_eq!(error.place().file.as_deref(), Some("a.yaml"));
    }
}

#[test]
fn slips_of_published_documents_are_warnings() {
    let json = r#"{"swagger": "2.0", "paths": {"/a": {"get": {"summary": "x", "summary": "\ud83d \ud83d\ude00 \\ud83d"}}}}"#;
    let yaml = "swagger: 2.0\npaths: {/a: {get: {summary: x, summary: !odd y}}}";
    for (text, description) in [(json, "\u{fffd} 😀 \\ud83d"), (yaml, "y")] {
        let imported = import(text);
        assert_eq!((&*imported.capture.actions[0].description, imported.warnings.len()), (description, 2));
    }
}

#[test]
fn a_bound_that_is_not_finite_is_dropped() {
    let imported = import(
        r#"{"openapi": "3.1.0", "paths": {"/a": {"get": {"parameters":
        [{"name": "a", "in": "query", "schema": {"minimum": -Infinity, "maximum": 1e999, "default": NaN}}]}}}}"#,
    );
    assert!(imported.capture.actions[0].schema().as_str().contains(r#""a":{}"#));
}

#[test]
fn schemas_that_outgrow_the_limit_together_are_refused() {
    let paths: String = (0..100).map(|index| format!("  /{index}: {{$ref: '#/item'}}\n")).collect();
    let description = "word ".repeat(70);
    let text = format!(
        "{V30}item: {{get: {{parameters: [{{name: a, description: {description}}}]}}}}\npaths:\n{paths}"
    );
    let mut limits = Limits::default();
    limits.document_bytes = text.len();
    let api = OpenApi::read("a.yaml", text.as_bytes(), &limits).unwrap();
    assert!(api.import(&ImportOptions::default(), &[]).unwrap_err().message().contains("schemas together"));
}
