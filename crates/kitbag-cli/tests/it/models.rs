//! `kitbag model add`, `list`, `default`, `remove` and `check`.

use kitbag::ports::{Record, Shelf, Write};
use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::{Value, json};

use crate::support::{User, service::vault_entries, strings};

const KEY: &str = "sk-marker-0123456789";

/// Speaks both APIs, and refuses any key but [`KEY`], quoting it.
fn server() -> HttpServer {
    HttpServer::start(|request| match (request.header("authorization"), request.path()) {
        (Some(given), _) if !given.ends_with(KEY) => {
            Reply::json(401, json!({ "error": { "message": given } }))
        }
        (_, "/v1/messages") => Reply::json(200, json!({ "content": [{ "type": "text", "text": "OK" }] })),
        _ => {
            let usage = json!({ "prompt_tokens": 9, "completion_tokens": 2 });
            Reply::json(200, json!({ "choices": [{ "message": { "content": "OK" } }], "usage": usage }))
        }
    })
}

fn add<'a>(name: &'a str, url: &'a str, flags: &[&'a str]) -> Vec<&'a str> {
    [&["model", "add", name, "--openai", url, "--model", "m"], flags].concat()
}

#[test]
fn a_key_is_kept_in_the_vault_sent_to_its_server_and_deleted_with_its_model() {
    let (user, server) = (User::new(), server());
    let url = server.url("/v1");
    user.feed(&add("one", &url, &["--price", "$3/15/0.3"]), &format!("\u{feff}{KEY} \r\n")).ok();
    assert!(server.requests().is_empty());
    let expected = json!({
        "name": "one", "default": true, "api": "openai", "url": url, "model": "m", "key": "vault",
        "price": { "input": 3.0, "output": 15.0, "cacheRead": 0.3, "cacheWrite": 3.0 }, "maxOutputTokens": null,
    });
    assert_eq!(user.json(&["model", "list"]), json!({ "models": [expected] }));
    assert!(user.ok(&["model", "check"]).ends_with("9 tokens in, 2 out\n"));
    assert_eq!(server.requests()[0].header("authorization").unwrap(), format!("Bearer {KEY}"));
    for file in ["home/state.redb", "home/vault"] {
        assert!(!String::from_utf8_lossy(&std::fs::read(user.path(file)).unwrap()).contains(KEY), "{file}");
    }

    user.feed(&add("one", &url, &[]), "sk-wrong-key\n").ok();
    let refused = user.run(&["model", "check", "one"]).fails(1, "HTTP 401: Bearer [redacted]");
    assert!(!refused.stderr.contains("sk-wrong"));
    assert_eq!(vault_entries(&user), 1);
    user.ok(&["model", "remove", "one"]);
    assert_eq!(vault_entries(&user), 0);
}

#[test]
fn a_pipeline_needs_no_vault() {
    let (user, server) =
        (User::new().with_env("KITBAG_VAULT_KEY", None).with_env("THE_KEY", Some("")), server());
    user.ok(&["model", "add", "ci", "--anthropic", &server.url(""), "--model", "m", "--key-env", "THE_KEY"]);
    user.run(&["model", "check"]).fails(3, "THE_KEY is not set");
    let user = user.with_env("THE_KEY", Some(KEY));
    let file = user.write("tools.json", "{}");
    assert_eq!(user.json(&["--file", &file, "model", "check", "ci"])["text"], "OK");
    assert!(server.requests()[0].header("authorization").is_some());
    user.ok(&["model", "remove", "ci"]);
}

#[test]
fn the_first_model_is_the_default_and_none_takes_its_place_unasked() {
    let (user, server) = (User::new(), server());
    let url = server.url("");
    user.run(&["model", "check"]).fails(3, "there is no model yet");
    user.ok(&add("first", &url, &["--no-key"]));
    user.ok(&add("second", &url, &["--no-key", "--max-output-tokens", "5"]));
    assert_eq!(user.json(&["model", "check"])["name"], "first");
    user.run(&["model", "default", "secnod"]).fails(3, "did you mean `second`?");
    user.ok(&["model", "default", "second"]);
    assert!(user.ok(&["model", "list"]).contains("second (default)"));
    user.ok(&["model", "check"]);
    let sent = &server.requests()[1];
    assert_eq!((&sent.json()["max_tokens"], sent.header("authorization")), (&json!(5), None));
    user.ok(&["model", "remove", "second"]);
    user.run(&["model", "check"]).fails(3, "kitbag model default first");
}

#[test]
fn a_mistake_is_refused_and_changes_nothing() {
    let (user, server) = (User::new(), server());
    let url = server.url("");
    user.run(&add("a b", &url, &["--no-key"])).fails(2, "cannot be a model's name");
    user.run(&add("a", "localhost:11434", &["--no-key"])).fails(2, "https://host");
    user.run(&add("a", &url.replace("//", "//me:pass@"), &["--no-key"])).fails(2, "password");
    user.run(&add("a", &url, &["--no-key", "--price", "3"])).fails(2, "IN/OUT");
    user.run(&add("a", &url, &[])).fails(2, "--no-key");
    user.feed(&add("a", &url, &[]), "Bearer key\n").fails(2, "without `Bearer`");
    assert!(!user.run(&add("a", &url, &["--key-env", KEY])).fails(2, "not its value").stderr.contains(KEY));
    user.run(&["model", "add", "a", "--model", "m"]).fails(2, "--openai");
    assert_eq!(user.json(&["model", "list"]), json!({ "models": [] }));
}

#[test]
fn models_that_are_added_at_once_are_all_kept() {
    let (user, server, names) = (User::new(), server(), ["a", "b", "c", "d"]);
    std::thread::scope(|scope| {
        for name in names {
            let (user, url) = (&user, server.url(""));
            scope.spawn(move || user.ok(&add(name, &url, &["--no-key"])));
        }
    });
    assert_eq!(strings(&user.json(&["model", "list"])["models"], "name"), names);
}

#[tokio::test]
async fn a_key_does_not_follow_an_edit_of_the_store_to_another_origin() {
    let (user, server, other) = (User::new(), server(), server());
    user.feed(&add("one", &server.url(""), &[]), KEY).ok();
    let store = kitbag::Home::new(user.path("home")).store().unwrap();
    let owner = kitbag::Toolbox::builder(store.clone()).build().unwrap().owner().clone();
    let (shelf, key) = (Shelf("models"), "named".to_owned());
    let mut list = Value::decode(&store.record(&owner, shelf, &key).await.unwrap().unwrap()).unwrap();
    list["models"]["one"]["url"] = other.url("").into();
    store.write(&owner, vec![Write::Set { shelf, key, value: Some(list.encode().unwrap()) }]).await.unwrap();
    user.run(&["model", "check"]).fails(3, "the vault holds none for");
    assert!(other.requests().is_empty());
}
