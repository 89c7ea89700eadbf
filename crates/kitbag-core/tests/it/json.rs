//! JSON that travels as text.

use kitbag_core::{ErrorCode, Input, JsonText, Limits, ObjectWriter};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::seeded;

fn text(json: &str) -> JsonText {
    JsonText::parse(json).unwrap()
}

#[test]
fn order_and_digits_are_kept() {
    let json = r#"{"z":123456789012345678901234567890,"a":0.10000000000000000001,"m":1E400}"#;
    assert_eq!(serde_json::to_string(&text(json)).unwrap(), json);
    assert_eq!(ObjectWriter::default().with_members(&text(json), &[]).finish().as_str(), json);
}

#[test]
fn several_lines_become_one_and_strings_are_left_alone() {
    let json = text(" {\r\n  \"a b\": \"c \\\" \\\\\",\n\t\"é\": [ 1 ]\n}\n");
    assert_eq!(json.as_str(), r#"{"a b":"c \" \\","é":[1]}"#);
    assert!(text("  {}").is_object());
}

#[test]
fn what_is_not_one_value_is_refused() {
    for bad in ["", "{", "1 2", "[1,]", "NaN"] {
        assert_eq!(JsonText::parse(bad).unwrap_err().code(), ErrorCode::InvalidInput, "{bad}");
    }
}

#[test]
fn nesting_is_parsed_up_to_the_limit_and_no_further() {
    let nested = |depth| text(&("[".repeat(depth) + &"]".repeat(depth)));
    let mut limits = Limits::default();
    for (setting, deepest) in [(128, 128), (usize::MAX, Limits::MAX_JSON_DEPTH)] {
        limits.json_depth = setting;
        assert!(nested(deepest).to_value(&limits).is_ok());
        for depth in [deepest + 1, 100_000] {
            assert_eq!(nested(depth).to_value(&limits).unwrap_err().code(), ErrorCode::LimitExceeded);
        }
    }
    assert!(text(&format!(r#""\"{}""#, "[".repeat(2000))).to_value(&limits).is_ok());
}

#[test]
fn an_input_is_an_object_whose_gaps_take_defaults() {
    let input = |json| Input::parse(&text(json), &Limits::default());
    assert_eq!(input("null").unwrap(), Input::default());
    assert!(input("[]").is_err());
    let schema = json!({ "properties": { "a": { "default": 1 }, "b": { "default": 2 }, "c": {} } });
    assert_eq!(
        Value::from(input(r#"{"a":null}"#).unwrap().with_defaults(&schema)),
        json!({ "a": null, "b": 2 })
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn only_lone_surrogates_are_replaced(parts in prop::collection::vec(0..5_usize, 0..8)) {
        let (mut json, mut units) = (String::new(), Vec::new());
        for part in parts {
            json += [r"\ud83d", r"\uDE00", r"\\", "ud83d", r"\u00e9"][part];
            units.extend_from_slice([&[0xD83D][..], &[0xDE00], &[0x5C], &b"ud83d".map(u16::from), &[0xE9]][part]);
        }
        let value = text(&format!("\"{json}\"")).to_value(&Limits::default()).unwrap();
        prop_assert_eq!(value, String::from_utf16_lossy(&units));
    }
}
