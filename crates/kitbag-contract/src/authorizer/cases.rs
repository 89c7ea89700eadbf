//! The cases of the authorizer suite. Each panics if the authorizer breaks the contract.

use kitbag_core::{Error, ErrorCode};
use kitbag_ports::{ExposeSecret, Grant, LoginRequest, LoginStart, SecretString, Timestamp};

use super::AuthorizerHarness;

async fn begin(harness: &impl AuthorizerHarness, request: LoginRequest) -> (String, SecretString) {
    match harness.authorizer().begin(request).await.expect("the login begins") {
        LoginStart::Browser { url, pending } => (url, pending),
        _ => panic!("a login by browser was done without one"),
    }
}

async fn log_in(harness: &impl AuthorizerHarness, request: LoginRequest) -> Grant {
    let (page, pending) = begin(harness, request).await;
    harness.authorizer().finish(&pending, &harness.approve(&page).await).await.expect("the login finishes")
}

/// A query parameter, still encoded.
fn parameter<'a>(url: &'a SecretString, name: &str) -> &'a str {
    let mut pairs = url.expose_secret().split(['?', '&']);
    let value = pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    value.unwrap_or_else(|| panic!("the issuer's redirect has no `{name}`"))
}

#[track_caller]
fn assert_hides(error: &Error, secret: &str) {
    assert!(!format!("{error:?}").contains(secret), "the error holds a secret: {error:?}");
}

/// The grant has a token that the source takes, and says when it expires.
pub async fn an_approved_login_gives_a_token_that_works(harness: impl AuthorizerHarness) {
    let before = Timestamp::now();
    let grant = log_in(&harness, harness.browser_login()).await;
    assert!(harness.accepts(&grant.access_token).await);
    assert!(grant.expires_at.is_some_and(|expiry| expiry > before), "{:?}", grant.expires_at);
}

/// Two concurrent logins do not mix, and a redirect from the wrong one does not spoil the right one.
pub async fn a_redirect_of_another_login_is_invalid_and_sends_nothing(harness: impl AuthorizerHarness) {
    let (page, pending) = begin(&harness, harness.browser_login()).await;
    let (other_page, _) = begin(&harness, harness.browser_login()).await;
    for url in [harness.approve(&other_page).await, harness.deny(&other_page).await, "no URL".into()] {
        let error = harness.authorizer().finish(&pending, &url).await.expect_err("the URL is refused");
        assert_eq!(error.code(), ErrorCode::InvalidInput, "{error}");
    }
    assert_eq!(harness.token_requests().await, 0);
    let own = harness.approve(&page).await;
    harness.authorizer().finish(&pending, &own).await.expect("the login's own URL still works");
}

/// `iss` is compared as text, so even an added slash is another issuer.
pub async fn a_redirect_from_another_issuer_is_invalid_and_sends_nothing(harness: impl AuthorizerHarness) {
    let (page, pending) = begin(&harness, harness.browser_login()).await;
    let url = harness.approve(&page).await;
    let iss = format!("iss={}", parameter(&url, "iss"));
    let changed = url.expose_secret().replace(&iss, &format!("{iss}%2F")).into();
    let error = harness.authorizer().finish(&pending, &changed).await.expect_err("the URL is refused");
    assert_eq!(error.code(), ErrorCode::InvalidInput, "{error}");
    assert_hides(&error, parameter(&url, "code"));
    assert_eq!(harness.token_requests().await, 0);
}

/// A person's refusal is told apart from a wrong URL.
pub async fn a_denied_login_is_unauthorized(harness: impl AuthorizerHarness) {
    let (page, pending) = begin(&harness, harness.browser_login()).await;
    let outcome = harness.authorizer().finish(&pending, &harness.deny(&page).await).await;
    assert_eq!(outcome.expect_err("the login fails").code(), ErrorCode::Unauthorized);
}

/// The issuer's refusal of a code is passed on without the code.
pub async fn a_code_works_once_and_is_in_no_error(harness: impl AuthorizerHarness) {
    let (page, pending) = begin(&harness, harness.browser_login()).await;
    let url = harness.approve(&page).await;
    harness.authorizer().finish(&pending, &url).await.expect("the login finishes");
    let error = harness.authorizer().finish(&pending, &url).await.expect_err("the code is spent");
    assert_eq!(error.code(), ErrorCode::Unauthorized, "{error}");
    assert_hides(&error, parameter(&url, "code"));
}

/// Each grant holds all that the next refresh needs.
pub async fn each_refresh_is_one_request_and_follows_rotation(harness: impl AuthorizerHarness) {
    let mut grant = log_in(&harness, harness.browser_login()).await;
    for requests in 2..5 {
        let next = harness.authorizer().refresh(&grant).await.expect("the login is refreshed");
        assert_ne!(next.access_token.expose_secret(), grant.access_token.expose_secret());
        assert!(harness.accepts(&next.access_token).await);
        assert_eq!(harness.token_requests().await, requests);
        grant = next;
    }
}

/// An issuer that is down does not end a login.
pub async fn a_passing_failure_is_not_repeated_and_keeps_the_grant(harness: impl AuthorizerHarness) {
    let grant = log_in(&harness, harness.browser_login()).await;
    harness.fail_once().await;
    let error = harness.authorizer().refresh(&grant).await.expect_err("the refresh fails");
    assert_ne!(error.code(), ErrorCode::Unauthorized, "{error}");
    assert_eq!(harness.token_requests().await, 2);
    let next = harness.authorizer().refresh(&grant).await.expect("the same grant works later");
    assert!(harness.accepts(&next.access_token).await);
}

/// A revoked grant is told apart from a temporary failure.
pub async fn a_revoked_login_is_unauthorized(harness: impl AuthorizerHarness) {
    let grant = log_in(&harness, harness.browser_login()).await;
    harness.revoke().await;
    let error = harness.authorizer().refresh(&grant).await.expect_err("the refresh is rejected");
    assert_eq!(error.code(), ErrorCode::Unauthorized, "{error}");
    assert_hides(&error, grant.access_token.expose_secret());
    assert_hides(&error, grant.renewal.expose_secret());
}

/// Asking for more never loses what was granted before.
pub async fn a_new_login_keeps_the_earlier_scopes(harness: impl AuthorizerHarness) {
    let mut grant = None;
    for scope in ["write", "read"] {
        let mut request = harness.browser_login();
        request.extra_scopes = vec![scope.to_owned()];
        request.previous = grant;
        grant = Some(log_in(&harness, request).await);
    }
    let scopes = grant.map(|grant| grant.scopes).unwrap_or_default();
    assert!(["read", "write"].iter().all(|scope| scopes.iter().any(|own| own == scope)), "{scopes:?}");
}

/// Client credentials need no page, and no refresh token.
pub async fn a_service_logs_in_and_refreshes_without_a_browser(harness: impl AuthorizerHarness) {
    let start = harness.authorizer().begin(harness.service_login()).await.expect("the service logs in");
    let LoginStart::Done(grant) = start else { panic!("a service was sent to a browser") };
    assert!(harness.accepts(&grant.access_token).await);
    let next = harness.authorizer().refresh(&grant).await.expect("the login is refreshed");
    assert_ne!(next.access_token.expose_secret(), grant.access_token.expose_secret());
    assert!(harness.accepts(&next.access_token).await);
}

/// The issuer's private address is refused when the login begins or when it finishes, whichever first sends a request.
pub async fn a_public_only_login_reaches_no_private_issuer(harness: impl AuthorizerHarness) {
    for mut request in [harness.browser_login(), harness.service_login()] {
        request.endpoint.public_only = true;
        let outcome = match harness.authorizer().begin(request).await {
            Ok(LoginStart::Browser { url, pending }) => {
                harness.authorizer().finish(&pending, &harness.approve(&url).await).await.map(drop)
            }
            begun => begun.map(drop),
        };
        let error = outcome.expect_err("the issuer's address is refused");
        assert_eq!(error.code(), ErrorCode::AddressRefused, "{error}");
    }
    assert_eq!(harness.token_requests().await, 0);
}

/// A tool can become public-only after its login was made.
pub async fn a_public_only_grant_is_not_refreshed_at_a_private_issuer(harness: impl AuthorizerHarness) {
    let mut grant = log_in(&harness, harness.browser_login()).await;
    grant.public_only = true;
    let error = harness.authorizer().refresh(&grant).await.expect_err("the issuer's address is refused");
    assert_eq!(error.code(), ErrorCode::AddressRefused, "{error}");
    assert_eq!(harness.token_requests().await, 1);
}

/// A damaged record causes no panic, and is not quoted.
pub async fn text_that_it_did_not_write_is_an_error(harness: impl AuthorizerHarness) {
    let damaged = SecretString::from("\"damaged-record\"");
    let grant = Grant::new("token".into(), None, Vec::new(), damaged.clone());
    let url = "http://127.0.0.1/callback?code=a&state=b".into();
    let authorizer = harness.authorizer();
    for outcome in [authorizer.refresh(&grant).await, authorizer.finish(&damaged, &url).await] {
        assert_hides(&outcome.expect_err("the record is refused"), "damaged-record");
    }
}
