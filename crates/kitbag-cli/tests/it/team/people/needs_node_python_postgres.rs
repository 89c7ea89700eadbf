//! The official clients are given only the URL. The sign-in begins on one replica and ends on the other.

#![cfg(unix)]

use std::path::Path;

use kitbag_testkit::{TestPostgres, peers, wait_until, workspace_root};

use super::*;
use crate::support::{Lines, strings, text};

fn signs_in_and_connects_an_account(program: &Path, script: &str, has_document: bool) {
    let (api, url) = (api(), TestPostgres::shared().database());
    let [first, second] = [(); 2].map(|()| User::on_database(&url));
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (cert, key) = (
        first.write("cert.pem", issued.cert.pem()),
        first.write("key.pem", issued.signing_key.serialize_pem()),
    );
    let mut documents = first.program(peers::node());
    documents.arg(workspace_root().join("tests/peers/oauth/document.cjs")).args([&cert, &key]);
    let documents = Lines::start(documents);
    let document = documents.receive();

    let team = Team::start(
        personal_notes(first.with_env("KITBAG_CA_FILE", Some(&cert)), &api),
        &["--oidc-token-lifetime", "2s"],
    );
    let other = serve(&second, &team.issuer, &["--public-url", &team.url("")]);
    let on_other = |url: &str| url.replacen(&team.server.address, &other.address, 1);

    let mut client = team.user.program(program);
    client.arg(workspace_root().join("tests/peers/clients").join(script)).arg(team.url("/mcp"));
    client.env("NODE_PATH", text(&peers::node_modules()));
    client.envs(has_document.then_some(("CLIENT_DOCUMENT", document.as_str().unwrap())));
    let (mut client, mut browser) = (Lines::start(client), Browser::of("alice"));
    let returned = browser
        .follow(client.receive()["open"].as_str().unwrap(), |next| !next.contains("/oauth/callback?"))
        .next();
    let consent = browser.send("GET", &on_other(&returned), "");
    assert!(consent.body.contains(if has_document { "Documented" } else { "-peer" }), "{consent:#?}");
    let form = format!("decision=allow&choice=local/work{}", consent.hidden_fields());
    let to_client = browser.send("POST", &on_other(&team.url("/oauth/consent")), &form).next();
    assert_eq!(browser.follow(&to_client, |_| true).status, 200);

    client.send(&json!({ "do": "list" }));
    assert_eq!(strings(&client.receive()["ok"]["tools"], "name"), ["notes_get", "notes_put", "notes_wipe"]);
    let call = json!({ "do": "call", "name": "notes_get", "input": {} });
    client.send(&call);
    let link = client.receive();
    assert!(
        link["open"].as_str().is_some_and(|it| it.starts_with(&team.url("/#/accounts?tool=notes"))),
        "{link}"
    );
    let account = json!({ "id": "notes", "credentials": { "headers": { "X-Key": "hers" } } });
    other.send(&team.console("alice"), "PUT /toolbox/accounts", account).ok();
    assert_eq!(client.receive()["ok"]["structuredContent"]["path"], "/get");

    // Once a token that was issued after the client's has expired, the client's has too, and it has to refresh.
    let later = team.agent("bob", "work");
    wait_until("the tokens have expired", || other.mcp(&later, "tools/list", json!({})).status == 401);
    client.send(&call);
    assert_eq!(client.receive()["ok"]["structuredContent"]["path"], "/get");
    let sent = api.requests();
    assert!(
        sent.len() == 2
            && sent.iter().all(|it| (it.header("x-key"), it.header("authorization")) == (Some("hers"), None))
    );

    let console = team.console("alice");
    other.get(&console, "/toolbox").ok();
    team.user.ok(&["grant", "remove", "group:eng"]);
    [&team.server, &other]
        .iter()
        .for_each(|replica| drop(replica.get(&console, "/toolbox").fails(401, "unknown_token")));
}

#[test]
#[ignore = "needs node, python and postgres"]
fn the_typescript_client_registers_signs_in_and_connects_an_account() {
    signs_in_and_connects_an_account(&peers::node(), "client.cjs", false);
}

#[test]
#[ignore = "needs node, python and postgres"]
fn the_typescript_client_signs_in_with_a_client_metadata_document() {
    signs_in_and_connects_an_account(&peers::node(), "client.cjs", true);
}

#[test]
#[ignore = "needs node, python and postgres"]
fn the_python_client_registers_signs_in_and_connects_an_account() {
    signs_in_and_connects_an_account(&peers::python(), "client.py", false);
}
