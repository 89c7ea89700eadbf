//! How input becomes arguments.

use kitbag_core::{ErrorCode, Result};
use serde_json::{Value, json};

use crate::tool::{Started, TOKEN};

async fn received(source: Value, template: Value, input: Value) -> Result<Value> {
    let schema = json!({
        "properties": {
            "a": {}, "b": {},
            "count": { "default": 10 },
            "mode": { "anyOf": [{ "const": "-q" }, { "enum": ["--"] }, { "type": "string" }] },
            "flags": { "items": { "$ref": "#/$defs/flag" } },
        },
        "$defs": { "flag": { "enum": ["-l"], "items": { "$ref": "#/$defs/flag" } } },
    });
    let action = json!({ "inputSchema": schema, "target": { "args": template } });
    let result = Started::new(json!({ "args": source }), action).await.call(input).await?;
    Ok(serde_json::from_str(&result.joined_text()).unwrap())
}

async fn assert_filled(template: Value, input: Value, expected: Value) {
    assert_eq!(received(json!(["args"]), template, input).await.unwrap(), expected);
}

async fn assert_refused(template: Value, input: Value, cause: &str) {
    let error = received(json!(["args"]), template, input).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::InvalidInput);
    assert!(error.message().contains(cause), "{error}");
}

#[tokio::test]
async fn a_value_is_one_argument_and_is_never_expanded() {
    let text = "two words; $(id) * {b} {secret:TOKEN}";
    assert_filled(json!(["{a}", "{b}", ""]), json!({ "a": text, "b": "" }), json!([text, "", ""])).await;
}

#[tokio::test]
async fn defaults_arrays_objects_and_every_digit_arrive() {
    let input = json!({ "a": ["x", 9007199254740993_u64, true], "b": { "k": [1] } });
    let expected = json!(["10", "x", "9007199254740993", "true", r#"--data={"k":[1]}"#]);
    assert_filled(json!(["{count}", "{a}", "--data={b}"]), input, expected).await;
}

#[tokio::test]
async fn a_group_is_left_out_unless_its_input_is_set() {
    let template = json!([{ "when": "a", "args": ["--on"] }]);
    for unset in [json!({}), json!({ "a": null }), json!({ "a": false }), json!({ "a": [] })] {
        assert_filled(template.clone(), unset, json!([])).await;
    }
    assert_filled(template, json!({ "a": 0 }), json!(["--on"])).await;
}

#[tokio::test]
async fn input_cannot_become_an_option() {
    for (template, input) in [
        (json!(["{a}"]), json!({ "a": "--force" })),
        (json!(["{a}"]), json!({ "a": ["fine", "-x"] })),
        (json!(["{a}.txt"]), json!({ "a": "-x" })),
        (json!(["{a}{b}"]), json!({ "a": "", "b": "-x" })),
        (json!(["{a}-{b}"]), json!({ "a": "", "b": "x" })),
        (json!(["{a}", "--"]), json!({ "a": "-q" })),
        (json!(["{mode}", "{a}"]), json!({ "mode": "--", "a": "-x" })),
        (json!(["{mode}"]), json!({ "mode": "-x" })),
        (json!([{ "when": "b", "args": ["--"] }, "{a}"]), json!({ "a": "-x" })),
    ] {
        assert_refused(template, input, "start with `-`").await;
    }
}

#[tokio::test]
async fn a_dash_passes_after_the_end_of_options_as_a_choice_as_a_number_or_inside_text() {
    let template = json!(["{mode}", "{flags}", "{count}", "--name={a}", "--", "{a}"]);
    let input = json!({ "mode": "-q", "flags": ["-l"], "count": -5, "a": "-x" });
    assert_filled(template, input, json!(["-q", "-l", "-5", "--name=-x", "--", "-x"])).await;
}

#[tokio::test]
async fn only_a_sources_last_argument_ends_the_options() {
    let dashed = |source| received(source, json!(["{a}"]), json!({ "a": "-x" }));
    assert_eq!(dashed(json!(["args", "--"])).await.unwrap(), json!(["--", "-x"]));
    assert_eq!(dashed(json!(["args", "--", "inner"])).await.unwrap_err().code(), ErrorCode::InvalidInput);
}

#[tokio::test]
async fn an_absent_input_is_left_out_where_that_changes_no_other_argument() {
    assert_filled(json!(["x", "{a}", "--by={b}", "-l", "{a}"]), json!({}), json!(["x", "-l"])).await;
    assert_refused(json!(["-n", "{a}", "--", "file"]), json!({}), "`a` has no value").await;
    assert_refused(json!(["-e", "{a}", "file"]), json!({ "a": [] }), "`a` has no value").await;
    assert_refused(json!(["build/{a}"]), json!({ "a": null }), "`a` has no value").await;
}

#[tokio::test]
async fn nul_is_refused() {
    assert_refused(json!(["x{a}"]), json!({ "a": "a\u{0}b" }), "NUL").await;
}

#[tokio::test]
async fn secrets_fill_their_placeholders_in_source_and_target() {
    let args = received(json!(["args", "{secret:TOKEN}"]), json!(["--key={secret:TOKEN}"]), json!({})).await;
    assert_eq!(args.unwrap(), json!([TOKEN, format!("--key={TOKEN}")]));
}
