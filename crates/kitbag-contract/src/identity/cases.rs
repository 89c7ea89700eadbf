//! The cases of the identity provider suite. Each panics if the provider breaks the contract.

use kitbag_core::ErrorCode;
use kitbag_ports::{ExposeSecret, Identity, SecretString, SignInStart};

use super::{IdentityHarness, REDIRECT_URI};
use crate::run::code;

async fn begin(harness: &impl IdentityHarness) -> SignInStart {
    let start = harness.open().begin(REDIRECT_URI).await.expect("a sign-in begins");
    assert!(start.pending.expose_secret().len() <= 512, "what is pending fits in a cookie");
    start
}

async fn sign_in(harness: &impl IdentityHarness, name: &str) -> (Identity, Option<SecretString>) {
    let start = begin(harness).await;
    let url = harness.visit(&start.url, Some(name));
    assert!(url.contains(&format!("state={}", start.state)), "the browser comes back with the state");
    harness.open().finish(&start.pending, &url.into()).await.expect("the sign-in finishes")
}

/// A person's id is the same at each sign-in, and differs from everyone else's.
pub async fn a_sign_in_finishes_once_in_any_process_and_says_who_it_is(harness: impl IdentityHarness) {
    harness.set_groups("ada", &["eng", "on call"]);
    let ((ada, _), (again, _)) = (sign_in(&harness, "ada").await, sign_in(&harness, "ada").await);
    assert_eq!(ada.verified_email.as_deref(), Some("ada@example.test"));
    assert_eq!(Vec::from_iter(&ada.groups), ["eng", "on call"]);
    assert_eq!(again.id, ada.id);

    let start = begin(&harness).await;
    let url = harness.visit(&start.url, Some("bob")).into();
    assert_ne!(harness.open().finish(&start.pending, &url).await.expect("the sign-in finishes").0.id, ada.id);
    assert_eq!(code(harness.open().finish(&start.pending, &url).await), Some(ErrorCode::Unauthorized));
}

/// A refusal gives no identity, and neither does the redirect of another sign-in, which would let somebody sign another
/// person's browser in as themselves.
pub async fn a_refusal_and_the_end_of_another_sign_in_give_no_identity(harness: impl IdentityHarness) {
    let (own, other) = (begin(&harness).await, begin(&harness).await);
    let others = harness.visit(&other.url, Some("bob"));
    assert_eq!(
        code(harness.open().finish(&own.pending, &others.into()).await),
        Some(ErrorCode::InvalidInput)
    );
    let refused = harness.visit(&own.url, None);
    assert_eq!(
        code(harness.open().finish(&own.pending, &refused.into()).await),
        Some(ErrorCode::Unauthorized)
    );
}

/// A recheck works any number of times, each with the renewal that the one before left.
pub async fn a_recheck_sees_new_groups_and_the_end_of_an_account(harness: impl IdentityHarness) {
    let (ada, renewal) = sign_in(&harness, "ada").await;
    let mut renewal = renewal.expect("the provider can be asked again");
    for groups in [&["eng"][..], &[]] {
        harness.set_groups("ada", groups);
        let now = harness.open().recheck(&mut renewal).await.expect("the person is still there");
        assert_eq!((&now.id, &now.verified_email), (&ada.id, &ada.verified_email));
        assert_eq!(Vec::from_iter(&now.groups), groups);
    }
    harness.disable("ada");
    assert_eq!(code(harness.open().recheck(&mut renewal).await), Some(ErrorCode::Unauthorized));
}
