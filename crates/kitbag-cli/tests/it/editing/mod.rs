//! Editing in place: each command changes what it names, and nothing else.

mod loadouts;
mod renaming;
mod setting;

use kitbag_testkit::http::HttpServer;
use serde_json::Value;

use crate::support::{Ran, User, service::mcp_reply};

/// A user whose MCP server `notes` has the secret `hunter2`, as revision 1.
fn with_notes() -> (User, HttpServer) {
    let (user, server) = (User::new(), HttpServer::start(mcp_reply));
    user.feed(&["add", "notes", &server.url("/mcp"), "--secret-header", "X-Key"], "hunter2").ok();
    (user, server)
}

/// The secret that `server` gets with a call of `tool`.
#[track_caller]
fn key_sent(user: &User, tool: &str, server: &HttpServer) -> String {
    user.ok(&["call", &format!("{tool}.echo")]);
    let call = server.requests().into_iter().rfind(|request| request.json()["method"] == "tools/call");
    call.unwrap().header("x-key").unwrap().to_owned()
}

/// Runs a command whose arguments have no spaces.
fn run(user: &User, line: &str) -> Ran {
    user.run(&line.split(' ').collect::<Vec<_>>())
}

#[track_caller]
fn exported(user: &User) -> Value {
    serde_json::from_str(&user.ok(&["export", "--format", "json"])).unwrap()
}
