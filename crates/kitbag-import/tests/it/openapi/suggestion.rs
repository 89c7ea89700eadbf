//! The base URL and the ways to sign in that a document suggests.

use kitbag_core::{AuthScheme, Limits};
use kitbag_import::openapi::{OpenApi, SignIn};
use serde_json::json;

use super::read;

#[test]
fn the_base_url_comes_from_the_servers_and_the_location() {
    let url = "http://localhost:81/docs/api.json";
    for (location, text, base_url, base_path) in [
        (
            "a.yaml",
            "openapi: 3.0.0\nservers: [{url: 'https://{r}.example/v1/', variables: {r: {default: eu}}}]",
            Some("https://eu.example/v1"),
            "/v1",
        ),
        ("a.yaml", "openapi: 3.0.0\nservers: [{url: 'https://{tenant}.example/v1'}]", None, "/v1"),
        ("a.yaml", "openapi: 3.0.0\nservers: [{url: /v1}]", None, "/v1"),
        (url, "openapi: 3.0.0", Some("http://localhost:81"), ""),
        (url, "swagger: '2.0'\nbasePath: /v2", Some("http://localhost:81/v2"), "/v2"),
        ("a.yaml", "swagger: '2.0'\nhost: a.example\nschemes: [http, https]", Some("https://a.example"), ""),
    ] {
        let found = OpenApi::read(location, text.as_bytes(), &Limits::default()).unwrap().suggestion();
        assert_eq!(
            (found.base_url.as_ref().map(|url| url.as_str()), &*found.base_path),
            (base_url, base_path)
        );
    }
}

fn secured_by(security: &str) -> SignIn {
    let suggestion = read(&format!(
        "openapi: 3.0.0\npaths: {{/a: {{get: {{}}}}}}\nsecurity: {security}\ncomponents: {{securitySchemes: {{
          key: {{type: apiKey, in: query, name: key}}, basic: {{type: http, scheme: Basic}},
          login: {{type: oauth2, flows: {{clientCredentials: {{tokenUrl: 'https://a.example/t', scopes: {{r: r, w: w}}}}}}}}}}}}"
    ))
    .suggestion();
    suggestion.sign_ins.into_iter().find(|way| way.operations > 0).unwrap_or_default()
}

#[test]
fn only_one_alternative_of_the_schemes_in_use_is_asked_for() {
    let either = secured_by("[{login: []}, {key: []}]");
    assert_eq!(json!([either.secret_query, either.secret_headers, either.oauth]), json!([["key"], [], null]));
    let both = secured_by("[{key: [], basic: []}]");
    assert_eq!(json!([both.secret_query, both.secret_headers]), json!([["key"], ["Authorization"]]));
    assert_eq!(both.auth_scheme, Some(AuthScheme::Basic));
    let none = secured_by("[]");
    assert_eq!(json!([none.secret_query, none.secret_headers, none.oauth]), json!([[], [], null]));
}

#[test]
fn a_login_asks_for_the_scopes_in_use() {
    assert_eq!(
        json!(secured_by("[{login: [r]}]").oauth),
        json!({"grant": "client_credentials", "scopes": ["r"], "tokenUrl": "https://a.example/t"})
    );
}
