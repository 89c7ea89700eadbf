//! An imported server keeps what its client gave it implicitly: variables, roots and timeouts.

use serde_json::json;

use super::{CURSOR, config, newcomer, source};
use crate::support::{User, fixture};

fn seen(user: &User, tool: &str, name: &str) -> String {
    user.run(&["call", &format!("{tool}.env"), &format!("name={name}")]).stdout.trim().to_owned()
}

#[cfg(unix)]
#[test]
fn well_known_variables_and_those_that_the_arguments_name_follow_the_environment() {
    let set = [
        ("KUBECONFIG", "/k"),
        ("DISPLAY", ":7"),
        ("TOKEN", "hush-token"),
        ("TOOLSETS", "all"),
        ("ZONE", "z"),
    ];
    let user = set.into_iter().fold(newcomer(), |user, (name, value)| user.with_env(name, Some(value)));
    let args = json!([
        "-c",
        "exec \"$0\" mcp # $ZONE",
        fixture(),
        "docker",
        "run",
        "-e",
        "TOKEN",
        "--env=TOOLSETS",
        "-e",
        "UNSET"
    ]);
    config(&user, CURSOR, json!({ "boxed": { "command": "sh", "args": args } }));

    let ran = user.run(&["import"]);

    assert!(
        ran.stderr.contains("`UNSET` is not set here") && !format!("{ran:?}").contains("hush"),
        "{ran:#?}"
    );
    let user = user.with_env("KUBECONFIG", Some("/other")).with_env("UNSET", Some("now"));
    let names = ["KUBECONFIG", "DISPLAY", "TOKEN", "TOOLSETS", "ZONE", "UNSET"];
    assert_eq!(
        names.map(|name| seen(&user, "boxed", name)),
        ["/other", ":7", "[redacted]", "all", "z", "now"]
    );
}

#[test]
fn any_other_variable_is_named_with_the_command_that_passes_it() {
    let user = newcomer().with_env("CLUSTER", Some("blue")).with_env("MY_SECRET", Some("hush-secret"));
    let entry = |era| json!({ "command": fixture(), "args": ["mcp", "--era", era] });
    config(&user, CURSOR, json!({ "a": entry("legacy"), "b": entry("modern") }));

    let ran = user.run(&["import", "cursor"]).fails(0, "and not CLUSTER, MY_SECRET");
    assert!(ran.stderr.contains("`kitbag import cursor --pass-env a:CLUSTER`"), "{ran:#?}");
    user.ok(&["import", "cursor", "--pass-env", "CLUSTER", "--pass-env", "a:MY_SECRET"]);

    assert_eq!([seen(&user, "b", "CLUSTER"), seen(&user, "a", "MY_SECRET")], ["blue", "[redacted]"]);
    assert_ne!(seen(&user, "b", "MY_SECRET"), "[redacted]");
    assert_eq!(user.json(&["import"])["changed"], false);
    assert_eq!(user.json(&["install", "cursor", "--replace"])["removed"], json!(["a", "b"]));
    user.run(&["import", "cursor", "--pass-env", "c:X"]).fails(2, "no server `c`");
    user.run(&["import", "cursor", "--pass-env", "X=hush"]).fails(2, "takes the name");
}

#[test]
fn a_tool_gets_the_roots_and_the_time_of_each_client_that_has_it() {
    let user = newcomer();
    let servers = json!({ "files": { "command": fixture(), "args": ["mcp"] } });
    user.ok(&["add", "files", "--", &fixture(), "mcp"]);
    config(&user, ".gemini/settings.json", servers);
    user.run(&["install", "gemini", "--replace"]).fails(0, "until the next import");

    user.ok(&["import"]);

    let source = source(&user, 0);
    assert_eq!((&source["roots"], &source["timeoutMs"]), (&json!(true), &json!(600_000)));
    assert_eq!(user.json(&["install", "gemini", "--replace"])["removed"], json!(["files"]));
}

#[test]
fn a_reference_that_the_entry_itself_sets_is_left_for_the_program() {
    let user = newcomer();
    let args = ["mcp-remote", "--header", "Authorization:${AUTH}", "--token", "${AUTH}"];
    for file in [".claude.json", ".gemini/settings.json"] {
        config(
            &user,
            file,
            json!({ "far": { "command": "npx", "args": args, "env": { "AUTH": "Bearer hush" } } }),
        );
    }
    let tools = user.json(&["import", "--dry-run"])["tools"].take();
    assert_eq!(tools[0]["from"], json!(["claude-code", "gemini"]));
    assert_eq!((&tools[0]["source"]["args"], &tools[0]["secrets"]), (&json!(args), &json!(["AUTH"])));
}
