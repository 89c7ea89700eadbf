//! What an answer says in its headers reaches the model, and so does a body that is not the JSON it claims to be.

use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::json;

use super::{api, user, user_of};
use crate::support::Agent;

#[test]
fn declared_headers_come_first_in_each_copy_and_stdout_has_only_the_data() {
    let server = HttpServer::start(|request| {
        let status = if request.target.contains("busy") { 409 } else { 200 };
        (Reply::json(status, "[1]").header("x-shard", "s7").header("etag", "\"v1\""))
            .header("set-cookie", "session=hidden")
            .header("x-undeclared", "hidden")
    });
    let responses =
        json!({ "200": { "headers": { "X-Shard": {}, "ETag": {}, "Set-Cookie": {}, "X-Absent": {} } } });
    let list = json!({ "operationId": "list", "parameters": [{ "name": "q", "in": "query" }], "responses": responses });
    let document = json!({ "openapi": "3.1.0", "servers": [{ "url": server.url("") }], "paths": { "/a": { "get": list } } });
    let user = user();
    user.ok(&["add", "api", "--openapi", &user.write("api.json", document.to_string())]);

    let note = "X-Shard: s7\nETag: \"v1\"";
    let result = Agent::serve(&user, &[]).call("api_list", &json!({}))["result"].take();
    assert_eq!(result["content"][0]["text"], note);
    assert_eq!(
        result["structuredContent"].to_string(),
        json!({ "_kitbagNote": note, "result": [1] }).to_string()
    );
    let ran = user.run(&["call", "api.list"]);
    assert_eq!((ran.stdout.trim(), ran.stderr.trim()), ("[1]", note));
    user.run(&["call", "api.list", "q=busy"]).fails(1, "X-Shard: s7");
}

#[test]
fn headers_for_paging_and_polling_need_no_declaration() {
    const SHOWN: [&str; 7] = [
        "x-next-cursor",
        "x-total-count",
        "operation-location",
        "x-ms-continuation",
        "x-next-page",
        "x-wp-totalpages",
        "x-hasmore",
    ];
    let server = HttpServer::start(|_| {
        let reply = Reply::json(200, "{}").header("etag", "hidden").header("x-total-time", "hidden");
        SHOWN.iter().fold(reply, |reply, name| reply.header(name, "7"))
    });
    let ran = user_of(&server.url("")).run(&["call", "api.get", "at=a"]);
    assert_eq!(ran.stderr.lines().collect::<Vec<_>>(), SHOWN.map(|name| format!("{name}: 7")));
    assert_eq!(ran.ok().trim(), "{}");
}

#[test]
fn an_etag_is_shown_where_an_action_takes_it_back() {
    let server = HttpServer::start(|request| match request.header("if-none-match") {
        Some(_) => Reply::status(304),
        None => Reply::json(200, "{}").header("etag", "v1"),
    });
    let (user, mut tool) = (user(), api(&server.url("")));
    tool["actions"][0]["target"]["parameters"] =
        json!([{ "name": "If-None-Match", "in": "header", "from": "text" }]);
    user.apply(&json!({ "tools": [tool] }));
    assert_eq!(user.run(&["call", "api.get", "at=a"]).stderr.trim(), "etag: v1");
    assert_eq!(user.ok(&["call", "api.get", "at=a", "text=v1"]).trim(), "HTTP 304 Not Modified");
}

#[test]
fn no_action_can_show_a_cookie_a_secret_or_half_a_header() {
    let server = HttpServer::start(|request| {
        (Reply::json(200, "{}").header("set-cookie", "a=hidden").header("x-long", &"hidden".repeat(2000)))
            .header("x-self", &request.target)
    });
    let (user, mut tool) = (user(), api(&server.url("")));
    tool["actions"][0]["target"]["responseHeaders"] = json!(["Set-Cookie", "X-Long", "X-Self"]);
    user.apply(&json!({ "tools": [tool] }));
    let said = user.run(&["call", "api.get", "at=a"]).stderr;
    assert_eq!(said.trim(), "X-Self: /a?key=[redacted]\nHeaders that are too long to show: 1");
}

#[test]
fn a_body_that_claims_to_be_json_and_is_not_is_given_as_text() {
    const BODIES: [&str; 5] =
        ["{\"a\":1}\n{\"a\":2}", "{\"a\":NaN}", "{\"a\":-Infinity}", "{\"a\":", "Created"];
    let server =
        HttpServer::start(|request| Reply::json(201, BODIES[request.path()[1..].parse().unwrap_or(1)]));
    let user = user_of(&server.url(""));
    for (case, body) in BODIES.into_iter().enumerate() {
        assert_eq!(user.ok(&["call", "api.post", &format!("at={case}")]).trim(), body);
    }
    assert_eq!(server.requests().len(), BODIES.len());

    let mut checked = api(&server.url(""));
    checked["actions"][2]["outputSchema"] = json!({ "type": "object" });
    user.apply(&json!({ "tools": [checked] }));
    user.run(&["call", "api.post", "at=1"]).fails(1, BODIES[1]);

    let action = json!({ "name": "change", "target": { "document": "mutation { a }" } });
    let source = json!({ "type": "graphql", "url": server.url("/graphql") });
    user.apply(&json!({ "tools": [{ "id": "g", "source": source, "actions": [action] }] }));
    user.run(&["call", "g.change"]).fails(1, BODIES[1]);
}
