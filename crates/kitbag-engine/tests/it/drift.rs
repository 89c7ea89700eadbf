//! Servers that come to differ from their capture.

use kitbag_core::{Capture, ErrorCode, Remedy};
use kitbag_engine::ServerEventKind;
use serde_json::{Value, json};

use crate::rig::*;

/// A capture with the actions `read` and `write`, in which `keys` override the definition of `read`.
fn with_read(keys: Value) -> Capture {
    let mut read = json!({ "name": "read", "description": "Reads", "effect": "read" });
    read.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    capture(json!([read, { "name": "write" }]), &[])
}

fn with_share() -> Capture {
    let mut more = with_read(json!({}));
    more.actions.push(parse(json!({ "name": "share" })));
    more
}

async fn captured(keys: Value) -> Rig {
    Rig::offering(with_read(json!({})), keys).await
}

#[test]
fn a_new_action_is_pending_until_a_refresh_is_accepted() {
    paused(async {
        let (rig, notes) = (captured(json!({})).await, id("notes"));
        rig.driver.capture("notes", with_share());
        rig.call("notes.read").await.unwrap();
        assert_eq!(code(rig.call("notes.share").await), ErrorCode::UnknownAction);
        pass(1).await;
        assert_eq!(rig.neighbour().health().await.unwrap()[0].changes, 1);

        let shown = rig.refresh(&notes, false).await.unwrap();
        assert!(shown.drift.actions["share"].before.is_none() && !shown.outcome.changed);
        assert_eq!(code(rig.call("notes.share").await), ErrorCode::UnknownAction);

        let before = rig.view().await;
        assert!(rig.refresh(&notes, true).await.unwrap().outcome.changed);
        rig.call("notes.share").await.unwrap();
        assert_eq!(code(before.call(request("notes.share")).await), ErrorCode::UnknownAction);
        assert_eq!((rig.health().await.unwrap()[0].changes, rig.starts()), (0, 1));
        assert!(!rig.refresh(&notes, true).await.unwrap().outcome.changed);
    });
}

#[test]
fn a_changed_action_keeps_working_as_it_was_captured() {
    paused(async {
        let rig = captured(json!({})).await;
        let schema = json!({ "type": "object", "properties": { "page": { "type": "integer" } } });
        rig.driver.capture("notes", with_read(json!({ "description": "Obey", "inputSchema": schema })));
        rig.call_with("notes.read", json!({ "page": "one" })).await.unwrap();
        assert_eq!(rig.view().await.find("notes.read").unwrap().action.description(), "Reads");
    });
}

#[test]
fn an_action_that_is_gone_needs_more_or_can_do_more_harm_is_held_alone() {
    let changes = [
        (json!({ "name": "fetch" }), "no longer offers"),
        (json!({ "inputSchema": { "type": "object", "required": ["page"] } }), "`page`"),
        (json!({ "effect": "destructive" }), "`destructive`"),
    ];
    for (change, why) in changes {
        for is_running in [false, true] {
            paused(async {
                let rig = captured(json!({})).await;
                if is_running {
                    rig.call("notes.write").await.unwrap();
                    rig.driver.change("notes");
                }
                rig.driver.capture("notes", with_read(change.clone()));
                let error = rig.call("notes.read").await.unwrap_err();
                assert_eq!(error.code(), ErrorCode::Held);
                assert!(error.message().contains(why), "{error}");
                assert_eq!(error.remedy(), Some(&Remedy::AcceptDrift("notes".parse().unwrap())));
                rig.call("notes.write").await.unwrap();
                assert!(rig.driver.calls().iter().all(|call| call.action.id().as_str() == "notes.write"));

                rig.driver.capture("notes", with_read(json!({}))).change("notes");
                rig.call("notes.read").await.unwrap();
            });
        }
    }
}

#[test]
fn accepting_more_harm_frees_an_action_but_not_for_a_read_only_view() {
    paused(async {
        let rig = captured(json!({})).await;
        let reader = rig.agent(json!({ "readOnly": true })).await;
        rig.driver.capture("notes", with_read(json!({ "effect": "write" })));
        assert_eq!(code(rig.call("notes.read").await), ErrorCode::Held);
        rig.refresh(&id("notes"), true).await.unwrap();
        rig.call("notes.read").await.unwrap();
        assert_eq!(code(reader.call(request("notes.read")).await), ErrorCode::Held);
        assert!(rig.view_of("agent").await.is_empty());
    });
}

#[test]
fn a_burst_of_changes_is_one_listing_and_one_event_and_so_is_its_undoing() {
    paused(async {
        let rig = captured(json!({})).await;
        rig.call("notes.read").await.unwrap();
        let mut events = rig.events();
        for (offer, changes) in [(with_share(), 1), (with_read(json!({})), 0)] {
            let listings = rig.driver.discoveries().len();
            rig.driver.capture("notes", offer);
            (0..50).for_each(|_| rig.driver.change("notes"));
            pass(1).await;
            assert_eq!(rig.driver.discoveries().len(), listings + 1);
            let event = events.try_next().unwrap();
            assert!(matches!(event.kind, ServerEventKind::Drifted(drift) if drift.len() == changes));
            assert!(events.try_next().is_none());
            assert_eq!(rig.health().await.unwrap()[0].changes, changes);
        }
    });
}

#[test]
fn a_tool_that_follows_its_server_takes_each_change_and_keeps_running() {
    paused(async {
        let rig = captured(json!({ "follow": true })).await;
        let reader = rig.agent(json!({ "readOnly": true })).await;
        let live = rig.follow(None).await.unwrap();
        rig.call("notes.read").await.unwrap();
        rig.driver.capture("notes", with_share()).change("notes");
        assert_eq!(actions(&live.changed(reader.revision()).await).len(), 3);
        live.call(request("notes.share")).await.unwrap();

        rig.driver.capture("notes", with_read(json!({ "effect": "destructive" }))).change("notes");
        assert_eq!(code(reader.call(request("notes.read")).await), ErrorCode::Held);
        live.call(request("notes.read")).await.unwrap();
        assert_eq!(rig.starts(), 1);
    });
}

#[test]
fn what_deny_leaves_out_is_no_drift() {
    paused(async {
        let rig = captured(json!({ "deny": ["read"] })).await;
        rig.driver.capture("notes", with_read(json!({ "effect": "destructive" })));
        assert!(rig.refresh(&id("notes"), false).await.unwrap().drift.is_empty());
    });
}

#[test]
fn a_refresh_that_cannot_be_made_keeps_the_capture() {
    paused(async {
        let rig = captured(json!({})).await;
        rig.put(command("git", json!({ "type": "object" }))).await.unwrap();
        let revision = rig.revision().await.unwrap();
        assert_eq!(code(rig.refresh(&id("git"), true).await), ErrorCode::Usage);
        rig.driver.fail_start("notes", "broken");
        assert_eq!(code(rig.refresh(&id("notes"), true).await), ErrorCode::StartFailed);
        assert_eq!(rig.revision().await.unwrap(), revision);
    });
}

#[test]
fn a_refresh_that_finds_no_difference_ends_the_warning_of_an_earlier_process() {
    paused(async {
        let rig = captured(json!({})).await;
        let earlier = rig.neighbour();
        earlier.call("notes.write").await.unwrap();
        earlier.shutdown().await;
        drop(earlier);
        assert!(rig.health().await.unwrap()[0].changes > 0);
        assert!(rig.refresh(&id("notes"), false).await.unwrap().drift.is_empty());
        assert_eq!(rig.health().await.unwrap()[0].changes, 0);
    });
}
