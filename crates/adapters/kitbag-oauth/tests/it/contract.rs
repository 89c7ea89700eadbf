//! The port's suite, against a scripted issuer, so that it runs without node too.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use kitbag_contract::authorizer::AuthorizerHarness;
use kitbag_core::ErrorCode;
use kitbag_ports::{Authorizer, ExposeSecret, LoginRequest, SecretString, async_trait};
use kitbag_testkit::http::Reply;
use serde_json::json;

use crate::{CALLBACK, authorizer, begin, form, login_to, site::Site};

kitbag_contract::authorizer_contract!(Scripted::new());

struct Scripted(Site, Arc<Mutex<Issued>>);

#[derive(Default)]
struct Issued {
    /// Codes and tokens that are still good.
    live: HashSet<String>,
    count: usize,
    fails: bool,
}

impl Issued {
    fn issue(&mut self, kind: &str) -> String {
        self.count += 1;
        let value = format!("{kind}-{}", self.count);
        self.live.insert(value.clone());
        value
    }
}

impl Scripted {
    fn new() -> Self {
        let harness = Self(Site::new(), Arc::default());
        let issued = harness.1.clone();
        harness.0.route("/token", move |request| {
            let (mut issued, form) = (issued.lock().unwrap(), form(&request.text()));
            if std::mem::take(&mut issued.fails) {
                return Reply::status(503);
            }
            if let Some(spent) =
                form.get("code").or(form.get("refresh_token")).filter(|it| !issued.live.remove(*it))
            {
                issued.live.clear();
                return Reply::json(400, json!({"error": "invalid_grant", "error_description": spent}));
            }
            let (access, refresh) = (issued.issue("access"), issued.issue("refresh"));
            Reply::json(200, json!({"access_token": access, "refresh_token": refresh, "expires_in": 60}))
        });
        harness
    }

    fn redirect(&self, page: &str, outcome: &str) -> SecretString {
        format!("{CALLBACK}?{outcome}&state={}&iss={}", form(page)["state"], self.0.url("")).into()
    }
}

#[async_trait]
impl AuthorizerHarness for Scripted {
    fn authorizer(&self) -> Arc<dyn Authorizer> {
        Arc::new(authorizer())
    }

    fn browser_login(&self) -> LoginRequest {
        self.0.login(json!({}))
    }

    fn service_login(&self) -> LoginRequest {
        let mut request = self.0.login(json!({"grant": "client_credentials", "clientId": "service"}));
        request.client_secret = Some("secret".into());
        request
    }

    async fn approve(&self, page: &str) -> SecretString {
        self.redirect(page, &format!("code={}", self.1.lock().unwrap().issue("code")))
    }

    async fn deny(&self, page: &str) -> SecretString {
        self.redirect(page, "error=access_denied")
    }

    async fn accepts(&self, access_token: &SecretString) -> bool {
        self.1.lock().unwrap().live.contains(access_token.expose_secret())
    }

    async fn token_requests(&self) -> usize {
        self.0.requests_to("/token").len()
    }

    async fn fail_once(&self) {
        self.1.lock().unwrap().fails = true;
    }

    async fn revoke(&self) {
        self.1.lock().unwrap().live.clear();
    }
}

#[tokio::test]
async fn a_login_that_began_as_public_only_stays_so_in_either_stored_form() {
    let harness = Scripted::new();
    let settings = json!({ "clientId": "app", "authorizationUrl": harness.0.url("/authorize"), "tokenUrl": harness.0.url("/token") });
    let mut request = login_to(&harness.0.url("/mcp"), settings);
    let (page, pending) = begin(request.clone()).await;
    let mut grant = authorizer().finish(&pending, &harness.approve(&page).await).await.unwrap();

    // Format 1 marks a public-only login with a prefix. `AddressRefused` shows that the record was read, since a
    // damaged record gives `Unauthorized`.
    grant.renewal = format!("public-only:{}", grant.renewal.expose_secret()).into();
    assert_eq!(authorizer().refresh(&grant).await.unwrap_err().code(), ErrorCode::AddressRefused);

    request.endpoint.public_only = true;
    let (page, pending) = begin(request).await;
    let finished = authorizer().finish(&pending, &harness.approve(&page).await).await;
    assert_eq!(finished.unwrap_err().code(), ErrorCode::AddressRefused);
    assert_eq!(harness.token_requests().await, 1);
}
