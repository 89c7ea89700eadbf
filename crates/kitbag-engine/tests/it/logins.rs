//! When a login is refreshed, and who wins a race with a refresh.

use std::{sync::Arc, time::Duration};

use kitbag_contract::{Behaviour, authorizer::FakeAuthorizer};
use kitbag_core::{Error, ErrorCode};
use kitbag_engine::LoginStep;
use kitbag_ports::ExposeSecret;
use serde_json::json;

use crate::rig::*;

/// A process that is logged in to `notes` with a token of this lifetime. Later tokens last an hour.
async fn logged_in(seconds: u64) -> (Rig, FakeAuthorizer) {
    let issuer = FakeAuthorizer::default();
    let rig = Rig::built(|builder| builder.authorizer(Arc::new(issuer.clone())));
    rig.put(server("notes", json!({ "url": "https://notes.invalid/mcp", "oauth": {} }))).await.unwrap();
    issuer.set_lifetime(Some(Duration::from_secs(seconds)));
    log_in(&rig, &issuer).await;
    issuer.set_lifetime(Some(Duration::from_secs(3600)));
    (rig, issuer)
}

async fn log_in(rig: &Rig, issuer: &FakeAuthorizer) {
    let step = rig.begin_login(&id("notes"), "http://127.0.0.1/callback", Vec::new()).await.unwrap();
    let LoginStep::Browser(page) = step else { panic!("{step:?}") };
    rig.finish_login(&id("notes"), &issuer.redirect_for(&page)).await.unwrap();
}

/// The access token of each call that reached the driver.
fn sent(rig: &Rig) -> Vec<String> {
    let calls = rig.driver.calls();
    calls.iter().map(|call| call.credentials.access_token.as_ref().unwrap().expose_secret().into()).collect()
}

#[tokio::test]
async fn a_token_is_refreshed_thirty_seconds_before_it_expires() {
    for (seconds, token) in [(45, "fake-access-1"), (30, "fake-access-2"), (0, "fake-access-2")] {
        let (rig, _) = logged_in(seconds).await;
        let (first, second) = tokio::join!(rig.call("notes.read"), rig.call("notes.read"));
        first.and(second).unwrap();
        assert_eq!(sent(&rig), [token, token], "{seconds}");
    }
}

#[tokio::test]
async fn a_refused_call_is_sent_once_more_with_a_new_token() {
    let (rig, issuer) = logged_in(3600).await;
    rig.driver.behave("notes.write", Behaviour::Error(Error::new(ErrorCode::Unauthorized, "status 401")));
    assert_eq!(code(rig.call("notes.write").await), ErrorCode::Unauthorized);
    assert_eq!(sent(&rig), ["fake-access-1", "fake-access-2"]);
    assert_eq!(issuer.refreshes(), 1);
}

#[tokio::test]
async fn a_token_that_is_still_good_outlasts_a_passing_failure() {
    let (rig, issuer) = logged_in(29).await;
    issuer.fail_next(Error::new(ErrorCode::HttpStatus, "status 503"));
    rig.call("notes.read").await.unwrap();
    rig.call("notes.read").await.unwrap();
    assert_eq!(sent(&rig), ["fake-access-1", "fake-access-2"]);
}

#[tokio::test]
async fn a_disconnect_wins_over_a_refresh_in_flight() {
    let (rig, issuer) = logged_in(0).await;
    let mut held = issuer.hold_refresh();
    let call = rig.spawn(request("notes.read")).await;
    held.arrived().await;
    rig.neighbour().disconnect(&id("notes")).await.unwrap();
    held.release();

    assert_eq!(code(call.await.unwrap()), ErrorCode::Disconnected);
    assert!(sent(&rig).is_empty() && rig.backend.entries().await.is_empty());
}

#[tokio::test]
async fn a_new_login_wins_over_a_refresh_in_flight() {
    let (rig, issuer) = logged_in(0).await;
    let mut held = issuer.hold_refresh();
    let call = rig.spawn(request("notes.read")).await;
    held.arrived().await;
    // An edit does not return until this process's refreshes have ended. So the refresh is released as soon as the new
    // login is committed, and not after `log_in` returns.
    let revisions = async || rig.history(None, usize::MAX).await.unwrap().len();
    let before = revisions().await;
    tokio::join!(log_in(&rig, &issuer), async {
        while revisions().await == before {
            tokio::task::yield_now().await;
        }
        held.release();
    });

    call.await.unwrap().unwrap();
    assert_eq!(sent(&rig), ["fake-access-3"]);
    assert_eq!(rig.backend.entries().await.len(), 1);
}

#[tokio::test]
async fn a_cancelled_caller_cannot_lose_the_rotated_token() {
    let (rig, issuer) = logged_in(0).await;
    let mut held = issuer.hold_refresh();
    let call = rig.spawn(request("notes.read")).await;
    held.arrived().await;
    call.abort();
    assert!(call.await.unwrap_err().is_cancelled());
    held.release();
    rig.shutdown().await;

    let other = rig.neighbour();
    other.call("notes.read").await.unwrap();
    assert_eq!(sent(&other), ["fake-access-2"]);
    assert!(issuer.is_valid("fake-access-2") && issuer.refreshes() == 1);
}
