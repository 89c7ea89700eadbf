//! The built binary, used as people and their agents use it.

#![allow(clippy::unwrap_used)]
#![allow(clippy::disallowed_methods, reason = "these tests start the product")]

mod apis;
mod apis_real;
mod calls;
mod catalog;
mod conformance;
mod errors;
mod files;
mod logins;
mod needs_node_python;
#[cfg(unix)]
mod processes;
mod secrets;
mod serving;
mod serving_http;
mod support;
