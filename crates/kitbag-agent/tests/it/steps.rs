//! The loop: calls, limits, schemas, retries and a full context.

use std::time::Duration;

use kitbag_agent::{Bounds, Task};
use kitbag_contract::model::{FakeModel, Turn};
use kitbag_core::{Error, ErrorCode, JsonText};
use kitbag_ports::{
    model::{Capabilities, Capability, FinishReason, Message, ModelError, Retry},
    sessions::{Ending, Happening, Page, RunState},
};
use serde_json::json;

use crate::rig::*;

fn with_schema() -> Task {
    let mut task = task();
    task.schema = Some(JsonText::from_value(&json!({ "type": "object", "required": ["paid"] })));
    task
}

#[tokio::test(start_paused = true)]
async fn every_call_is_answered_in_order_and_a_wrong_one_is_the_models_to_mend() {
    let rig = Rig::new();
    let calls = Turn::call("shop_pay", "").and_call("shop_pay", "{oops").and_call("shop_steal", "{}");
    let model = FakeModel::new([calls, Turn::call("shop_pay", "{}"), Turn::text("Paid")]);
    let session = rig.agent(&model).run(task()).await.unwrap();

    assert_eq!((answer(&session), rig.calls()), ("Paid".to_owned(), vec!["pay", "pay"]));
    let heard = heard(&model);
    assert!(
        heard[0] == "receipt" && heard[1].contains("JSON") && heard[2].contains("shop_steal"),
        "{heard:?}"
    );
    let events = rig.sessions.events(&session.id, Page::default()).await.unwrap();
    assert_eq!(events[0].1.what, Happening::Started);
    assert_eq!(events.last().unwrap().1.what, Happening::Stopped(state(&session)));
}

#[tokio::test(start_paused = true)]
async fn the_step_limit_stops_a_run_that_can_then_go_on() {
    let (rig, model) = (Rig::new(), FakeModel::answering(|_| Turn::call("shop_pay", "{}")));
    let (agent, mut task) = (rig.agent(&model), task());
    task.bounds.steps = Some(2);
    let session = agent.run(task.clone()).await.unwrap();
    assert_eq!((failure(&session), rig.calls().len()), (ErrorCode::OverBudget, 2));

    agent.resume(&session.id, None, task.bounds).await.unwrap();
    assert_eq!(rig.calls().len(), 4);
    resume(&agent, &session).await;
    assert_eq!(rig.calls().len(), 4 + Bounds::STEPS as usize);
}

#[tokio::test(start_paused = true)]
async fn work_that_ends_on_its_last_step_still_gets_its_object() {
    let turns = [Turn::call("shop_pay", "{}"), Turn::text("Paid"), Turn::text(r#"{"paid":true}"#)];
    let (rig, model, mut task) = (Rig::new(), FakeModel::new(turns), with_schema());
    task.bounds.steps = Some(2);
    let session = rig.agent(&model).run(task).await.unwrap();
    let RunState::Ended(Ending::Done { object, .. }) = state(&session) else { panic!("{session:#?}") };
    assert_eq!(object.unwrap().as_str(), r#"{"paid":true}"#);
    let has_schema: Vec<_> = model.requests().iter().map(|request| request.schema.is_some()).collect();
    assert_eq!(has_schema, [false, false, true]);
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_never_fits_is_asked_for_three_times() {
    let (rig, model) = (Rig::new(), FakeModel::answering(|_| Turn::text("{}")));
    let session = rig.agent(&model).run(with_schema()).await.unwrap();
    assert_eq!((failure(&session), model.requests().len()), (ErrorCode::InvalidOutput, 4));
    let able = FakeModel::new([Turn::text(r#"{"paid":1}"#)]);
    assert_eq!(answer(&resume(&rig.agent(&able), &session).await), r#"{"paid":1}"#);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_could_only_fail_is_refused_and_leaves_nothing() {
    let plain = Capabilities::of(Capability::Text).with(Capability::ToolCalls);
    let (rig, model) = (Rig::new(), FakeModel::new([Turn::text("Hi")]).with_capabilities(plain));
    let mut costed = task();
    costed.bounds.budget.cost = Some("1".parse().unwrap());
    for task in [Task::new(" \n"), with_schema(), costed] {
        assert!(rig.agent(&model).run(task).await.unwrap_err().hint().is_some());
    }
    assert!(rig.sessions.list(None, 1).await.unwrap().is_empty());
    assert_eq!(answer(&rig.agent(&model).run(task()).await.unwrap()), "Hi");
}

#[tokio::test(start_paused = true)]
async fn a_models_failure_is_retried_as_its_error_advises() {
    let (minute, hour) = (Some(Duration::from_secs(60)), Some(Duration::from_secs(3600)));
    for (retry, requests) in
        [(Retry::Now, 5), (Retry::Later(minute), 5), (Retry::Later(hour), 1), (Retry::Never, 1)]
    {
        let fault = ModelError::new(Error::new(ErrorCode::Upstream, "busy"), retry);
        let (rig, model) = (Rig::new(), FakeModel::answering(move |_| Turn::failure(fault.clone())));
        let session = rig.agent(&model).run(task()).await.unwrap();
        assert_eq!((failure(&session), model.requests().len()), (ErrorCode::Upstream, requests));
        assert_eq!(rig.sessions.meter(&session.id).ledger().await.unwrap().len(), requests);
    }
}

#[tokio::test(start_paused = true)]
async fn no_call_of_a_reply_that_was_cut_or_refused_runs_and_the_run_can_go_on() {
    for reason in [FinishReason::Length, FinishReason::Refusal, FinishReason::ContentFilter] {
        let cut = Turn::text("I").and_call("shop_pay", "{}").finishing(reason);
        let (rig, model) = (Rig::new(), FakeModel::new([cut, Turn::text("Done")]));
        let session = rig.agent(&model).run(task()).await.unwrap();
        assert!(matches!(state(&session), RunState::Ended(Ending::Failed { .. })), "{session:#?}");
        assert_eq!(answer(&resume(&rig.agent(&model), &session).await), "Done");
        assert!(rig.calls().is_empty());
        assert!(matches!(model.requests()[1].messages.last(), Some(Message::User(_))));
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_context_loses_the_oldest_answers_until_there_is_nothing_to_cut() {
    let (dump, full) =
        (Turn::call("shop_dump", "{}"), Turn::failure(Error::new(ErrorCode::LimitExceeded, "full")));
    let turns = [dump.clone(), dump, full.clone(), Turn::call("shop_pay", "{}"), Turn::text("Done")];
    let (rig, model) = (Rig::new(), FakeModel::new(turns));
    let session = rig.agent(&model).run(task()).await.unwrap();
    let heard = heard(&model);
    assert!(heard[0].len() < 600 && heard[1].len() == 10_000 && heard[2] == "receipt", "{heard:?}");
    assert_eq!(rig.sessions.messages(&session.id, Page::default()).await.unwrap().len(), 8);

    let small = FakeModel::answering(move |_| full.clone());
    let session = rig.agent(&small).follow_up(&session.id, task()).await.unwrap();
    assert_eq!((failure(&session), small.requests().len()), (ErrorCode::LimitExceeded, 2));
}

#[tokio::test(start_paused = true)]
async fn a_session_keeps_its_view_and_loses_what_is_revoked() {
    let turns =
        [Turn::text("One"), Turn::call("shop_pay", "{}").and_call("shop_dump", "{}"), Turn::text("Two")];
    let (rig, model) = (Rig::new(), FakeModel::new(turns));
    let session = rig.agent(&model).run(rig.task_on(json!({ "toolIds": ["shop.pay"] })).await).await.unwrap();
    rig.task_on(json!({ "toolIds": ["shop.dump"] })).await;
    assert_eq!(answer(&rig.agent(&model).follow_up(&session.id, task()).await.unwrap()), "Two");
    assert_eq!(model.requests()[0].tools, model.requests()[2].tools);
    assert!(rig.calls().is_empty());
}
