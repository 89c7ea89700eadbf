//! The discovery documents (RFC 9728 and RFC 8414), from which a client that has only the URL learns how to sign in.

use axum::{
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::Response,
};
use kitbag_core::Result;
use serde_json::json;
use url::Url;

use super::{AUTHORIZE_PATH, App, Issuer, REGISTER_PATH, REVOKE_PATH, TOKEN_PATH, invalid};
use crate::http::{MCP_PATH, guard::is_loopback, headers::single};

pub(super) const RESOURCE_PATH: &str = "/.well-known/oauth-protected-resource/mcp";

/// The server's own origin with this authority, if it has one.
fn own_origin(app: &App, authority: &str) -> Option<String> {
    let is_it = |origin: &&String| {
        origin.split_once("://").is_some_and(|(_, own)| own.eq_ignore_ascii_case(authority))
    };
    let public = app.front.origins.iter().find(is_it).cloned();
    // Without a public URL, the server is on loopback, which has several names.
    let is_local = app.front.origins.is_empty()
        && is_loopback(authority)
        && authority.rsplit(':').next() == app.origin.rsplit(':').next();
    public.or_else(|| is_local.then(|| format!("{}://{authority}", app.front.scheme())))
}

/// The origin that the client used. A client checks that the resource in the metadata is the URL that it was given.
fn origin_asked_for(app: &App, headers: &HeaderMap) -> String {
    let mut hosts =
        ["x-forwarded-host", "host"].into_iter().filter_map(|name| single(headers, name).ok().flatten());
    hosts.find_map(|host| own_origin(app, host)).unwrap_or_else(|| app.origin.clone())
}

/// The `WWW-Authenticate` header for a request to `/mcp` without a valid token.
pub(in crate::http) fn challenge(app: &App, headers: &HeaderMap) -> Option<HeaderValue> {
    if !app.signs_people_in() {
        return None;
    }
    let error = if headers.contains_key(header::AUTHORIZATION) { r#"error="invalid_token", "# } else { "" };
    format!(r#"Bearer {error}resource_metadata="{}{RESOURCE_PATH}""#, origin_asked_for(app, headers))
        .parse()
        .ok()
}

pub(super) async fn resource(issuer: Issuer, headers: HeaderMap) -> Response {
    let document = json!({
        "resource": origin_asked_for(&issuer.0, &headers) + MCP_PATH,
        "resource_name": "Kitbag",
        "authorization_servers": [issuer.url("")],
        "bearer_methods_supported": ["header"],
    });
    issuer.answer(StatusCode::OK, Ok(document))
}

pub(super) async fn server(issuer: Issuer) -> Response {
    let document = json!({
        "issuer": issuer.url(""),
        "authorization_endpoint": issuer.url(AUTHORIZE_PATH),
        "token_endpoint": issuer.url(TOKEN_PATH),
        "registration_endpoint": issuer.url(REGISTER_PATH),
        "revocation_endpoint": issuer.url(REVOKE_PATH),
        "response_types_supported": ["code"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "authorization_response_iss_parameter_supported": true,
        "client_id_metadata_document_supported": issuer.parts().is_ok_and(|(_, terms)| terms.documents.is_some()),
    });
    issuer.answer(StatusCode::OK, Ok(document))
}

/// Refuses a `resource` that is not this server. Tokens are valid nowhere else, so a missing `resource` means this server.
pub(super) fn check_resource(app: &App, resource: Option<&str>) -> Result<()> {
    let is_own = |url: Url| {
        let origin = url.origin().ascii_serialization();
        origin.split_once("://").and_then(|(_, authority)| own_origin(app, authority)) == Some(origin.clone())
            && ["", MCP_PATH].contains(&url.path().trim_end_matches('/'))
            && url.fragment().is_none()
    };
    match resource.is_none_or(|text| text.parse().is_ok_and(is_own)) {
        true => Ok(()),
        false => Err(invalid(
            "the client asks for a token for another server",
            format!("give it the URL {}{MCP_PATH}", app.origin),
        )),
    }
}
