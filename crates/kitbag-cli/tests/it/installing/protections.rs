//! No restriction is removed from Kitbag's entry in an agent's config without a yes.

use std::fs;

use serde_json::json;

use super::{names, servers};
use crate::{
    importing::{CURSOR, config, newcomer, server},
    support::{Agent, KITBAG, User, VAULT_KEY, command_tool, text},
};

/// Checks that `args` are refused with `words`, that a dry run says the same, and that the config stays.
#[track_caller]
fn needs_a_yes(user: &User, args: &[&str], words: &str) {
    let before = fs::read(user.path(CURSOR)).unwrap();
    user.feed(args, "y\n").fails(3, words);
    let dry = user.run(&[args, &["--dry-run"]].concat());
    assert!(dry.status == 0 && dry.stderr.contains(words), "{dry:#?}");
    assert_eq!(fs::read(user.path(CURSOR)).unwrap(), before);
}

#[test]
fn an_entry_keeps_its_loadout_until_a_yes() {
    let user = newcomer();
    config(&user, CURSOR, json!({ "notes": server("value-1") }));
    user.ok(&["import"]);
    user.ok(&["loadout", "set", "r", "notes", "--read-only"]);
    user.ok(&["install", "cursor", "--loadout", "r"]);

    needs_a_yes(&user, &["install", "cursor"], "has the loadout `r`");
    needs_a_yes(&user, &["install", "cursor", "--replace"], "--loadout r");

    user.ok(&["install", "cursor", "--replace", "--loadout", "r"]);
    assert_eq!(names(&user), ["kitbag"]);
    user.ok(&["install", "cursor", "--yes"]);
    assert_eq!(servers(&user)["kitbag"]["args"], json!(["serve"]));
}

#[test]
fn a_wider_loadout_needs_a_yes_and_a_narrower_one_does_not() {
    let user = newcomer();
    let loadouts = json!({
        "first": { "toolIds": ["a"], "confirm": ["a.run"], "rateLimit": { "calls": 5 } },
        "more": { "toolIds": ["a", "b"], "confirm": ["a.run"], "rateLimit": { "calls": 5 } },
        "unasked": { "toolIds": ["a"], "rateLimit": { "calls": 5 } },
        "faster": { "toolIds": ["a"], "confirm": ["a.run"] },
    });
    user.apply(
        &json!({ "tools": [command_tool("a", &["cwd"]), command_tool("b", &["cwd"])], "loadouts": loadouts }),
    );
    user.ok(&["install", "cursor", "--loadout", "more"]);
    user.ok(&["install", "cursor", "--loadout", "first"]);
    for name in ["more", "unasked", "faster"] {
        needs_a_yes(&user, &["install", "cursor", "--loadout", name], &format!("`first`, and `{name}`"));
    }
}

#[test]
fn a_file_a_tenant_a_home_a_wrapper_a_key_file_and_a_switch_are_protections_too() {
    let user = newcomer();
    let home = text(&user.path("home"));
    for (mut entry, words) in [
        (json!({ "args": ["--file", "/few.toml", "serve"] }), "toolbox file `/few.toml`"),
        (json!({ "args": ["serve", "--owner=acme"] }), "tenant `acme`"),
        (json!({ "env": { "KITBAG_HOME": "/other" } }), "the home /other"),
        (
            json!({ "env": { "KITBAG_HOME": home, "KITBAG_VAULT_KEY_FILE": "/key" } }),
            "sets KITBAG_VAULT_KEY_FILE",
        ),
        (json!({ "command": "firejail", "args": ["--net=none", KITBAG, "serve"] }), "through `firejail`"),
        (json!({ "disabled": true }), "switched off"),
    ] {
        let keys = entry.as_object_mut().unwrap();
        keys.entry("command").or_insert(json!(KITBAG));
        keys.entry("args").or_insert(json!(["serve"]));
        config(&user, CURSOR, json!({ "kitbag": entry }));
        needs_a_yes(&user, &["install", "cursor"], words);
    }
    config(&user, CURSOR, json!({ "kitbag": { "command": "/moved/kitbag", "args": ["serve", "--manage"] } }));
    user.ok(&["install", "cursor"]);
}

#[test]
fn uninstall_does_not_lose_the_vaults_key_without_a_yes() {
    let user = newcomer();
    let entry = json!({ "command": KITBAG, "args": ["serve"], "env": { "KITBAG_VAULT_KEY": VAULT_KEY } });
    config(&user, CURSOR, json!({ "kitbag": entry }));
    needs_a_yes(&user, &["uninstall", "cursor"], "holds the value of KITBAG_VAULT_KEY");
    user.ok(&["uninstall", "cursor", "--yes"]);
    assert_eq!(names(&user), [""; 0]);
}

#[test]
fn a_server_that_one_agent_has_switched_off_does_not_reach_it_from_another() {
    let (on, mut off) = (server("value-1"), server("value-1"));
    off["disabled"] = true.into();
    let listed = |user: &User| {
        let args = servers(user)["kitbag"]["args"].take();
        let flags: Vec<_> = args.as_array().unwrap()[1..].iter().map(|arg| arg.as_str().unwrap()).collect();
        Agent::serve(user, &flags).names().iter().any(|name| name.ends_with("_echo"))
    };
    let switch = |user: &User, entry: &serde_json::Value| {
        let mut entries = servers(user);
        entries["notes"] = entry.clone();
        config(user, CURSOR, entries);
    };
    for order in [[&["import"][..], &["install", "cursor"]], [&["install", "cursor"], &["import"]]] {
        let user = newcomer();
        config(&user, CURSOR, json!({ "notes": off }));
        config(&user, ".claude.json", json!({ "notes": on }));
        for command in order {
            user.ok(command);
        }
        assert!(!listed(&user) && user.listed(&[]).contains(&"notes.echo".to_owned()));
        assert_eq!(user.json(&["install", "cursor", "--replace"])["changed"], false);

        user.ok(&["rename", "notes", "memo"]);
        assert!(!listed(&user));

        switch(&user, &on);
        user.ok(&["install", "cursor", "--replace"]);
        assert!(listed(&user) && names(&user) == ["kitbag"]);
    }
}
