//! Standard streams and results.

use kitbag_core::ToolResult;
use serde_json::{Value, json};

use crate::tool::{Started, TOKEN, run};

fn first_text(result: &ToolResult) -> String {
    let block: Value = serde_json::from_str(result.content()[0].as_str()).unwrap();
    block["text"].as_str().unwrap().to_owned()
}

fn is_truncated(result: &ToolResult) -> bool {
    result.as_json().as_str().contains(ToolResult::TRUNCATED)
}

#[tokio::test]
async fn an_object_or_array_on_stdout_is_structured_with_every_digit() {
    for (stdout, expected) in [
        ("{\"n\":18446744073709551617}\n", Some(r#"{"n":18446744073709551617}"#)),
        ("[1]", Some(r#"{"result":[1]}"#)),
        ("42", None),
        ("{}\n{}\n", None),
        (&format!("{}{}", "[".repeat(500), "]".repeat(500)), None),
    ] {
        let result = run(json!({ "args": ["exit", "0", stdout] })).await;
        assert_eq!(result.structured_content().as_ref().map(|json| json.as_str()), expected);
        assert_eq!(result.joined_text().trim(), stdout.trim());
    }
}

#[tokio::test]
async fn a_failure_has_the_status_and_both_streams() {
    let result = run(json!({ "args": ["exit", "3", "partial", "it broke\n"] })).await;
    assert!(result.is_error());
    assert!(result.joined_text().ends_with("exited with status 3\nstderr:\nit broke\nstdout:\npartial"));
}

#[tokio::test]
async fn only_the_statuses_that_the_target_lists_count_as_success() {
    let exit = async |status: &str| {
        let action = json!({ "target": { "args": ["exit", status, "differs"], "successCodes": [1] } });
        Started::new(json!({}), action).await.call(json!({})).await.unwrap()
    };
    assert_eq!(exit("1").await, ToolResult::text("differs"));
    assert!(exit("2").await.is_error());
}

#[tokio::test]
async fn a_success_shows_stderr_only_if_stdout_is_empty() {
    assert_eq!(run(json!({ "args": ["exit", "0", "", "done"] })).await.joined_text(), "done");
    assert_eq!(run(json!({ "args": ["exit", "0", "data", "noise"] })).await.joined_text(), "data");
}

#[tokio::test]
async fn json_on_stdin_is_written_while_stdout_is_read() {
    let source = json!({ "args": ["cat"], "inputMode": "json-stdin" });
    let tool =
        Started::new(source, json!({ "inputSchema": { "properties": { "n": { "default": 1 } } } })).await;
    let text = "x".repeat(900_000);
    let echoed = tool.call(json!({ "text": text })).await.unwrap().structured_content().unwrap();
    assert!(serde_json::from_str::<Value>(echoed.as_str()).unwrap() == json!({ "text": text, "n": 1 }));
}

#[tokio::test]
async fn a_program_need_not_read_its_input() {
    let tool =
        Started::new(json!({ "args": ["exit", "0", "ok"], "inputMode": "json-stdin" }), json!({})).await;
    assert_eq!(tool.call(json!({ "text": "x".repeat(900_000) })).await.unwrap().joined_text(), "ok");
}

#[tokio::test]
async fn stdin_is_otherwise_empty() {
    assert_eq!(run(json!({ "args": ["cat"] })).await, ToolResult::text(""));
}

#[tokio::test]
async fn output_is_cut_on_a_character_boundary_and_only_past_the_bound() {
    let cut = run(json!({ "args": ["flood", "3000000", "€"], "maxOutputBytes": 116 })).await;
    assert!(is_truncated(&cut) && !cut.is_error());
    assert_eq!(first_text(&cut), format!("{0}\n[cut: 2999940 bytes are left out here]\n{0}", "€".repeat(10)));
    let whole = run(json!({ "args": ["flood", "100"], "maxOutputBytes": 100 })).await;
    assert_eq!(whole, ToolResult::text(&"x".repeat(100)));
}

#[tokio::test]
async fn an_endless_flood_from_a_read_action_ends_at_the_bound() {
    let source = json!({ "args": ["flood", "1000000000000000"], "maxOutputBytes": 100 });
    let result = Started::new(source, json!({ "effect": "read" })).await.call(json!({})).await.unwrap();
    assert!(is_truncated(&result) && !result.is_error());
}

#[tokio::test]
async fn the_cut_leaves_no_part_of_a_secret() {
    let result = run(json!({ "args": ["exit", "0", format!("key: {TOKEN}")], "maxOutputBytes": 10 })).await;
    assert_eq!(first_text(&result), "key: ");
}

#[cfg(unix)]
mod unix {
    use super::*;

    async fn shell(script: &str) -> ToolResult {
        run(json!({ "command": "sh", "args": ["-c", script], "maxOutputBytes": 100 })).await
    }

    #[tokio::test]
    async fn invalid_utf8_is_replaced() {
        assert_eq!(shell(r"printf 'a\377b'").await.joined_text(), "a\u{fffd}b");
    }

    #[tokio::test]
    async fn a_signal_is_a_failure() {
        assert_eq!(shell("kill -9 $$").await, ToolResult::failure("`sh` was ended by signal 9"));
    }

    #[tokio::test]
    async fn a_chatty_write_action_runs_to_its_end() {
        let result = shell("yes | head -n 500000; echo finished >&2; exit 7").await;
        assert!(result.is_error() && is_truncated(&result));
        assert!(first_text(&result).starts_with("`sh` exited with status 7\nstderr:\nfinished"));
    }
}
