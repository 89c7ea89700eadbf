//! An input with `"format": "path"` stays inside the tool's folder.

use std::{fs, os::unix::fs::symlink};

use kitbag_testkit::workspace_root;
use serde_json::{Value, json};

use super::call;
use crate::support::{User, fixture, text};

/// A user with a file beside the working folder, and links to it from inside.
fn with_a_secret_outside() -> User {
    let user = User::new();
    user.write("docs/deep/inside.md", "inside\n");
    for folder in ["private", "empty"] {
        fs::create_dir(user.path(folder)).unwrap();
    }
    fs::write(user.path("private/key"), "the secret\n").unwrap();
    for (link, target) in [
        ("out", "../private"),
        ("docs/key.md", "../../private/key"),
        ("dangling", "../private/new"),
        ("down", "docs/deep"),
        ("loop", "loop"),
    ] {
        symlink(target, user.path("work").join(link)).unwrap();
    }
    user
}

fn apply_tool(user: &User, cwd: Value) {
    let path = json!({ "type": "string", "format": "path" });
    let schema = json!({
        "properties": {
            "one": path, "name": path, "free": {},
            "many": { "type": "array", "items": { "$ref": "#/$defs/path" } },
            "copy": { "properties": { "to": path } },
        },
        "$defs": { "path": path },
    });
    let args = json!(["--in=docs/{name}.md", "--", "{one}", "{many}", "{free}"]);
    let source = json!({ "type": "cli", "command": fixture(), "args": ["args"], "cwd": cwd });
    let action = json!({ "name": "run", "inputSchema": schema, "target": { "args": args } });
    user.apply(&json!({ "tools": [{ "id": "t", "source": source, "actions": [action] }] }));
}

#[test]
fn a_path_that_leaves_the_folder_is_refused_however_it_gets_there() {
    let user = with_a_secret_outside();
    apply_tool(&user, Value::Null);
    let absolute = text(&user.path("private/key"));
    for path in [
        "..",
        "../private/key",
        &absolute,
        "out/key",
        "out/..",
        "dangling",
        "down/../../private",
        "new/../out",
        "~/key",
    ] {
        for input in
            [json!({ "one": path }), json!({ "many": ["docs", path] }), json!({ "copy": { "to": path } })]
        {
            call(&user, "t.run", &input, &[]).fails(2, "outside the tool's folder");
        }
    }
    user.run(&["call", "t.run", "name=key"]).fails(2, "outside the tool's folder");
    user.run(&["call", "t.run", "one=loop"]).fails(2, "too many links");

    let inside = json!([".", "down/inside.md", "docs/../docs", "not/yet", text(&user.path("work/docs"))]);
    call(&user, "t.run", &json!({ "many": inside, "name": "deep/inside", "free": "../private" }), &[]).ok();
}

#[test]
fn the_folder_is_the_tools_own_and_never_includes_the_home() {
    let user = with_a_secret_outside();
    apply_tool(&user, "..".into());
    user.ok(&["call", "t.run", "one=private/key"]);
    for path in ["one=home/vault", "one=."] {
        user.run(&["call", "t.run", path]).fails(2, "Kitbag's own files");
    }
}

#[test]
fn the_ready_files_read_nothing_outside_even_as_they_were_first_released() {
    for mark in [r#", format = "path""#, ""] {
        let user = with_a_secret_outside();
        for name in ["git.toml", "rg.toml"] {
            let ready = fs::read_to_string(workspace_root().join("docs/examples").join(name)).unwrap();
            user.ok(&["apply", &user.write(name, ready.replace(r#", format = "path""#, mark))]);
        }
        for (action, loadout, input) in [
            ("git.diff", "git-read", json!({ "paths": ["../empty", "../private"] })),
            ("git.diff", "git-read", json!({ "paths": ["docs", "out/"] })),
            ("git.diff", "git-read", json!({ "revision": "../private/key", "paths": ["git.toml"] })),
            ("git.blame", "git-read", json!({ "path": "../private/key" })),
            ("rg.search", "rg", json!({ "pattern": ".", "paths": ["../private"] })),
            ("rg.count", "rg", json!({ "pattern": ".", "paths": ["out"] })),
            ("rg.files", "rg", json!({ "paths": ["/"] })),
        ] {
            call(&user, action, &input, &["--loadout", loadout]).fails(2, "outside the tool's folder");
        }
    }
}
