//! GraphQL: introspection of old servers, file uploads, and mutations whose responses have errors.

use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::{Value, json};

use super::{call, call_pinned};
use crate::support::{User, service::last_request};

const SCHEMA: &str = "
    scalar Upload
    type Query { post: Post }
    type Post { id: ID!, secret: String, author: Author! }
    type Author { email: String! }
    input Folder { owner: String, name: String, files: [Upload!], folders: [Folder!] }
    type PostOps { like: Boolean, rename(to: String!): Post }
    type Mutation { createPost(reply: String): Post, post(reply: String): PostOps, store(folder: Folder!, owner: String): Int }";

/// The tool `t`, whose endpoint answers with the status and the response that a call gives as `reply`.
fn endpoint() -> (User, HttpServer) {
    let server = HttpServer::start(|request| match request.json()["variables"]["reply"].as_str() {
        Some(reply) => Reply::json(reply[..3].parse().unwrap(), &reply[3..]),
        None => Reply::json(200, r#"{"data":{}}"#),
    });
    let user = User::new();
    user.ok(&["add", "t", "--graphql", &server.url("/"), "--schema", &user.write("schema.graphql", SCHEMA)]);
    (user, server)
}

#[test]
fn a_server_that_knows_no_deprecated_inputs_is_asked_again_without_them() {
    for status in [200, 400] {
        let server = HttpServer::start(move |request| {
            if request.text().contains("inputFields(includeDeprecated") {
                return Reply::json(
                    status,
                    r#"{"errors":[{"message":"Unknown argument includeDeprecated"}]}"#,
                );
            }
            let fields = json!([{ "name": "a", "type": { "kind": "SCALAR", "name": "Int" } }]);
            let types = json!([{ "kind": "OBJECT", "name": "Query", "fields": fields }]);
            Reply::json(
                200,
                json!({ "data": { "__schema": { "queryType": { "name": "Query" }, "types": types } } }),
            )
        });
        let user = User::new();
        user.ok(&["add", "t", "--graphql", &server.url("/")]);
        assert_eq!((user.listed(&[]), server.requests().len()), (vec!["t.a".to_owned()], 2));
    }
}

#[test]
fn files_at_any_depth_become_parts_and_other_strings_do_not() {
    let (user, server) = endpoint();
    let file = "data:image/png;name=a.png;base64,aGk=";
    let folder = json!({ "name": file, "folders": [{}, { "folders": [{ "files": [file, "text"] }] }] });
    call(&user, "t.store", &json!({ "folder": folder })).ok();

    let sent = last_request(&server);
    let boundary =
        sent.header("content-type").unwrap().strip_prefix("multipart/form-data; boundary=").unwrap();
    let body = sent.text();
    let parts: Vec<_> =
        body.split(&format!("\r\n--{boundary}")).filter_map(|it| it.split_once("\r\n\r\n")).collect();
    let json = |n: usize| serde_json::from_str::<Value>(parts[n].1).unwrap();
    assert!(parts[0].0.ends_with("name=\"operations\"") && parts[1].0.ends_with("name=\"map\""), "{parts:?}");
    let emptied = json!({ "name": file, "folders": [{}, { "folders": [{ "files": [null, null] }] }] });
    assert_eq!(json(0)["variables"]["folder"], emptied);
    let path = "variables.folder.folders.1.folders.0.files";
    assert_eq!(json(1), json!({ "0": [format!("{path}.0")], "1": [format!("{path}.1")] }));
    assert!(parts[2].0.contains("name=\"0\"; filename=\"a.png\"\r\nContent-Type: image/png"), "{parts:?}");
    assert_eq!((parts[2].1, parts[3].1, parts.len()), ("hi", "text", 4));
    assert_eq!(sent.header("apollo-require-preflight"), Some("true"));

    call(&user, "t.store", &json!({ "folder": { "name": file } })).ok();
    assert_eq!(last_request(&server).json()["variables"]["folder"]["name"], file);
    call_pinned(&user, "t.store", &json!({ "folder": { "owner": "other", "files": [file] } }))
        .fails(2, "fixed by the loadout");
}

#[test]
fn a_mutation_is_said_to_have_run_if_only_its_selection_failed() {
    let (user, server) = endpoint();
    let at = |path: Value| json!([{ "message": "forbidden", "path": path }]);
    let (ran, unknown, refused) = (Some("The mutation ran"), Some("may have run"), None);
    let cases = [
        (
            "t.createPost",
            200,
            json!({ "data": { "createPost": { "id": 1 } }, "errors": at(json!(["createPost", "secret"])) }),
            ran,
        ),
        (
            "t.createPost",
            200,
            json!({ "data": { "createPost": { "id": 1 } }, "errors": [{ "message": "no" }] }),
            ran,
        ),
        (
            "t.createPost",
            200,
            json!({ "data": { "createPost": null }, "errors": at(json!(["createPost", "author", "email"])) }),
            ran,
        ),
        ("t.createPost", 200, json!({ "data": null, "errors": at(json!(["createPost", "author"])) }), ran),
        (
            "t.createPost",
            200,
            json!({ "data": { "createPost": null }, "errors": at(json!(["createPost"])) }),
            unknown,
        ),
        ("t.createPost", 200, json!({ "data": null, "errors": [{ "message": "no" }] }), unknown),
        ("t.createPost", 200, json!({ "errors": at(json!(["createPost", "secret"])) }), refused),
        (
            "t.post_like",
            200,
            json!({ "data": { "post": { "like": null } }, "errors": at(json!(["post", "like"])) }),
            unknown,
        ),
        (
            "t.createPost",
            403,
            json!({ "data": { "createPost": { "id": 1 } }, "errors": at(json!(["createPost", "secret"])) }),
            ran,
        ),
        ("t.createPost", 401, json!({ "data": null, "errors": at(json!(["createPost", "author"])) }), ran),
    ];
    for (action, status, response, note) in &cases {
        let input = json!({ "reply": format!("{status}{response}") }).to_string();
        let called = user.run(&["--json", "call", action, "--input", &input]);
        let result: Value = serde_json::from_str(&called.stdout).unwrap();
        assert_eq!(
            (called.status == 0, result["isError"] == false),
            (*note == ran, *note == ran),
            "{called:#?}"
        );
        assert_eq!(result["structuredContent"]["errors"], response["errors"]);
        match note {
            Some(note) => {
                let copies = [&result["structuredContent"]["_kitbagNote"], &result["content"][0]["text"]];
                assert!(copies.iter().all(|copy| copy.to_string().contains(note)), "{result}");
            }
            None => assert!(!called.stdout.contains("mutation"), "{result}"),
        }
    }
    assert_eq!(server.requests().len(), cases.len());

    let expired = json!({ "data": { "createPost": null }, "errors": at(json!(["createPost"])) });
    call(&user, "t.createPost", &json!({ "reply": format!("401{expired}") })).fails(1, "wants credentials");
}
