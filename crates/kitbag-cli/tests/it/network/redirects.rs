//! Redirects are followed, no credential crosses to another origin, and nothing that may have run is sent again.

use kitbag_testkit::http::{HttpServer, Received, Reply};
use serde_json::json;

use super::{KEY, api, credentials, user, user_of};
use crate::support::{Agent, service::*};

fn redirect(status: u16, to: &str) -> Reply {
    Reply::status(status).header("location", to)
}

/// `METHOD /path` for each request.
fn lines(server: &HttpServer) -> Vec<String> {
    server.requests().iter().map(|it| format!("{} {}", it.method, it.path())).collect()
}

#[track_caller]
fn assert_got_no_credential(server: &HttpServer) {
    assert!(!server.requests().is_empty());
    for request in server.requests() {
        let all = format!("{} {:?} {}", request.target, request.headers, request.text());
        assert!(!all.contains("marker") && request.header("referer").is_none(), "{all}");
    }
}

fn has_credentials(request: &Received) -> bool {
    request.header("x-key") == Some(KEY) && request.target.matches("key=query%2Fmarker%2B0123").count() == 1
}

#[test]
fn a_get_keeps_its_credentials_on_its_own_origin() {
    let server = HttpServer::start(|request| match request.path()[1..].parse() {
        Ok(301) => redirect(301, &request.target.replace("/301", "/new")),
        Ok(status) => redirect(status, "new?page=2"),
        _ => Reply::json(200, has_credentials(request)),
    });
    let user = user_of(&server.url(""));
    for status in [301, 302, 303, 307, 308] {
        assert_eq!(user.ok(&["call", "api.get", &format!("at={status}")]).trim(), "true", "{status}");
    }
}

#[test]
fn a_signed_link_gets_no_credential_even_if_the_redirect_repeats_one() {
    let store = HttpServer::start(|_| Reply::body(200, "text/plain", "the file"));
    let link = store.url("/blob?sig=a%2Bb%3D&x");
    let server = HttpServer::start(move |request| {
        let query = request.target.split_once('?').unwrap().1;
        redirect(302, &format!("{link}&{query}&back=%2Fa%3F{}&h={KEY}", query.replace('%', "%25")))
            .header("set-cookie", "session=marker")
    });
    assert_eq!(user_of(&server.url("")).ok(&["call", "api.get", "at=file"]).trim(), "the file");
    assert_eq!(store.requests()[0].target, "/blob?sig=a%2Bb%3D&x");
    assert_got_no_credential(&store);
}

#[test]
fn a_secret_in_the_path_or_the_body_keeps_a_request_from_another_origin() {
    let other = HttpServer::start(|_| Reply::json(200, "{}"));
    let url = other.url("");
    let server = HttpServer::start(move |request| match request.path() {
        "/path" => redirect(302, &format!("{url}/bot{KEY}/x")),
        _ => redirect(307, &url),
    });
    let (user, secret) = (user_of(&server.url("")), format!("text={KEY}"));
    for call in [&["call", "api.get", "at=path"][..], &["call", "api.post", "at=body", &secret]] {
        assert!(!user.run(call).fails(1, "a secret to another origin").stderr.contains(KEY));
    }
    assert!(other.requests().is_empty());
    user.ok(&["call", "api.post", "at=body", "text=hello"]);
    assert_eq!(other.requests()[0].json(), json!({ "text": "hello" }));
    assert_got_no_credential(&other);
}

#[test]
fn another_origin_cannot_send_the_credentials_back_to_a_path_of_its_choice() {
    let other = HttpServer::start(|request| redirect(302, &format!("http:/{}", request.path())));
    let url = other.url("");
    let server = HttpServer::start(move |request| match request.path() {
        "/out" => redirect(302, &format!("{url}/{}/admin", request.header("host").unwrap())),
        _ => Reply::status(if request.header("x-key").is_some() { 200 } else { 401 }),
    });
    user_of(&server.url("")).run(&["call", "api.get", "at=out"]).fails(1, "none go to another origin");
    assert_eq!(lines(&server), ["GET /out", "GET /admin"]);
}

#[test]
fn a_change_is_sent_again_only_after_a_307_or_308() {
    for method in ["POST", "PUT", "DELETE"] {
        for (status, to, then) in [
            (301, "/new", None),
            (302, "/old/", None),
            (302, "/new", Some("GET")),
            (303, "/new", Some("GET")),
            (307, "/new", Some(method)),
            (308, "/new", Some(method)),
        ] {
            let server = HttpServer::start(move |request| match request.path() {
                "/old" => redirect(status, to),
                _ => Reply::json(200, has_credentials(request)),
            });
            let action = format!("api.{}", method.to_lowercase());
            let ran = user_of(&server.url("")).run(&["call", &action, "at=old", "text=once"]);
            let expected = [format!("{method} /old")].into_iter().chain(then.map(|it| format!("{it} /new")));
            assert_eq!(lines(&server), expected.collect::<Vec<_>>(), "{status}");
            let Some(then) = then else {
                ran.fails(1, "does not say whether");
                continue;
            };
            assert_eq!(ran.stderr.contains("Location: /new"), then == "GET", "{ran:?}");
            assert_eq!(ran.ok().trim(), "true");
            let [first, second] = &server.requests()[..] else { unreachable!() };
            assert_eq!(second.body, if then == "GET" { &[][..] } else { &first.body });
        }
    }
}

#[test]
fn a_post_whose_result_cannot_be_fetched_is_said_to_have_run_and_keeps_its_key() {
    for (status, to) in [(303, "/401"), (303, "/503"), (303, "http://127.0.0.1:0/"), (302, "/401")] {
        let server = HttpServer::start(move |request| match request.path()[1..].parse() {
            Ok(status) => Reply::status(status),
            _ => redirect(status, to),
        });
        let user = user_of(&server.url(""));
        let [first, _] = [(); 2].map(|()| user.run(&["call", "api.post", "at=orders", "--key", "k"]));
        if status == 303 {
            let said = first.ok();
            assert!(
                said.contains("do not send it again") && said.contains(&format!("Location: {to}")),
                "{said}"
            );
        } else {
            first.fails(1, "it may have run");
        }
        assert_eq!(lines(&server).iter().filter(|it| it.starts_with("POST")).count(), 1, "{to}");
    }
}

#[test]
fn a_loop_ends_and_each_hop_is_under_the_address_policy() {
    let server = HttpServer::start(|request| match request.path() {
        "/loop" => redirect(302, "/loop"),
        "/file" => redirect(302, "file:///nothing"),
        _ => redirect(302, "http://127.0.0.2:0/"),
    });
    let user = user_of(&server.url("")).with_env("KITBAG_NET_DENY", Some("127.0.0.2"));
    user.run(&["call", "api.get", "at=loop"]).fails(1, "may form a loop");
    assert_eq!(server.requests().len(), 11);
    user.run(&["call", "api.get", "at=file"]).fails(1, "not HTTPS");
    user.run(&["call", "api.get", "at=denied"]).fails(1, "address policy");
    user.run(&["add", "doc", "--openapi", &server.url("/denied")]).fails(1, "address policy");
    user.run(&["add", "srv", &server.url("/denied")]).fails(1, "address policy");
}

#[test]
fn a_redirect_neither_changes_nor_drops_a_pinned_value() {
    let server = HttpServer::start(|request| match request.target.split_once("to=") {
        Some((_, to)) => redirect(
            302,
            &to.split('&').next().unwrap().replace("%2F", "/").replace("%3F", "?").replace("%3D", "="),
        ),
        None => Reply::body(200, "text/plain", request.target.clone()),
    });
    let (user, mut tool) = (user(), api(&server.url("")));
    let schema = json!({ "type": "object", "properties": { "owner": {}, "team": {}, "to": {} } });
    let target = json!({ "method": "GET", "path": "/repos/{owner}/items" });
    tool["actions"] = json!([{ "name": "list", "inputSchema": schema, "target": target }]);
    let loadout = json!({ "toolIds": ["api"], "pin": { "api": { "owner": "acme", "team": "red" } } });
    user.apply(&json!({ "tools": [tool], "loadouts": { "l": loadout } }));
    let call = |to: &str| user.run(&["call", "api.list", &format!("to={to}"), "--loadout", "l"]);
    for to in ["/repos/other/items", "/v2/repos/other/acme", "/all?team=blue", "/all?Owner=other"] {
        call(to).fails(1, "fixed by the loadout");
    }
    assert_eq!(server.requests().len(), 4);
    for to in ["/v2/repos/acme/items", "/repositories/7/items"] {
        let sent = call(to).ok();
        assert!(sent.starts_with(to) && sent.contains("team=red"), "{sent}");
    }
}

#[test]
fn a_graphql_query_follows_a_move_and_a_mutation_does_not() {
    let server = HttpServer::start(|request| match request.path() {
        "/old" => redirect(301, "/new"),
        _ => Reply::json(200, json!({ "data": { "a": request.json()["query"] } })),
    });
    let actions = [("read", "query { a }"), ("change", "mutation { a }")]
        .map(|(name, document)| json!({ "name": name, "target": { "document": document } }));
    let (user, source) = (user(), json!({ "type": "graphql", "url": server.url("/old") }));
    user.apply(&json!({ "tools": [{ "id": "g", "source": source, "actions": actions }] }));
    assert!(user.ok(&["call", "g.read"]).contains("query { a }"));
    user.run(&["call", "g.change"]).fails(1, "/new");
    assert_eq!(lines(&server), ["POST /old", "POST /new", "POST /old"]);
}

#[test]
fn a_private_document_is_fetched_through_redirects() {
    let document = json!({ "openapi": "3.1.0", "paths": { "/a": { "get": { "operationId": "a" } } } });
    let store = HttpServer::start(move |_| Reply::json(200, &document));
    let link = store.url("/doc");
    let server = HttpServer::start(move |request| match request.path() {
        _ if !has_credentials(request) => Reply::status(401),
        "/doc" => redirect(301, "/v2/doc"),
        _ => redirect(302, &link),
    });
    let (user, mut source) = (user(), credentials());
    (source["type"], source["baseUrl"], source["openapi"]) =
        ("api".into(), server.url("").into(), server.url("/doc").into());
    user.apply(&json!({ "tools": [{ "id": "doc", "source": source }] }));
    assert_eq!(user.listed(&[]), ["doc.a"]);
    assert_got_no_credential(&store);
}

#[test]
fn an_mcp_call_follows_a_308_and_is_not_repeated_after_a_303() {
    let server =
        HttpServer::start(|request| match (request.path(), request.json()["params"]["name"].as_str()) {
            ("/mcp", Some("echo")) => redirect(308, "/v2/mcp"),
            ("/mcp", Some("fail")) => redirect(303, "/gone"),
            ("/gone", _) => Reply::status(404),
            _ if has_credentials(request) => mcp_reply(request).header("mcp-session-id", "the-session"),
            _ => Reply::status(401),
        });
    let user = user();
    user.apply(&remote_file("srv", &server.url("/mcp"), credentials()));
    let mut agent = Agent::serve(&user, &[]);
    assert!(agent.text("srv_echo", &json!({})).contains("/v2/mcp"));
    assert!(agent.call("srv_fail", &json!({})).to_string().contains("it may have run"));
    assert_eq!(server.requests().iter().filter(|it| it.json()["params"]["name"] == "fail").count(), 1);
}

#[test]
fn an_mcp_server_that_has_moved_to_another_origin_gets_its_own_session_and_no_credential() {
    let moved = HttpServer::start(|request| match request.json()["method"].as_str() {
        Some("initialize") => mcp_reply(request).header("mcp-session-id", "the-session"),
        _ if request.header("mcp-session-id").is_some() => mcp_reply(request),
        _ => Reply::status(400),
    });
    let url = moved.url("");
    let server = HttpServer::start(move |request| {
        redirect(308, &format!("{url}{}", request.target)).header("set-cookie", "lb=marker")
    });
    let user = user();
    user.apply(&remote_file("srv", &server.url("/mcp"), credentials()));
    user.ok(&["call", "srv.echo"]);
    assert_got_no_credential(&moved);
}
