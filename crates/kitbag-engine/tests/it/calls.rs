//! One call's deadline, cancellation and result.

use std::sync::Arc;

use kitbag_contract::{Behaviour, RecordingCaller};
use kitbag_core::{ErrorCode, JsonText, ToolResult};
use kitbag_ports::{Progress, Question, QuestionKind};
use serde_json::json;

use crate::rig::*;

async fn report_each_second(rig: &Rig, seconds: u32) {
    let caller = rig.driver.calls().pop().unwrap().caller;
    for second in 1..=seconds {
        pass(1).await;
        caller.progress(Progress::new(second.into(), None, None));
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_call_times_out_is_cancelled_and_is_not_repeated() {
    let rig = Rig::with_notes(json!({ "timeoutMs": 2000 })).await;
    let call = rig.hang().await;
    pass(1).await;
    assert!(!call.is_finished());

    let error = call.await.unwrap().unwrap_err();
    assert_eq!(error.code(), ErrorCode::Timeout);
    assert!(error.message().contains("timeoutMs, 2000 ms"), "{error}");
    assert_eq!((rig.driver.calls().len(), rig.driver.cancellations().len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn progress_restarts_the_timeout_and_reaches_the_caller() {
    let rig = Rig::with_notes(json!({ "timeoutMs": 2000 })).await;
    let caller = RecordingCaller::default();
    let call = rig.hang_with(request("notes.write").with_caller(Arc::new(caller.clone()))).await;

    report_each_second(&rig, 5).await;
    rig.driver.release();
    call.await.unwrap().unwrap();
    assert_eq!(caller.reports().len(), 5);
}

#[tokio::test(start_paused = true)]
async fn progress_does_not_carry_a_call_past_its_longest_time() {
    let rig = Rig::with_notes(json!({ "timeoutMs": 2000, "maxTimeMs": 4500 })).await;
    let call = rig.hang().await;
    report_each_second(&rig, 5).await;
    rig.driver.release();

    let error = call.await.unwrap().unwrap_err();
    assert!(error.message().contains("maxTimeMs, 4500 ms"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_call_does_not_time_out_while_a_person_is_asked() {
    let rig = Rig::with_notes(json!({ "timeoutMs": 2000 })).await;
    let (caller, answer) =
        (RecordingCaller::attended(), JsonText::from_value(&json!({ "action": "accept" })));
    let question = Question::new(QuestionKind::Elicitation, JsonText::from_value(&json!({})));
    rig.driver.behave("notes.write", Behaviour::Ask(question));
    let call = rig.spawn(request("notes.write").with_caller(Arc::new(caller.clone()))).await;

    pass(30).await;
    caller.will_answer(Ok(answer.clone()));
    assert_eq!(call.await.unwrap().unwrap().structured_content(), Some(answer));
}

#[tokio::test]
async fn dropping_a_call_cancels_it_and_keeps_its_server() {
    let rig = Rig::with_notes(json!({})).await;
    let call = rig.hang().await;
    call.abort();
    assert!(call.await.unwrap_err().is_cancelled());

    assert_eq!(rig.driver.cancellations(), [id("notes.write")]);
    rig.call("notes.read").await.unwrap();
    assert_eq!(rig.starts(), 1);
}

#[tokio::test]
async fn meta_and_the_result_pass_as_they_were_written() {
    let rig = Rig::with_notes(json!({})).await;
    let json = JsonText::parse(r#"{"z": 1.10,"content":[],"a":123456789012345678901234567890}"#).unwrap();
    rig.driver.behave("notes.read", Behaviour::Answer(ToolResult::from_json(json.clone()).unwrap()));

    let result = rig.send(request("notes.read").with_meta(json.clone())).await.unwrap();
    assert_eq!(result.as_json(), &json);
    assert_eq!(rig.driver.calls()[0].meta, Some(json));
}

#[tokio::test]
async fn output_past_the_bound_is_cut_on_a_character_and_marked() {
    let rig = Rig::with_notes(json!({ "maxOutputBytes": 101 })).await;
    rig.driver.behave("notes.read", Behaviour::Answer(ToolResult::text(&"é".repeat(200))));

    let result = rig.call("notes.read").await.unwrap();
    let text = result.joined_text();
    assert!(text.starts_with("[This is only a part"), "{text}");
    assert!(text.contains(&format!("]\n{}\n[truncated", "é".repeat(50))), "{text}");
    assert!(result.as_json().as_str().contains(ToolResult::TRUNCATED));
}
