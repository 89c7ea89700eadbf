//! Keeps web pages out. A browser lets any page send to loopback, under the page's own host name too.

use std::net::IpAddr;

use axum::{
    extract::Request,
    http::{HeaderMap, StatusCode, header, uri::Authority},
    middleware::Next,
    response::Response,
};

use super::{headers::single, reply::Refusal};

pub(super) async fn same_machine(request: Request, next: Next) -> Result<Response, Refusal> {
    check(request.headers()).map_err(|reason| Refusal::new(StatusCode::FORBIDDEN, reason))?;
    Ok(next.run(request).await)
}

fn check(headers: &HeaderMap) -> Result<(), &'static str> {
    let host = single(headers, header::HOST.as_str()).ok().flatten().filter(|host| is_loopback(host));
    let host =
        host.ok_or("the Host header is not a loopback address\nhint: connect to localhost or 127.0.0.1")?;
    let is_own =
        |origin: &str| origin.strip_prefix("http://").is_some_and(|rest| rest.eq_ignore_ascii_case(host));
    match single(headers, header::ORIGIN.as_str()) {
        Ok(origin) if origin.is_none_or(is_own) => Ok(()),
        _ => Err(
            "the Origin header is not this server's own\nhint: connect from a program, not from a web page",
        ),
    }
}

/// The port is not compared, since a tunnel changes it.
fn is_loopback(host: &str) -> bool {
    !host.contains('@')
        && host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host();
            name.eq_ignore_ascii_case("localhost")
                || name.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
        })
}
