//! What `--replace` takes out is sealed in the home, and `uninstall` puts it back.

use std::fs;

use serde_json::json;

use super::{names, servers};
use crate::{
    importing::{CURSOR, config, newcomer, server},
    support::{
        User, fixture,
        service::{assert_in_no_file, vault_entries},
    },
};

fn move_in(user: &User) {
    user.ok(&["import"]);
    user.ok(&["install", "cursor", "--replace"]);
}

#[test]
fn no_token_stays_in_plain_text_and_uninstall_restores_every_byte() {
    let user = newcomer();
    let entry = |name: &str| {
        let (command, token) = (json!(fixture()), format!("hush-{name}"));
        format!(
            "\t\t\"{name}\": {{\n\t\t\t\"command\": {command}, \"args\": [\"mcp\"], // café\n\t\t\t\"env\": {{ \"API_TOKEN\": \"{token}\" }}\n\t\t}}"
        )
    };
    let (first, last) = (entry("first"), entry("last"));
    let text = format!("{{\n\t\"mcpServers\": {{\n{first},\n\t\t\"stays\": {{}},\n{last}\n\t}}\n}}\n")
        .replace('\n', "\r\n");
    user.write(&format!("../{CURSOR}"), &text);

    move_in(&user);
    assert_in_no_file(&user.path(""), "hush");

    assert_eq!(user.json(&["uninstall", "cursor", "--dry-run"])["restored"], json!(["first", "last"]));
    let sealed = vault_entries(&user);
    let ran = user.run(&["uninstall", "cursor"]);
    assert!(ran.status == 0 && !format!("{ran:?}").contains("hush"), "{ran:#?}");
    assert_eq!(fs::read_to_string(user.path(CURSOR)).unwrap(), text);
    assert_eq!(vault_entries(&user), sealed - 1);
    assert_eq!(user.json(&["uninstall", "cursor"])["changed"], false);
}

#[test]
fn entries_of_several_installs_come_back_beside_later_edits_and_overwrite_none() {
    let user = newcomer();
    config(&user, CURSOR, json!({ "a": server("value-1"), "b": server("value-2") }));
    move_in(&user);
    let mut later = servers(&user);
    later["c"] = server("value-3");
    config(&user, CURSOR, later);
    move_in(&user);
    user.ok(&["uninstall", "cursor", "--no-restore"]);
    assert_eq!(names(&user), [""; 0]);

    config(&user, CURSOR, json!({ "b": { "command": "newer" } }));
    user.run(&["uninstall", "cursor"]).fails(0, "has another `b` now");
    assert_eq!(
        servers(&user),
        json!({ "a": server("value-1"), "b": { "command": "newer" }, "c": server("value-3") })
    );

    fs::remove_file(user.path(CURSOR)).unwrap();
    user.ok(&["uninstall", "cursor"]);
    assert_eq!(servers(&user), json!({ "b": server("value-2") }));
}

#[test]
fn a_backup_that_cannot_be_opened_stops_uninstall_and_is_not_lost() {
    let user = newcomer();
    config(&user, CURSOR, json!({ "a": server("value-1") }));
    move_in(&user);
    let mut command = user.command(&["uninstall", "cursor"]);
    command.env("KITBAG_VAULT_KEY", "ff".repeat(32));
    crate::support::Ran::of(command, "").fails(1, "--no-restore");
    assert_eq!(names(&user), ["kitbag"]);
    user.ok(&["uninstall", "cursor"]);
    assert_eq!(servers(&user), json!({ "a": server("value-1") }));
}

#[cfg(target_os = "linux")]
#[test]
fn without_a_key_for_the_vault_only_entries_without_secrets_are_replaced() {
    let user = newcomer().with_env("KITBAG_VAULT_KEY", None);
    let mut entries = json!({ "plain": { "command": fixture(), "args": ["mcp"] } });
    config(&user, CURSOR, entries.clone());
    move_in(&user);
    assert_eq!(names(&user), ["kitbag"]);
    user.ok(&["uninstall", "cursor"]);
    assert_eq!(servers(&user), entries);

    entries["plain"]["note"] = json!("ghp_hushhushhushhush");
    config(&user, CURSOR, entries.clone());
    user.run(&["install", "cursor", "--replace"]).fails(1, "cannot be backed up");
    assert_eq!(servers(&user), entries);
    assert_in_no_file(&user.path("home"), "hush");
}
