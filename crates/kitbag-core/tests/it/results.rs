//! Results, and how they are cut to size.

use kitbag_core::{Error, ErrorCode, JsonText, ToolResult};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::seeded;

fn result(value: &Value) -> ToolResult {
    ToolResult::from_json(JsonText::from_value(value)).unwrap()
}

fn value(result: &ToolResult) -> Value {
    serde_json::from_str(result.as_json().as_str()).unwrap()
}

#[test]
fn a_structured_result_is_an_object_with_a_text_copy() {
    let list = ToolResult::structured(&JsonText::parse("[1.50]").unwrap());
    assert_eq!(list.structured_content().unwrap().as_str(), r#"{"result":[1.50]}"#);
    assert_eq!(list.joined_text(), "[1.50]");
    assert!(!list.is_error());
    assert!(ToolResult::from_json(JsonText::parse("[]").unwrap()).is_err());
}

#[test]
fn an_error_becomes_a_result_with_its_hint_and_code() {
    let result = ToolResult::from_error(&Error::new(ErrorCode::Timeout, "too slow").with_hint("wait"));
    assert!(result.is_error());
    assert_eq!(result.joined_text(), "too slow\nhint: wait");
    assert_eq!(value(&result)["_meta"][ToolResult::ERROR_CODE], "timeout");
}

#[test]
fn cutting_keeps_the_error_flag_and_unknown_members() {
    let content = json!([{ "type": "text", "text": "x".repeat(99) }]);
    let cut =
        result(&json!({ "content": content, "isError": true, "new": 1, "_meta": { "own": 2 } })).bounded(10);
    assert!(cut.is_error());
    assert_eq!(value(&cut)["new"], 1);
    assert_eq!(value(&cut)["_meta"], json!({ "own": 2, ToolResult::TRUNCATED: true }));
}

#[test]
fn an_image_past_the_bound_is_dropped_whole_and_later_text_is_kept() {
    let content =
        json!([{ "type": "image", "data": "A".repeat(200) }, { "type": "text", "text": "caption" }]);
    let cut = result(&json!({ "content": content })).bounded(100);
    assert_eq!(cut.content().len(), 2);
    assert!(cut.joined_text().starts_with("caption\n[truncated"));
}

#[test]
fn structured_content_past_the_bound_leaves_its_start_as_text() {
    let cut = result(&json!({ "structuredContent": { "a": "x".repeat(99) } })).bounded(8);
    assert_eq!(cut.structured_content(), None);
    assert!(cut.joined_text().starts_with("{\"a\":\"xx\n[truncated"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn text_is_cut_to_the_longest_start_that_fits(texts in prop::collection::vec("[a\"\né😀]{0,12}", 1..4), bound in 0..60_usize) {
        let blocks: Vec<_> = texts.iter().map(|text| json!({ "type": "text", "text": text })).collect();
        let (whole, all) = (result(&json!({ "content": blocks })), texts.concat());
        let cut = whole.clone().bounded(bound);
        if all.len() <= bound {
            prop_assert_eq!(cut, whole);
        } else {
            let cut = value(&cut);
            let (notice, kept) = cut["content"].as_array().unwrap().split_last().unwrap();
            let kept: String = kept.iter().map(|block| block["text"].as_str().unwrap()).collect();
            prop_assert_eq!(kept, &all[..all.floor_char_boundary(bound)]);
            prop_assert!(notice["text"].as_str().unwrap().contains("truncated"));
            prop_assert_eq!(&cut["_meta"][ToolResult::TRUNCATED], true);
        }
    }
}
