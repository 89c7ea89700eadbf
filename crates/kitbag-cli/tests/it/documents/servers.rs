//! Operations that have servers of their own.

use serde_json::{Value, json};

use super::{add, document};
use crate::support::{
    User,
    service::{empty_api, last_request},
};

/// A path whose one operation is named `id`, and is served at `urls`.
fn served(id: &str, urls: &[&str]) -> (String, Value) {
    let servers: Vec<_> = urls.iter().map(|url| json!({ "url": url })).collect();
    (format!("/{id}"), json!({ "post": { "operationId": id, "servers": servers } }))
}

fn add_with_key(user: &User, document: &Value, flags: &[&str]) -> String {
    let file = user.write("api.json", document.to_string());
    let added = user
        .feed(&[&["add", "t", "--openapi", &file, "--secret-header", "X-Key"], flags].concat(), "sesame\n");
    assert_eq!(added.status, 0, "{added:#?}");
    added.stderr
}

#[test]
fn a_server_on_the_apis_own_host_follows_the_base_url() {
    let stated = empty_api();
    let mut paths = Value::from_iter([
        served("whole", &[&stated.url("/v2")]),
        served("relative", &["/upload/v1"]),
        served("root", &[&stated.url("")]),
        served("usual", &[&stated.url("/v1/")]),
        served("none", &[]),
    ]);
    let variable = json!({ "url": stated.url("/{v}"), "variables": { "v": { "default": "v3" } } });
    paths["/shared"] = json!({ "servers": [variable], "post": { "operationId": "shared" } });
    for prefix in ["", "/gateway"] {
        let (user, server) = (User::new(), empty_api());
        let base = server.url(&format!("{prefix}/v1"));
        add_with_key(&user, &document(&stated.url("/v1"), paths.clone()), &["--base-url", &base]);
        for (id, under) in [
            ("whole", "/v2"),
            ("relative", "/upload/v1"),
            ("root", ""),
            ("usual", "/v1"),
            ("none", "/v1"),
            ("shared", "/v3"),
        ] {
            user.ok(&["call", &format!("t.{id}")]);
            assert_eq!(last_request(&server).target, format!("{prefix}{under}/{id}"));
            assert_eq!(last_request(&server).header("x-key"), Some("sesame"));
        }
    }
    assert!(stated.requests().is_empty());
}

#[test]
fn another_origin_gets_nothing_until_the_user_names_it() {
    let (user, api, uploads) = (User::new(), empty_api(), empty_api());
    let paths = Value::from_iter([served("upload", &[&uploads.url("/up")]), served("plain", &[])]);
    let command = format!("kitbag set t otherOrigins+={} --keep-secrets", uploads.url(""));
    let said = add_with_key(&user, &document(&api.url(""), paths), &["--yes"]);
    assert!(said.contains("`upload` is served at") && said.contains(&command), "{said}");
    user.run(&["call", "t.upload"]).fails(3, &command);
    assert!(api.requests().is_empty() && uploads.requests().is_empty());

    // The secret was given for one origin, so adding another origin does not send the secret there.
    user.ok(&["set", "t", &format!("otherOrigins+={}", uploads.url(""))]);
    user.run(&["call", "t.upload"]).fails(3, "disconnected");
    assert!(uploads.requests().is_empty());

    user.ok(&command.split(' ').skip(1).collect::<Vec<_>>());
    user.ok(&["call", "t.upload"]);
    assert_eq!(
        (&*last_request(&uploads).target, last_request(&uploads).header("x-key")),
        ("/up/upload", Some("sesame"))
    );
    user.ok(&["call", "t.plain"]);
    assert_eq!(last_request(&api).header("x-key"), Some("sesame"));
}

#[test]
fn a_refresh_leads_to_no_origin_that_the_user_has_not_named() {
    let (user, api, agreed, other) = (User::new(), empty_api(), empty_api(), empty_api());
    let at = |url: &str| document(&api.url(""), Value::from_iter([served("upload", &[url])]));
    add_with_key(&user, &at(&agreed.url("")), &["--other-origin", &agreed.url("")]);
    user.ok(&["call", "t.upload"]);
    for url in [other.url(""), other.url(&format!("/@{}", agreed.address()))] {
        user.write("api.json", at(&url).to_string());
        user.ok(&["refresh", "t", "--accept", "--yes"]);
        user.run(&["call", "t.upload"]).fails(3, "another origin");
    }
    assert_eq!((api.requests().len(), agreed.requests().len(), other.requests().len()), (0, 1, 0));
}

#[test]
fn of_several_servers_the_one_that_the_user_named_is_used() {
    let (user, api, live, sandbox) = (User::new(), empty_api(), empty_api(), empty_api());
    let paths = Value::from_iter([served("upload", &[&live.url(""), &sandbox.url("")])]);
    add(&user, &document(&api.url(""), paths), &["--other-origin", &sandbox.url("")]);
    user.ok(&["call", "t.upload"]);
    assert_eq!((live.requests().len(), sandbox.requests().len()), (0, 1));
    user.run(&["set", "t", &format!("otherOrigins+={}", live.url("/only/here"))])
        .fails(2, "an origin has no path");
}

#[test]
fn a_written_server_cannot_pass_for_a_path() {
    let (user, api, other) = (User::new(), empty_api(), empty_api());
    let servers = [format!("//{}", other.address()), format!("\\\\{}", other.address()), other.url("")];
    let actions = servers.iter().enumerate().map(|(n, server)| {
        json!({ "name": format!("a{n}"), "target": { "method": "GET", "path": "/", "servers": [server] } })
    });
    let source = json!({ "type": "api", "baseUrl": api.url("/v1") });
    user.apply(&json!({ "tools": [{ "id": "t", "source": source, "actions": actions.collect::<Value>() }] }));
    for n in 0..servers.len() {
        user.run(&["call", &format!("t.a{n}")]).fails(3, "another origin");
    }
    assert!(other.requests().is_empty());
}

#[test]
fn a_document_with_servers_only_on_its_operations_needs_no_base_url() {
    let (user, server) = (User::new(), empty_api());
    let paths = Value::from_iter([served("a", &[&server.url("/one")]), served("b", &[&server.url("/two")])]);
    add(&user, &json!({ "openapi": "3.0.3", "paths": paths }), &[]);
    user.ok(&["call", "t.b"]);
    assert_eq!(last_request(&server).target, "/two/b");
}

#[test]
fn trust_names_every_origin_that_a_variable_would_go_to() {
    let (user, api, other) = (User::new(), empty_api(), empty_api());
    let source = json!({ "type": "api", "baseUrl": api.url(""), "otherOrigins": [other.url("")],
        "secretHeaders": ["X-Key"], "secretFrom": { "X-Key": "MY_KEY" } });
    let action = json!({ "name": "a", "target": { "method": "GET", "path": "/" } });
    let file = json!({ "tools": [{ "id": "t", "source": source, "actions": [action] }] });
    user.write_project(&file);
    let review = user.ok(&["trust", "--dry-run"]);
    let line = review.lines().find(|line| line.starts_with("Your variable MY_KEY")).unwrap();
    assert!(line.contains(&api.url("")) && line.contains(&other.url("")), "{review}");
}
