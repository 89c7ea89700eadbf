//! The contract of [`Authorizer`], and its fake.

pub mod cases;
mod fake;

use std::sync::Arc;

pub use fake::{FakeAuthorizer, HeldRefresh};
use kitbag_ports::{Authorizer, LoginRequest, SecretString, async_trait};

/// An authorizer, and the issuer that it talks to.
///
/// The issuer knows the scopes `read` and `write`, states each token's lifetime, and rotates refresh
/// tokens. Using one twice revokes its login. It is on a loopback or private address.
#[async_trait]
pub trait AuthorizerHarness: Send + Sync + 'static {
    /// An authorizer. Each call may return a new one, as another process would have.
    fn authorizer(&self) -> Arc<dyn Authorizer>;

    /// A login by browser that works, with its `redirect_uri`.
    fn browser_login(&self) -> LoginRequest;

    /// A login by client credentials that works, with its `client_secret`.
    fn service_login(&self) -> LoginRequest;

    /// Agrees on a login's page, and returns the URL that the browser is sent to.
    async fn approve(&self, page: &str) -> SecretString;

    /// Refuses on a login's page, and returns the URL that the browser is sent to.
    async fn deny(&self, page: &str) -> SecretString;

    /// Whether the source would take this access token now.
    async fn accepts(&self, access_token: &SecretString) -> bool;

    /// How many requests the token endpoint has had, failed ones included.
    async fn token_requests(&self) -> usize;

    /// Makes the token endpoint unavailable for one request.
    async fn fail_once(&self);

    /// Revokes every login.
    async fn revoke(&self);
}

/// Tests an [`Authorizer`], given an [`AuthorizerHarness`].
#[macro_export]
macro_rules! authorizer_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(authorizer, authorizer_contract, [
            an_approved_login_gives_a_token_that_works
            a_redirect_of_another_login_is_invalid_and_sends_nothing
            a_redirect_from_another_issuer_is_invalid_and_sends_nothing
            a_denied_login_is_unauthorized
            a_code_works_once_and_is_in_no_error
            each_refresh_is_one_request_and_follows_rotation
            a_passing_failure_is_not_repeated_and_keeps_the_grant
            a_revoked_login_is_unauthorized
            a_new_login_keeps_the_earlier_scopes
            a_service_logs_in_and_refreshes_without_a_browser
            a_public_only_login_reaches_no_private_issuer
            a_public_only_grant_is_not_refreshed_at_a_private_issuer
            text_that_it_did_not_write_is_an_error
        ], $($arguments)*);
    };
}
