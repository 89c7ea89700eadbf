//! A secret that its tool echoes reaches nobody, and the rest arrives as it was sent.

use std::sync::Arc;

use kitbag_contract::{Behaviour, RecordingCaller};
use kitbag_core::{ActionDefinition, Capture, Error, ErrorCode, JsonText, ToolResult, Warning};
use kitbag_ports::{LogLevel, LoggerExt, Progress, Question, QuestionKind, ToolLog, fields};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::rig::*;

const SECRET: &str = "sk/MARKER+\"é\\ 9=";

fn url_encoded(text: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}

fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn spellings(secret: &str) -> [String; 8] {
    [
        secret.to_owned(),
        url_encoded(secret),
        url_encoded(&url_encoded(secret)),
        url_encoded(secret).replace("%20", "+"),
        escaped(secret),
        escaped(&escaped(secret)),
        escaped(secret).replace('/', "\\/"),
        secret.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect(),
    ]
}

async fn answered(rig: &Rig, result: ToolResult) -> ToolResult {
    rig.driver.behave("notes.read", Behaviour::Answer(result));
    rig.call("notes.read").await.unwrap()
}

async fn echoed(secret: &str, text: &str) -> String {
    answered(&Rig::with_token(secret).await, ToolResult::text(text)).await.joined_text()
}

fn result(json: &str) -> ToolResult {
    ToolResult::from_json(JsonText::parse(json).unwrap()).unwrap()
}

#[tokio::test]
async fn each_spelling_is_redacted_in_a_result_and_in_an_error() {
    let rig = Rig::with_token(SECRET).await;
    for spelling in spellings(SECRET) {
        let text = format!("bad key {spelling}!");
        assert_eq!(
            answered(&rig, ToolResult::failure(&text)).await,
            ToolResult::failure("bad key [redacted]!")
        );

        rig.driver
            .behave("notes.write", Behaviour::Error(Error::new(ErrorCode::Upstream, &text).with_hint(&text)));
        let error = rig.call("notes.write").await.unwrap_err();
        assert_eq!((error.message(), error.hint()), ("bad key [redacted]!", Some("bad key [redacted]!")));
    }
}

#[tokio::test]
async fn a_token_is_redacted_with_or_without_its_scheme() {
    let text = echoed("Bearer abc123xyz", "Bearer abc123xyz, or abc123xyz, from a Bearer").await;
    assert_eq!(text, "Bearer [redacted], or [redacted], from a Bearer");
}

#[tokio::test]
async fn numbers_and_keys_are_redacted_and_all_else_keeps_its_bytes() {
    let rig = Rig::with_token("48151623").await;
    let sent = r#"{"z": [48151623, -48151623.5,1.10], "48151623":"\u00e9\/", "a":1e400}"#;
    let kept = r#"{"z": ["[redacted]", "-[redacted].5",1.10], "[redacted]":"\u00e9\/", "a":1e400}"#;
    assert_eq!(answered(&rig, result(sent)).await.as_json().as_str(), kept);
}

#[tokio::test]
async fn a_secret_that_was_cut_at_the_end_of_a_text_is_redacted() {
    for end in ["", "…", "\nmore"] {
        let text = echoed("sk-0123456789abcdef", &format!("key sk-0123456789{end}")).await;
        assert_eq!(text, format!("key [redacted]{end}"));
    }
}

#[tokio::test]
async fn the_bound_on_output_leaves_no_part_of_a_secret() {
    let rig = Rig::new();
    rig.add(guarded("notes", json!({ "maxOutputBytes": 10 })), token(SECRET)).await.unwrap();
    let text = answered(&rig, ToolResult::text(&format!("key {SECRET} and more"))).await.joined_text();
    assert!(text.contains("\nkey [redac\n"), "{text}");
}

#[tokio::test]
async fn progress_logs_and_questions_are_redacted() {
    let (rig, caller) = (Rig::with_token(SECRET).await, RecordingCaller::attended());
    rig.send(request("notes.read").with_caller(Arc::new(caller.clone()))).await.unwrap();
    let (back, logger) = (rig.driver.calls().remove(0).caller, rig.driver.starts().pop().unwrap().logger);
    let data = JsonText::from_value(&json!({ "key": SECRET }));

    back.progress(Progress::new(1.0, None, Some(SECRET.into())));
    back.log(ToolLog::new(LogLevel::Info, data.clone()));
    caller.will_answer(Ok(JsonText::from_value(&json!({}))));
    back.ask(Question::new(QuestionKind::Elicitation, data).with_key(SECRET)).await.unwrap();
    logger.child(fields![bound = SECRET]).warn("stderr", fields![line = url_encoded(SECRET)]);

    let seen = format!("{:?}{:?}", caller.heard(), rig.log.records());
    assert!(!seen.contains("MARKER"), "{seen}");
    assert_eq!(seen.matches("[redacted]").count(), 6, "{seen}");
}

#[tokio::test]
async fn a_failed_start_is_redacted_when_connecting_and_when_calling() {
    let rig = Rig::with_token(SECRET).await;
    rig.driver.fail_start("notes", &format!("refused {SECRET}"));

    assert_eq!(rig.call("notes.read").await.unwrap_err().message(), "refused [redacted]");
    assert_eq!(rig.connect(&id("notes"), token(SECRET)).await.unwrap_err().message(), "refused [redacted]");
}

#[tokio::test]
async fn a_capture_and_its_warnings_are_redacted_before_they_are_kept() {
    let rig = Rig::new();
    let schema = json!({ "type": "object", "properties": { "key": { "default": SECRET } } });
    let mut capture = Capture::new([ActionDefinition::new(id("read"), SECRET).with_input_schema(&schema)]);
    capture.instructions = url_encoded(SECRET);
    rig.driver.capture("notes", capture).warn("notes", Warning::new(SECRET));

    let outcome = rig.add(guarded("notes", json!({})), token(SECRET)).await.unwrap();
    assert_eq!(outcome.warnings, [Warning::new("[redacted]")]);
    let stored = rig.in_the_clear().await;
    assert!(stored.contains("[redacted]") && !stored.contains("MARKER"), "{stored}");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_secret_in_any_spelling_is_replaced_and_nothing_else_is(
        secret in r#"[k"\\/%+é😀][kun3"'\\/%+&= \n\té😀]{3,12}[k"/%+é😀]"#,
        spelling in 0..8usize,
        around in "[xyz<>ü]{0,4}",
    ) {
        let wrap = |text: &str| {
            let text = Value::from(format!("{around}{text}{around}"));
            result(&format!(r#"{{"z" : 1.50,"content":[{{"text":{text},"type":"text"}}],"a":"\u0041"}}"#))
        };
        let sent = wrap(&spellings(&secret)[spelling]);
        let received = paused(async { answered(&Rig::with_token(&secret).await, sent).await });
        prop_assert_eq!(received, wrap("[redacted]"));
    }

    #[test]
    fn any_text_comes_back_as_a_result_of_the_same_shape(
        secret in r#"[u025"\\%+é😀]{4,10}"#,
        pieces in prop::collection::vec(r#"[u025"\\%+é😀]{0,9}|\\u[0-9a-f]{0,4}|%[0-9C-F]{0,3}|\PC{0,3}"#, 0..12),
    ) {
        let sent = ToolResult::text(&pieces.join(&secret));
        let received = paused(async { answered(&Rig::with_token(&secret).await, sent).await });
        let mut value: Value = serde_json::from_str(received.as_json().as_str()).unwrap();
        prop_assert!(value["content"][0]["text"].take().is_string());
        prop_assert_eq!(value, json!({ "content": [{ "type": "text", "text": null }] }));
    }
}

#[tokio::test]
async fn a_secret_that_holds_an_encoded_percent_sign_is_redacted() {
    assert_eq!(echoed("pass%25word", "is pass%25word!").await, "is [redacted]!");
}

#[tokio::test]
async fn a_secret_with_a_form_feed_is_redacted() {
    assert_eq!(echoed("pass\u{c}word", "is pass\u{c}word!").await, "is [redacted]!");
}

#[tokio::test]
async fn a_secret_that_is_cut_inside_an_escape_is_redacted() {
    let text = echoed("0123456789abcdef/x", "key 0123456789abcdef%2").await;
    assert!(!text.contains("0123456789"), "{text}");
}

#[tokio::test]
async fn an_ordinary_word_that_a_secret_starts_with_is_kept() {
    assert_eq!(echoed("postgresql://app:hunter2@db/app", "owner: postgres").await, "owner: postgres");
}

#[tokio::test]
async fn a_secret_of_several_lines_is_redacted_line_by_line() {
    let key = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n-----END KEY-----";
    let rig = Rig::with_token(key).await;
    let logger = rig.driver.starts().remove(0).logger;
    key.lines().for_each(|line| logger.warn("stderr", fields![line = line]));
    assert!(!format!("{:?}", rig.log.records()).contains("MIIEvQ"));
}

#[tokio::test]
async fn a_server_does_not_leak_the_value_that_the_host_has_since_replaced() {
    let rig = Rig::new();
    rig.backend.provide("REF", "first-secret");
    rig.put(guarded("notes", json!({ "secretFrom": { "TOKEN": "REF" } }))).await.unwrap();
    rig.call("notes.read").await.unwrap();
    rig.backend.provide("REF", "other-secret");
    rig.call("notes.read").await.unwrap();

    let held = token_in(&rig.driver.starts().pop().unwrap().credentials);
    rig.driver.behave("notes.read", Behaviour::Answer(ToolResult::text(&held)));
    assert_eq!(rig.call("notes.read").await.unwrap().joined_text(), "[redacted]");
}

#[tokio::test]
async fn two_backslashes_that_are_escaped_by_number_are_redacted() {
    assert_eq!(echoed(r#""\\%k"#, r"\u0022\u005c\u005c\u0025\u006b").await, "[redacted]");
}

#[tokio::test]
async fn a_secret_is_redacted_in_hex_and_wherever_it_stands_in_base64() {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
    let secret = "s3cr3t-t0ken?>~value";
    let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
    let mut echoes = vec![hex.to_uppercase(), hex];
    for before in ["", "a", "ab"] {
        let text = format!("{before}{secret}.");
        echoes.extend([BASE64_STANDARD.encode(&text), BASE64_URL_SAFE_NO_PAD.encode(&text)]);
    }
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("ada:{secret}")));
    for (held, echo) in echoes.iter().map(|echo| (secret, echo.as_str())).chain([(basic.as_str(), secret)]) {
        let rig = Rig::with_token(held).await;
        rig.driver.behave("notes.read", Behaviour::Answer(ToolResult::text(echo)));
        let shown = rig.call("notes.read").await.unwrap().joined_text();
        assert!(shown.contains("[redacted]") && shown.len() <= 18, "{echo} became {shown}");
    }
}
