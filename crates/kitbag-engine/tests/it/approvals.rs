//! Calls that a person has to approve.

use std::sync::Arc;

use futures_util::future::join_all;
use kitbag_contract::RecordingCaller;
use kitbag_core::{ErrorCode, Remedy};
use kitbag_engine::{CallRequest, PreparedView};
use serde_json::json;

use crate::rig::*;

async fn confirming() -> (Rig, PreparedView) {
    let rig = Rig::with_notes(json!({})).await;
    let view = rig.agent(json!({ "confirm": ["notes.write"] })).await;
    (rig, view)
}

fn write(n: usize) -> CallRequest {
    with_input("notes.write", json!({ "n": n }))
}

fn asking(person: &RecordingCaller) -> CallRequest {
    write(1).with_caller(Arc::new(person.clone()))
}

async fn decide(rig: &Rig, approve: bool) {
    let pending = rig.approvals().await.unwrap().remove(0);
    rig.neighbour().decide_approval(&pending.id, approve).await.unwrap();
}

#[test]
fn a_pending_request_is_approved_for_one_input_and_loadout_once() {
    paused(async {
        let (rig, view) = confirming().await;
        view.call(write(1)).await.unwrap_err();
        let refusal = view.call(write(1)).await.unwrap_err();
        let [pending] = &rig.approvals().await.unwrap()[..] else { panic!("one request should wait") };
        assert_eq!(refusal.remedy(), Some(&Remedy::Approve(pending.id.to_string())));
        assert_eq!((pending.request.input.as_str(), rig.starts()), (r#"{"n":1}"#, 0));

        decide(&rig, true).await;
        assert_eq!(code(view.call(write(2)).await), ErrorCode::NotApproved);
        rig.set_loadout(&id("twin"), (**view.loadout()).clone()).await.unwrap();
        assert_eq!(code(rig.view_of("twin").await.call(write(1)).await), ErrorCode::NotApproved);
        let outcomes = join_all((0..5).map(|_| view.call(write(1)))).await;
        assert_eq!((outcomes.iter().flatten().count(), rig.driver.calls().len()), (1, 1));
        view.call(request("notes.read")).await.unwrap();
    });
}

#[test]
fn a_request_that_is_denied_or_expired_allows_nothing() {
    paused(async {
        let (rig, view) = confirming().await;
        view.call(write(1)).await.unwrap_err();
        let denied = rig.approvals().await.unwrap().remove(0).id;
        decide(&rig, false).await;
        assert_eq!(code(rig.decide_approval(&denied, true).await), ErrorCode::UnknownApproval);
        assert_eq!(code(view.call(write(1)).await), ErrorCode::NotApproved);

        decide(&rig, true).await;
        rig.expire("approvals").await;
        assert_eq!(code(view.call(write(1)).await), ErrorCode::NotApproved);
        assert_eq!((rig.approvals().await.unwrap().len(), rig.starts()), (1, 0));
    });
}

#[test]
fn a_client_that_can_ask_shows_the_input_and_only_a_yes_runs_the_call() {
    paused(async {
        let (rig, view) = confirming().await;
        let person = RecordingCaller::attended();
        person.will_answer(Ok(text(json!({ "action": "accept", "content": { "approve": true } }))));
        view.call(asking(&person)).await.unwrap();
        let message = value(&person.questions()[0].params)["message"].as_str().unwrap().to_owned();
        assert!(message.contains("notes.write") && message.contains(r#"{"n":1}"#), "{message}");

        for answer in [json!({ "action": "decline" }), json!({ "action": "cancel" }), json!({}), json!(true)]
        {
            person.will_answer(Ok(text(answer)));
            assert_eq!(code(view.call(asking(&person)).await), ErrorCode::NotApproved);
        }
        assert!(matches!(view.call(asking(&person)).await.unwrap_err().remedy(), Some(Remedy::Approve(_))));
        person.leave();
        assert_eq!(code(view.call(asking(&person)).await), ErrorCode::NotApproved);
        assert_eq!(rig.driver.calls().len(), 1);
    });
}

#[test]
fn a_grant_that_is_taken_away_while_the_person_thinks_stops_the_call() {
    paused(async {
        let (rig, view) = confirming().await;
        let person = RecordingCaller::attended();
        let call = spawn_on(&view, asking(&person));
        person.until(|person| person.questions().len() == 1).await;
        rig.neighbour().grant("agent", &["notes.read"]).await;
        person.will_answer(Ok(text(json!({ "action": "accept", "content": { "approve": true } }))));
        assert_eq!((code(call.await.unwrap()), rig.starts()), (ErrorCode::UnknownAction, 0));
    });
}

#[test]
fn a_new_confirm_holds_for_a_view_from_before_it() {
    paused(async {
        let rig = Rig::with_notes(json!({})).await;
        let view = rig.agent(json!({})).await;
        rig.agent(json!({ "confirm": ["write"] })).await;
        assert_eq!(code(view.call(write(1)).await), ErrorCode::NotApproved);
    });
}

#[test]
fn a_refusal_uses_no_key_up_and_a_stored_answer_needs_no_approval() {
    paused(async {
        let (rig, view) = confirming().await;
        view.call(write(1).with_key(id("k"))).await.unwrap_err();
        decide(&rig, true).await;
        for _ in 0..2 {
            view.call(write(1).with_key(id("k"))).await.unwrap();
        }
        assert_eq!((rig.driver.calls().len(), rig.approvals().await.unwrap().len()), (1, 0));
    });
}

#[test]
fn pending_requests_are_bounded_in_number_and_size() {
    paused(async {
        let (rig, view) = confirming().await;
        let huge = with_input("notes.write", json!({ "text": "x".repeat(300_000) }));
        assert!(view.call(huge).await.unwrap_err().message().contains("too large"));
        for n in 0..105 {
            assert_eq!(code(view.call(write(n)).await), ErrorCode::NotApproved);
        }
        assert_eq!(rig.approvals().await.unwrap().len(), 100);
    });
}
