//! What a token endpoint can answer.

use kitbag_core::ErrorCode;
use kitbag_ports::{Authorizer, ExposeSecret, Grant, Timestamp};
use kitbag_testkit::http::Reply;
use serde_json::json;

use crate::{
    authorizer, form,
    site::{Site, log_in},
};

async fn logged_in() -> (Site, Grant) {
    let site = Site::new();
    let grant = log_in(site.login(json!({"scopes": ["read"]}))).await.unwrap();
    (site, grant)
}

#[tokio::test]
async fn a_bare_refresh_answer_keeps_the_refresh_token_and_the_scopes() {
    let (site, grant) = logged_in().await;
    site.json("/token", 200, json!({"access_token": "access-two", "refresh_token": null}));
    let grant = authorizer().refresh(&grant).await.unwrap();
    assert_eq!((grant.access_token.expose_secret(), grant.expires_at), ("access-two", None));
    assert_eq!(grant.scopes, ["read"]);
    authorizer().refresh(&grant).await.unwrap();
    assert_eq!(form(&site.last("/token").text())["refresh_token"], "refresh-one");
}

#[tokio::test]
async fn a_lifetime_is_read_in_any_spelling_and_an_odd_one_costs_no_token() {
    let (site, grant) = logged_in().await;
    for (lifetime, is_stated) in [
        (json!("600"), true),
        (json!(600.0), true),
        (json!(0), false),
        (json!(1e30), false),
        (json!("NaN"), false),
        (json!([]), false),
    ] {
        site.json("/token", 200, json!({"access_token": "a", "expires_in": lifetime}));
        let before = Timestamp::now().as_second();
        let expires_at = authorizer().refresh(&grant).await.unwrap().expires_at;
        assert_eq!(expires_at.is_some(), is_stated, "{lifetime}");
        assert!(
            expires_at
                .is_none_or(|it| (before..=Timestamp::now().as_second()).contains(&(it.as_second() - 600)))
        );
    }
}

#[tokio::test]
async fn answers_and_errors_may_be_forms_with_status_200() {
    let (site, grant) = logged_in().await;
    site.route("/token", |_| Reply::body(200, "text/plain", "access_token=a%2Bb&scope=x%2Cy&expires_in=9\n"));
    let next = authorizer().refresh(&grant).await.unwrap();
    assert_eq!((next.access_token.expose_secret(), next.expires_at.is_some()), ("a+b", true));
    assert_eq!(next.scopes, ["x", "y"]);
    site.route("/token", |_| Reply::body(200, "text/plain", "error=invalid_grant&error_description=too+old"));
    let error = authorizer().refresh(&grant).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::Unauthorized);
    assert!(error.message().ends_with("invalid_grant (too old)"), "{error}");
}

#[tokio::test]
async fn only_a_dead_grant_is_unauthorized() {
    let (site, grant) = logged_in().await;
    for (status, error, is_dead) in [
        (400, "invalid_grant", true),
        (401, "invalid_client", true),
        (400, "unauthorized_client", true),
        (200, "bad_refresh_token", true),
        (200, "invalid_refresh_token", true),
        (400, "token_revoked", true),
        (200, "ratelimited", false),
        (400, "invalid_request", false),
        (401, "", false),
        (200, "", false),
        (429, "invalid_grant", false),
        (500, "invalid_grant", false),
    ] {
        site.json("/token", status, json!({"error": error}));
        let code = authorizer().refresh(&grant).await.unwrap_err().code();
        assert_eq!(code == ErrorCode::Unauthorized, is_dead, "{status} {error}");
    }
}

#[tokio::test]
async fn a_lost_answer_is_not_asked_for_again() {
    let (site, grant) = logged_in().await;
    site.route("/token", |_| Reply::hang_up());
    assert_eq!(authorizer().refresh(&grant).await.unwrap_err().code(), ErrorCode::Uncertain);
    assert_eq!(site.requests_to("/token").len(), 2);
}

#[tokio::test]
async fn a_login_without_a_refresh_token_ends_without_a_request() {
    let site = Site::new();
    site.json("/token", 200, json!({"access_token": "a"}));
    let grant = log_in(site.login(json!({}))).await.unwrap();
    assert_eq!(authorizer().refresh(&grant).await.unwrap_err().code(), ErrorCode::Unauthorized);
    assert_eq!(site.requests_to("/token").len(), 1);
}

#[tokio::test]
async fn a_token_request_follows_no_redirect() {
    let (site, grant) = logged_in().await;
    site.route("/token", |_| Reply::status(307).header("location", "/elsewhere"));
    assert_eq!(authorizer().refresh(&grant).await.unwrap_err().code(), ErrorCode::RedirectRefused);
    assert!(site.requests_to("/elsewhere").is_empty());
}

#[tokio::test]
async fn an_answer_that_is_too_long_or_no_bearer_token_is_refused() {
    let (site, grant) = logged_in().await;
    for (answer, code) in [
        (json!({"access_token": "a".repeat(1 << 20)}), ErrorCode::TooLarge),
        (json!({"access_token": "a\r\nx-header: b"}), ErrorCode::Upstream),
        (json!({"access_token": "a", "token_type": "DPoP"}), ErrorCode::Upstream),
    ] {
        site.json("/token", 200, answer);
        assert_eq!(authorizer().refresh(&grant).await.unwrap_err().code(), code);
    }
}

#[tokio::test]
async fn an_echoed_secret_is_in_no_error() {
    let site = Site::new();
    let mut request = site.login(json!({"clientId": "mine", "clientAuth": "client_secret_basic"}));
    request.client_secret = Some("hush hush/marker".into());
    let grant = log_in(request).await.unwrap();
    let basic = site.last("/token").header("authorization").unwrap().replace("Basic ", "");
    for echo in ["hush hush/marker", "hush+hush%2Fmarker", &basic, "refresh-one", "refresh-o", "access-one"] {
        for answer in [
            json!({"error": echo}),
            json!({"error": "invalid_grant", "error_description": format!("bad {echo}")}),
        ] {
            site.json("/token", 400, answer);
            let error = authorizer().refresh(&grant).await.unwrap_err();
            assert!(!format!("{error:?}").contains(echo), "{error}");
        }
    }
}

#[tokio::test]
async fn a_stored_login_of_the_first_format_is_read_and_a_newer_one_is_named() {
    let site = Site::new();
    let client = json!({"id": "mine", "auth": "client_secret_post", "secret": "s", "registered": null});
    let terms = json!({
        "issuer": null, "token_url": site.url("/token"), "grant": "authorization_code",
        "client": client, "resource": "urn:api", "scopes": [],
    });
    let stored = |version: u32| {
        let record = json!({"version": version, "login": {"terms": terms, "refresh_token": "r"}});
        Grant::new("a".into(), None, Vec::new(), record.to_string().into())
    };
    authorizer().refresh(&stored(1)).await.unwrap();
    let expected =
        "grant_type=refresh_token&refresh_token=r&resource=urn%3Aapi&client_secret=s&client_id=mine";
    assert_eq!(site.last("/token").text(), expected);
    assert_eq!(authorizer().refresh(&stored(3)).await.unwrap_err().code(), ErrorCode::NewerFormat);
}
