//! One worker at a time; cancelling; and workers that die.

use futures_util::future::join_all;
use kitbag_agent::Bounds;
use kitbag_contract::model::{FakeModel, Turn};
use kitbag_core::{ErrorCode, JsonText};
use kitbag_ports::{
    Scan, Shelf, Write,
    model::Cancellation,
    sessions::{Ending, RunState, Session},
};

use crate::rig::*;

const CANCELLED: RunState = RunState::Ended(Ending::Cancelled);

/// A session whose worker died in its second request to the model.
async fn abandoned(rig: &Rig) -> Session {
    let model = FakeModel::new([Turn::call("shop_pay", "{}"), Turn::text("Let me").stalling()]);
    let (agent, mut task) = (rig.agent(&model), task());
    task.attachment = JsonText::parse("1").ok();
    tokio::select! {
        ended = agent.run(task) => panic!("{ended:?}"),
        () = until(|| model.requests().len() == 2) => rig.last().await,
    }
}

#[tokio::test(start_paused = true)]
async fn of_many_sweeps_one_takes_an_abandoned_run_up() {
    let (rig, model) = (Rig::new(), FakeModel::new([Turn::call("shop_dump", "{}"), Turn::text("Done")]));
    let (session, agent) = (abandoned(&rig).await, rig.agent(&model));
    assert_eq!(rig.sessions.sweep().await.unwrap(), std::slice::from_ref(&session));
    let outcomes = join_all((0..8).map(|_| agent.recover(&session.id))).await;
    let ended: Vec<_> = outcomes.into_iter().filter_map(Result::unwrap).map(|it| answer(&it)).collect();
    assert_eq!((ended, rig.calls()), (vec!["Done".to_owned()], vec!["pay", "dump"]));
    assert!(rig.sessions.sweep().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_sweep_does_not_revive_a_run_that_was_cancelled_meanwhile() {
    let rig = Rig::new();
    let session = abandoned(&rig).await;
    rig.sessions.cancel(&session.id).await.unwrap();
    assert_eq!(rig.agent(&FakeModel::default()).recover(&session.id).await.unwrap(), None);
    assert_eq!(state(&rig.last().await), CANCELLED);
}

#[tokio::test(start_paused = true)]
async fn a_live_worker_keeps_others_out_until_it_is_cancelled() {
    let calls = Turn::call("shop_pay", "{}").and_call("shop_stall", "{}");
    let (rig, model) = (Rig::new(), FakeModel::new([calls, Turn::text("Done")]));
    let agent = rig.agent(&model);
    let other = async {
        until(|| rig.calls().len() == 2).await;
        let id = rig.last().await.id;
        assert_eq!(agent.resume(&id, None, Bounds::default()).await.unwrap_err().code(), ErrorCode::Busy);
        assert_eq!(agent.follow_up(&id, task()).await.unwrap_err().code(), ErrorCode::Busy);
        assert!(rig.sessions.sweep().await.unwrap().is_empty());
        rig.sessions.cancel(&id).await.unwrap()
    };
    let (worked, cancelled) = tokio::join!(agent.run(task()), other);
    assert_eq!((state(&worked.unwrap()), state(&cancelled)), (CANCELLED, CANCELLED));

    assert_eq!(answer(&resume(&agent, &cancelled).await), "Done");
    let heard = heard(&model);
    assert!(
        heard[0] == "receipt" && heard[1].contains("may have run") && rig.calls().len() == 2,
        "{heard:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_is_cancelled_leaves_nothing_in_the_history() {
    let (rig, model) = (Rig::new(), FakeModel::new([Turn::text("Let me").stalling(), Turn::text("Done")]));
    let switch = Cancellation::default();
    let agent = rig.agent(&model).with_cancellation(switch.clone());
    let throw = async {
        until(|| !model.requests().is_empty()).await;
        switch.cancel();
    };
    let session = tokio::join!(agent.run(task()), throw).0.unwrap();
    assert_eq!(state(&session), CANCELLED);
    assert_eq!(answer(&resume(&rig.agent(&model), &session).await), "Done");
    assert_eq!(model.requests()[0].messages, model.requests()[1].messages);
}

#[tokio::test(start_paused = true)]
async fn the_mark_of_a_canceller_that_died_does_not_stop_the_next_worker() {
    let (rig, model) = (Rig::new(), FakeModel::new([Turn::call("shop_pay", "{}"), Turn::text("Done")]));
    let session = abandoned(&rig).await;
    let value = JsonText::parse("null").ok();
    let mark = Write::Set { shelf: Shelf("cancels"), key: session.id.to_string(), value };
    rig.toolbox.store().write(rig.toolbox.owner(), vec![mark]).await.unwrap();
    assert_eq!(answer(&resume(&rig.agent(&model), &session).await), "Done");
}

#[tokio::test(start_paused = true)]
async fn deleting_leaves_no_record() {
    let rig = Rig::new();
    let session = abandoned(&rig).await;
    for is_deleted in [false, true] {
        for shelf in [
            "sessions",
            "unfinished",
            "messages",
            "events",
            "ledger",
            "accounts",
            "sessionnotes",
            "sessionkeys",
        ] {
            let records =
                rig.toolbox.store().records(rig.toolbox.owner(), Shelf(shelf), &Scan::default()).await;
            assert_eq!(records.unwrap().is_empty(), is_deleted, "{shelf}");
        }
        assert_eq!(rig.sessions.remove(&session.id).await.is_err(), is_deleted);
    }
}
