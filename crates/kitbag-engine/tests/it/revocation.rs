//! What one process takes away stops the next call of every view in another.

use kitbag_core::{ErrorCode, Exposure};
use kitbag_engine::ViewRequest;
use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn switching_a_tool_off_stops_every_kind_of_view() {
    for (edit, refusal) in [
        ("disable", ErrorCode::Disabled),
        ("disconnect", ErrorCode::Disconnected),
        ("remove", ErrorCode::Disconnected),
    ] {
        let rig = Rig::with_notes(json!({})).await;
        rig.grant("work", &["notes"]).await;
        let given = rig.prepare(ViewRequest::given(granting(&["notes"]))).await.unwrap();
        let views = [rig.view().await, rig.view_of("work").await, given];
        rig.call("notes.read").await.unwrap();

        let (other, notes) = (rig.neighbour(), id("notes"));
        match edit {
            "disable" => other.disable(&notes).await.unwrap(),
            "disconnect" => other.disconnect(&notes).await.unwrap(),
            _ => other.remove(&notes).await.unwrap(),
        };

        for view in views {
            assert_eq!(code(view.call(request("notes.read")).await), refusal, "{edit}");
        }
        assert_eq!(rig.driver.calls().len(), 1, "{edit}");
    }
}

#[tokio::test]
async fn narrowing_a_loadout_stops_its_views() {
    let all = || granting(&["notes"]);
    for narrower in
        [granting(&["notes.read"]), all().expose(id("notes.write"), Exposure::Hidden), all().read_only()]
    {
        let rig = Rig::with_notes(json!({})).await;
        rig.grant("work", &["notes"]).await;
        let view = rig.view_of("work").await;
        view.call(request("notes.write")).await.unwrap();

        rig.neighbour().set_loadout(&id("work"), narrower).await.unwrap();
        assert_eq!(code(view.call(request("notes.write")).await), ErrorCode::UnknownAction);
    }
}

#[tokio::test]
async fn an_earlier_revision_does_not_bring_back_a_deleted_loadout() {
    let rig = Rig::with_notes(json!({})).await;
    rig.grant("work", &["notes"]).await;
    let before = rig.view_of("work").await;
    rig.neighbour().remove_loadout(&id("work")).await.unwrap();
    let after = rig.prepare(ViewRequest::named(id("work")).at(before.revision())).await.unwrap();

    for view in [before, after] {
        assert_eq!(code(view.call(request("notes.read")).await), ErrorCode::UnknownAction);
    }
}

#[tokio::test]
async fn a_grant_that_is_taken_away_during_a_start_stops_the_call() {
    let rig = Rig::with_notes(json!({})).await;
    rig.grant("work", &["notes"]).await;
    let view = rig.view_of("work").await;
    rig.driver.hold_starts();

    let (outcome, ()) = tokio::join!(view.call(request("notes.write")), async {
        rig.driver.until(|_| rig.starts() == 1).await;
        rig.neighbour().grant("work", &["notes.read"]).await;
        rig.driver.release();
    });
    assert_eq!(code(outcome), ErrorCode::UnknownAction);
    assert!(rig.driver.calls().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_disconnect_elsewhere_stops_a_server_in_the_middle_of_a_call() {
    let rig = Rig::with_notes(json!({})).await;
    let call = rig.hang().await;
    rig.neighbour().disconnect(&id("notes")).await.unwrap();

    assert_eq!(code(call.await.unwrap()), ErrorCode::Uncertain);
    assert!(rig.driver.running().is_empty());
}

#[tokio::test]
async fn enabling_a_tool_lets_its_old_views_call_again() {
    let rig = Rig::with_token("first-secret").await;
    let view = rig.view().await;
    rig.disable(&id("notes")).await.unwrap();
    rig.enable(&id("notes")).await.unwrap();

    view.call(request("notes.read")).await.unwrap();
    assert_eq!(token_in(&rig.driver.calls()[0].credentials), "first-secret");
}

#[tokio::test(start_paused = true)]
async fn editing_a_loadout_touches_no_tool_connection_or_server() {
    let rig = Rig::with_token("first-secret").await;
    rig.call("notes.read").await.unwrap();
    let before = rig.catalog(None).await.unwrap();
    rig.backend.take_steps();

    rig.grant("work", &["notes"]).await;
    rig.grant("work", &["notes.read"]).await;
    rig.remove_loadout(&id("work")).await.unwrap();
    pass(1).await;

    let after = rig.catalog(None).await.unwrap();
    assert!(before.tools().eq(after.tools()));
    assert_eq!(before.connections(), after.connections());
    assert_eq!(rig.backend.take_steps(), [crate::faults::Step::Commit; 3]);
    assert_eq!((rig.starts(), rig.driver.running().len()), (1, 1));
}

#[tokio::test]
async fn a_new_tool_under_a_removed_id_does_not_bring_the_removed_program_back() {
    let rig = Rig::with_notes(json!({ "command": "distrusted" })).await;
    let old = rig.view().await;
    rig.remove(&id("notes")).await.unwrap();
    rig.put(server("notes", json!({}))).await.unwrap();
    assert!(old.call(request("notes.read")).await.is_err());
}
