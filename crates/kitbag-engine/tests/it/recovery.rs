//! Servers that end by themselves, and what is told of that.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use kitbag_contract::RecordingCaller;
use kitbag_core::ErrorCode;
use kitbag_engine::{RecoveryPolicy, ServerEvent, ServerEventKind, ServerEvents, ServerState};
use serde_json::json;

use crate::rig::*;

/// A process in which `notes` runs, and its events from now on.
async fn running() -> (Rig, ServerEvents) {
    let rig = Rig::with_notes(json!({})).await;
    rig.call("notes.read").await.unwrap();
    let events = rig.events();
    (rig, events)
}

fn heard(events: &mut ServerEvents) -> Vec<String> {
    let name = |event: ServerEvent| match event.kind {
        ServerEventKind::Recovering { delay, .. } => format!("wait {}", delay.as_millis()),
        kind => format!("{kind:?}").split('(').next().unwrap().to_owned(),
    };
    std::iter::from_fn(|| events.try_next()).map(name).collect()
}

#[test]
fn a_server_that_ends_is_started_again_without_a_call() {
    paused(async {
        let (rig, mut events) = running().await;
        rig.driver.end("notes");
        pass(1).await;
        assert_eq!(heard(&mut events), ["Ended", "wait 500", "Starting", "Started"]);
        assert_eq!(rig.driver.running(), [id("notes")]);
    });
}

#[test]
fn recovery_backs_off_gives_up_after_six_attempts_and_leaves_the_next_call_to_try() {
    paused(async {
        let (rig, mut events) = running().await;
        rig.driver.fail_start("notes", "broken").end("notes");
        pass(300).await;
        let mut steps = heard(&mut events);
        steps.retain(|step| !step.starts_with("Start"));
        let waits = ["wait 500", "wait 1000", "wait 2000", "wait 4000", "wait 8000", "wait 16000"];
        assert_eq!(steps, [&["Ended"][..], &waits, &["GaveUp"]].concat());
        assert_eq!((rig.starts(), rig.health().await.unwrap()[0].state), (7, ServerState::Failed));

        rig.driver.allow_start("notes");
        rig.call("notes.read").await.unwrap();
    });
}

#[test]
fn a_server_that_keeps_crashing_is_given_up_and_one_that_ran_long_is_not() {
    for (lifetime, starts) in [(0, 7), (31, 10)] {
        paused(async {
            let (rig, _) = running().await;
            for _ in 0..9 {
                pass(lifetime).await;
                rig.driver.end("notes");
                let is_back = rig.driver.until(|driver| !driver.running().is_empty());
                if tokio::time::timeout(std::time::Duration::from_secs(60), is_back).await.is_err() {
                    break;
                }
            }
            assert_eq!(rig.starts(), starts);
        });
    }
}

#[test]
fn calls_during_a_recovery_neither_wait_for_it_nor_double_it() {
    paused(async {
        let (rig, mut events) = running().await;
        let began = tokio::time::Instant::now();
        for _ in 0..3 {
            rig.driver.end("notes");
            rig.call("notes.read").await.unwrap();
        }
        assert!(began.elapsed().is_zero());
        pass(60).await;
        assert_eq!((rig.starts(), rig.driver.running().len()), (4, 1));
        assert_eq!(heard(&mut events).iter().filter(|step| step.starts_with("wait")).count(), 1);
    });
}

#[test]
fn the_policy_is_read_afresh_at_each_step_and_its_delay_is_capped() {
    paused(async {
        let attempts = Arc::new(AtomicU32::new(100));
        let read = attempts.clone();
        let rig = Rig::built(|builder| {
            builder.recovery(move |_| {
                let mut policy = RecoveryPolicy::default();
                policy.attempts = read.load(Ordering::Relaxed);
                policy
            })
        });
        rig.put(server("notes", json!({}))).await.unwrap();
        rig.call("notes.read").await.unwrap();
        let mut events = rig.events();
        rig.driver.fail_start("notes", "broken").end("notes");
        pass(100).await;
        assert_eq!((rig.starts(), heard(&mut events).pop().unwrap()), (9, "wait 30000".into()));

        attempts.store(0, Ordering::Relaxed);
        pass(100).await;
        assert_eq!((rig.starts(), heard(&mut events)), (9, vec!["GaveUp".into()]));
    });
}

async fn stop(rig: &Rig, how: &str) {
    let notes = &id("notes");
    match how {
        "disable" => drop(rig.disable(notes).await.unwrap()),
        "restart" => drop(rig.restart(notes).await.unwrap()),
        "disconnect" => drop(rig.neighbour().disconnect(notes).await.unwrap()),
        "remove" => drop(rig.remove(notes).await.unwrap()),
        _ => rig.shutdown().await,
    }
}

const STOPS: [&str; 5] = ["disable", "restart", "disconnect", "remove", "shutdown"];

#[test]
fn a_deliberate_stop_is_no_fault() {
    for how in STOPS {
        paused(async {
            let (rig, mut events) = running().await;
            stop(&rig, how).await;
            pass(60).await;
            assert_eq!((heard(&mut events), rig.starts()), (vec!["Stopped".into()], 1), "{how}");
            assert!(rig.health().await.unwrap().iter().all(|health| health.last_error.is_none()));
        });
    }
}

#[test]
fn a_deliberate_stop_ends_a_recovery() {
    for how in STOPS {
        paused(async {
            let (rig, mut events) = running().await;
            rig.driver.end("notes");
            stop(&rig, how).await;
            pass(60).await;
            assert_eq!(heard(&mut events), ["Ended", "wait 500", "Stopped"], "{how}");
        });
    }
}

#[test]
fn a_clients_server_is_recovered_for_it_alone_and_not_after_it_has_gone() {
    paused(async {
        let rig = Rig::with_notes(json!({ "sharing": "client" })).await;
        let [stays, goes] = [rig.client(), rig.client()];
        for client in [&stays, &goes] {
            let caller = RecordingCaller::default().with_client(client.id());
            rig.send(request("notes.read").with_caller(Arc::new(caller))).await.unwrap();
        }
        rig.driver.end("notes");
        goes.close().await;
        pass(60).await;
        assert_eq!((rig.starts(), rig.driver.running().len()), (3, 1));
        stays.close().await;
        assert!(rig.driver.running().is_empty());
    });
}

#[test]
fn a_view_outlives_a_restart_and_fails_closed_while_its_tool_is_disabled() {
    paused(async {
        let (rig, _) = running().await;
        let (view, elsewhere) = (rig.view().await, rig.neighbour());
        elsewhere.restart(&id("notes")).await.unwrap();
        view.call(request("notes.read")).await.unwrap();
        elsewhere.disable(&id("notes")).await.unwrap();
        assert_eq!(code(view.call(request("notes.read")).await), ErrorCode::Disabled);
        elsewhere.enable(&id("notes")).await.unwrap();
        view.call(request("notes.read")).await.unwrap();
        assert_eq!((rig.starts(), rig.driver.calls().len(), rig.driver.running().len()), (3, 3, 1));
    });
}

#[test]
fn health_adds_up_the_running_processes_and_keeps_the_error_of_one_that_ended() {
    paused(async {
        let (rig, _) = running().await;
        let (other, reader) = (rig.neighbour(), rig.neighbour());
        other.call("notes.read").await.unwrap();
        other.driver.end("notes");
        pass(2).await;
        let health = reader.health().await.unwrap().remove(0);
        assert_eq!((health.state, health.servers, health.restarts), (ServerState::Running, 2, 1));

        drop((rig, other));
        pass(2).await;
        let later = reader.health().await.unwrap().remove(0);
        assert_eq!((later.state, later.servers, later.restarts), (ServerState::Idle, 0, 0));
        assert!(later.last_error.is_some() && later.last_error == health.last_error);

        reader.remove(&id("notes")).await.unwrap();
        reader.put(server("notes", json!({}))).await.unwrap();
        assert_eq!(reader.health().await.unwrap()[0].last_error, None);
    });
}

#[test]
fn a_failed_start_is_in_the_health_of_other_processes_without_its_secret() {
    paused(async {
        let rig = Rig::with_token("a-long-secret").await;
        rig.driver.fail_start("notes", "refused a-long-secret");
        assert_eq!(code(rig.call("notes.read").await), ErrorCode::StartFailed);
        rig.shutdown().await;
        let message = rig.neighbour().health().await.unwrap().remove(0).last_error.unwrap().message;
        assert!(message.contains("refused") && !message.contains("a-long-secret"), "{message}");
    });
}
