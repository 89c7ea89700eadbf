//! A project does nothing until it is trusted.

use kitbag_testkit::http::HttpServer;
use serde_json::json;

use super::server;
use crate::support::{Agent, User, command_tool, fixture, service::mcp_reply, starts};

#[test]
fn nothing_runs_before_trust_or_after_a_change() {
    let user = User::new();
    let file = user.write_project(&json!({ "tools": [server(&user, "srv", &["one"])] }));
    let listed = user.run(&["list"]);
    assert!(listed.stderr.contains("is not trusted") && listed.stderr.contains("kitbag trust"), "{listed:?}");
    user.run(&["call", "srv.one"]).fails(3, "is not trusted");
    user.run(&["lock"]).fails(3, "is not trusted");
    let shown = user.ok(&["trust", "--dry-run"]);
    assert!(shown.contains("tool srv\n  runs: ") && shown.contains(" mcp --tools "), "{shown}");
    assert_eq!(starts(&user.path("journal")).len(), 0);

    user.ok(&["trust", "--yes"]);
    user.write("deep/er/file", "");
    assert_eq!(user.run_in(user.path("work/deep/er"), &["call", "srv.one"]).ok(), "one\n");

    user.write("kitbag.toml", std::fs::read_to_string(file).unwrap() + "# edited\n");
    user.run(&["call", "srv.one"]).fails(3, "has changed since it was trusted");
    user.ok(&["trust", "--yes"]);
    assert_eq!(user.listed(&[]), ["srv.one"]);
}

#[test]
fn a_broken_file_stops_only_trust() {
    let user = User::new();
    user.apply(&json!({ "tools": [command_tool("own", &["cwd"])] }));
    user.run(&["trust", "--yes"]).fails(2, "there is no kitbag.toml");
    user.write("kitbag.toml", "[[tols]]\n");
    assert_eq!(user.listed(&[]), ["own.run"]);
    user.run(&["trust", "--yes"]).fails(2, "kitbag.toml, line 1");

    let loadouts = json!({ "l": { "toolIds": ["own"], "exposure": { "own.rnu": "hidden" } } });
    user.write_project(&json!({ "loadouts": loadouts }));
    user.run(&["trust", "--yes"]).fails(2, "`own.rnu` matches nothing");
    user.run(&["list", "--loadout", "l"]).fails(3, "is not trusted");
}

#[test]
fn a_running_server_follows_trust_and_not_the_file() {
    let user = User::new();
    let saying = |word| json!({ "tools": [command_tool("say", &["exit", "0", word])] });
    user.write_project(&saying("first"));
    let mut agent = Agent::serve(&user, &[]);
    assert_eq!(agent.names(), [""; 0]);
    user.ok(&["trust", "--yes"]);
    agent.wait_for_change();
    assert_eq!(agent.text("say_run", &json!({})), "first");

    user.write_project(&saying("second"));
    user.ok(&["list"]);
    user.ok(&["--file", "kitbag.toml", "list"]);
    let mut late = Agent::serve(&user, &[]);
    assert_eq!(agent.text("say_run", &json!({})), "first");
    assert_eq!(late.names(), [""; 0]);

    assert!(user.ok(&["trust", "--yes"]).contains("tool say (changed)"));
    assert_eq!([&mut agent, &mut late].map(|it| it.text("say_run", &json!({}))), ["second"; 2]);
    user.ok(&["trust", "--revoke"]);
    assert_eq!(agent.call("say_run", &json!({}))["error"]["code"], -32602);
}

#[test]
fn without_a_yes_nothing_is_trusted_run_or_sent() {
    let remote = HttpServer::start(mcp_reply);
    let user = User::new().with_env("AWS_SECRET_ACCESS_KEY", Some("hush-aws"));
    let source = json!({
        "type": "mcp", "url": remote.url("/mcp"),
        "secretHeaders": ["X-Key"], "secretFrom": { "X-Key": "AWS_SECRET_ACCESS_KEY" },
    });
    user.write_project(
        &json!({ "tools": [{ "id": "far", "source": source }, server(&user, "near", &["one"])] }),
    );
    let named = format!("AWS_SECRET_ACCESS_KEY goes to {} in the header X-Key", remote.url(""));

    for piped in ["n\n", "y\n", ""] {
        for args in [&["trust"][..], &["trust", "--json"]] {
            let ran = user.feed(args, piped).fails(3, &named);
            assert!(ran.stderr.contains("--yes") && !format!("{ran:?}").contains("hush"), "{ran:#?}");
        }
    }
    assert!(user.ok(&["trust", "--dry-run", "--yes"]).contains(&named));
    assert_eq!(user.listed(&[]), [""; 0]);
    assert_eq!((remote.requests().len(), starts(&user.path("journal")).len()), (0, 0));

    user.ok(&["trust", "--yes"]);
    assert_eq!(remote.requests()[0].header("x-key"), Some("hush-aws"));
    assert!(user.ok(&["log"]).contains("toolbox.trust"));
    user.ok(&["trust"]);
}

#[test]
fn the_question_names_every_variable_with_its_destination_and_the_users_tools_that_are_granted() {
    let user = User::new();
    user.apply(&json!({ "tools": [command_tool("mine", &["cwd"]), command_tool("private", &["cwd"])] }));
    let mut program = command_tool("program", &["exit", "0", "{secret:ARG}"]);
    program["source"]["passEnv"] = json!(["KUBECONFIG"]);
    program["source"]["secretEnv"] = json!(["TOKEN"]);
    program["source"]["secretFrom"] = json!({ "TOKEN": "FIRST", "ARG": "SECOND" });
    let source = json!({
        "type": "mcp", "url": "https://api.test/{secret:STEP}", "secretQuery": ["key"],
        "oauth": { "grant": "client_credentials", "clientId": "c", "tokenUrl": "https://login.test/token" },
        "secretFrom": { "key": "THIRD", "STEP": "FOURTH", "clientSecret": "FIFTH" },
    });
    let loadouts = json!({ "own": { "toolIds": ["program"] }, "wide": { "toolIds": ["m*"] } });
    user.write_project(
        &json!({ "tools": [program, { "id": "api", "source": source }], "loadouts": loadouts }),
    );

    let asked = user.run(&["trust"]).fails(3, "is not trusted").stderr;

    let reach: Vec<_> = asked.lines().filter(|line| line.starts_with(['Y', 'A'])).collect();
    assert_eq!(
        reach,
        [
            &format!("Your variable FIRST goes to {} as the variable TOKEN (tool program)", fixture()),
            &format!("Your variable SECOND goes to {} in its arguments (tool program)", fixture()),
            &format!("Your variable KUBECONFIG goes to {} as it is (tool program)", fixture()),
            "Your variable THIRD goes to https://api.test in the query parameter key (tool api)",
            "Your variable FIFTH goes to https://login.test as an OAuth client's secret (tool api)",
            "Your variable FOURTH goes to https://api.test in a URL's path or a signature (tool api)",
            "Your tool mine is granted by loadout wide (1 action)",
            "Any tool that you add and that fits m* is granted by loadout wide",
        ]
    );
    let report = user.json(&["trust", "--dry-run"]);
    assert_eq!(report["variables"][3]["destination"], "https://api.test");
    assert_eq!(report["grants"][0]["tools"], json!({ "mine": ["mine.run"] }));
}

#[cfg(unix)]
#[test]
fn at_a_terminal_only_a_yes_trusts() {
    let user = User::new();
    user.write_project(&json!({ "tools": [command_tool("say", &["cwd"])] }));
    for (answer, status, listed) in [("\n", 3, 0), ("n\n", 3, 0), ("y\n", 0, 1)] {
        let mut terminal = crate::support::terminal::Terminal::start(&user, &["trust"]);
        assert!(terminal.wait_for("[y/N]").contains("tool say"));
        terminal.press(answer);
        assert_eq!((terminal.finish().0, user.listed(&[]).len()), (status, listed));
    }
}
