//! Schemas that users write and that sources send, and the input that they let through.

use std::{io::ErrorKind, net::TcpListener};

use kitbag_core::{ActionDefinition, Capture, ErrorCode, Revision, Warning};
use serde_json::{Value, json};

use crate::rig::*;

/// A toolbox whose server sent this schema for `notes.read`.
async fn captured(schema: Value) -> (Rig, Vec<Warning>) {
    let rig = Rig::new();
    rig.driver
        .capture("notes", Capture::new([ActionDefinition::new(id("read"), "").with_input_schema(&schema)]));
    let warnings = rig.put(server("notes", json!({}))).await.unwrap().warnings;
    (rig, warnings)
}

fn taking(value: Value) -> Value {
    json!({ "type": "object", "properties": { "value": value, "count": { "type": "integer" } } })
}

#[tokio::test]
async fn a_bad_schema_is_refused_with_its_place() {
    for (schema, key) in [
        (json!({ "type": "text" }), "type"),
        (json!({ "required": true }), "required"),
        (json!({ "pattern": "(" }), "pattern"),
    ] {
        let rig = Rig::new();
        let error = rig.put(command("job", taking(schema))).await.unwrap_err();
        assert_eq!(error.code(), ErrorCode::InvalidSchema);
        assert_eq!(
            error.place().to_string(),
            format!("tools[0].actions[0].inputSchema.properties.value.{key}")
        );
        assert!(error.hint().is_some());
        assert_eq!(rig.revision().await.unwrap(), Revision(0));
    }
}

#[tokio::test]
async fn the_valid_part_of_a_captured_schema_is_enforced() {
    for faulty in [json!({ "type": "text" }), json!({ "pattern": "(" }), json!({ "$ref": "#/$defs/absent" })]
    {
        let (rig, warnings) = captured(taking(faulty.clone())).await;
        assert!(warnings[0].message().contains("`notes.read`"), "{faulty}");
        rig.call_with("notes.read", json!({ "value": "x", "count": 1 })).await.unwrap();
        assert_eq!(code(rig.call_with("notes.read", json!({ "count": "x" })).await), ErrorCode::InvalidInput);
    }
}

#[tokio::test]
async fn a_recursive_schema_is_enforced_at_every_depth() {
    let (rig, warnings) = captured(taking(json!({ "$ref": "#" }))).await;
    let nested =
        |count: Value| (0..100).fold(json!({ "count": count }), |inner, _| json!({ "value": inner }));

    assert_eq!(warnings, []);
    rig.call_with("notes.read", nested(1.into())).await.unwrap();
    assert_eq!(code(rig.call_with("notes.read", nested("x".into())).await), ErrorCode::InvalidInput);
}

#[tokio::test]
async fn references_that_only_lead_to_each_other_come_to_an_end() {
    let mut schema = taking(json!({ "$ref": "#/$defs/a" }));
    schema["$defs"] = json!({ "a": { "$ref": "#/$defs/b" }, "b": { "allOf": [{ "$ref": "#/$defs/a" }] } });
    let (rig, _) = captured(schema).await;

    let outcome = rig.call_with("notes.read", json!({ "value": 1, "count": "x" })).await;
    assert_eq!(code(outcome), ErrorCode::InvalidInput);
}

#[tokio::test]
async fn a_remote_reference_is_never_fetched() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let schema = taking(json!({ "$ref": format!("http://{}/schema.json", listener.local_addr().unwrap()) }));

    assert_eq!(code(Rig::new().put(command("job", schema.clone())).await), ErrorCode::InvalidSchema);
    let (rig, warnings) = captured(schema).await;
    assert_eq!(warnings.len(), 1);
    rig.call_with("notes.read", json!({ "value": 1 })).await.unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[tokio::test]
async fn invalid_input_starts_nothing_and_gets_a_short_error_that_names_the_argument() {
    let (rig, _) = captured(taking(json!({}))).await;
    let error = rig.call_with("notes.read", json!({ "count": "é".repeat(100_000) })).await.unwrap_err();

    assert_eq!(error.code(), ErrorCode::InvalidInput);
    assert!(error.message().contains("`count`") && error.message().len() < 500, "{error}");
    assert!(error.hint().unwrap().contains("count"));
    assert_eq!(rig.starts(), 0);
}

#[tokio::test]
async fn an_argument_in_a_string_is_decoded_once_where_the_schema_needs_it() {
    let object = json!({ "type": "object", "required": ["a"] });
    let text = r#"{"a":1}"#;
    for (schema, sent, received) in [
        (object.clone(), json!(text), Some(json!({ "a": 1 }))),
        (json!({ "anyOf": [object, { "type": "null" }] }), json!(text), Some(json!({ "a": 1 }))),
        (json!({ "type": "array" }), json!(" [1]"), Some(json!([1]))),
        (json!({ "type": ["object", "string"] }), json!(text), Some(json!(text))),
        (object.clone(), json!(r#"{"b":1}"#), None),
        (object.clone(), json!(json!(text).to_string()), None),
        (json!({ "type": "array", "items": object }), json!(json!([text]).to_string()), None),
        (json!({ "type": "integer" }), json!("1"), None),
    ] {
        let (rig, _) = captured(taking(schema.clone())).await;
        let outcome = rig.call_with("notes.read", json!({ "value": sent })).await;
        assert_eq!(outcome.is_ok(), received.is_some(), "{sent} for {schema}");
        assert_eq!(rig.driver.calls().first().and_then(|call| call.input.get("value")), received.as_ref());
    }
}

#[tokio::test]
async fn a_string_is_not_decoded_where_the_schema_takes_strings() {
    let (rig, _) = captured(taking(json!({ "type": ["string", "object"], "maxLength": 3 }))).await;
    assert_eq!(
        code(rig.call_with("notes.read", json!({ "value": r#"{"a":1}"# })).await),
        ErrorCode::InvalidInput
    );
}

#[tokio::test]
async fn references_that_double_at_each_step_are_not_followed() {
    let mut schema = taking(json!({ "$ref": "#/$defs/d0" }));
    for step in 0..40 {
        let next = json!({ "$ref": format!("#/$defs/d{}", step + 1) });
        schema["$defs"][format!("d{step}")] = json!({ "allOf": [next, next] });
    }
    schema["$defs"]["d40"] = json!({ "type": "integer" });
    let (rig, warnings) = captured(schema).await;
    assert!(warnings[0].message().contains("multiply past the limit"), "{warnings:?}");
    rig.call_with("notes.read", json!({ "value": 1 })).await.unwrap();
    rig.call_with("notes.read", json!({ "value": "x" })).await.unwrap();
}
