//! The audit log, as `kitbag log` shows it.

use serde_json::{Value, json};

use crate::support::{Agent, Lines, User, strings};

fn user() -> User {
    let user = User::new().with_env("USER", Some("tester"));
    user.add_fixture("s", &[]);
    user.ok(&["loadout", "set", "small", "s.echo"]);
    user
}

fn logged(user: &User, flags: &[&str]) -> Value {
    user.json(&[&["log"], flags].concat())["records"].take()
}

#[test]
fn every_call_leaves_a_record_that_filters_find() {
    let user = user();
    user.ok(&["call", "s.echo", "text=private", "--loadout", "small"]);
    user.run(&["call", "s.pid", "--loadout", "small"]).fails(3, "s.pid");
    user.run(&["call", "nothing.here", "malformed"]).fails(3, "nothing.here");
    user.run(&["call", "s.echo"]).fails(2, "text");
    assert_eq!(user.run(&["call", "s.env", "name=NOT_SET"]).status, 1);
    assert_eq!(user.run(&["call", "s.die"]).status, 1);

    let all = logged(&user, &["-n", "6"]);
    assert_eq!(strings(&all, "outcome"), ["ok", "refused", "refused", "refused", "error", "failed"]);
    let first = &all[0];
    assert_eq!(
        [&first["who"], &first["loadout"], &first["revision"], &first["inputBytes"]],
        [&json!("cli:tester"), &json!("small"), &json!(2), &json!(r#"{"text":"private"}"#.len())]
    );
    assert!(first["durationMs"].as_f64() > Some(0.0) && first["outputBytes"].as_u64() > Some(0), "{first}");
    assert!(!all.to_string().contains("private"));

    let cases: [(&[&str], &[&str]); 8] = [
        (&["--loadout", "small"], &["s.echo", "s.pid"]),
        (&["--tool", "nothing"], &["nothing.here"]),
        (&["--action", "s.e*"], &["s.echo", "s.echo", "s.env"]),
        (&["--outcome", "error,failed"], &["s.env", "s.die"]),
        (&["--outcome", "refused", "-n", "2"], &["nothing.here", "s.echo"]),
        (&["--who", "cli", "--since", "1d", "-n", "1"], &["s.die"]),
        (&["--who", "mcp"], &[]),
        (&["--since", "2999-01-01"], &[]),
    ];
    for (flags, actions) in cases {
        assert_eq!(strings(&logged(&user, flags), "action"), actions, "{flags:?}");
    }
    user.run(&["log", "--since", "lately"]).fails(2, "lately");
}

#[test]
fn content_is_kept_for_a_loadout_that_asks() {
    let user = user();
    user.ok(&["loadout", "set", "open", "s", "--audit-content"]);
    user.ok(&["call", "s.echo", "text=kept", "--loadout", "open"]);
    let record = &logged(&user, &["--tool", "s"])[0];
    assert_eq!([&record["input"]["text"], &record["output"]["content"][0]["text"]], ["kept"; 2]);
}

#[test]
fn following_shows_the_calls_of_a_server_that_still_runs() {
    let user = user();
    user.ok(&["call", "s.echo", "text=before"]);
    let follower = Lines::start(user.command(&["log", "--follow", "--json", "--action", "s.echo"]));
    assert_eq!(follower.receive()["number"], 3);

    let mut agent = Agent::serve(&user, &[]);
    agent.text("s_pid", &json!({}));
    agent.text("s_echo", &json!({ "text": "after" }));
    let record = follower.receive();
    assert!(record["number"] == 5 && record["who"].as_str().unwrap().starts_with("mcp"), "{record}");
}

#[test]
fn a_server_writes_its_records_before_it_exits_and_the_oldest_go() {
    let user = user().with_env("KITBAG_MAX_AUDIT_ENTRIES", Some("3"));
    let mut agent = Agent::serve(&user, &[]);
    for _ in 0..5 {
        agent.text("s_pid", &json!({}));
    }
    assert!(agent.server.finish());
    let numbers: Vec<_> =
        logged(&user, &[]).as_array().unwrap().iter().map(|it| it["number"].clone()).collect();
    assert_eq!(numbers, [5, 6, 7]);
}

#[test]
fn a_name_cannot_forge_a_line_of_the_log() {
    let user = user();
    assert_eq!(user.run(&["call", "s.x\nforged\u{1b}[2K"]).status, 3);
    let log = user.ok(&["log", "--tool", "s"]);
    assert!(log.lines().count() == 2 && log.contains(r"s.x\nforged\u001b[2K"), "{log}");
}
