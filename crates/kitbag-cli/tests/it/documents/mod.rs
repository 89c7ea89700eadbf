//! The requests that tools send when they are imported from OpenAPI documents and GraphQL schemas.

mod edits;
mod graphql;
#[cfg(unix)]
mod needs_gitea;
mod paths;
mod queries;
mod servers;
mod signing_in;

use serde_json::{Value, json};

use crate::support::{Ran, User};

fn document(url: &str, paths: Value) -> Value {
    json!({ "openapi": "3.2.0", "info": { "title": "T", "version": "1" }, "servers": [{ "url": url }], "paths": paths })
}

/// Adds the tool `t` from `document`.
#[track_caller]
fn add(user: &User, document: &Value, flags: &[&str]) -> Ran {
    let file = user.write("api.json", document.to_string());
    let added = user.run(&[&["add", "t", "--openapi", &file], flags].concat());
    assert_eq!(added.status, 0, "{added:#?}");
    added
}

fn call(user: &User, action: &str, input: &Value) -> Ran {
    user.run(&["call", action, "--input", &input.to_string()])
}

/// Calls through a loadout that pins `owner` for the whole of `t`.
fn call_pinned(user: &User, action: &str, input: &Value) -> Ran {
    user.apply(&json!({ "loadouts": { "l": { "toolIds": ["t"], "pin": { "t": { "owner": "acme" } } } } }));
    user.run(&["call", action, "--input", &input.to_string(), "--loadout", "l"])
}
