//! Whole logins and refreshes against the real `oidc-provider`.

use std::{sync::Arc, time::Duration};

use kitbag_contract::authorizer::AuthorizerHarness;
use kitbag_core::ErrorCode;
use kitbag_net::{Method, Net, Request, Response};
use kitbag_ports::{
    Authorizer, ExposeSecret, Grant, LoginRequest, LoginStart, SecretString, Timestamp, async_trait,
};
use kitbag_testkit::oauth::Issuer;
use serde_json::{Value, json};

use crate::{authorizer, begin, login_to};

kitbag_contract::authorizer_contract!(#[ignore = "needs node"] contract: Real(Issuer::start()));

struct Real(Issuer);

impl Real {
    fn login(&self, settings: Value) -> LoginRequest {
        let secret = settings["clientId"].as_str().and_then(|client| self.0.client_secret(client));
        let mut request = login_to(self.0.mcp_url(), settings);
        request.client_secret = secret.map(Into::into);
        request
    }

    async fn log_in(&self, request: LoginRequest) -> Grant {
        match authorizer().begin(request).await.unwrap() {
            LoginStart::Browser { url, pending } => {
                authorizer().finish(&pending, &self.0.approve(&url).into()).await.unwrap()
            }
            LoginStart::Done(grant) => grant,
            _ => panic!("an unknown kind of login"),
        }
    }

    async fn call(&self, token: &str, tool: &str) -> Response {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool}});
        let request = Request::new(Method::POST, self.0.mcp_url().parse().unwrap())
            .with_body("application/json", call.to_string())
            .with_header("accept", "application/json, text/event-stream")
            .and_then(|request| request.with_secret_header("authorization", &format!("Bearer {token}")));
        Net::default().send(request.unwrap()).await.unwrap()
    }

    async fn result(&self, grant: &Grant, tool: &str) -> String {
        let response = self.call(grant.access_token.expose_secret(), tool).await;
        String::from_utf8(response.bytes(1 << 16).await.unwrap()).unwrap()
    }
}

#[async_trait]
impl AuthorizerHarness for Real {
    fn authorizer(&self) -> Arc<dyn Authorizer> {
        Arc::new(authorizer())
    }

    fn browser_login(&self) -> LoginRequest {
        self.login(json!({}))
    }

    fn service_login(&self) -> LoginRequest {
        self.login(json!({"grant": "client_credentials", "clientId": "basic"}))
    }

    async fn approve(&self, page: &str) -> SecretString {
        self.0.approve(page).into()
    }

    async fn deny(&self, page: &str) -> SecretString {
        self.0.deny(page).into()
    }

    async fn accepts(&self, access_token: &SecretString) -> bool {
        self.0.accepts(access_token.expose_secret())
    }

    async fn token_requests(&self) -> usize {
        self.0.counts().token_requests
    }

    async fn fail_once(&self) {
        self.0.fail_once();
    }

    async fn revoke(&self) {
        self.0.revoke_all();
    }
}

#[tokio::test]
#[ignore = "needs node"]
async fn a_challenge_leads_to_a_login_and_a_second_one_to_more_scope() {
    let real = Real(Issuer::start());
    let mut request = real.login(json!({}));
    request.challenge = real.call("none", "whoami").await.challenge();
    let grant = real.log_in(request.clone()).await;
    assert!(real.result(&grant, "whoami").await.contains("alice"));

    request.challenge = real.call(grant.access_token.expose_secret(), "publish").await.challenge();
    assert!(request.challenge.as_ref().unwrap().wants_more_scope());
    request.previous = Some(grant);
    let grant = real.log_in(request).await;
    assert_eq!(grant.scopes, ["read", "write"]);
    assert!(real.result(&grant, "publish").await.contains("published"));
}

#[tokio::test]
#[ignore = "needs node"]
async fn every_way_to_authenticate_logs_in_and_refreshes() {
    let real = Real(Issuer::start());
    for (client, auth) in [
        ("public", "none"),
        ("basic", "client_secret_basic"),
        ("post", "client_secret_post"),
        ("es256", "private_key_jwt"),
        ("rs256", "private_key_jwt"),
    ] {
        let grants = ["authorization_code", "client_credentials"];
        for grant in if auth == "none" { &grants[..1] } else { &grants } {
            let grant = real
                .log_in(real.login(json!({"grant": grant, "clientId": client, "clientAuth": auth})))
                .await;
            real.0.expire_tokens();
            assert!(!real.accepts(&grant.access_token).await);
            let grant = authorizer().refresh(&grant).await.unwrap();
            assert!(real.result(&grant, "whoami").await.contains(client));
        }
    }
    assert_eq!((real.0.counts().refreshes, real.0.counts().registrations), (5, 0));
}

#[tokio::test]
#[ignore = "needs node"]
async fn a_wrong_client_secret_is_unauthorized() {
    let real = Real(Issuer::start());
    let mut request = real.login(json!({"clientId": "basic", "clientAuth": "client_secret_basic"}));
    request.client_secret = Some("wrong".into());
    let (page, pending) = begin(request).await;
    let error = authorizer().finish(&pending, &real.approve(&page).await).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::Unauthorized);
    assert!(error.message().contains("invalid_client"), "{error}");
}

#[tokio::test]
#[ignore = "needs node"]
async fn a_refresh_token_that_is_used_twice_ends_the_login() {
    let real = Real(Issuer::start());
    real.0.set_lifetime(Duration::from_secs(120));
    let first = real.log_in(real.login(json!({}))).await;
    assert!(first.expires_at.unwrap().as_second() <= Timestamp::now().as_second() + 120);
    let second = authorizer().refresh(&first).await.unwrap();
    for grant in [&first, &second] {
        assert_eq!(authorizer().refresh(grant).await.unwrap_err().code(), ErrorCode::Unauthorized);
    }
    assert!(!real.accepts(&second.access_token).await);
}
