//! Which client logs in, and which scopes it asks for.

use kitbag_core::{Challenge, ErrorCode};
use kitbag_ports::Authorizer;
use serde_json::json;

use crate::{
    authorizer, begin, form,
    site::{ISSUER, RESOURCE, Site, log_in},
};

#[tokio::test]
async fn a_given_client_comes_before_a_document_and_that_before_registration() {
    let site = Site::new();
    let document = "https://app.invalid/client.json";
    let client = async |settings| form(&begin(site.login(settings)).await.0)["client_id"].clone();
    assert!(client(json!({"clientIdDocument": document})).await.starts_with("client-"));
    site.issuer(ISSUER, json!({"client_id_metadata_document_supported": true}));
    assert_eq!(client(json!({"clientIdDocument": document})).await, document);
    assert_eq!(client(json!({"clientIdDocument": document, "clientId": "mine"})).await, "mine");
    assert_eq!(site.requests_to("/register").len(), 1);
    let application = site.last("/register").json();
    assert_eq!(application["application_type"], "native");
    assert_eq!(application["grant_types"], json!(["authorization_code", "refresh_token"]));
}

#[tokio::test]
async fn a_registered_client_authenticates_as_the_issuer_wants() {
    for method in ["none", "client_secret_basic", "client_secret_post"] {
        let site = Site::new();
        site.issuer(ISSUER, json!({"token_endpoint_auth_methods_supported": [method]}));
        site.json("/register", 201, json!({"client_id": "a b", "client_secret": "c:d"}));
        log_in(site.login(json!({}))).await.unwrap();
        assert_eq!(site.last("/register").json()["token_endpoint_auth_method"], method);
        let request = site.last("/token");
        let basic = (method == "client_secret_basic").then_some("Basic YStiOmMlM0Fk");
        assert_eq!(request.header("authorization"), basic);
        assert_eq!(request.text().contains("client_secret=c%3Ad"), method == "client_secret_post");
    }
}

#[tokio::test]
async fn a_client_is_used_again_only_with_its_issuer_and_redirect() {
    let (site, other) = (Site::new(), Site::new());
    let mut again = site.login(json!({}));
    again.previous = Some(log_in(again.clone()).await.unwrap());
    let client = form(&begin(again.clone()).await.0)["client_id"].clone();
    assert_eq!(site.requests_to("/register").len(), 1);

    let mut moved = again.clone();
    moved.redirect_uri = Some("http://127.0.0.1:9/callback".to_owned());
    begin(moved).await;
    assert_eq!(site.requests_to("/register").len(), 2);

    site.resource(RESOURCE, json!({"authorization_servers": [other.url("")]}));
    assert_ne!(form(&begin(again).await.0)["client_id"], client);
    assert_eq!(other.requests_to("/register").len(), 1);
}

#[tokio::test]
async fn a_given_client_does_not_follow_the_server_to_another_issuer() {
    let (site, other) = (Site::new(), Site::new());
    let mut again = site.login(json!({"clientId": "mine"}));
    again.previous = Some(log_in(again.clone()).await.unwrap());
    site.resource(RESOURCE, json!({"authorization_servers": [other.url("")]}));
    assert_eq!(authorizer().begin(again).await.unwrap_err().code(), ErrorCode::InvalidDefinition);
    let (page, _) = begin(site.login(json!({"clientId": "mine", "issuer": site.url("")}))).await;
    assert!(page.starts_with(&site.url("/authorize?")));
}

#[tokio::test]
async fn a_bad_key_is_refused_before_the_browser_opens() {
    let site = Site::new();
    let mut request = site.login(json!({"clientId": "mine", "clientAuth": "private_key_jwt"}));
    request.client_secret = Some("MARKER".into());
    let error = authorizer().begin(request).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::InvalidInput);
    assert!(!format!("{error:?}").contains("MARKER"));
}

#[tokio::test]
async fn scopes_come_from_the_settings_then_the_challenge_then_the_resource() {
    let site = Site::new();
    let scope = async |settings, challenge| {
        let mut request = site.login(settings);
        request.challenge = Challenge::parse(challenge);
        form(&begin(request).await.0).remove("scope")
    };
    assert_eq!(scope(json!({}), "").await, None);
    site.resource(RESOURCE, json!({"scopes_supported": ["a", "b", "offline_access"]}));
    assert_eq!(scope(json!({}), "").await.unwrap(), "a b");
    assert_eq!(scope(json!({}), "Bearer scope=c").await.unwrap(), "c");
    assert_eq!(scope(json!({"scopes": ["d"]}), "Bearer scope=c").await.unwrap(), "d");
    assert_eq!(
        scope(json!({"scopes": ["d"]}), "Bearer error=insufficient_scope, scope=c").await.unwrap(),
        "d c"
    );
}

#[tokio::test]
async fn offline_access_is_asked_of_issuers_that_list_it_with_consent_for_openid() {
    for (listed, prompt) in
        [(json!(["offline_access"]), None), (json!(["offline_access", "openid"]), Some("consent"))]
    {
        let site = Site::new();
        site.issuer(ISSUER, json!({"scopes_supported": listed}));
        let query = form(&begin(site.login(json!({"scopes": ["a"]}))).await.0);
        assert_eq!(query["scope"], "a offline_access");
        assert_eq!(query.get("prompt").map(String::as_str), prompt);
    }
}
