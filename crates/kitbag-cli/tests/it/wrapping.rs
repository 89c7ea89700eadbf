//! Making a command line a tool: `add --cli`, and a target's `stdin`.

use serde_json::{Value, json};

use crate::support::{Ran, User, fixture, text};

/// Adds the fixture as the tool `prog`.
fn add(user: &User, flags: &[&str], args: &[&str]) -> Ran {
    user.feed(&[&["add", "prog", "--cli"], flags, &["--", &fixture()], args].concat(), "hunter2")
}

#[track_caller]
fn printed(user: &User, args: &[&str]) -> Value {
    user.json(&[&["call"], args].concat())["structuredContent"]["result"].take()
}

#[test]
fn each_placeholder_is_a_required_string_and_stays_one_argument() {
    let user = User::new();
    add(&user, &["--effect", "read"], &["args", "{a}", "--b={b}", "{a}", "{{c}}", "{}"]).ok();
    assert_eq!(
        printed(&user, &["prog.run", "a=1 2", "b=; x"]),
        json!(["1 2", "--b=; x", "1 2", "{c}", "{}"])
    );
    user.run(&["call", "prog.run", "a=1"]).fails(2, "b");
    user.run(&["call", "prog.run", "a=--evil", "b=1"]).fails(2, "option");
    assert_eq!(user.json(&["list"])["actions"][0]["effect"], "read");
    user.run(&["add", "any", "--cli", "--", "{program}"]).fails(2, "cannot choose the program");
    assert_eq!(user.run(&["add", "any", "--stdin", "{x}", "--", "cat"]).status, 2);
}

#[test]
fn one_more_action_keeps_the_others_and_the_secrets() {
    let user = User::new();
    add(&user, &["--secret-env", "TOKEN"], &["env"]).ok();
    add(&user, &[], &["cwd"]).fails(2, "--action NAME");
    add(&user, &["--action", "say"], &["args", "{word}"]).ok();
    add(&user, &["--action", "say"], &["args"]).fails(2, "already an action `prog.say`");
    add(&user, &["--action", "say", "--replace"], &["args", "x", "{word}"]).ok();
    add(&user, &["--action", "other", "--env", "A=1"], &["env"]).fails(2, "kitbag set prog");
    user.run(&["add", "prog", "--cli", "--action", "other", "--", "cat"]).fails(2, "starts with");
    assert_eq!(user.listed(&[]), ["prog.run", "prog.say"]);
    assert_eq!(printed(&user, &["prog.say", "word=hi"]), json!(["x", "hi"]));
    assert!(user.ok(&["call", "prog.run"]).contains("TOKEN"));
}

#[test]
fn an_argument_that_names_a_file_here_works_from_any_folder() {
    let user = User::new();
    user.write("script.py", "");
    add(&user, &[], &["args", "script.py", "./...", "./{name}"]).ok();
    let script = text(&user.path("work").join("script.py"));
    assert_eq!(printed(&user, &["prog.run", "name=a"]), json!([script, "./...", "./a"]));
}

#[test]
fn stdin_is_filled_as_it_is_written_and_its_secret_is_redacted() {
    let user = User::new();
    add(&user, &["--stdin", "{secret:KEY} <{text}>"], &["cat"]).ok();
    let said = user.ok(&["call", "prog.run", "text=-é \"{secret:KEY}\"\n"]);
    assert!(said.contains(" <-é \"{secret:KEY}\"\n>") && !said.contains("hunter2"), "{said}");
    assert!(!said.starts_with(' ') && !user.ok(&["export"]).contains("hunter2"), "{said}");
}

#[test]
fn a_large_input_reaches_a_program_that_reads_it_and_troubles_none_that_does_not() {
    let (user, large) = (User::new(), "0123456789".repeat(80_000));
    let input = format!("@{}", user.write("input.json", json!({ "stdin": large }).to_string()));
    for (name, args, expected) in [
        ("copy", &["cat"][..], large.clone()),
        ("deaf", &["exit", "0", "done"], "done".to_owned()),
        ("loud", &["flood", "500000"], "x".repeat(500_000)),
    ] {
        add(&user, &["--action", name, "--stdin"], args).ok();
        assert!(
            user.ok(&["call", &format!("prog.{name}"), "--input", &input]).trim_end() == expected,
            "{name}"
        );
    }
}

#[test]
fn a_pin_holds_on_stdin() {
    let user = User::new();
    add(&user, &["--stdin", r#"{"repo": "{repo}", "title": "{title}"}"#], &["cat"]).ok();
    add(&user, &["--action", "raw", "--stdin", "{body}"], &["cat"]).ok();
    user.ok(&["loadout", "set", "ours", "prog", "--pin", "prog:repo=ours"]);
    let call = |action, argument| user.run(&["call", action, argument, "--loadout", "ours"]);
    assert!(call("prog.run", "title=fix: the repo").ok().contains("ours"));
    for title in [r#"title=", "repo": "theirs"#, r#"title=", "r\u0065po" : "theirs"#, "title=\nrepo=theirs"] {
        call("prog.run", title).fails(2, "repo");
    }
    call("prog.raw", r#"body={"repo": "theirs"}"#).fails(2, "repo");
    call("prog.raw", r#"body={"repo": "ours"}"#).ok();
}

#[test]
fn a_file_states_stdin_and_a_mistake_in_it_is_located() {
    let user = User::new();
    let file = |stdin: &str, mode: &str| {
        let schema = json!({ "type": "object", "properties": { "rows": { "type": "array" } } });
        let action = json!({ "name": "run", "inputSchema": schema, "target": { "stdin": stdin } });
        let source = json!({ "type": "cli", "command": fixture(), "args": ["cat"], "inputMode": mode });
        user.write(
            "tools.json",
            json!({ "tools": [{ "id": "prog", "source": source, "actions": [action] }] }).to_string(),
        )
    };
    user.run(&["apply", &file("{row}", "argv")]).fails(2, "target.stdin").fails(2, "did you mean `rows`?");
    user.run(&["apply", &file("{rows}", "json-stdin")]).fails(2, "inputMode");
    user.ok(&["apply", &file("{rows}", "argv")]);
    assert_eq!(printed(&user, &["prog.run", "rows:=[1,\"a\"]"]), json!([1, "a"]));
    assert_eq!(user.ok(&["call", "prog.run"]).trim(), "");
    user.ok(&["set", "prog", "actions.run.target.stdin=rows: {rows}"]);
    user.run(&["call", "prog.run"]).fails(2, "`rows` has no value");
}
