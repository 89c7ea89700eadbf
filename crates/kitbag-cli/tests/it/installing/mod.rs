//! `install` and `uninstall`.

mod needs;
mod protections;
mod restoring;
mod rules;
mod team_server;
#[cfg(target_os = "linux")]
mod whole_path;

use std::fs;

use serde_json::{Value, json};

use crate::{
    importing::{CURSOR, config, newcomer, read, server},
    support::{KITBAG, User, VAULT_KEY, fixture},
};

fn servers(user: &User) -> Value {
    read(user, CURSOR)["mcpServers"].take()
}

fn names(user: &User) -> Vec<String> {
    servers(user).as_object().unwrap().keys().cloned().collect()
}

#[test]
fn a_config_that_does_not_parse_is_left_alone() {
    let user = newcomer();
    for (client, path, broken) in [
        ("cursor", CURSOR, "{\"mcpServers\": {\"a\": {} \"b\": {}}}"),
        ("cursor", CURSOR, "{\"mcpServers\": []}"),
        ("cursor", CURSOR, "[]"),
        ("codex", ".codex/config.toml", "[mcp_servers.a\n"),
    ] {
        user.write(&format!("../{path}"), broken);
        for command in ["install", "uninstall"] {
            user.run(&[command, client]).fails(2, &format!("{path}, line 1"));
        }
        assert_eq!(fs::read_to_string(user.path(path)).unwrap(), broken);
        assert_eq!(user.path(path).parent().unwrap().read_dir().unwrap().count(), 1);
    }
}

#[test]
fn only_a_real_install_of_a_known_loadout_writes() {
    let user = newcomer();
    assert!(user.ok(&["install", "cursor", "--dry-run"]).contains(KITBAG));
    assert_eq!(
        user.json(&["install", "cursor", "--print"])["mcpServers"]["kitbag"]["args"],
        json!(["serve"])
    );
    let env = json!([{ "name": "KITBAG_HOME", "value": user.path("home") }]);
    assert_eq!(
        user.json(&["install", "acp"]),
        json!({ "name": "kitbag", "command": KITBAG, "args": ["serve"], "env": env })
    );
    user.run(&["install", "cursor", "--loadout", "none"]).fails(3, "`none`");
    assert_eq!(user.json(&["uninstall", "cursor"])["changed"], false);
    assert!(!user.path(".cursor").exists());

    user.run(&["install", "cursor"]).fails(0, "KITBAG_VAULT_KEY is a secret");
    assert_eq!(names(&user), ["kitbag"]);
    assert!(!servers(&user).to_string().contains(VAULT_KEY));
}

#[test]
fn replace_takes_out_only_what_the_agent_will_have_through_kitbag() {
    let user = newcomer();
    let failing = json!({ "command": fixture(), "args": ["mcp", "--exit-at-start"] });
    let mut entries = json!({ "works": server("value-1"), "fails": failing, "withheld": server("value-2"), "rotated": server("value-3") });
    config(&user, CURSOR, entries.clone());
    user.ok(&["import"]);
    (entries["rotated"], entries["new"]) = (server("value-4"), json!({ "command": "new" }));
    config(&user, CURSOR, entries);
    user.ok(&["loadout", "set", "some", "works", "rotated"]);

    let ran = user.run(&["install", "cursor", "--replace", "--loadout", "some"]);

    assert!(!format!("{ran:?}").contains("value-"), "{ran:#?}");
    for reason in [
        "`fails` is disabled",
        "does not grant `withheld`",
        "`rotated` stays",
        "`new` stays: it has not been",
    ] {
        assert!(ran.status == 0 && ran.stderr.contains(reason), "{ran:#?}");
    }
    assert_eq!(names(&user), ["fails", "withheld", "rotated", "new", "kitbag"]);
    assert_eq!(servers(&user)["kitbag"]["args"], json!(["serve", "--loadout", "some"]));
}

#[cfg(unix)]
#[test]
fn the_entry_serves_an_imported_script_under_a_desktop_apps_environment() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use crate::support::{Agent, text};
    let user = newcomer();
    let script = user.write("bin/my-server", "#!/usr/bin/env my-shell\nexec my-fixture mcp\n");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    symlink("/bin/sh", user.path("work/bin/my-shell")).unwrap();
    symlink(fixture(), user.path("work/bin/my-fixture")).unwrap();
    user.write("key", VAULT_KEY);
    let path = format!("{}:/usr/bin:/bin", text(&user.path("work/bin")));
    let user = user.with_env("PATH", Some(&path)).with_env("MY_TOKEN", Some("from-the-shell"));
    let user = user.with_env("KITBAG_VAULT_KEY", None).with_env("KITBAG_VAULT_KEY_FILE", Some("key"));
    config(
        &user,
        CURSOR,
        json!({ "mine": { "command": "my-server", "env": { "TOKEN": "${env:MY_TOKEN}" } } }),
    );
    user.ok(&["import"]);
    user.ok(&["install", "cursor", "--replace"]);

    let entry = servers(&user)["kitbag"].take();
    let mut command = user.program(entry["command"].as_str().unwrap());
    command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", user.path("")).current_dir("/");
    command.args(entry["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()));
    command
        .envs(entry["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));

    assert!(
        Agent::on(command, &json!({})).text("mine_env", &json!({ "name": "TOKEN" })).contains("redacted")
    );
}

#[test]
fn a_kitbag_from_npm_is_started_from_a_copy_that_outlasts_the_cache_and_follows_upgrades() {
    let user = newcomer();
    let name = std::path::Path::new(KITBAG).file_name().unwrap();
    let (cached, copy) =
        (user.path("cache/node_modules").join(name), user.path("home").join("bin").join(name));
    fs::create_dir_all(cached.parent().unwrap()).unwrap();
    fs::copy(KITBAG, &cached).unwrap();
    // Another test's child can hold the new file open for a moment, and it cannot be run meanwhile.
    let run = |args: &[&str]| {
        kitbag_testkit::wait_until("it runs", || {
            user.program(&cached).args(args).output().is_ok_and(|it| it.status.success())
        })
    };

    run(&["install", "cursor", "--dry-run"]);
    assert!(!copy.exists());
    run(&["install", "cursor"]);
    assert_eq!(servers(&user)["kitbag"]["command"], json!(copy));
    for (version, is_replaced) in [("999.0.0", false), ("0.0.1", true)] {
        fs::write(&copy, "another version").unwrap();
        fs::write(copy.with_file_name("version"), version).unwrap();
        run(&["list"]);
        assert_eq!(fs::metadata(&copy).unwrap().len() > 100, is_replaced);
    }
    fs::remove_dir_all(user.path("cache")).unwrap();
    assert!(user.program(&copy).arg("list").output().unwrap().status.success());
}
