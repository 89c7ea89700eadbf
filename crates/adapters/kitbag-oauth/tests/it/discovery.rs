//! Finding the resource and the issuer.

use kitbag_core::{Challenge, ErrorCode};
use kitbag_ports::Authorizer;
use kitbag_testkit::http::Reply;
use serde_json::json;

use crate::{
    CALLBACK, authorizer, begin, form, login_to,
    site::{ISSUER, RESOURCE, Site, log_in},
};

const ROOT_RESOURCE: &str = "/.well-known/oauth-protected-resource";

#[tokio::test]
async fn the_metadata_that_a_challenge_names_comes_first() {
    let site = Site::new();
    site.resource("/custom.json", json!({}));
    let mut request = site.login(json!({}));
    request.challenge =
        Challenge::parse(&format!("Bearer resource_metadata=\"{}\"", site.url("/custom.json")));
    begin(request).await;
    assert_eq!(site.paths(), ["/custom.json", ISSUER, "/register"]);
}

#[tokio::test]
async fn a_bare_origin_is_sent_as_advertised_in_every_request() {
    let site = Site::new();
    site.remove(RESOURCE);
    site.resource(ROOT_RESOURCE, json!({"resource": site.url("")}));
    assert_eq!(form(&begin(site.login(json!({}))).await.0)["resource"], site.url(""));
    authorizer().refresh(&log_in(site.login(json!({}))).await.unwrap()).await.unwrap();
    let sent: Vec<_> =
        site.requests_to("/token").iter().map(|it| form(&it.text())["resource"].clone()).collect();
    assert_eq!(sent, [site.url(""), site.url("")]);
}

#[tokio::test]
async fn a_resource_that_does_not_cover_the_tool_is_refused() {
    let other = Site::new();
    for path in ["/mc", "/mcp/deeper", "/mcp#part", ""] {
        let site = Site::new();
        let resource = if path.is_empty() { other.url("/mcp") } else { site.url(path) };
        site.resource(RESOURCE, json!({"resource": resource}));
        let error = authorizer().begin(site.login(json!({}))).await.unwrap_err();
        assert!(error.message().contains("does not cover"), "{error}");
        assert_eq!(site.paths(), [RESOURCE]);
    }
}

#[tokio::test]
async fn an_issuer_on_another_origin_is_found_at_each_well_known_place() {
    let places = [
        "/.well-known/oauth-authorization-server/tenant",
        "/.well-known/openid-configuration/tenant",
        "/tenant/.well-known/openid-configuration",
        ISSUER,
        "/.well-known/openid-configuration",
    ];
    for (index, place) in places.iter().enumerate() {
        let (tool, issuer) = (Site::new(), Site::new());
        tool.resource(RESOURCE, json!({"authorization_servers": [issuer.url("/tenant")]}));
        issuer.remove(ISSUER);
        issuer.issuer(place, json!({"issuer": issuer.url("/tenant")}));
        assert!(begin(tool.login(json!({}))).await.0.starts_with(&issuer.url("/authorize?")));
        assert_eq!(issuer.paths(), [&places[..=index], &["/register"]].concat());
    }
}

#[tokio::test]
async fn the_root_issuer_stands_in_for_a_path_unless_the_user_named_the_path() {
    let site = Site::new();
    site.resource(RESOURCE, json!({"authorization_servers": [site.url("/oauth")]}));
    log_in(site.login(json!({}))).await.unwrap();
    let error = authorizer().begin(site.login(json!({"issuer": site.url("/oauth")}))).await.unwrap_err();
    assert!(error.message().contains("it is of the issuer"), "{error}");
}

#[tokio::test]
async fn metadata_of_another_issuer_is_not_used() {
    let site = Site::new();
    site.issuer(ISSUER, json!({"issuer": site.url("/other")}));
    let error = authorizer().begin(site.login(json!({}))).await.unwrap_err();
    assert!(error.message().contains("it is of the issuer"), "{error}");
    assert!(site.requests_to("/register").is_empty());
}

#[tokio::test]
async fn a_failure_lists_the_urls_that_were_tried() {
    let site = Site::new();
    [RESOURCE, ISSUER, "/register"].into_iter().for_each(|path| site.remove(path));
    let error = authorizer().begin(site.login(json!({}))).await.unwrap_err();
    for path in [RESOURCE, ROOT_RESOURCE, ISSUER, "/.well-known/openid-configuration"] {
        assert!(error.message().contains(&format!("{} (status 404)", site.url(path))), "{error}");
    }
}

#[tokio::test]
async fn a_server_without_resource_metadata_is_its_own_issuer() {
    let site = Site::new();
    site.remove(RESOURCE);
    site.issuer(ISSUER, json!({"authorization_endpoint": site.url("/described")}));
    assert!(begin(site.login(json!({}))).await.0.starts_with(&site.url("/described?")));
    site.remove(ISSUER);
    assert!(begin(site.login(json!({}))).await.0.starts_with(&site.url("/authorize?")));
    log_in(site.login(json!({}))).await.unwrap();
}

#[tokio::test]
async fn endpoints_are_not_guessed_while_the_metadata_is_down() {
    let site = Site::new();
    site.remove(ISSUER);
    site.route(RESOURCE, |_| Reply::status(503));
    let error = authorizer().begin(site.login(json!({}))).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::HttpStatus);
    assert!(site.requests_to("/register").is_empty());
}

#[tokio::test]
async fn explicit_endpoints_need_no_discovery_and_send_only_a_resource_that_is_set() {
    let site = Site::new();
    let page = site.url("/authorize?access_type=offline&state=theirs");
    let mut settings = json!({"clientId": "mine", "authorizationUrl": page, "tokenUrl": site.url("/token")});
    log_in(site.login(settings.clone())).await.unwrap();
    assert_eq!(site.paths(), ["/token"]);
    assert!(!form(&site.last("/token").text()).contains_key("resource"));
    settings["resource"] = json!("urn:api");
    let (page, _) = begin(site.login(settings)).await;
    assert_eq!((&*form(&page)["resource"], &*form(&page)["access_type"]), ("urn:api", "offline"));
    assert!(!page.contains("theirs"));
}

#[tokio::test]
async fn an_issuer_that_lists_methods_without_s256_is_refused() {
    for methods in [json!([]), json!(["plain"])] {
        let site = Site::new();
        site.issuer(ISSUER, json!({"code_challenge_methods_supported": methods}));
        let error = authorizer().begin(site.login(json!({}))).await.unwrap_err();
        assert!(error.message().contains("S256"), "{error}");
        assert!(site.requests_to("/register").is_empty());
    }
}

#[tokio::test]
async fn endpoints_that_are_not_confidential_are_refused() {
    // `begin` connects to neither URL, even if it wrongly accepts them.
    for (key, url) in
        [("token_endpoint", "http://plain.invalid/token"), ("authorization_endpoint", "file:///page")]
    {
        let site = Site::new();
        site.issuer(ISSUER, json!({key: url}));
        let error = authorizer().begin(site.login(json!({}))).await.unwrap_err();
        assert!(error.message().contains("neither HTTPS nor on loopback"), "{error}");
    }
}

#[tokio::test]
async fn nothing_of_the_tools_own_reaches_an_issuer() {
    let site = Site::new();
    let mut request = login_to(&site.url("/mcp/{secret:MARKER}/x?key=MARKER"), json!({}));
    request.endpoint.headers.insert("x-key".to_owned(), "MARKER".to_owned());
    log_in(request).await.unwrap();
    assert!(site.server.requests().iter().all(|it| !format!("{it:?}{}", it.text()).contains("MARKER")));
}

#[tokio::test]
async fn iss_is_required_if_promised_and_compared_if_present() {
    for (is_promised, iss) in [(true, ""), (false, "&iss=urn:other"), (false, "&state=twice")] {
        let site = Site::new();
        site.issuer(ISSUER, json!({"authorization_response_iss_parameter_supported": is_promised}));
        let (page, pending) = begin(site.login(json!({}))).await;
        let url = format!("{CALLBACK}?code=c&state={}{iss}", form(&page)["state"]);
        let error = authorizer().finish(&pending, &url.into()).await.unwrap_err();
        assert_eq!(error.code(), ErrorCode::InvalidInput);
        assert!(site.requests_to("/token").is_empty());
    }
}

#[tokio::test]
async fn a_login_is_offered_by_either_document_and_asking_registers_nothing() {
    let site = Site::new();
    let endpoint = site.login(json!({})).endpoint;
    for path in [RESOURCE, ISSUER] {
        assert!(authorizer().is_offered(&endpoint, None).await);
        site.remove(path);
    }
    assert!(!authorizer().is_offered(&endpoint, None).await);
    assert!(site.requests_to("/register").is_empty());
}

#[tokio::test]
async fn a_host_cannot_claim_a_tenant_with_endpoints_elsewhere() {
    let (site, other) = (Site::new(), Site::new());
    site.remove(ISSUER);
    site.resource(RESOURCE, json!({"authorization_servers": [site.url("/mine")]}));
    let claim = json!({"issuer": site.url("/yours"), "token_endpoint": other.url("/token")});
    site.issuer("/mine/.well-known/openid-configuration", claim);
    let error = authorizer().begin(site.login(json!({}))).await.unwrap_err();
    assert!(error.message().contains("it is of the issuer"), "{error}");
}

#[tokio::test]
async fn the_iss_of_an_issuer_of_many_tenants_names_one_of_them() {
    for (iss, is_taken) in [("/9188-040d/v2.0", true), ("/a/b/v2.0", false), ("/9188-040d/v1.0", false)] {
        let site = Site::new();
        site.resource(RESOURCE, json!({"authorization_servers": [site.url("/common/v2.0")]}));
        let metadata = json!({"issuer": site.url("/{tenantid}/v2.0"), "cloud_instance_name": "example"});
        site.issuer("/common/v2.0/.well-known/openid-configuration", metadata);
        let (page, pending) = begin(site.login(json!({}))).await;
        assert!(!form(&page).contains_key("resource"));
        let url = format!("{CALLBACK}?code=c&state={}&iss={}", form(&page)["state"], site.url(iss));
        assert_eq!(authorizer().finish(&pending, &url.into()).await.is_ok(), is_taken, "{iss}");
    }
}
