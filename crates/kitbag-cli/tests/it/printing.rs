//! What a program prints reaches the model, and what the model gives reaches the program.

use serde_json::{Value, json};

use crate::support::{Agent, User, command_tool};

/// A user with the tool `prog`, whose action `run` is this shell script.
fn with_script(script: &str, settings: Value) -> User {
    let mut source = json!({ "type": "cli", "command": "sh", "args": ["-c", script] });
    source.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    let user = User::new();
    user.apply(&json!({ "tools": [{ "id": "prog", "source": source, "actions": [{ "name": "run", "target": { "args": [] } }] }] }));
    user
}

fn answer(user: &User) -> Value {
    Agent::serve(user, &[]).call("prog_run", &json!({}))["result"].take()
}

#[test]
fn stderr_of_a_success_is_in_each_copy_of_the_result_and_not_on_a_shells_stdout() {
    let user = with_script(r#"echo '{"rows": [1, 2]}'; echo 'showing 2 of 900' >&2"#, json!({}));
    let result = answer(&user);
    assert!(result["content"][0]["text"].as_str().unwrap().contains("showing 2 of 900"), "{result}");
    assert!(result["structuredContent"].to_string().contains("showing 2 of 900"), "{result}");
    assert_eq!(result["structuredContent"]["rows"], json!([1, 2]));

    let ran = user.run(&["call", "prog.run"]);
    assert!(ran.stderr.contains("showing 2 of 900"), "{ran:#?}");
    assert_eq!(serde_json::from_str::<Value>(&ran.ok()).unwrap(), json!({ "rows": [1, 2] }));
}

#[test]
fn a_timeout_keeps_what_was_printed_without_its_secrets() {
    let script = "echo step one $TOKEN; echo waiting for the lock >&2; sleep 600";
    let user = with_script(script, json!({ "timeoutMs": 3000, "secretEnv": ["TOKEN"] }));
    user.feed(&["connect", "prog"], "hunter2-hunter2").ok();
    let ran = user.run(&["call", "prog.run"]).fails(1, "may have run").fails(1, "step one");
    assert!(ran.stderr.contains("waiting for the lock") && !ran.stderr.contains("hunter2"), "{ran:#?}");

    let source = json!({ "type": "files", "root": user.path("work"), "shell": true, "timeoutMs": 3000 });
    user.apply(&json!({ "tools": [{ "id": "box", "source": source }] }));
    user.run(&["call", "box.shell", "command=echo half way; sleep 600"]).fails(1, "half way");
}

#[test]
fn long_streams_keep_their_start_and_their_end() {
    let lines = |name: &str| format!("echo first {name}; seq 100000; echo last {name}");
    let script = format!("({}) >&2; {}", lines("error"), lines("line"));
    for ending in ["exit 0", "exit 3"] {
        let user = with_script(&format!("{script}; {ending}"), json!({ "maxOutputBytes": 20_000 }));
        let text = answer(&user)["content"].to_string();
        for part in ["first error", "last error", "first line", "last line", "bytes are left out here"] {
            assert!(text.contains(part) && text.len() < 30_000, "{part} in {text}");
        }
    }
}

#[test]
fn colours_are_stripped_before_json_is_read_and_secrets_are_sought() {
    let script =
        r#"printf '\033[1;39m{"key": "hunter2\033[31m-hunter2"}\033[0m'; printf '\033[33mwarning\033[m' >&2"#;
    let user = with_script(script, json!({ "secretEnv": ["TOKEN"] }));
    user.feed(&["connect", "prog"], "hunter2-hunter2").ok();
    let result = answer(&user);
    assert!(result["structuredContent"]["key"].is_string(), "{result}");
    let text = result.to_string();
    assert!(text.contains("warning") && !text.contains("u001b") && !text.contains("hunter2"), "{text}");
}

#[test]
fn an_array_repeats_its_argument_unless_that_is_json() {
    let user = User::new();
    let mut tool = command_tool("prog", &["args"]);
    tool["actions"][0]["target"] =
        json!({ "args": ["--label={names}", "-f", "tag[]={names}", r#"{"all": {names} }"#] });
    tool["actions"][0]["inputSchema"] =
        json!({ "type": "object", "properties": { "names": { "type": "array" } } });
    user.apply(&json!({ "tools": [tool] }));
    assert_eq!(
        user.json(&["call", "prog.run", "names=a", "names=b c"])["structuredContent"]["result"],
        json!(["--label=a", "--label=b c", "-f", "tag[]=a", "-f", "tag[]=b c", r#"{"all": ["a","b c"] }"#])
    );
    user.run(&["call", "prog.run", "names:=[]"]).fails(2, "the command line needs one");
}

#[test]
fn the_hint_for_an_options_value_that_starts_with_a_dash_makes_the_call_work() {
    let (user, fixture) = (User::new(), crate::support::fixture());
    let add = |args: &[&str]| {
        user.ok(&[&["add", "prog", "--cli", "--replace", "--", &fixture, "args"], args].concat())
    };
    for (option, joined) in [("--message", "--message={words}"), ("-m", "-m{words}")] {
        add(&[option, "{words}"]);
        user.run(&["call", "prog.run", "words=- first"]).fails(2, &format!("`{joined}`"));
        add(&[joined]);
        assert!(
            user.ok(&["call", "prog.run", "words=- first"]).contains(&joined.replace("{words}", "- first"))
        );
    }
}
