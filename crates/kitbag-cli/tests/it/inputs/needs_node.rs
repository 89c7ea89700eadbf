//! Real servers that want roots or sampling.

use kitbag::net::Url;
use kitbag_testkit::peers;
use serde_json::{Value, json};

use crate::support::{Agent, Lines, Ran, User, modern_meta};

fn add(user: &User, package: &str, flags: &[&str]) -> Ran {
    let server = peers::node_server(package).argv();
    let server: Vec<_> = server.iter().map(String::as_str).collect();
    user.run(&[&["add", "s"], flags, &["--"], &server].concat())
}

/// A user with server-filesystem, which may use only its client's roots; a call that reads a file there; and those roots.
fn with_filesystem() -> (User, Value, Value) {
    let user = User::new();
    let file = user.write("a.txt", "packed");
    add(&user, "server-filesystem", &["--allow-roots"]).ok();
    let roots = json!({ "roots": [{ "uri": Url::from_file_path(user.path("work")).unwrap().as_str() }] });
    (user, json!({ "name": "s_read_text_file", "arguments": { "path": file } }), roots)
}

#[test]
#[ignore = "needs node"]
fn the_first_call_of_a_legacy_client_finds_its_roots_in_place() {
    let (user, call, roots) = with_filesystem();
    let mut agent = Agent::on(user.command(&["serve"]), &json!({ "roots": { "listChanged": true } }));
    let id = agent.begin("tools/call", &call);
    let question = agent.wait_for(|message| message["method"] == "roots/list");
    agent.reply(&question, &roots);
    assert_eq!(agent.answer(id)["result"]["content"][0]["text"], "packed");
}

#[test]
#[ignore = "needs node"]
fn a_modern_client_is_asked_for_its_roots_during_its_first_call_alone() {
    let (user, mut call, roots) = with_filesystem();
    let mut server = Lines::start(user.command(&["serve"]));
    call["_meta"] = modern_meta(&json!({ "roots": {} }));
    let mut ask = |id: u32, params: &Value| {
        server.send(&json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params }));
        server.receive()["result"].clone()
    };
    let asked = ask(1, &call);
    let (key, question) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
    assert_eq!(question["method"], "roots/list");

    let mut retry = call.clone();
    (retry["requestState"], retry["inputResponses"]) = (asked["requestState"].clone(), json!({ key: roots }));
    assert_eq!(ask(2, &retry)["content"][0]["text"], "packed");
    assert_eq!(ask(3, &call)["content"][0]["text"], "packed");
}

#[test]
#[ignore = "needs node"]
fn the_command_lines_root_is_its_working_folder() {
    let (user, call, _) = with_filesystem();
    assert!(
        user.ok(&["call", "s.read_text_file", "--input", &call["arguments"].to_string()]).contains("packed")
    );
    let outside = user.run(&["call", "s.list_directory", "path=/"]);
    assert!(outside.status == 1 && format!("{outside:?}").contains("Access denied"), "{outside:?}");
}

#[test]
#[ignore = "needs node"]
fn actions_that_are_offered_only_with_sampling_are_named_with_the_switch() {
    let user = User::new();
    let added = add(&user, "server-everything", &[]);
    assert!(
        added.stderr.contains("trigger-sampling-request") && added.stderr.contains("--allow-sampling"),
        "{added:?}"
    );
    let allowed = add(&user, "server-everything", &["--replace", "--allow-sampling"]);
    assert!(allowed.status == 0 && !allowed.stderr.contains("--allow-sampling"), "{allowed:?}");
}
