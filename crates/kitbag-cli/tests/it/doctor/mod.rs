//! `kitbag doctor`: each fault is found, and its remedy mends it.

mod clients;

use serde_json::{Value, json};

use crate::support::{User, command_tool, fixture, mcp_tools, starts, text};

fn user() -> User {
    crate::importing::newcomer()
}

/// The findings that are not `ok`, a line each. Their levels have to match the exit status.
#[track_caller]
fn faults(user: &User, flags: &[&str]) -> Vec<String> {
    let ran = user.run(&[&["doctor", "--json"], flags].concat());
    let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:#?}"));
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(ran.status, i32::from(findings.iter().any(|it| it["level"] == "error")), "{ran:#?}");
    let line = |it: &Value| {
        let [level, area, message, remedy] =
            ["level", "area", "message", "remedy"].map(|key| it[key].as_str().unwrap());
        format!("{level} {area} {}: {message}; {remedy}", it["name"].as_str().unwrap_or_default())
    };
    findings.iter().filter(|it| it["level"] != "ok").map(line).collect()
}

/// Checks that there is one fault for each list of words, and that the fault's line contains all of those words.
#[track_caller]
fn finds(user: &User, expected: &[&[&str]]) {
    let found = faults(user, &[]);
    let has = |(line, words): (&String, &&[&str])| words.iter().all(|word| line.contains(word));
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(has), "{found:#?}");
}

fn with_secret(user: &User) {
    let mut tool = command_tool("keyed", &["env"]);
    tool["source"]["secretEnv"] = json!(["TOKEN"]);
    user.apply(&json!({ "tools": [tool] }));
    finds(user, &[&["warning tool keyed", "lacks TOKEN", "`kitbag connect keyed`"]]);
    user.feed(&["connect", "keyed"], "a-long-secret\n").ok();
}

#[test]
fn a_sound_setup_passes_and_no_action_is_called() {
    let user = user();
    let journal = user.path("journal");
    with_secret(&user);
    user.add_fixture("server", &["--journal", &text(&journal)]);
    let revisions = user.revisions();

    assert_eq!(faults(&user, &["--offline"]), [""; 0]);
    assert_eq!(starts(&journal).len(), 1);
    let report = user.ok(&["doctor", "--strict"]);
    assert!(report.lines().all(|line| line.starts_with("ok ")) && report.contains("it answers"), "{report}");
    assert_eq!((starts(&journal).len(), user.revisions()), (2, revisions));
    assert!(!std::fs::read_to_string(journal).unwrap().contains("tools/call"));
}

#[test]
fn a_missing_program_a_dead_server_and_drift_are_each_found_beside_a_sound_tool() {
    let user = user();
    user.add_fixture("dead", &["--tools", &user.write("dead.json", mcp_tools(["one"]).to_string())]);
    user.add_fixture("moved", &["--tools", &user.write("moved.json", mcp_tools(["one"]).to_string())]);
    user.add_fixture("sound", &[]);
    let mut absent = command_tool("absent", &[]);
    absent["source"]["command"] = json!("no-such-program");
    user.apply(&json!({ "tools": [absent] }));
    std::fs::remove_file(user.path("work/dead.json")).unwrap();
    user.write("moved.json", mcp_tools(["two"]).to_string());

    finds(
        &user,
        &[
            &["error tool absent", "`no-such-program` was not found", "install it"],
            &["error tool dead"],
            &["warning tool moved", "2 changes", "`kitbag refresh moved`"],
        ],
    );
    user.ok(&["remove", "absent"]);
    user.ok(&["disable", "dead"]);
    assert_eq!([&["doctor"][..], &["doctor", "--strict"]].map(|args| user.run(args).status), [0, 1]);
    user.ok(&["refresh", "moved", "--accept"]);
    finds(&user, &[]);
}

#[test]
fn a_wrong_key_and_a_lost_vault_are_told_apart() {
    let user = user();
    with_secret(&user);
    let user = user.with_env("KITBAG_VAULT_KEY", Some(&"ab".repeat(32)));
    finds(&user, &[&["error vault", "KITBAG_VAULT_KEY"], &["error tool keyed", "does not open"]]);

    std::fs::remove_file(user.path("home/vault")).unwrap();
    finds(&user, &[&["error tool keyed", "`TOKEN`", "`kitbag connect keyed --again`"]]);
    user.feed(&["connect", "keyed", "--again"], "another-secret\n").ok();
    finds(&user, &[]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_machine_without_a_keychain_is_told_before_its_first_secret() {
    let user = user().with_env("KITBAG_VAULT_KEY", None);
    finds(&user, &[&["warning vault", "no secret can be stored"]]);
    user.ok(&["vault", "init", "--key-file", &text(&user.path("key"))]);
    finds(&user, &[]);
}

#[test]
fn a_damaged_store_is_a_finding_and_the_vault_is_still_checked() {
    let user = user();
    with_secret(&user);
    std::fs::write(user.path("home/state.redb"), "not a store ".repeat(1000)).unwrap();
    finds(&user, &[&["error store", "state.redb"]]);
    assert!(user.run(&["doctor"]).stdout.contains("every secret opens"));
}

#[test]
fn a_secret_in_arguments_and_a_missing_login_are_warned_of_with_remedies_for_the_file() {
    let user = user();
    let source = json!({ "type": "mcp", "url": "http://127.0.0.1:9/mcp", "oauth": {} });
    let tools =
        json!([command_tool("open", &["args", "{secret:KEY}"]), { "id": "remote", "source": source }]);
    user.write("tools.json", json!({ "tools": tools }).to_string());
    let found = faults(&user, &["--file", "tools.json"]);
    assert!(found[1].contains("other processes can see it"), "{found:#?}");
    assert!(found[2].ends_with("`kitbag --file tools.json login remote`"), "{found:#?}");
}

#[test]
fn a_loadout_that_names_what_a_server_has_dropped_is_found() {
    let user = user();
    user.ok(&[
        "add",
        "db",
        "--",
        &fixture(),
        "mcp",
        "--tools",
        &user.write("db.json", mcp_tools(["one"]).to_string()),
    ]);
    user.ok(&["loadout", "set", "work", "db", "--hide", "db.one"]);
    user.write("db.json", mcp_tools(["two"]).to_string());
    user.ok(&["refresh", "db", "--accept", "--yes"]);
    finds(&user, &[&["warning loadout work", "`db.one` matches nothing"]]);
}

#[test]
fn a_project_is_led_through_trust_and_lock_and_nothing_of_it_starts_before() {
    let user = user();
    let journal = user.path("journal");
    let args = json!(["mcp", "--journal", journal]);
    let source = format!("{{ type = \"mcp\", command = {}, args = {args} }}", json!(fixture()));
    user.write("kitbag.toml", format!("[[tools]]\nid = \"team\"\nsource = {source}\n"));
    finds(&user, &[&["warning project", "not trusted", "`kitbag trust`"]]);
    assert!(starts(&journal).is_empty());
    user.ok(&["trust", "--yes"]);
    finds(&user, &[&["warning project", "no lock", "`kitbag lock`"]]);
    user.ok(&["lock"]);
    finds(&user, &[]);
    user.write("kitbag.toml", "[[tools]\n");
    finds(&user, &[&["error project", "kitbag.toml"]]);
}
