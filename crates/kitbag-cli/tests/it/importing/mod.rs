//! `import`, and the flags of `add` for what a config can say.

mod inherited;
mod places;
mod projects;

use kitbag_testkit::http::HttpServer;
use serde_json::{Value, json};

use crate::support::{
    Ran, User, fixture,
    service::{assert_in_no_file, mcp_reply},
    starts, strings, text,
};

pub(crate) const CURSOR: &str = ".cursor/mcp.json";

/// A user whose clients' configs are all under the scratch folder, and who has none of the developer's variables.
pub(crate) fn newcomer() -> User {
    let is_needed = |name: &str| {
        ["PATH", "HOME", "XDG_RUNTIME_DIR", "KITBAG_HOME", "KITBAG_VAULT_KEY", "USERPROFILE", "SYSTEMROOT"]
            .contains(&name.to_uppercase().as_str())
    };
    let others = std::env::vars().map(|(name, _)| name).filter(|name| !is_needed(name));
    others.fold(User::new(), |user, name| user.with_env(&name, None))
}

/// Writes JSON under the user's own folder.
pub(crate) fn put(user: &User, path: &str, content: &Value) {
    user.write(&format!("../{path}"), content.to_string());
}

pub(crate) fn read(user: &User, path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(user.path(path)).unwrap()).unwrap()
}

/// Writes a config under the user's own folder.
pub(crate) fn config(user: &User, path: &str, servers: Value) {
    put(user, path, &json!({ "mcpServers": servers }));
}

pub(crate) fn server(token: &str) -> Value {
    json!({ "command": fixture(), "args": ["mcp"], "env": { "API_TOKEN": token } })
}

/// `id status` for each server of an import.
fn import(user: &User, args: &[&str]) -> Vec<String> {
    let tools = user.json(&[&["import"], args].concat())["tools"].take();
    strings(&tools, "id").iter().zip(strings(&tools, "status")).map(|(id, it)| format!("{id} {it}")).collect()
}

fn source(user: &User, index: usize) -> Value {
    user.json(&["export"])["tools"][index]["source"].take()
}

#[test]
fn secrets_of_every_place_reach_the_server_and_no_file_or_output() {
    let (user, remote) = (newcomer(), HttpServer::start(mcp_reply));
    let url = remote.url("/ghp_hushInThePathOfIt/mcp?v=1&api_key=hush-query");
    let script = r#"SEEN="$2" exec "$0" mcp"#;
    let servers = json!({
        "local": { "command": "sh", "args": ["-c", script, fixture(), "--token", "hush-arg"], "env": { "KEY": "hush-env" } },
        "remote": { "url": url, "headers": { "Authorization": "Bearer hush-header" } },
    });
    config(&user, CURSOR, servers);

    for args in [&["import", "--dry-run"][..], &["import", "--dry-run", "--json"], &["import"], &["export"]] {
        let ran = user.run(args);
        assert!(ran.status == 0 && !format!("{ran:?}").contains("hush"), "{ran:#?}");
    }

    assert_in_no_file(&user.path("home"), "hush");
    let request = remote.requests().remove(0);
    assert_eq!(request.target, "/ghp_hushInThePathOfIt/mcp?v=1&api_key=hush-query");
    assert_eq!(request.header("authorization"), Some("Bearer hush-header"));
    for variable in ["name=SEEN", "name=KEY"] {
        assert_eq!(user.ok(&["call", "local.env", variable]), "[redacted]\n");
    }
}

#[test]
fn duplicates_merge_other_accounts_do_not_and_a_second_run_changes_nothing() {
    let user = newcomer();
    config(&user, CURSOR, json!({ "Git Hub": server("first-account") }));
    config(
        &user,
        ".gemini/settings.json",
        json!({ "gh": server("first-account"), "git_hub": server("second-account") }),
    );

    assert_eq!(import(&user, &["cursor"]), ["git-hub connected"]);
    assert_eq!(import(&user, &[]), ["git-hub connected", "git-hub-2 connected"]);
    user.ok(&["disable", "git-hub-2"]);

    let revisions = user.revisions();
    for from in [&[][..], &["gemini"]] {
        assert_eq!(import(&user, from), ["git-hub connected", "git-hub-2 disabled"]);
    }
    assert_eq!(user.revisions(), revisions);
}

#[test]
fn a_server_that_fails_is_kept_with_its_secret_and_a_corrected_entry_takes_its_place() {
    let user = newcomer();
    let broken =
        |command: &str| json!({ "command": command, "args": ["mcp"], "env": { "TOKEN": "kept-value" } });
    let late = user.path("late-server");
    config(
        &user,
        CURSOR,
        json!({ "late": broken(&text(&late)), "typo": broken("no-such-program"), "ok": server("abcdef") }),
    );

    let ran = user.run(&["import"]);
    assert!(ran.stdout.contains("imported from cursor, and failed"), "{ran:#?}");
    ran.fails(0, "tool `typo` is kept as disabled");
    assert_eq!(user.json(&["import"])["changed"], false);

    std::fs::copy(fixture(), &late).unwrap();
    user.ok(&["enable", "late"]);
    assert!(user.ok(&["call", "late.env", "name=TOKEN"]).contains("redacted"));
    config(&user, CURSOR, json!({ "typo": broken(&fixture()) }));
    assert_eq!(import(&user, &[]), ["typo connected"]);
}

#[test]
fn a_secret_that_the_config_lacks_is_waited_for() {
    let user = newcomer().with_env("LATER_TOKEN", None);
    let mut partly = server("known-value");
    partly["env"]["PIN"] = "${input:pin}".into();
    config(&user, CURSOR, json!({ "asks": partly, "reads": server("${env:LATER_TOKEN}") }));

    assert_eq!(import(&user, &[]), ["asks disabled", "reads disconnected"]);
    assert_eq!(user.json(&["import"])["changed"], false);

    user.feed(&["connect", "asks"], "typed-value\n").ok();
    let user = user.with_env("LATER_TOKEN", Some("set-value"));
    assert_eq!(import(&user, &[]), ["asks connected", "reads connected"]);
    let user = user.with_env("LATER_TOKEN", None);
    assert!(user.ok(&["call", "reads.env", "name=API_TOKEN"]).contains("redacted"));
}

#[test]
fn nothing_starts_in_a_dry_run_when_switched_off_or_from_a_project_that_was_not_named() {
    let user = newcomer();
    let journal = user.path("journal");
    let entry = json!({ "command": fixture(), "args": ["mcp", "--journal", journal] });
    config(&user, "work/.mcp.json", json!({ "theirs": entry }));
    config(
        &user,
        CURSOR,
        json!({ "off": { "command": fixture(), "args": ["mcp", "--journal", journal, "--banner"], "disabled": true } }),
    );

    user.ok(&["import", ".mcp.json", "--dry-run"]);
    assert_eq!(user.revisions(), 0);
    user.run(&["import"]).fails(0, "run `kitbag import .mcp.json`");
    assert!(starts(&journal).is_empty());

    assert_eq!(import(&user, &[".mcp.json"]), ["theirs connected"]);
    assert_eq!(starts(&journal).len(), 1);
}

#[test]
fn servers_are_discovered_side_by_side() {
    let user = newcomer();
    let script = r#"echo > "$1"; until [ -e "$2" ]; do sleep 0.05; done; exec "$0" mcp"#;
    let waiting = |own, other| json!({ "command": "sh", "args": ["-c", script, fixture(), own, other] });
    config(&user, CURSOR, json!({ "a": waiting("a", "b"), "b": waiting("b", "a") }));

    let ran = user.run(&["import"]);

    assert!(ran.stderr.contains("[2/2]") && ran.stderr.matches("answered").count() == 2, "{ran:#?}");
}

#[test]
fn a_snippet_is_read_from_stdin_and_a_bad_argument_is_named() {
    let user = newcomer();
    user.feed(&["import", "-"], &format!("\"Pasted One\": {},\r\n", server("abcdef"))).ok();
    assert!(user.listed(&[]).contains(&"pasted-one.echo".to_owned()));

    user.feed(&["import", "-"], r#"{"a": {"command": "a", "env": []}}"#).fails(2, "stdin, line 1, a.env");
    user.run(&["import", "cursr"]).fails(2, "did you mean `cursor`?");
    user.run(&["import", "zed"]).fails(2, "zed has no config at");
    user.run(&["import", "gone.json"]).fails(2, "gone.json does not exist");
}

#[test]
fn one_clients_broken_config_keeps_no_other_out() {
    let user = newcomer();
    user.write("../.claude.json", "{\"mcpServers\": {\n");
    config(&user, CURSOR, json!({ "good": server("abcdef") }));

    user.run(&["import"]).fails(0, ".claude.json, line 1");
    assert!(user.listed(&[]).contains(&"good.echo".to_owned()));
    user.run(&["import", "claude-code"]).fails(2, "never closed");
}

#[test]
fn a_config_saved_in_any_way_reads_like_the_clean_one() {
    let user = newcomer();
    let clean = "{\"mcpServers\": {\"a\": {\n\"command\": \"c\", \"args\": [\"x//y\", \"/*é*/\"]}}}\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let read = |bytes: &[u8]| {
        user.write("c.json", bytes);
        user.json(&["import", "c.json", "--dry-run"])
    };
    let expected = read(clean.as_bytes());
    assert_eq!(expected["tools"][0]["source"]["args"], json!(["x//y", "/*é*/"]));
    for saved in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into_bytes(),
        format!("// a\n{clean}").replace('\n', "\r").into_bytes(),
        format!("/* a */ {}", clean.replace('\n', " // b\n").replace("]}}}", ",],},},}")).into_bytes(),
    ] {
        assert_eq!(read(&saved), expected);
    }
}

#[test]
fn add_has_a_flag_for_each_setting_of_a_server() {
    let user = User::new();
    let flags = "add a --follow --allow-sampling --allow-roots --shared --timeout 2m --start-timeout 90 --allow e* --deny env --";
    user.ok(&[flags.split(' ').collect(), vec![&*fixture(), "mcp"]].concat());
    assert_eq!(
        source(&user, 0),
        json!({
            "type": "mcp", "transport": "stdio", "command": fixture(), "args": ["mcp"], "allow": ["e*"], "deny": ["env"],
            "sharing": "shared", "sampling": true, "roots": true, "follow": true, "startTimeoutMs": 90000, "timeoutMs": 120000,
        })
    );

    let remote = HttpServer::start(mcp_reply);
    let Ran { status, .. } = user.run(&["add", "b", &remote.url("/events"), "--sse"]);
    assert_eq!((status, remote.requests()[0].method.as_str()), (1, "GET"));
    user.run(&["add", "b", "--sse", "--", "c"]).fails(2, "--sse");
    user.run(&["add", "b", "--shared", "--openapi", "api.json"]).fails(2, "--openapi");
    user.run(&["add", "b", "--timeout", "0", "--", "c"]).fails(2, "is not a timeout");
}
