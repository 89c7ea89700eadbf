//! What real HTTP services do beside answering plainly: redirects, compression, headers, sessions and HTTP/2.

mod answers;
mod compression;
mod needs_node;
mod redirects;
mod sessions;

use serde_json::{Value, json};

use crate::support::User;

const KEY: &str = "header-marker-0123";
const QUERY_KEY: &str = "query/marker+0123";

fn user() -> User {
    User::new().with_env("THE_KEY", Some(KEY)).with_env("THE_QUERY_KEY", Some(QUERY_KEY))
}

/// The keys of a source with a secret header, a secret query parameter and a header that is not marked as secret.
fn credentials() -> Value {
    json!({
        "headers": { "X-Plain": "plain-marker", "Cookie": "own=cookie-marker" },
        "secretHeaders": ["X-Key"],
        "secretQuery": ["key"],
        "secretFrom": { "X-Key": "THE_KEY", "key": "THE_QUERY_KEY" },
    })
}

/// The tool `api`, whose actions `get`, `head`, `post`, `put` and `delete` go to `/{at}`.
fn api(url: &str) -> Value {
    let mut source = credentials();
    (source["type"], source["baseUrl"]) = ("api".into(), url.into());
    let actions = ["get", "head", "post", "put", "delete"].map(|method| {
        let schema = json!({ "type": "object", "properties": { "at": { "type": "string" }, "text": {} } });
        json!({ "name": method, "inputSchema": schema, "target": { "method": method, "path": "/{at}" } })
    });
    json!({ "id": "api", "source": source, "actions": actions })
}

fn user_of(url: &str) -> User {
    let user = user();
    user.apply(&json!({ "tools": [api(url)] }));
    user
}
