//! How OpenAPI's schemas become bounded JSON Schemas.

use kitbag_core::{ActionDefinition, ImportOptions};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Map, Value, json};

use super::{V30, accepts, import, post, read, schema};
use crate::seeded;

fn with_argument(head: &str, schema: &str) -> ActionDefinition {
    post(head, "/", &format!("{{parameters: [{{name: a, in: query, schema: {schema}}}]}}"))
}

/// An action whose body is the component `S0`.
fn with_components(schemas: impl IntoIterator<Item = Value>) -> ActionDefinition {
    let schemas: Map<_, _> =
        schemas.into_iter().enumerate().map(|(index, schema)| (format!("S{index}"), schema)).collect();
    let body = json!({"content": {"application/json": {"schema": component(0)}}});
    let document = json!({"openapi": "3.1.0", "paths": {"/": {"post": {"requestBody": body}}}, "components": {"schemas": schemas}});
    (*import(&document.to_string()).capture.actions[0]).clone()
}

fn component(index: usize) -> Value {
    json!({"$ref": format!("#/components/schemas/S{index}")})
}

#[test]
fn older_and_mistaken_spellings_keep_their_meaning() {
    for (written, good, bad) in [
        ("{type: string, enum: [a], nullable: true}", json!(null), json!("b")),
        ("{type: string, x-nullable: true}", json!(null), json!(1)),
        ("{nullable: true, oneOf: [{type: string}, {type: integer}]}", json!(null), json!([])),
        ("{nullable: true, allOf: [{type: string}]}", json!(null), json!(1)),
        ("{type: number, minimum: 0, exclusiveMinimum: true}", json!(0.5), json!(0)),
        ("{type: integer, maximum: '5', enum: ['1', '9']}", json!(1), json!(9)),
        ("{type: string, enum: [1.10, true]}", json!("1.10"), json!("1.1")),
        ("{type: string, pattern: '(', minLength: -1}", json!("x"), json!(1)),
        ("{type: string, pattern: '^a'}", json!("ab"), json!("b")),
        ("{properties: {b: {required: true}}}", json!({"b": 1}), json!({})),
        ("{properties: {b: {readOnly: true}}, required: [b, c]}", json!({"c": 1}), json!({})),
        ("{oneOf: [{type: number}, {type: integer}]}", json!(1), json!("1")),
        ("{prefixItems: [{type: string}], items: {type: integer}}", json!(["a", 1]), json!([1])),
    ] {
        let action = with_argument(V30, written);
        assert!(accepts(&action, json!({"a": good})) && !accepts(&action, json!({"a": bad})), "{written}");
    }
}

#[test]
fn numbers_keep_every_digit_and_notes_are_dropped() {
    let action = with_argument(V30, "{maximum: 123456789012345678901234567890, example: 1, xml: {}, x-a: 1}");
    assert!(action.schema().as_str().contains(r#""a":{"maximum":123456789012345678901234567890}"#));
}

#[test]
fn a_schema_that_holds_itself_is_checked_at_any_depth() {
    let action = with_components([
        json!({"type": "object", "properties": {"n": {"type": "integer"}, "children": {"items": component(1)}}}),
        json!({"type": "object", "properties": {"back": component(0)}}),
    ]);
    let nested = |leaf| (0..10).fold(json!({"n": leaf}), |inner, _| json!({"children": [{"back": inner}]}));
    assert!(accepts(&action, nested(json!(1))) && !accepts(&action, nested(json!("x"))));
}

#[test]
fn references_that_multiply_or_loop_give_a_small_schema() {
    for keyword in ["allOf", "anyOf", "prefixItems"] {
        let level =
            |index: usize| json!({keyword: [component((index + 1) % 60), component((index + 1) % 60)]});
        let action = with_components((0..60).map(level));
        assert!(action.schema().as_str().len() <= 16 << 10, "{keyword}");
        assert!(accepts(&action, json!({"body": [[], []]})), "{keyword}");
    }
}

#[test]
fn past_the_budget_every_argument_stays_and_more_is_accepted() {
    let object = |value: &dyn Fn(usize) -> Value| {
        (0..80).map(|index| (format!("p{index}"), value(index))).collect::<Map<_, _>>()
    };
    let closed = |properties| json!({"type": "object", "description": "word ".repeat(200), "additionalProperties": false, "properties": properties});
    let inner = (0..80).map(|_| closed(object(&|_| json!({"type": "integer"}))));
    let action = with_components([closed(object(&|index| component(index + 1)))].into_iter().chain(inner));
    assert!(action.schema().as_str().len() <= 16 << 10);
    assert_eq!(schema(&action)["properties"].as_object().unwrap().len(), 80);
    assert!(accepts(&action, json!(object(&|_| json!(object(&|_| json!(1)))))));
    assert!(!accepts(&action, json!({"p0": {"p0": "x"}})) && accepts(&action, json!({"p9": {"p0": "x"}})));
}

#[test]
fn a_response_schema_is_taken_only_when_asked_for() {
    let api = read("openapi: 3.0.0\npaths: {/a: {get: {responses: {200: {content: {application/json:
        {schema: {type: object, required: [id, pw], properties: {id: {readOnly: true}, pw: {writeOnly: true}}}}}}}}}}");
    let mut options = ImportOptions::default();
    let output =
        |options: &ImportOptions| json!(api.import(options, &[]).unwrap().capture.actions[0].output_schema);
    assert_eq!(output(&options), json!(null));
    options.check_output = true;
    assert_eq!(output(&options), json!({"type": "object", "properties": {"id": {}}, "required": ["id"]}));
}

/// Keywords with values of any kind, right or wrong, and references to four components.
fn any_schema() -> impl Strategy<Value = Value> {
    let keywords = "type enum const default format pattern minimum exclusiveMinimum multipleOf maxLength \
        required properties additionalProperties items prefixItems allOf anyOf oneOf nullable readOnly $ref";
    let keywords: Vec<_> = keywords.split(' ').collect();
    let scalars =
        json!([null, true, false, 0, -1, 2.5, "", "string", "object", "array", "file", "[", "type"]);
    let leaf = prop_oneof![select(scalars.as_array().unwrap().clone()), (0..4_usize).prop_map(component)];
    leaf.prop_recursive(4, 60, 5, move |inner| {
        let object = vec((select(keywords.clone()), inner.clone()), 0..6).prop_map(Value::from_iter);
        prop_oneof![3 => object, 1 => vec(inner, 0..4).prop_map(Value::from)]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_components_give_a_bounded_schema_that_compiles(components in vec(any_schema(), 3)) {
        let top = json!({"properties": {"a": component(1), "b": component(2), "c": component(3)}});
        let action = with_components([top].into_iter().chain(components));
        prop_assert!(action.schema().as_str().len() <= 16 << 10);
        prop_assert!(accepts(&action, Value::Object(Map::new())));
    }
}
