//! The client against servers on loopback, and its pure parts.

#![allow(clippy::unwrap_used)]

mod policy;
mod proxy;
mod requests;
mod sse;

use kitbag_net::{Request, parse_url};

fn get(url: &str) -> Request {
    Request::get(parse_url(url).unwrap())
}
