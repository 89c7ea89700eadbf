//! What owners cannot reach: each other, the server's machine, and its network.

use kitbag_testkit::{is_running, wait_until};

use super::*;
use crate::support::{command_tool, fixture, starts, text};

#[test]
fn another_owner_finds_nothing_and_can_use_the_same_names() {
    let api = api();
    let user = reader_of(&api);
    let (root, other) = (admin(&user), user.token("boss", &["--admin", "--owner", "acme"]));
    let server = Server::start(&user, &[PRIVATE]);
    server.send(&root, "POST /toolbox/tools", guarded_notes(&api.url(""), "of local")).ok();

    for (target, list) in [
        ("", "tools"),
        ("/tools", "tools"),
        ("/actions", "actions"),
        ("/loadouts", "loadouts"),
        ("/audit?who=token", "records"),
    ] {
        assert_eq!(server.get(&other, &format!("/toolbox{target}")).ok()[list], json!([]), "{target}");
    }
    assert_eq!(
        crate::support::strings(&server.get(&other, "/toolbox/tokens").ok()["tokens"], "name"),
        ["boss"]
    );
    let (revisions, id) = (user.revisions(), json!({ "id": "notes" }));
    for (route, body) in [
        ("GET /toolbox?loadout=reader", Value::Null),
        ("GET /toolbox/tools?id=notes", Value::Null),
        ("GET /toolbox/actions?id=notes.get", Value::Null),
        ("GET /toolbox/loadouts?name=reader", Value::Null),
        ("POST /toolbox/actions/call", json!({ "id": "notes.get" })),
        ("PATCH /toolbox/tools", json!({ "id": "notes", "status": "disabled" })),
        ("DELETE /toolbox/tools", id.clone()),
        ("POST /toolbox/tools/set", json!({ "edit": { "id": "notes", "set": { "timeoutMs": 5 } } })),
        ("POST /toolbox/tools/rename", json!({ "from": "notes", "to": "mine" })),
        ("PATCH /toolbox/loadouts", json!({ "edit": { "name": "reader", "readOnly": true } })),
        ("POST /toolbox/tools/restart", id.clone()),
        ("POST /toolbox/tools/refresh", id.clone()),
        ("POST /toolbox/oauth/authorize", id),
        ("POST /toolbox/oauth/callback", json!({ "id": "notes", "url": api.url("/back") })),
        ("DELETE /toolbox/loadouts", json!({ "name": "reader" })),
        ("POST /toolbox/tokens", json!({ "name": "ci", "loadout": "reader" })),
        ("DELETE /toolbox/tokens", json!({ "name": "root" })),
    ] {
        assert_eq!(server.send(&other, route, body).status, 404, "{route}");
    }

    server.send(&other, "POST /toolbox/tools", guarded_notes(&api.url(""), "of acme")).ok();
    server
        .send(
            &other,
            "PUT /toolbox/loadouts",
            json!({ "name": "reader", "loadout": { "toolIds": ["notes"] } }),
        )
        .ok();
    server.call(&other, "notes.get").ok();
    server.call(&root, "notes.get").ok();
    user.ok(&["--owner", "acme", "call", "notes.put", "--loadout", "reader"]);
    let keys: Vec<_> = api.requests().iter().map(|it| it.header("x-key").unwrap().to_owned()).collect();
    assert_eq!(keys, ["of acme", "of local", "of acme"]);
    assert_eq!(user.revisions(), revisions);
}

#[test]
fn no_admin_sets_up_what_uses_the_servers_machine() {
    let (user, api) = (User::new(), api());
    let (journal, file, url) = (user.path("journal"), user.write("document.json", "{}"), api.url(""));
    let stdio = json!({ "type": "mcp", "command": fixture(), "args": ["mcp", "--journal", text(&journal)] });
    let sources = [
        stdio.clone(),
        json!({ "type": "files", "root": text(&user.path("work")) }),
        json!({ "type": "api", "baseUrl": url, "openapi": file }),
        json!({ "type": "graphql", "url": url, "schema": file }),
        json!({ "type": "graphql", "url": url, "operations": file }),
        json!({ "type": "mcp", "transport": "http", "url": url, "secretHeaders": ["K"], "secretFrom": { "K": "HOME" } }),
    ];
    let mut definitions = sources.map(|source| json!({ "id": "new", "source": source })).to_vec();
    definitions.push(command_tool("new", &["cwd"]));
    user.apply(&json!({ "tools": [{ "id": "own", "source": stdio }] }));
    let (root, other) = (admin(&user), user.token("boss", &["--admin", "--owner", "acme"]));
    let server = Server::start(&user, &[PRIVATE, "--manage"]);

    for token in [&root, &other] {
        for definition in &definitions {
            let body = json!({ "definition": definition });
            let over_mcp =
                server.mcp(token, "tools/call", json!({ "name": "toolbox_connect", "arguments": body }));
            assert!(over_mcp.text.contains("--allow-local-tools"), "{over_mcp:#?}");
            server.send(token, "POST /toolbox/tools", body).fails(403, "forbidden");
        }
    }
    server.send(&root, "POST /toolbox/tools/refresh", json!({ "id": "own" })).fails(403, "forbidden");
    assert_eq!((starts(&journal).len(), api.requests().len()), (1, 0));

    server.call(&root, "own.pid").ok();
    let set = |status| server.send(&root, "PATCH /toolbox/tools", json!({ "id": "own", "status": status }));
    set("disabled").ok();
    set("connected").fails(403, "forbidden");

    let allowing = Server::start(&user, &["--allow-local-tools"]);
    allowing.send(&other, "POST /toolbox/tools", json!({ "definition": command_tool("new", &["cwd"]) })).ok();
    allowing.call(&other, "new.run").ok();
}

#[test]
fn only_the_operators_tools_reach_loopback() {
    let api = api();
    let user = reader_of(&api);
    let (root, server) = (admin(&user), Server::start(&user, &["--manage"]));
    let by_name = api.url("").replace("127.0.0.1", "localhost");
    // Nothing dials this: it stands for a public address in definitions whose other URLs are on loopback.
    let public = "https://api.example.invalid";
    let client = json!({ "grant": "client_credentials", "clientId": "c", "tokenUrl": api.url("/token") });
    let mut with_login =
        json!({ "definition": notes(public), "credentials": { "oauth": { "clientSecret": "s" } } });
    with_login["definition"]["source"]["oauth"] = client;
    let mut opted_out = notes(&api.url(""));
    opted_out["source"]["publicOnly"] = json!(false);
    let sources = [
        json!({ "type": "mcp", "transport": "http", "url": api.url("/mcp") }),
        json!({ "type": "mcp", "transport": "sse", "url": by_name }),
        json!({ "type": "graphql", "url": api.url("/graphql") }),
        json!({ "type": "api", "baseUrl": public, "openapi": api.url("/openapi.json") }),
        json!({ "type": "api", "baseUrl": public, "openapi": format!("{by_name}/openapi.json") }),
    ];
    let definitions = sources.into_iter().map(|source| json!({ "id": "new", "source": source }));
    let definitions = definitions.chain([notes(&api.url("")), notes(&by_name), opted_out]);
    for body in definitions.map(|it| json!({ "definition": it })).chain([with_login]) {
        let refusal = server.send(&root, "POST /toolbox/tools", body).fails(403, "address_refused");
        assert!(refusal.text.contains(PRIVATE), "{refusal:#?}");
    }

    let connect = json!({ "name": "toolbox_connect", "arguments": { "definition": notes(&by_name) } });
    server.mcp(&root, "tools/call", connect.clone());
    let id = server.get(&root, "/toolbox/approvals").ok()["approvals"][0]["id"].clone();
    server.send(&root, "POST /toolbox/approvals", json!({ "id": id, "approve": true })).ok();
    assert!(server.mcp(&root, "tools/call", connect).text.contains("address policy"));
    assert!(api.requests().is_empty());
    server.call(&root, "notes.get").ok();
}

#[test]
fn a_login_of_a_registered_tool_cannot_finish_on_loopback() {
    let (user, issuer) = (User::new(), api());
    let (root, server) = (admin(&user), Server::start(&user, &[]));
    let mut definition = notes("https://api.example.invalid");
    definition["source"]["oauth"] =
        json!({ "clientId": "c", "authorizationUrl": issuer.url("/auth"), "tokenUrl": issuer.url("/token") });
    assert_eq!(
        server.send(&root, "POST /toolbox/tools", json!({ "definition": definition })).ok()["status"],
        "disconnected"
    );

    let begin = json!({ "id": "notes", "redirectUri": issuer.url("/back") });
    let page = server.send(&root, "POST /toolbox/oauth/authorize", begin).ok();
    let query = page["authorizationUrl"].as_str().unwrap().split(['?', '&']);
    let state = query.into_iter().find(|pair| pair.starts_with("state=")).unwrap();
    let finish = json!({ "id": "notes", "url": issuer.url(&format!("/back?code=c&{state}")) });
    server.send(&root, "POST /toolbox/oauth/callback", finish).fails(403, "address_refused");
    assert!(issuer.requests().is_empty());
}

#[test]
fn an_idle_owner_is_unloaded_with_its_servers_and_comes_back() {
    let user = User::new().with_env("KITBAG_LOG", Some("debug"));
    user.ok(&["--owner", "acme", "add", "fix", "--", &fixture(), "mcp"]);
    let boss = user.token("boss", &["--admin", "--owner", "acme"]);
    let server = Server::start(&user, &["--idle-timeout", "1ms"]);

    let pid = server.call(&boss, "fix.pid").ok()["content"][0]["text"].as_str().unwrap().parse().unwrap();
    wait_until("its server stops", || !is_running(pid));
    wait_until("it is unloaded", || server.log().contains("unloaded"));
    server.call(&boss, "fix.pid").ok();
}
