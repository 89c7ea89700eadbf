//! Runs that wait for an approval or an answer.

use kitbag_agent::{Agent, Bounds};
use kitbag_contract::model::{FakeModel, Turn};
use kitbag_core::{ErrorCode, JsonText};
use kitbag_ports::{
    ApprovalRequest, Caller, ClientId, Scan, Shelf, Write, async_trait,
    sessions::{RunState, Session, Wait},
};
use serde_json::json;

use crate::rig::*;

async fn waiting(first: Turn) -> (Rig, FakeModel, Agent, Session) {
    let (rig, model) = (Rig::new(), FakeModel::new([first, Turn::text("Done")]));
    let (agent, task) =
        (rig.agent(&model), rig.task_on(json!({ "toolIds": ["shop"], "confirm": ["shop.pay"] })).await);
    let session = agent.run(task).await.unwrap();
    (rig, model, agent, session)
}

#[track_caller]
fn request(session: &Session) -> String {
    let RunState::Waiting(waits) = state(session) else { panic!("{session:#?}") };
    let Wait::Approval { request, .. } = &waits[0] else { panic!("{waits:?}") };
    request.clone()
}

fn pay() -> Turn {
    Turn::call("shop_pay", "{}")
}

#[tokio::test(start_paused = true)]
async fn a_call_waits_until_it_is_approved_and_its_neighbour_runs_once() {
    let (rig, model, agent, session) = waiting(pay().and_call("shop_dump", "{}")).await;
    assert_eq!(request(&resume(&agent, &session).await), request(&session));
    assert_eq!((rig.calls(), model.requests().len()), (vec!["dump"], 1));
    assert_eq!(agent.follow_up(&session.id, task()).await.unwrap_err().code(), ErrorCode::Usage);
    assert!(rig.sessions.sweep().await.unwrap().is_empty());

    rig.toolbox.decide_approval(&request(&session), true).await.unwrap();
    assert_eq!(answer(&resume(&agent, &session).await), "Done");
    assert_eq!(rig.calls(), ["dump", "pay"]);
}

#[tokio::test(start_paused = true)]
async fn the_model_hears_of_a_denial() {
    let (rig, model, agent, session) = waiting(pay()).await;
    rig.toolbox.decide_approval(&request(&session), false).await.unwrap();
    assert_eq!(answer(&resume(&agent, &session).await), "Done");
    assert!(heard(&model)[0].contains("was not approved") && rig.calls().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_request_that_has_expired_is_made_again() {
    let (rig, _, agent, session) = waiting(pay()).await;
    let expiry = rig.toolbox.approvals().await.unwrap()[0].expires_at.to_string();
    let (store, owner) = (rig.toolbox.store(), rig.toolbox.owner());
    for shelf in [Shelf("approvals"), Shelf("sessionnotes")] {
        for (key, record) in store.records(owner, shelf, &Scan::default()).await.unwrap() {
            let value = JsonText::parse(record.as_str().replace(&expiry, "2000-01-01T00:00:00Z")).ok();
            store.write(owner, vec![Write::Set { shelf, key, value }]).await.unwrap();
        }
    }
    assert_ne!(request(&resume(&agent, &session).await), request(&session));
    assert!(rig.calls().is_empty());
}

#[tokio::test(start_paused = true)]
async fn each_of_two_equal_calls_needs_its_own_approval() {
    let (rig, model, agent, mut session) = waiting(pay().and_call("shop_pay", "{}")).await;
    for paid in [1, 2] {
        rig.toolbox.decide_approval(&request(&session), true).await.unwrap();
        session = resume(&agent, &session).await;
        assert_eq!(rig.calls().len(), paid);
    }
    assert_eq!(heard(&model), ["receipt", "receipt"]);
}

struct Agreeable;

#[async_trait]
impl Caller for Agreeable {
    fn client(&self) -> ClientId {
        ClientId::HOST
    }

    async fn approve(&self, _: &ApprovalRequest) -> Option<bool> {
        Some(true)
    }
}

#[tokio::test(start_paused = true)]
async fn no_approval_request_outlives_its_call() {
    let (rig, _, agent, session) = waiting(pay()).await;
    resume(&agent.with_caller(std::sync::Arc::new(Agreeable)), &session).await;
    assert_eq!((rig.calls().len(), rig.toolbox.approvals().await.unwrap().len()), (1, 0));

    let (rig, _, agent, session) = waiting(pay()).await;
    rig.sessions.cancel(&session.id).await.unwrap();
    assert_eq!(answer(&resume(&agent, &session).await), "Done");
    assert_eq!((rig.calls().len(), rig.toolbox.approvals().await.unwrap().len()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn questions_are_answered_one_at_a_time() {
    let asks = Turn::call("toolbox_ask", r#"{"question":"Who?"}"#)
        .and_call("toolbox_ask", r#"{"question":"When?"}"#);
    let (_rig, model, agent, session) = waiting(asks).await;
    let reply = |text| agent.resume(&session.id, Some(text), Bounds::default());
    let RunState::Waiting(left) = state(&reply("Me").await.unwrap()) else { panic!("it should wait") };
    assert!(matches!(&left[..], [Wait::Answer { question, .. }] if question == "When?"));
    assert_eq!(answer(&reply("Now").await.unwrap()), "Done");
    assert_eq!(heard(&model), ["Me", "Now"]);
    assert_eq!(reply("More").await.unwrap_err().code(), ErrorCode::Usage);
}
