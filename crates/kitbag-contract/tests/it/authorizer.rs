//! The fake authorizer, and authorizers with one flaw each.

use std::{sync::Arc, time::Duration};

use kitbag_contract::authorizer::{AuthorizerHarness, FakeAuthorizer};
use kitbag_core::{ErrorCode, Result};
use kitbag_ports::{
    Authorizer, ExposeSecret, Grant, LoginRequest, LoginStart, SecretString, Timestamp, async_trait,
};

kitbag_contract::authorizer_contract!(FakeAuthorizer::default());

async fn log_in(fake: &FakeAuthorizer) -> Grant {
    let LoginStart::Browser { url, pending } = fake.begin(fake.browser_login()).await.unwrap() else {
        panic!("no page");
    };
    fake.finish(&pending, &fake.redirect_for(&url)).await.unwrap()
}

#[tokio::test]
async fn the_fake_revokes_a_login_whose_refresh_token_is_reused() {
    let fake = FakeAuthorizer::default();
    let first = log_in(&fake).await;
    let second = fake.refresh(&first).await.unwrap();
    for grant in [&first, &second] {
        assert_eq!(fake.refresh(grant).await.unwrap_err().code(), ErrorCode::Unauthorized);
    }
    assert!(!fake.is_valid(second.access_token.expose_secret()));
    assert_eq!(fake.refreshes(), 3);
}

#[tokio::test]
async fn the_fake_holds_a_refresh_until_it_is_released() {
    let fake = FakeAuthorizer::default();
    let grant = log_in(&fake).await;
    fake.set_lifetime(Some(Duration::ZERO));
    let mut held = fake.hold_refresh();
    let issuer = fake.clone();
    let refresh = tokio::spawn(async move { issuer.refresh(&grant).await });
    held.arrived().await;
    assert!(!refresh.is_finished());
    held.release();
    assert!(refresh.await.unwrap().unwrap().expires_at.unwrap() <= Timestamp::now());
}

catches! { authorizer, Broken::new;
    catches_one_that_ignores_iss: IgnoresIss => a_redirect_from_another_issuer_is_invalid_and_sends_nothing, breaks;
    catches_one_that_quotes_the_url: QuotesUrl => a_code_works_once_and_is_in_no_error, breaks;
    catches_one_that_misses_rotation: KeepsRenewal => each_refresh_is_one_request_and_follows_rotation, breaks;
    catches_one_that_retries: Retries => a_passing_failure_is_not_repeated_and_keeps_the_grant, breaks;
    catches_one_that_gives_up: GivesUp => a_passing_failure_is_not_repeated_and_keeps_the_grant, breaks;
    catches_one_that_never_gives_up: NeverGivesUp => a_revoked_login_is_unauthorized, breaks;
    catches_one_that_drops_scopes: DropsScopes => a_new_login_keeps_the_earlier_scopes, breaks;
    catches_one_that_logs_in_anywhere: IgnoresPublicOnly => a_public_only_login_reaches_no_private_issuer, breaks;
    catches_one_that_refreshes_anywhere: IgnoresPublicOnly => a_public_only_grant_is_not_refreshed_at_a_private_issuer, breaks;
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    IgnoresIss,
    QuotesUrl,
    KeepsRenewal,
    Retries,
    GivesUp,
    NeverGivesUp,
    DropsScopes,
    IgnoresPublicOnly,
}

#[derive(Clone)]
struct Broken(Flaw, FakeAuthorizer);

impl Broken {
    fn new(flaw: Flaw) -> Self {
        Self(flaw, FakeAuthorizer::default())
    }
}

#[async_trait]
impl Authorizer for Broken {
    async fn begin(&self, mut request: LoginRequest) -> Result<LoginStart> {
        request.previous.take_if(|_| self.0 == Flaw::DropsScopes);
        request.endpoint.public_only &= self.0 != Flaw::IgnoresPublicOnly;
        self.1.begin(request).await
    }

    async fn finish(&self, pending: &SecretString, url: &SecretString) -> Result<Grant> {
        match self.0 {
            Flaw::IgnoresIss => self.1.finish(pending, &url.expose_secret().replace("%2F", "").into()).await,
            Flaw::QuotesUrl => self.1.finish(pending, url).await.map_err(|e| e.context(url.expose_secret())),
            _ => self.1.finish(pending, url).await,
        }
    }

    async fn refresh(&self, grant: &Grant) -> Result<Grant> {
        let grant = &mut grant.clone();
        grant.public_only &= self.0 != Flaw::IgnoresPublicOnly;
        match (self.0, self.1.refresh(grant).await) {
            (Flaw::KeepsRenewal, Ok(mut next)) => {
                next.renewal = grant.renewal.clone();
                Ok(next)
            }
            (Flaw::Retries, Err(_)) => self.1.refresh(grant).await,
            (Flaw::GivesUp, Err(error)) => Err(error.with_code(ErrorCode::Unauthorized)),
            (Flaw::NeverGivesUp, Err(error)) => Err(error.with_code(ErrorCode::HttpStatus)),
            (_, outcome) => outcome,
        }
    }
}

#[async_trait]
impl AuthorizerHarness for Broken {
    fn authorizer(&self) -> Arc<dyn Authorizer> {
        Arc::new(self.clone())
    }

    fn browser_login(&self) -> LoginRequest {
        self.1.browser_login()
    }

    fn service_login(&self) -> LoginRequest {
        self.1.service_login()
    }

    async fn approve(&self, page: &str) -> SecretString {
        self.1.approve(page).await
    }

    async fn deny(&self, page: &str) -> SecretString {
        self.1.deny(page).await
    }

    async fn accepts(&self, access_token: &SecretString) -> bool {
        self.1.accepts(access_token).await
    }

    async fn token_requests(&self) -> usize {
        self.1.token_requests().await
    }

    async fn fail_once(&self) {
        self.1.fail_once().await;
    }

    async fn revoke(&self) {
        self.1.revoke().await;
    }
}
