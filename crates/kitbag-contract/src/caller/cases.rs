//! The cases of the caller suites. Each panics if the caller breaks the contract.

use kitbag_core::{ErrorCode, JsonText};
use kitbag_ports::{LogLevel, Progress, Question, QuestionKind, ToolLog};
use serde_json::{Value, json};

use super::{AttendedHarness, CallerHarness, Heard};

fn step(done: u32) -> Progress {
    Progress::new(done.into(), Some(5000.0), Some(format!("step {done}")))
}

fn line(number: u32) -> ToolLog {
    ToolLog::new(LogLevel::Warning, JsonText::from_value(&json!({ "line": number })))
}

fn elicitation() -> Question {
    let schema = json!({ "type": "object", "properties": { "name": { "type": "string" } } });
    let params = json!({ "mode": "form", "message": "Who is \"é\"?", "requestedSchema": schema });
    Question::new(QuestionKind::Elicitation, JsonText::from_value(&params))
}

fn value(text: &JsonText) -> Value {
    serde_json::from_str(text.as_str()).expect("JSON text parses")
}

/// The client's id has to be stable, since servers that hold state are kept apart by it.
pub async fn the_client_never_changes(harness: impl CallerHarness) {
    let caller = harness.caller().await;
    let client = caller.client();
    caller.progress(step(1));
    assert_eq!(caller.client(), client);
    harness.hang_up().await;
    assert_eq!(caller.client(), client);
}

/// The refusal is `unsupported`, and waits for nobody. The harness's caller has to lack one ability.
pub async fn a_question_beyond_its_abilities_is_refused(harness: impl CallerHarness) {
    let caller = harness.caller().await;
    let mut kinds = vec![QuestionKind::Elicitation, QuestionKind::Sampling, QuestionKind::Roots];
    kinds.retain(|&kind| !caller.abilities().answers(kind));
    assert!(!kinds.is_empty(), "give the suite a caller that cannot answer every kind of question");
    for kind in kinds {
        let answer = caller.ask(Question::new(kind, JsonText::from_value(&json!({})))).await;
        assert_eq!(answer.map_err(|error| error.code()), Err(ErrorCode::Unsupported), "{kind:?}");
    }
}

/// A burst of progress and log lines returns, although nothing else gets to run on the runtime meanwhile.
pub async fn reports_do_not_wait_for_a_listener(harness: impl CallerHarness) {
    let caller = harness.caller().await;
    for number in 1..=5000 {
        caller.progress(step(number));
        caller.log(line(number));
    }
}

/// A tool that outlives its caller can go on reporting, without a panic or a wait.
pub async fn reports_after_a_hang_up_are_harmless(harness: impl CallerHarness) {
    let caller = harness.caller().await;
    harness.hang_up().await;
    for number in 1..=100 {
        caller.progress(step(number));
        caller.log(line(number));
        tokio::task::yield_now().await;
    }
}

/// No report is lost, changed or reordered.
pub async fn progress_and_logs_arrive_in_order_before_the_result(harness: impl AttendedHarness) {
    let caller = harness.caller().await;
    let mut sent = Vec::new();
    for number in 1..=20 {
        caller.progress(step(number));
        caller.log(line(number));
        sent.extend([Heard::Progress(step(number)), Heard::Log(line(number))]);
    }
    assert_eq!(harness.finish().await, sent);
}

/// Each question gets the answer that was given to it.
pub async fn a_question_and_its_answer_pass_unchanged(harness: impl AttendedHarness) {
    let caller = harness.caller().await;
    assert!(caller.abilities().answers(QuestionKind::Elicitation), "it says what it answers");
    for name in ["Ada", "Zoë"] {
        let given = json!({ "action": "accept", "content": { "name": name } });
        let far_end = async {
            let question = harness.question().await;
            assert_eq!(question.kind, QuestionKind::Elicitation);
            assert_eq!(value(&question.params), value(&elicitation().params));
            harness.answer(JsonText::from_value(&given)).await;
        };
        let (answer, ()) = tokio::join!(caller.ask(elicitation()), far_end);
        assert_eq!(value(&answer.expect("the question is answered")), given);
    }
}

/// A tool is never left waiting for a caller that has gone.
pub async fn a_hang_up_fails_the_open_question(harness: impl AttendedHarness) {
    let caller = harness.caller().await;
    let far_end = async {
        harness.question().await;
        harness.hang_up().await;
    };
    let (answer, ()) = tokio::join!(caller.ask(elicitation()), far_end);
    assert!(answer.is_err(), "nobody answered, yet there is an answer: {answer:?}");
}

/// A caller that has gone gives an error, never silence.
pub async fn a_question_after_a_hang_up_is_an_error(harness: impl AttendedHarness) {
    let caller = harness.caller().await;
    harness.hang_up().await;
    let answer = caller.ask(elicitation()).await;
    assert!(answer.is_err(), "nobody answered, yet there is an answer: {answer:?}");
}
