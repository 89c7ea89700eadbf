//! The authorizer against a real issuer, and against scripted ones for the faults.

#![allow(clippy::unwrap_used)]

mod clients;
mod contract;
mod discovery;
mod needs_node;
mod openid;
mod site;
mod tokens;

use std::collections::BTreeMap;

use kitbag_core::Endpoint;
use kitbag_net::Net;
use kitbag_oauth::OAuthAuthorizer;
use kitbag_ports::{Authorizer, LoginRequest, LoginStart, SecretString};
use serde_json::Value;

const CALLBACK: &str = "http://127.0.0.1:8765/callback";

fn authorizer() -> OAuthAuthorizer {
    OAuthAuthorizer::new(Net::default())
}

fn login_to(url: &str, settings: Value) -> LoginRequest {
    let mut request = LoginRequest::new(Endpoint::new(url.parse().unwrap()));
    request.endpoint.oauth = Some(serde_json::from_value(settings).unwrap());
    request.redirect_uri = Some(CALLBACK.to_owned());
    request
}

async fn begin(request: LoginRequest) -> (String, SecretString) {
    match authorizer().begin(request).await.unwrap() {
        LoginStart::Browser { url, pending } => (url, pending),
        _ => panic!("the login has no page"),
    }
}

/// The members of a form, or of a URL's query.
fn form(text: &str) -> BTreeMap<String, String> {
    let query = text.split_once('?').map_or(text, |(_, query)| query);
    url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}
