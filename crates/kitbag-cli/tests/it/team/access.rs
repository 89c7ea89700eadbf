//! Who may use which route.

use std::collections::BTreeSet;

use kitbag_testkit::wait_until;

use super::{server::DOCUMENT, *};
use crate::support::strings;

/// Each operation of the document, as its route and its `security`.
fn operations() -> impl Iterator<Item = (String, &'static Value)> {
    DOCUMENT["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
        let methods = item.as_object().unwrap().iter();
        methods.map(move |(method, it)| (format!("{} {path}", method.to_uppercase()), &it["security"]))
    })
}

#[test]
fn every_route_is_as_closed_as_the_document_says() {
    let user = reader_of(&api());
    let (root, reader) = (admin(&user), user.token("ci", &["--loadout", "reader"]));
    let other = user.token("root", &["--admin", "--owner", "acme"]);
    let server = Server::start(&user, &[]);
    let wrong = [String::new(), "x".to_owned(), format!("{root}x"), other.replace(".acme.", ".local.")];

    for (route, security) in operations() {
        let send = |token: &str| server.send(token, &route, Value::Null);
        if *security == json!([]) {
            send("").ok();
            continue;
        }
        for token in &wrong {
            assert_eq!(send(token).fails(401, "unknown_token").header("www-authenticate"), Some("Bearer"));
        }
        assert_eq!(send(&reader).status == 403, security[0]["token"] != json!([]), "{route}");
        match security[0]["token"] == json!(["person"]) {
            true => drop(send(&root).fails(403, "forbidden")),
            false => assert!(matches!(send(&root).status, 200 | 400), "{route}"),
        }
    }
    for method in ["GET", "POST", "DELETE"] {
        wrong.iter().for_each(|token| {
            drop(server.send(token, &format!("{method} /mcp"), json!({})).fails(401, "unknown_token"))
        });
    }
    server.get(&other, "/metrics").fails(403, "forbidden");
}

#[test]
fn the_router_takes_exactly_the_documents_methods() {
    let user = User::new();
    let (root, server) = (admin(&user), Server::start(&user, &[]));
    assert_eq!(server.get(&root, "/toolbox/openapi.json").ok(), *DOCUMENT);
    for (path, item) in DOCUMENT["paths"].as_object().unwrap() {
        let answer = Answer::read(server.open(&root, &format!("TRACE {path}"), &[], ""));
        let allowed =
            answer.header("allow").unwrap().split(',').filter(|it| *it != "HEAD").map(str::to_lowercase);
        assert_eq!(
            allowed.collect::<BTreeSet<_>>(),
            item.as_object().unwrap().keys().cloned().collect(),
            "{path}"
        );
    }
    server.get(&root, "/toolbox/nothing").fails(404, "usage");
    server.send(&root, "PUT /toolbox/tools", json!({})).fails(405, "usage");
}

#[test]
fn a_loadout_token_sees_and_calls_only_its_view() {
    let api = api();
    let user = reader_of(&api);
    let mut unseen = notes(&api.url(""));
    unseen["id"] = json!("other");
    user.apply(&json!({ "tools": [unseen], "loadouts": { "all": { "toolIds": ["notes", "other"] } } }));
    let (reader, server) = (user.token("ci", &["--loadout", "reader"]), Server::start(&user, &[]));

    let overview = server.get(&reader, "/toolbox").ok();
    assert_eq!(
        (&overview["loadouts"], strings(&overview["tools"], "id")),
        (&json!(["reader"]), vec!["notes".into()])
    );
    let tool = server.get(&reader, "/toolbox/tools?id=notes").ok();
    assert!(tool["actionCount"] == 1 && tool["definition"].is_null() && tool["health"].is_null(), "{tool}");
    assert_eq!(
        strings(&server.get(&reader, "/toolbox/actions?q=notes").ok()["actions"], "id"),
        ["notes.get"]
    );
    server.get(&reader, "/toolbox/tools?id=other").fails(404, "unknown_tool");
    for id in ["notes.wipe", "notes.put", "notes.nothing", "other.get"] {
        server.get(&reader, &format!("/toolbox/actions?id={id}")).fails(404, "unknown_action");
        server.call(&reader, id).fails(404, "unknown_action");
    }
    for target in
        ["/toolbox?loadout=all", "/toolbox/actions?loadout=all", "/toolbox/results?handle=x&loadout=all"]
    {
        server.get(&reader, target).fails(403, "forbidden");
    }
    let widened = json!({ "id": "notes.put", "loadout": "all" });
    server.send(&reader, "POST /toolbox/actions/call", widened).fails(403, "forbidden");
    assert!(api.requests().is_empty());
    assert_eq!(server.call(&reader, "notes.get").ok()["structuredContent"]["path"], "/get");

    user.ok(&["loadout", "remove", "reader"]);
    server.call(&reader, "notes.get").fails(401, "unknown_token");
}

#[test]
fn a_token_is_printed_once_and_stored_nowhere() {
    let user = reader_of(&api());
    let printed = user.ok(&["token", "create", "ci", "--loadout", "reader", "--expires", "30d"]);
    let secret = printed.strip_suffix('\n').unwrap().rsplit('.').next().unwrap();
    assert!(secret.len() >= 32 && printed.lines().count() == 1);
    let state = std::fs::read(user.path("home/state.redb")).unwrap();
    assert!(!state.windows(secret.len()).any(|window| window == secret.as_bytes()));
    let listed = user.ok(&["token", "list"]);
    assert!(listed.contains("loadout reader") && !listed.contains(secret), "{listed}");
    assert_eq!(user.json(&["token", "list", "--owner", "acme"])["tokens"], json!([]));

    user.run(&["token", "create", "ci", "--admin"]).fails(2, "already");
    user.run(&["token", "create", "x"]).fails(2, "--admin");
    user.run(&["token", "create", "x", "--loadout", "nothing"]).fails(3, "nothing");
    user.run(&["token", "create", "x", "--admin", "--expires", "soon"]).fails(2, "30d");
    user.run(&["token", "list", "--owner", "file:abc"]).fails(2, "owner");
    user.run(&["token", "revoke", "ci", "--owner", "acme"]).fails(3, "`kitbag --owner acme token list`");
    assert!(!user.run(&["token", "revoke", printed.trim()]).fails(2, "name").stderr.contains(secret));
}

#[test]
fn a_token_ends_when_it_is_revoked_or_expires() {
    let user = User::new();
    let (root, server) = (admin(&user), Server::start(&user, &[]));
    let create = |by: &str, body| server.send(by, "POST /toolbox/tokens", body);
    let text = |answer: Answer| answer.ok()["token"].as_str().unwrap().to_owned();

    let brief = text(create(&root, json!({ "name": "brief", "admin": true, "expiresIn": 1 })));
    wait_until("it expires", || server.get(&brief, "/toolbox").text.contains("expired"));
    let renewed = text(create(&root, json!({ "name": "brief", "admin": true, "expiresIn": 3600 })));
    server.get(&brief, "/toolbox").fails(401, "unknown_token");
    create(&renewed, json!({ "name": "child", "admin": true })).ok();
    let listed = server.get(&root, "/toolbox/tokens").ok();
    assert_eq!(strings(&listed["tokens"], "name"), ["brief", "child", "root"]);
    assert!(listed["tokens"][1]["expires"].is_string(), "an admin token outlives its maker");

    create(&root, json!({ "name": "root", "admin": true })).fails(409, "name_clash");
    create(&root, json!({ "name": "vague" })).fails(400, "usage");
    create(&root, json!({ "name": "long", "admin": true, "expiresIn": u64::MAX })).fails(400, "usage");
    server.send(&root, "DELETE /toolbox/tokens", json!({ "name": "brief" })).ok();
    server.get(&renewed, "/toolbox").fails(401, "unknown_token");
    user.ok(&["token", "revoke", "root"]);
    server.get(&root, "/toolbox").fails(401, "unknown_token");
}
