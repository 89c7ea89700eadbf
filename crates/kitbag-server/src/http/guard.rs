//! Checks `Host` and `Origin`, to keep other sites' pages out. A browser lets any page send requests to loopback, and through
//! DNS rebinding even under the page's own host name.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use kitbag_core::{Error, ErrorCode};

use super::{
    App, Front, MCP_PATH,
    headers::single,
    problem::{self, Problem},
    reply::Refusal,
};

pub(super) async fn own_site(app: State<Arc<App>>, request: Request, next: Next) -> Response {
    match check(&app.front, request.headers()) {
        Ok(()) => {
            let response = next.run(request).await;
            problem::log_withheld(&app, &response);
            response
        }
        Err((reason, hint)) if request.uri().path() == MCP_PATH => {
            Refusal::new(StatusCode::FORBIDDEN, format!("{reason}\nhint: {hint}")).into_response()
        }
        Err((reason, hint)) => {
            Problem::from(Error::new(ErrorCode::Forbidden, reason).with_hint(hint)).into_response()
        }
    }
}

fn check(front: &Front, headers: &HeaderMap) -> Result<(), (&'static str, &'static str)> {
    let value = |name: &str| single(headers, name).ok().flatten();
    let is_at = |origin: &str, scheme: &str, host: &str| {
        origin.split_once("://").is_some_and(|(its, rest)| its == scheme && rest.eq_ignore_ascii_case(host))
    };
    let is_public =
        |host: &str| front.origins.iter().any(|it| is_at(it, "https", host) || is_at(it, "http", host));
    // Any host is accepted behind a proxy, which may know the server by any name, and over TLS without a public URL, where the
    // certificate already limits the names.
    let takes_any = front.is_proxied || (front.tls.is_some() && front.origins.is_empty());
    let host = value(header::HOST.as_str()).filter(|host| takes_any || is_loopback(host) || is_public(host));
    let host = host.ok_or(match front.origins.is_empty() {
        true => ("the Host header is not a loopback address", "connect to localhost or 127.0.0.1"),
        false => ("the Host header is not this server's own", "connect to its public URL"),
    })?;
    let is_forwarded = |origin: &str| {
        let first = value("x-forwarded-host").and_then(|hosts| hosts.split(',').next());
        is_at(origin, "https", host) || first.is_some_and(|host| is_at(origin, "https", host.trim()))
    };
    let is_own = |origin: &str| match front.is_proxied {
        _ if front.origins.iter().any(|own| own.eq_ignore_ascii_case(origin)) => true,
        true if is_loopback(host) && is_at(origin, front.scheme(), host) => true,
        true => front.origins.is_empty() && is_forwarded(origin),
        false => is_at(origin, front.scheme(), host),
    };
    match single(headers, header::ORIGIN.as_str()) {
        Ok(origin) if origin.is_none_or(is_own) => Ok(()),
        _ => {
            Err(("the Origin header is not this server's own", "connect from a program, not from a web page"))
        }
    }
}

/// Whether a host, with or without a port, is on loopback. The port is ignored, since a tunnel changes it.
pub(super) fn is_loopback(host: &str) -> bool {
    !host.contains('@')
        && host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host();
            name.eq_ignore_ascii_case("localhost")
                || name.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
        })
}
