//! Each GraphQL action makes one change.

use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::{Value, json};

use super::project_with_old_capture;
use crate::support::User;

const SCHEMA: &str = "
    type Query { post(id: ID!): Post }
    type Post { id: ID!, title: String }
    type Mutation { post(id: ID!): PostOps, createPost(title: String!): Post, likePost: Liked }
    type Liked { like: Post }
    type PostOps { like: Boolean, delete: Boolean, rename(to: String!): Post }";

fn shop(user: &User) -> (HttpServer, Value) {
    let server = HttpServer::start(|_| Reply::json(200, r#"{"data":{}}"#));
    let source =
        json!({ "type": "graphql", "url": server.url("/"), "schema": user.write("shop.graphql", SCHEMA) });
    (server, source)
}

fn documents(server: &HttpServer) -> Vec<Value> {
    server.requests().iter().map(|request| request.json()["query"].clone()).collect()
}

#[test]
fn each_change_of_a_group_is_an_action_of_its_own() {
    let user = User::new();
    let (server, source) = shop(&user);
    user.apply(&json!({ "tools": [{ "id": "shop", "source": source }] }));
    let names = ["post", "post_like", "post_delete", "post_rename", "createPost", "likePost"];
    assert_eq!(user.listed(&[]), names.map(|name| format!("shop.{name}")));

    user.ok(&["call", "shop.post_like", "id=7"]);
    user.ok(&["call", "shop.post_rename", "id=7", "to=New"]);
    let like = "mutation post_like($id: ID!) { post(id: $id) { like } }";
    let rename =
        "mutation post_rename($id: ID!, $to: String!) { post(id: $id) { rename(to: $to) { id title } } }";
    let sent = documents(&server);
    assert!(
        sent[0].as_str().unwrap().ends_with(like) && sent[1].as_str().unwrap().ends_with(rename),
        "{sent:?}"
    );
}

#[test]
fn a_captured_action_that_makes_several_changes_is_held_until_a_refresh() {
    let user = User::new();
    let (server, source) = shop(&user);
    project_with_old_capture(&user, &source, |actions| {
        let old =
            |name, document| json!({ "name": name, "effect": "write", "target": { "document": document } });
        *actions = json!([
            old("post_mutation", "mutation post($id: ID!) { post(id: $id) { like delete } }"),
            old(
                "createPost",
                "mutation createPost($title: String!) { createPost(title: $title) { id title } }"
            ),
            old("likePost", "mutation likePost { likePost { like { id title } } }"),
        ]);
    });
    user.run(&["call", "old.post_mutation", "id=7"]).fails(3, "refresh old --accept");
    user.run(&["call", "old.likePost"]).fails(3, "is held");
    assert_eq!(documents(&server).len(), 0);
    user.ok(&["call", "old.createPost", "title=a"]);

    // In a project, `lock` accepts a source's changes.
    user.ok(&["lock"]);
    user.ok(&["call", "old.post_like", "id=7"]);
    user.ok(&["call", "old.likePost"]);
    assert!(documents(&server).iter().all(|document| !document.to_string().contains("delete")));
}
