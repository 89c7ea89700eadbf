//! An edit that would take a protection away shows that, and waits for a yes.

use serde_json::{Value, json};

use crate::{
    support::{User, fixture, shop::Shop},
    team::server::Server,
};

fn guarded() -> Value {
    json!({
        "toolIds": ["shop"], "confirm": ["destructive", "shop.pay"], "pin": { "shop": { "note": "ours" } },
        "exposure": { "shop.lo*": "hidden" }, "rateLimit": { "calls": 10, "concurrent": 2 }, "markUntrusted": true,
    })
}

fn file_with(user: &User, key: &str, value: Value) -> String {
    let mut loadout = guarded();
    loadout[key] = value;
    loadout.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    user.write("edit.json", json!({ "loadouts": { "l": loadout } }).to_string())
}

fn guarded_user() -> (User, Shop) {
    let user = User::new();
    let shop = Shop::open(&user);
    user.apply(&json!({ "loadouts": { "l": guarded() } }));
    (user, shop)
}

#[test]
fn each_way_to_weaken_a_loadout_is_named_and_changes_nothing_without_a_yes() {
    let (user, _shop) = guarded_user();
    for (key, value, loss) in [
        ("confirm", json!(["destructive"]), "`confirm` for `shop.pay`"),
        ("confirm", json!(["shop.pay"]), "`confirm` for `destructive`"),
        ("pin", Value::Null, "the pin of `note` for `shop`"),
        ("pin", json!({ "shop": { "note": "theirs" } }), "the pin of `note` for `shop`"),
        (
            "pin",
            json!({ "shop": { "note": "ours" }, "shop.pay": { "note": "x" } }),
            "the pin of `note` for `shop.pay`",
        ),
        ("exposure", Value::Null, "`hidden` for `shop.lo*`"),
        ("exposure", json!({ "shop.lo*": "hidden", "shop.look": "search" }), "`hidden` for `shop.look`"),
        ("rateLimit", json!({ "calls": 10 }), "its `rateLimit`"),
        ("rateLimit", json!({ "calls": 10, "concurrent": 2, "perMs": 1000 }), "its `rateLimit`"),
        ("markUntrusted", Value::Null, "`markUntrusted`"),
    ] {
        let file = file_with(&user, key, value);
        let refused = user.feed(&["apply", &file], "y\n").fails(3, &format!("loadout `l` would lose {loss}"));
        assert_eq!(refused.stderr.matches("would lose").count(), 1, "{refused:#?}");
        assert!(user.ok(&["apply", &file, "--dry-run"]).contains(loss));
    }
    user.run(&["loadout", "set", "l", "shop"]).fails(3, "--yes");
    assert_eq!(user.revisions(), 2);
    user.ok(&["loadout", "set", "l", "shop", "--yes"]);
    user.ok(&["call", "shop.look", "--loadout", "l"]);
}

#[test]
fn an_edit_that_keeps_or_tightens_every_protection_asks_nothing() {
    let (user, _shop) = guarded_user();
    for (key, value) in [
        ("description", json!("Reworded")),
        ("confirm", json!(["write", "shop"])),
        ("rateLimit", json!({ "calls": 5, "concurrent": 1, "perMs": 120_000 })),
        ("readOnly", json!(true)),
    ] {
        user.ok(&["apply", &file_with(&user, key, value)]);
        user.ok(&["rollback", "2", "--yes"]);
    }
    user.ok(&["apply", &file_with(&user, "readOnly", json!(true))]);
    user.run(&["rollback", "2"]).fails(3, "would lose `readOnly`");
}

#[test]
fn a_dry_run_says_what_would_change_fails_as_the_edit_would_and_starts_nothing() {
    let (user, _shop) = guarded_user();
    let shown = user.json(&["add", "new", "--dry-run", "--", &fixture(), "mcp", "--journal", "started"]);
    assert_eq!(
        shown,
        json!({ "changed": false, "changes": [{ "tool": "new", "change": "added" }], "losses": [] })
    );
    assert!(user.ok(&["rollback", "1", "--dry-run"]).contains("loadout `l` would be removed"));
    user.run(&["loadout", "set", "other", "shpo", "--dry-run"]).fails(2, "matches nothing");
    assert_eq!((user.revisions(), user.path("work/started").exists()), (2, false));
}

#[test]
fn replacing_a_tool_asks_before_it_loses_a_protection_and_before_its_server_is_started() {
    let user = User::new();
    let args = ["mcp", "--journal", "started"];
    let source = json!({ "type": "mcp", "command": fixture(), "args": args, "deny": ["die"], "rateLimit": { "calls": 5 } });
    user.apply(&json!({ "tools": [{ "id": "s", "source": source }] }));
    std::fs::remove_file(user.path("work/started")).unwrap();
    let refused = user.run(&[&["add", "s", "--replace", "--", &fixture()], &args[..]].concat());
    refused.fails(3, "tool `s` would lose `deny` for `die`").fails(3, "tool `s` would lose its `rateLimit`");
    assert!(!user.path("work/started").exists());

    let command = |source: Value, effect: &str| {
        let mut tool = crate::support::command_tool("c", &["args"]);
        tool["source"].as_object_mut().unwrap().extend(source.as_object().unwrap().clone());
        tool["actions"][0]["effect"] = effect.into();
        let loadouts = json!({ "l": { "toolIds": ["c"], "confirm": ["write"] } });
        user.run(&[
            "apply",
            &user.write("c.json", json!({ "tools": [tool], "loadouts": loadouts }).to_string()),
        ])
    };
    command(json!({ "sandbox": { "read": ["/srv"] } }), "write").ok();
    command(json!({}), "write").fails(3, "would lose its `sandbox`");
    command(json!({ "sandbox": { "write": ["/srv"] } }), "write").fails(3, "would lose its `sandbox`");
    command(json!({ "sandbox": { "read": ["/srv"] } }), "read").fails(3, "would lose `confirm` for `c.run`");
    command(json!({ "sandbox": { "read": ["/srv/docs"] } }), "destructive").ok();
}

#[test]
fn renaming_a_protected_action_needs_a_yes_whichever_edit_does_it() {
    let user = User::new();
    let named = |name: &str| {
        let mut tool = crate::support::command_tool("s", &["args"]);
        tool["actions"][0]["name"] = name.into();
        user.write("s.json", json!({ "tools": [tool] }).to_string())
    };
    user.ok(&["apply", &named("charge")]);
    user.ok(&["apply", &named("pay")]);
    user.ok(&["loadout", "set", "l", "s", "--confirm", "s.pay"]);

    user.run(&["apply", &named("pay2")]).fails(3, "loadout `l` would lose `confirm` for `s.pay`");
    let other = r#"actions.pay2:={"target": {"args": ["args"]}}"#;
    user.run(&["set", "s", other, "--unset", "actions.pay"]).fails(3, "would lose `confirm` for `s.pay`");
    assert_eq!(user.listed(&[]), ["s.pay"]);
    user.ok(&["apply", &named("pay2"), "--yes"]);
}

#[test]
fn what_a_replaced_server_turns_out_to_take_away_needs_a_yes_too() {
    let (user, fixture) = (User::new(), fixture());
    let add = |name: &str, annotations: Value, flags: &[&str]| {
        let tools =
            json!([{ "name": name, "inputSchema": { "type": "object" }, "annotations": annotations }]);
        let file = user.write(&format!("{name}{}.json", annotations.to_string().len()), tools.to_string());
        user.run(&[&["add", "s", "--replace"], flags, &["--", &fixture, "mcp", "--tools", &file]].concat())
    };
    add("pay", json!({}), &[]).ok();
    user.ok(&["loadout", "set", "by-name", "s", "--confirm", "s.pay"]);
    user.ok(&["loadout", "set", "by-effect", "s", "--confirm", "write"]);
    let revisions = user.revisions();

    add("pay2", json!({}), &[]).fails(3, "`by-name` would lose `confirm` for `s.pay`").fails(3, "--yes");
    add("pay", json!({ "readOnlyHint": true }), &[]).fails(3, "`by-effect` would lose `confirm` for `s.pay`");
    assert_eq!(user.revisions(), revisions);
    add("pay2", json!({}), &["--yes"]).ok();
    assert_eq!(user.listed(&[]), ["s.pay2"]);
}

#[test]
fn a_tool_reaches_more_projects_only_after_a_yes() {
    let user = User::new();
    let (one, other) = (user.path("one"), user.path("other"));
    let apply = |key: &str, projects: Value| {
        let mut tool = crate::support::command_tool("c", &["args"]);
        tool[key] = projects;
        user.run(&["apply", &user.write("c.json", json!({ "tools": [tool] }).to_string())])
    };
    apply("notIn", json!([other])).ok();
    apply("notIn", json!([])).fails(3, "would lose `notIn`");
    apply("onlyIn", json!([one])).ok();
    apply("onlyIn", json!([one, other])).fails(3, "would lose its `onlyIn`");
    apply("onlyIn", json!([])).fails(3, "would lose its `onlyIn`");
    user.ok(&["set", "c", "--unset", "onlyIn"]);
}

#[test]
fn a_variable_of_the_environment_goes_to_a_new_destination_only_after_a_yes() {
    let user = User::new().with_env("NOTES_KEY", Some("hunter2"));
    let apply = |url: &str| {
        let source = json!({ "type": "api", "baseUrl": url, "secretHeaders": ["X-Key"], "secretFrom": { "X-Key": "NOTES_KEY" } });
        let action =
            json!({ "name": "get", "description": "Gets", "target": { "method": "GET", "path": "/" } });
        let file = json!({ "tools": [{ "id": "notes", "source": source, "actions": [action] }] });
        user.run(&["apply", &user.write("notes.json", file.to_string())])
    };
    apply("http://127.0.0.1:1/a").ok();
    apply("http://127.0.0.1:1/b").ok();
    apply("http://127.0.0.1:2/b").fails(3, "`NOTES_KEY` would go to another");
}

#[test]
fn over_rest_a_blind_replacement_needs_a_yes_too() {
    let (user, _shop) = guarded_user();
    let (admin, server) = (user.token("boss", &["--admin"]), Server::start(&user, &[]));
    let put = |yes: bool| {
        let body = json!({ "name": "l", "loadout": { "toolIds": ["shop"] }, "yes": yes });
        server.send(&admin, "PUT /toolbox/loadouts", body)
    };
    assert!(put(false).fails(403, "not_approved").body["detail"].as_str().unwrap().contains("would lose"));
    assert_eq!(put(true).ok()["revision"], 3);
}

#[cfg(unix)]
#[test]
fn at_a_terminal_a_yes_holds_only_for_what_was_shown() {
    use crate::support::terminal::Terminal;
    let (user, _shop) = guarded_user();
    let answer = |keys: &str, meanwhile: &dyn Fn()| {
        let mut terminal = Terminal::start(&user, &["loadout", "set", "l", "shop"]);
        assert!(terminal.wait_for("[y/N]").contains("would lose `confirm` for `shop.pay`"));
        meanwhile();
        terminal.press(keys);
        terminal.finish()
    };
    assert_eq!(answer("\n", &|| ()).0, 3);
    let (status, screen) =
        answer("y\n", &|| drop(user.ok(&["apply", &file_with(&user, "readOnly", json!(true))])));
    assert!(status == 1 && screen.contains("edited meanwhile"), "{screen}");
    assert_eq!(answer("y\n", &|| ()).0, 0);
}
