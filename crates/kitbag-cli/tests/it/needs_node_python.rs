//! The official clients use real servers and a real command line, under a loadout with all three exposures.

use kitbag_testkit::{GitRepository, peers, workspace_root};
use serde_json::{Value, json};

use crate::support::{KITBAG, Lines, User, review_example, strings, text};

fn ask(client: &mut Lines, step: &Value) -> Value {
    client.send(step);
    client.receive()
}

fn call(client: &mut Lines, name: &str, input: &Value) -> Value {
    ask(client, &json!({ "do": "call", "name": name, "input": input }))
}

#[track_caller]
fn text_of(answer: &Value) -> &str {
    assert_ne!(answer["ok"]["isError"], true, "{answer}");
    answer["ok"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer}"))
}

fn equip(repository: &GitRepository) -> User {
    let user = User::new().with_env("NODE_PATH", Some(&text(&peers::node_modules())));
    for (id, server) in [
        ("files", peers::node_server("server-filesystem").arg(repository.path())),
        ("everything", peers::node_server("server-everything")),
        ("repo", peers::python_server("mcp-server-git")),
    ] {
        let added = user.command(&["add", id, "--"]).args(server.argv()).output().unwrap();
        assert!(added.status.success(), "{added:?}");
    }
    user.ok(&["apply", &review_example()]);
    user.apply(&json!({ "loadouts": { "agent": {
        "toolIds": ["files", "repo", "git", "everything.echo", "everything.trigger-long-running-operation"],
        "exposure": {
            "files": "search", "files.read_text_file": "direct", "files.write_file": "hidden",
            "repo": "search", "repo.git_c*": "hidden", "git.clean": "hidden", "everything.get-sum": "direct",
        },
    } } }));
    user
}

fn sees_and_calls_exactly_what_was_granted(interpreter: &std::path::Path, script: &str) {
    let repository = GitRepository::new();
    let user = equip(&repository);
    let mut command = user.program(interpreter);
    command.arg(workspace_root().join("tests/peers/clients").join(script)).current_dir(repository.path());
    command.args([KITBAG, "serve", "--loadout", "agent"]);
    let client = &mut Lines::start(command);

    let instructions = ask(client, &json!({ "do": "instructions" }))["ok"].to_string();
    assert!(instructions.contains("toolbox_search") && instructions.contains("repo"), "{instructions}");
    let mut names = strings(&ask(client, &json!({ "do": "list" }))["ok"]["tools"], "name");
    names.sort();
    let direct = [
        "everything_echo",
        "everything_trigger-long-running-operation",
        "files_read_text_file",
        "git_blame",
        "git_log",
    ];
    assert_eq!(
        names,
        [&direct[..], &["toolbox_call", "toolbox_call_read", "toolbox_describe", "toolbox_search"]].concat()
    );

    let hello = repository.path().join("hello.txt");
    assert_eq!(text_of(&call(client, "files_read_text_file", &json!({ "path": hello }))), "hello, world\n");
    assert_eq!(text_of(&call(client, "everything_echo", &json!({ "message": "ünï" }))), "Echo: ünï");
    assert!(text_of(&call(client, "git_log", &json!({ "count": 1 }))).ends_with(" Add a greeting\n"));
    let slow =
        call(client, "everything_trigger-long-running-operation", &json!({ "duration": 0.6, "steps": 3 }));
    assert_eq!(slow["ok"]["progress"][0].as_f64(), Some(1.0), "{slow}");

    let found = call(client, "toolbox_search", &json!({ "query": "show the commit logs" }));
    assert!(
        strings(&found["ok"]["structuredContent"]["results"], "id").contains(&"repo.git_log".to_owned()),
        "{found}"
    );
    let log = call(
        client,
        "toolbox_call",
        &json!({ "id": "repo.git_log", "input": { "repo_path": repository.path() } }),
    );
    assert!(text_of(&log).contains("Add some notes"), "{log}");

    let found =
        call(client, "toolbox_search", &json!({ "query": "write a file, commit, clean, sum", "limit": 100 }));
    let found = strings(&found["ok"]["structuredContent"]["results"], "id");
    let overwrite = json!({ "path": hello, "content": "gone" });
    for id in ["files.write_file", "repo.git_commit", "git.clean", "everything.get-sum"] {
        assert!(!found.contains(&id.to_owned()), "{id}");
        assert_eq!(call(client, &id.replace('.', "_"), &overwrite)["error"]["code"], -32602, "{id}");
        assert_eq!(
            call(client, "toolbox_call", &json!({ "id": id, "input": overwrite }))["ok"]["isError"],
            true,
            "{id}"
        );
    }
    assert_eq!(
        call(client, "repo_git_log", &json!({}))["error"]["code"],
        -32602,
        "a searchable action is not listed"
    );
    assert_eq!(std::fs::read_to_string(&hello).unwrap(), "hello, world\n");
    assert_eq!(call(client, "git_log", &json!({ "count": "many" }))["ok"]["isError"], true);

    assert_eq!(ask(client, &json!({ "do": "listen" }))["error"], Value::Null);
    user.ok(&["loadout", "set", "agent", "git.log"]);
    assert_eq!(ask(client, &json!({ "do": "changed" }))["error"], Value::Null);
    assert_eq!(strings(&ask(client, &json!({ "do": "list" }))["ok"]["tools"], "name"), ["git_log"]);
    assert_eq!(call(client, "everything_echo", &json!({ "message": "x" }))["error"]["code"], -32602);
}

#[test]
#[ignore = "needs node and python"]
fn the_typescript_client_sees_and_calls_exactly_what_was_granted() {
    sees_and_calls_exactly_what_was_granted(&peers::node(), "client.cjs");
}

#[test]
#[ignore = "needs node and python"]
fn the_python_client_sees_and_calls_exactly_what_was_granted() {
    sees_and_calls_exactly_what_was_granted(&peers::python(), "client.py");
}
