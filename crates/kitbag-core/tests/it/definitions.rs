//! Definitions: their JSON form, their checks, their destinations and their paths.

use std::path::Path;

use kitbag_core::{Capture, Effect, Limits, SecretKind, Source, Tool, ToolDefinition};
use serde_json::{Value, json};

use crate::{action, parse};

fn cli() -> Value {
    json!({
        "id": "git", "description": "Git",
        "source": {
            "type": "cli", "command": "git", "args": ["{secret:PIN}"], "cwd": "repo", "env": { "A": "1" },
            "secretEnv": ["TOKEN"], "secretFrom": { "TOKEN": "CI_TOKEN" }, "inputMode": "json-stdin",
            "timeoutMs": 1, "maxTimeMs": 2, "maxOutputBytes": 3,
        },
        "actions": [{
            "name": "log", "description": "Log", "effect": "read", "listing": { "title": "Log" },
            "inputSchema": { "properties": { "n": {} } }, "outputSchema": { "type": "object" },
            "target": { "args": ["{{n}}", { "when": "n", "args": ["-n", "{n}"] }] },
        }],
    })
}

fn remote() -> Value {
    json!({
        "id": "docs",
        "source": {
            "type": "mcp", "transport": "http", "url": "https://a.test/mcp", "headers": { "X-A": "1" },
            "secretHeaders": ["Authorization"], "secretQuery": ["key"], "allow": ["get_*"], "deny": ["*_all"],
            "sharing": "shared", "prefix": false, "startTimeoutMs": 4, "idleTimeoutMs": 5,
        },
        "actions": [{ "name": "get_one", "effect": "read" }],
    })
}

fn changed(mut definition: Value, pointer: &str, value: Value) -> ToolDefinition {
    *definition.pointer_mut(pointer).unwrap() = value;
    parse(&definition)
}

#[test]
fn a_definition_is_written_as_it_was_read_without_its_defaults() {
    let least = json!({ "id": "a", "source": { "type": "mcp", "transport": "stdio", "command": "a" } });
    for written in [cli(), remote(), least] {
        let definition: ToolDefinition = parse(&written);
        definition.check(&Limits::default()).unwrap();
        assert_eq!(serde_json::to_value(&definition).unwrap(), written);
    }
}

#[test]
fn a_faulty_definition_is_refused_with_the_path_of_the_fault() {
    let cases = [
        (cli(), "/source/command", json!(" "), "source.command"),
        (cli(), "/source/env", json!({ "TOKEN": "x" }), "source.env.TOKEN"),
        (cli(), "/source/secretFrom/TOKEN", json!("KITBAG_VAULT_KEY"), "source.secretFrom.TOKEN"),
        (cli(), "/actions", json!([]), ""),
        (cli(), "/actions", json!([{ "name": "a" }, { "name": "a" }]), "actions[1].name"),
        (cli(), "/actions/0/inputSchema", json!({ "type": "string" }), "actions[0].inputSchema"),
        (cli(), "/actions/0/target/args/1/args/1", json!("{m}"), "actions[0].target.args[1].args[1]"),
        (remote(), "/source/headers/X-A", json!("a\r\nb"), "source.headers.X-A"),
        (remote(), "/actions/0", json!({ "name": "a", "inputSchema": {} }), "actions[0].inputSchema"),
    ];
    for (base, pointer, value, path) in cases {
        let error = changed(base, pointer, value).check(&Limits::default()).unwrap_err();
        assert_eq!(error.place().to_string(), path, "{error}");
        assert!(error.hint().is_some());
    }
}

#[test]
fn a_capture_is_filtered_and_overridden_and_survives_storage() {
    let capture = Capture::new(["get_one", "get_all", "put_one"].map(|name| action(name, "Theirs")));
    let tool = Tool::new(parse(&remote()), Some(capture.into())).unwrap();
    let stored: Tool = serde_json::from_str(&serde_json::to_string(&tool).unwrap()).unwrap();
    let actions: Vec<_> =
        stored.actions().map(|one| (one.id().as_str(), one.effect(), one.description())).collect();
    assert_eq!(actions, [("docs.get_one", Effect::Read, "Theirs")]);
    assert_eq!(stored, tool);

    let misspelt = changed(remote(), "/source/deny/0", json!("get_al"));
    let error = Tool::new(misspelt, tool.capture().cloned()).unwrap_err();
    assert_eq!(
        (&*error.place().to_string(), error.hint()),
        ("source.deny[0]", Some("did you mean `get_all`?"))
    );
}

#[test]
fn declared_secrets_are_asked_for_before_placeholders() {
    let slots = parse::<ToolDefinition>(&cli()).secret_slots();
    let slots: Vec<_> = slots.iter().map(|slot| (slot.name.as_str(), slot.kind)).collect();
    assert_eq!(slots, [("TOKEN", SecretKind::Env), ("PIN", SecretKind::Placeholder)]);
}

#[test]
fn a_destination_changes_with_the_process_or_the_origin_alone() {
    let cases = [
        (cli(), "command", json!("hg"), true),
        (cli(), "args", json!(["{secret:PIN}", ""]), true),
        (cli(), "cwd", json!("other"), true),
        (cli(), "env", json!({ "A": "2" }), true),
        (cli(), "timeoutMs", json!(9), false),
        (remote(), "url", json!("https://b.test/mcp"), true),
        (remote(), "url", json!("http://a.test/mcp"), true),
        (remote(), "url", json!("https://a.test:80/mcp"), true),
        (remote(), "url", json!("HTTPS://A.test:443/other?x"), false),
        (remote(), "headers", json!({}), false),
    ];
    for (base, key, value, moves) in cases {
        let before = parse::<ToolDefinition>(&base).source.destination();
        let after = changed(base, &format!("/source/{key}"), value.clone()).source.destination();
        assert_eq!(before != after, moves, "{key}: {value}");
    }
}

fn anchored(source: &Value) -> kitbag_core::Process {
    let base = Path::new("/base");
    let mut source: Source = parse(source);
    source.anchor(base, &|path| path == base.join("server.js") || path == base.join("run"));
    source.process().unwrap().clone()
}

#[test]
fn anchoring_resolves_only_what_is_a_relative_path() {
    let args = ["server.js", "./new", "../up", ".", "run", "@scope/name", "/abs"];
    let process = anchored(&json!({ "type": "cli", "command": "bin/tool", "args": args }));
    assert_eq!(Path::new(&process.command), Path::new("/base/bin/tool"));
    let expected = ["/base/server.js", "/base/new", "/base/../up", ".", "run", "@scope/name", "/abs"];
    assert_eq!(process.args.iter().map(Path::new).collect::<Vec<_>>(), expected.map(Path::new));
}

#[test]
fn anchoring_leaves_a_bare_command_to_the_path_and_arguments_to_their_cwd() {
    let process = anchored(&json!({ "type": "mcp", "command": "run", "args": ["./a"], "cwd": "./work" }));
    assert_eq!((&*process.command, &*process.args[0]), ("run", "./a"));
    assert_eq!(process.cwd.as_deref(), Some(Path::new("/base/work")));
}
