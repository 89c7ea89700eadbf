//! The team server. Every answer that these tests get is checked against its OpenAPI document.

mod access;
#[cfg(target_os = "linux")]
mod load;
mod mcp;
mod needs_node_python;
mod needs_postgres;
mod operating;
pub(crate) mod people;
mod routes;
pub(crate) mod server;
mod tenants;

use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::{Value, json};

use self::server::{Answer, Server};
use crate::support::User;

const PRIVATE: &str = "--allow-private-addresses";

fn admin(user: &User) -> String {
    user.token("root", &["--admin"])
}

/// An API that answers with the path that it was asked for.
fn api() -> HttpServer {
    HttpServer::start(|request| Reply::json(200, json!({ "path": request.path() })))
}

/// The tool `notes` at `url`, with the actions `get`, `put` and `wipe`.
fn notes(url: &str) -> Value {
    let action = |name: &str, method: &str| {
        let target = json!({ "method": method, "path": format!("/{name}") });
        json!({ "name": name, "description": format!("Does {name} on notes"), "target": target })
    };
    let actions = [action("get", "GET"), action("put", "POST"), action("wipe", "DELETE")];
    json!({ "id": "notes", "source": { "type": "api", "baseUrl": url }, "actions": actions })
}

/// The REST request that adds [`notes`] with `key` in the secret header `X-Key`.
fn guarded_notes(url: &str, key: &str) -> Value {
    let mut definition = notes(url);
    definition["source"]["secretHeaders"] = json!(["X-Key"]);
    json!({ "definition": definition, "credentials": { "headers": { "X-Key": key } } })
}

/// A user who has added `notes`, and the loadout `reader` that shows only `notes.get`.
fn reader_of(api: &HttpServer) -> User {
    let user = User::new();
    let reader = json!({ "toolIds": ["notes.get", "notes.wipe"], "exposure": { "notes.wipe": "hidden" } });
    user.apply(&json!({ "tools": [notes(&api.url(""))], "loadouts": { "reader": reader } }));
    user
}
