//! Run-once keys.

use kitbag_contract::Behaviour;
use kitbag_core::{Error, ErrorCode};
use kitbag_engine::CallRequest;
use kitbag_ports::Origin;
use serde_json::json;
use tokio::task::JoinHandle;

use crate::{faults::Step, rig::*};

fn write() -> CallRequest {
    keyed("notes.write", "k")
}

#[test]
fn racing_callers_in_two_processes_join_one_call_and_later_ones_get_its_answer() {
    paused(async {
        let rig = Rig::with_notes(json!({})).await;
        let other = rig.neighbour();
        let mut calls = Vec::new();
        for process in [&rig, &other].repeat(25) {
            process.driver.behave("notes.write", Behaviour::Hang);
            calls.push(process.spawn(with_input("notes.write", json!({ "n": 1 })).with_key(id("k"))).await);
        }
        pass(1).await;
        assert!(!calls.iter().any(JoinHandle::is_finished));
        rig.driver.release();
        other.driver.release();
        calls.push(
            rig.neighbour().spawn(with_input("notes.write", json!({ "n": 1 })).with_key(id("k"))).await,
        );
        for call in calls {
            assert_eq!(call.await.unwrap().unwrap().joined_text(), r#"{"n":1}"#);
        }
        let reached = [rig.driver.calls(), other.driver.calls()].concat();
        assert_eq!((reached.len(), reached[0].key.clone()), (1, Some(id("k"))));
    });
}

#[test]
fn a_key_is_for_one_action_and_input_within_one_loadout() {
    paused(async {
        let rig = Rig::with_notes(json!({})).await;
        let call = |action, input: &str| {
            CallRequest::new(
                action,
                serde_json::from_str::<serde_json::Value>(input).unwrap().try_into().unwrap(),
            )
            .with_key(id("k"))
        };
        rig.send(call("notes.write", r#"{"a":1,"b":2}"#)).await.unwrap();
        rig.send(call("notes_write", r#"{"b":2,"a":1}"#)).await.unwrap();
        assert_eq!(code(rig.send(call("notes.write", r#"{"a":2,"b":2}"#)).await), ErrorCode::KeyReused);
        assert_eq!(code(rig.send(call("notes.read", r#"{"a":1,"b":2}"#)).await), ErrorCode::KeyReused);
        assert_eq!(rig.driver.calls().len(), 1);

        rig.agent(json!({})).await.call(write()).await.unwrap();
        assert_eq!(rig.driver.calls().len(), 2);
    });
}

#[test]
fn a_key_whose_process_died_is_uncertain_and_never_runs() {
    // Ending the first runtime drops its tasks in mid-call, as the death of a process would.
    let survivor = paused(async {
        let rig = Rig::with_notes(json!({})).await;
        rig.hang_with(write()).await;
        rig.neighbour()
    });
    paused(async {
        let began = tokio::time::Instant::now();
        assert_eq!(code(survivor.send(write()).await), ErrorCode::Uncertain);
        assert!(began.elapsed().is_zero() && survivor.driver.starts().is_empty());
    });
}

#[test]
fn a_call_that_is_cut_off_after_it_was_sent_leaves_its_key_uncertain() {
    for (cut, first) in [
        ("cancel", ErrorCode::Cancelled),
        ("timeout", ErrorCode::Timeout),
        ("crash", ErrorCode::Uncertain),
        ("shutdown", ErrorCode::Cancelled),
    ] {
        paused(async {
            let rig = Rig::with_notes(json!({})).await;
            let (cancel, cancelled) = tokio::sync::oneshot::channel::<()>();
            let call = rig.hang_with(write().cancelled_by(async { drop(cancelled.await) })).await;
            match cut {
                "cancel" => drop(cancel),
                "crash" => rig.driver.end("notes"),
                "shutdown" => rig.shutdown().await,
                _ => {}
            }
            assert_eq!(code(call.await.unwrap()), first, "{cut}");
            assert_eq!(code(rig.send(write()).await), ErrorCode::Uncertain, "{cut}");
            assert_eq!(rig.driver.calls().len(), 1);
        });
    }
}

#[test]
fn a_call_that_was_not_sent_frees_its_key() {
    paused(async {
        let rig = Rig::with_notes(json!({})).await;
        rig.driver.hold_starts();
        assert_eq!(code(rig.send(write().cancelled_by(pass(1))).await), ErrorCode::Cancelled);
        rig.driver.fail_start("notes", "broken").release();
        assert_eq!(code(rig.send(write()).await), ErrorCode::StartFailed);
        let unsent = Behaviour::Error(Error::new(ErrorCode::NotSent, "no connection"));
        rig.driver.allow_start("notes").behave("notes.write", unsent);
        assert_eq!(code(rig.send(write()).await), ErrorCode::NotSent);
        assert!(rig.stored("keys").await.is_empty() && rig.stored("expiry").await.is_empty());

        rig.driver.behave("notes.write", Behaviour::Echo);
        rig.send(write()).await.unwrap();
    });
}

#[test]
fn a_failure_that_the_tool_gave_is_the_keys_answer() {
    paused(async {
        let rig = Rig::with_notes(json!({})).await;
        rig.driver
            .behave("notes.write", Behaviour::Error(Error::new(ErrorCode::Upstream, "no").with_hint("ask")));
        for _ in 0..2 {
            let error = rig.send(write()).await.unwrap_err();
            assert_eq!(
                (error.code(), error.message(), error.hint()),
                (ErrorCode::Upstream, "no", Some("ask"))
            );
        }
        assert_eq!(rig.driver.calls().len(), 1);
    });
}

#[test]
fn a_keyed_call_outlives_its_caller_and_its_client() {
    paused(async {
        let rig = Rig::with_notes(json!({ "sharing": "client" })).await;
        let client = rig.client();
        let caller = kitbag_contract::RecordingCaller::default().with_client(client.id());
        rig.hang_with(write().with_caller(std::sync::Arc::new(caller))).await.abort();
        client.close().await;
        pass(1).await;
        rig.driver.release();
        rig.drain().await;
        rig.send(write()).await.unwrap();
        assert_eq!((rig.driver.calls().len(), rig.driver.cancellations().len()), (1, 0));
        pass(1).await;
        assert!(rig.driver.running().is_empty());
    });
}

#[test]
fn nothing_is_sent_without_a_claim_and_an_answer_is_stored_once_the_store_is_back() {
    paused(async {
        let rig = Rig::with_notes(json!({})).await;
        rig.backend.fail(Step::Write);
        assert_eq!((code(rig.send(write()).await), rig.starts()), (ErrorCode::Store, 0));

        rig.backend.mend();
        let call = rig.hang_with(write()).await;
        rig.backend.fail(Step::Write);
        rig.driver.release();
        call.await.unwrap().unwrap();
        rig.backend.mend();
        rig.send(write()).await.unwrap();
        assert_eq!(rig.driver.calls().len(), 1);
    });
}

#[test]
fn a_limit_does_not_keep_a_retry_from_its_answer() {
    paused(async {
        let rig = Rig::with_notes(json!({ "rateLimit": { "calls": 1, "concurrent": 1 } })).await;
        let first = rig.hang_with(write()).await;
        let retry = rig.spawn(write()).await;
        assert_eq!(code(rig.send(keyed("notes.read", "other")).await), ErrorCode::RateLimited);
        pass(1).await;
        rig.driver.release();
        assert!(first.await.unwrap().is_ok() && retry.await.unwrap().is_ok());
        assert_eq!(rig.driver.calls().len(), 1);
    });
}

#[test]
fn old_keys_are_pruned_unless_their_session_is_unfinished() {
    paused(async {
        let rig = Rig::with_notes(json!({})).await;
        let mut origin = Origin::default();
        origin.session = Some("s".into());
        rig.send(write()).await.unwrap();
        rig.send(keyed("notes.write", "kept").with_origin(origin)).await.unwrap();
        let (mark, _) = rig.stored("expiry").await.remove(0);
        let left = mark[..20].parse::<i64>().unwrap() - kitbag_ports::Timestamp::now().as_second();
        assert!((86_000..2 * 86_400).contains(&left), "{left}");

        // A key that is still known refuses a call of another action. A keyed call also triggers pruning.
        let is_known = async |key| {
            // After a pruning that found nothing due, the next is put off for a moment.
            tokio::time::sleep(std::time::Duration::from_secs(2)).await;
            rig.send(keyed("notes.read", key)).await.is_err()
        };
        rig.expire("expiry").await;
        assert!(!is_known("prunes").await && !is_known("k").await && is_known("kept").await);

        rig.finish_session("s").await.unwrap();
        assert!(!is_known("prunes-early").await && is_known("kept").await);
        rig.expire("expiry").await;
        assert!(!is_known("prunes-again").await && !is_known("kept").await);
    });
}
