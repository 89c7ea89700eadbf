//! A network address that Kitbag calls.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{OAuth, SecretName, secret::placeholders_in};
use crate::{Error, Result, id::checked_text};

checked_text! {
    /// An `http` or `https` URL without a user name. `{secret:NAME}` may stand in its path.
    HttpUrl, check_url
}

/// The scheme, the authority, and all that follows the authority.
fn split(url: &str) -> Option<(&str, &str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    Some((scheme, authority, rest))
}

/// The host and, if there is one, the port. The colons within an IPv6 address's brackets start no port.
fn split_port(authority: &str) -> (&str, Option<&str>) {
    match authority.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
        _ => (authority, None),
    }
}

// No error quotes the URL, since a rejected URL may hold a password.
fn check_url(url: &str) -> Result<()> {
    let is_http = |scheme: &str| ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known));
    let Some((_, authority, rest)) = split(url).filter(|(scheme, ..)| is_http(scheme)) else {
        return Err(Error::definition(
            "the URL does not start with `http://` or `https://`",
            "write the whole URL",
        ));
    };
    if authority.contains('@') {
        let hint = "take it out, and list `Authorization` in `secretHeaders`";
        return Err(Error::definition("the URL holds a user name or a password", hint));
    }
    // URL parsers disagree about other characters in a host. That matters here, since secrets are bound to the host.
    let is_plain = |c: char| c.is_alphanumeric() || ".-_:[]".contains(c);
    let (_, port) = split_port(authority);
    if authority.is_empty()
        || authority.starts_with(':')
        || !authority.chars().all(is_plain)
        || port.is_some_and(|port| port.parse::<u16>().is_err())
    {
        return Err(Error::definition("the URL has no valid host", "write it as `https://host[:port]/path`"));
    }
    if rest.contains(|c: char| c.is_control() || c == '\\') {
        return Err(Error::definition(
            "the URL holds a backslash or a control character",
            "percent-encode it",
        ));
    }
    if rest.split_once(['?', '#']).is_some_and(|(_, query)| query.contains("{secret:")) {
        let hint = "list the parameter's name in `secretQuery`";
        return Err(Error::definition("`{secret:NAME}` may stand only in a URL's path", hint));
    }
    placeholders_in(rest).map(drop)
}

impl HttpUrl {
    /// Whether traffic to this URL is safe from eavesdropping, because it uses HTTPS or stays on loopback.
    pub fn is_confidential(&self) -> bool {
        let (scheme, authority, _) = split(&self.0).unwrap_or_default();
        let (host, _) = split_port(authority);
        let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
        scheme.eq_ignore_ascii_case("https")
            || host.eq_ignore_ascii_case("localhost")
            || address.is_ok_and(|ip| ip.is_loopback())
    }

    /// The scheme, host and port, in lower case and without a default port.
    pub fn origin(&self) -> String {
        let (scheme, authority, _) = split(&self.0).unwrap_or_default();
        let origin = format!("{scheme}://{authority}").to_lowercase();
        let default_port = if origin.starts_with("https") { ":443" } else { ":80" };
        origin.strip_suffix(default_port).unwrap_or(&origin).to_owned()
    }
}

/// How the value that the user gives for the secret header `Authorization` becomes the header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum AuthScheme {
    /// A bare token gets `Bearer ` in front.
    Bearer,
    /// `user:password` is encoded, and gets `Basic ` in front.
    Basic,
    /// A bare token gets `Token ` in front.
    Token,
}

/// A URL, with what every request to it carries.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Endpoint {
    /// The URL.
    pub url: HttpUrl,
    /// Headers whose values are not secret.
    pub headers: BTreeMap<String, String>,
    /// Headers whose values are secrets.
    pub secret_headers: Vec<SecretName>,
    /// Query parameters whose values are secrets.
    pub secret_query: Vec<SecretName>,
    /// How to log in. An MCP server that describes its own login needs none of this.
    pub oauth: Option<OAuth>,
    /// How the value of the secret header `Authorization` is formatted. Without it, the value is sent as it was given.
    pub auth_scheme: Option<AuthScheme>,
    /// Whether the secret headers and query parameters are optional. If so, the tool connects without them, and its
    /// requests leave them out.
    pub auth_optional: bool,
    /// Whether calls carry headers that name their session, run and agent.
    pub origin_headers: bool,
    /// Whether loopback and private addresses are refused, for the tool's calls, its documents and its login alike.
    pub public_only: bool,
}

impl Endpoint {
    /// An endpoint at `url`, without headers, secrets or a login.
    pub fn new(url: HttpUrl) -> Self {
        Self {
            url,
            headers: BTreeMap::new(),
            secret_headers: Vec::new(),
            secret_query: Vec::new(),
            oauth: None,
            auth_scheme: None,
            auth_optional: false,
            origin_headers: false,
            public_only: false,
        }
    }

    /// Whether the user supplies the `Authorization` header, which a login would otherwise fill.
    pub fn has_own_authorization(&self) -> bool {
        let secret = self.secret_headers.iter().map(SecretName::as_str);
        self.headers
            .keys()
            .map(String::as_str)
            .chain(secret)
            .any(|name| name.eq_ignore_ascii_case("authorization"))
    }

    pub(super) fn check(&self) -> Result<()> {
        if let Some(oauth) = &self.oauth {
            oauth.check().map_err(|error| error.under("oauth"))?;
            if self.has_own_authorization() {
                let message = "`oauth` and an `Authorization` header are both given";
                return Err(Error::definition(message, "keep one of the two").under("oauth"));
            }
        }
        for (name, value) in &self.headers {
            check_header(name, value).map_err(|error| error.under(name.as_str()).under("headers"))?;
            if self.secret_headers.iter().any(|secret| secret.as_str().eq_ignore_ascii_case(name)) {
                let message = format!("`{name}` is in both `headers` and `secretHeaders`");
                return Err(Error::definition(message, "take it out of `headers`").under("headers"));
            }
        }
        for (index, name) in self.secret_headers.iter().enumerate() {
            check_header(name.as_str(), "").map_err(|error| error.under(index).under("secretHeaders"))?;
            if self.secret_query.contains(name) {
                let message = format!("`{name}` is in both `secretHeaders` and `secretQuery`");
                return Err(
                    Error::definition(message, "keep the one that the service reads").under("secretQuery")
                );
            }
        }
        Ok(())
    }
}

pub(super) fn check_header(name: &str, value: &str) -> Result<()> {
    let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    if name.is_empty() || !name.chars().all(is_token) {
        let message = format!("`{}` is not a valid header name", name.escape_debug());
        return Err(Error::definition(message, "use letters, digits and `-`"));
    }
    if ["host", "content-length", "transfer-encoding", "connection"].contains(&name.to_lowercase().as_str()) {
        return Err(Error::definition(format!("the header `{name}` is set by Kitbag"), "remove it"));
    }
    if value.contains(|c: char| c.is_control() && c != '\t') {
        return Err(Error::definition(
            format!("the header `{name}` holds a control character"),
            "put it on one line",
        ));
    }
    if value.contains("{secret:") {
        let hint = format!("list `{name}` in `secretHeaders`");
        return Err(Error::definition("`{secret:NAME}` cannot stand in a header", hint));
    }
    Ok(())
}
