//! One secret, used through every driver and echoed by every source, shows nowhere.

use kitbag_testkit::http::{HttpServer, Received, Reply};
use serde_json::{Value, json};

use crate::support::{service::*, *};

/// No encoding changes its two ends, so looking for them finds each spelling of it.
const MARKER: &str = r#"zq7marker "a"/b+c&d=%e\ 4endmark"#;
const ENDS: [&str; 2] = ["zq7marker", "4endmark"];

/// A tool with one secret, and calls that each bring that secret back.
struct Case {
    tool: Value,
    calls: &'static [&'static [&'static str]],
}

/// One case for each way that a driver carries a secret.
fn cases(server: &HttpServer) -> Vec<Case> {
    let remote = |id, path, keys| Case {
        tool: remote_file(id, &server.url(path), keys)["tools"][0].take(),
        calls: &[&["echo"], &["fail"]],
    };
    let api = |id, path, mut source: Value| {
        (source["type"], source["baseUrl"]) = ("api".into(), server.url(path).into());
        let action = |name| json!({ "name": name, "description": "Echoes", "target": { "method": "GET", "path": format!("/{name}") } });
        let tool = json!({ "id": id, "source": source, "actions": [action("echo"), action("fail")] });
        Case { tool, calls: &[&["echo"], &["fail"]] }
    };
    let graphql = json!({
        "id": "graphql",
        "source": { "type": "graphql", "url": server.url("/echo"), "secretHeaders": ["X-Key"] },
        "actions": [{ "name": "echo", "description": "Echoes", "target": { "document": "{ seen }" } }],
    });
    let mut command = command_tool("command", &["env"]);
    command["source"]["secretEnv"] = json!(["TOKEN"]);
    let stdio = json!({ "type": "mcp", "command": fixture(), "args": ["mcp"], "secretEnv": ["TOKEN"] });
    let mut cases = vec![
        Case { tool: command, calls: &[&["run"]] },
        Case { tool: json!({ "id": "stdio", "source": stdio }), calls: &[&["env", "name=TOKEN"]] },
        remote("header", "/mcp", json!({ "secretHeaders": ["X-Key"] })),
        remote("query", "/mcp", json!({ "secretQuery": ["key"] })),
        remote("path", "/{secret:KEY}/mcp", json!({})),
        api("api-header", "", json!({ "secretHeaders": ["X-Key"] })),
        api("api-query", "", json!({ "secretQuery": ["key"] })),
        api("api-path", "/{secret:KEY}", json!({})),
        Case { tool: graphql, calls: &[&["echo"]] },
    ];
    if cfg!(unix) {
        let mut failing = command_tool("stderr", &["-c", "printenv TOKEN >&2; exit 1"]);
        (failing["source"]["command"], failing["source"]["secretEnv"]) = ("sh".into(), json!(["TOKEN"]));
        cases.push(Case { tool: failing, calls: &[&["run"]] });
    }
    cases
}

/// Gives each request back, as an API or as an MCP server.
fn echo(request: &Received) -> Reply {
    let seen = json!({ "data": { "seen": [request.target, request.header("x-key")] } });
    match request.path().rsplit('/').next() {
        Some("echo") => Reply::json(200, seen),
        Some("fail") => Reply::json(400, seen),
        _ => mcp_reply(request),
    }
}

#[track_caller]
fn assert_clean(text: &str) {
    assert!(!ENDS.iter().any(|end| text.contains(end)), "{text}");
}

#[test]
fn a_secret_is_in_no_file_no_output_and_no_command_line() {
    let (user, server) = (User::new().with_env("KITBAG_LOG", Some("trace")), HttpServer::start(echo));
    let printed = |ran: Ran| {
        let text = ran.stdout + &ran.stderr;
        assert_clean(&text);
        text
    };
    let cases = cases(&server);
    user.apply(&json!({ "tools": cases.iter().map(|case| &case.tool).collect::<Vec<_>>() }));

    for Case { tool, calls } in &cases {
        let id = tool["id"].as_str().unwrap();
        let connected = user.feed(&["connect", id], MARKER);
        assert_eq!(connected.status, 0, "{connected:#?}");
        printed(connected);
        for call in *calls {
            let action = format!("{id}.{}", call[0]);
            let text = printed(user.run(&[&["call", &action], &call[1..]].concat()));
            assert!(text.contains("[redacted]"), "{action}: {text}");
        }
        printed(user.run(&["--json", "show", id]));
    }
    for command in ["list", "status", "history", "export"] {
        let ran = user.run(&["--json", command]);
        assert_eq!(ran.status, 0, "{ran:#?}");
        printed(ran);
    }
    assert!(server.requests().iter().all(|request| format!("{request:?}").contains(ENDS[0])));

    let mut serve = user.command(&["serve"]);
    serve.stderr(std::fs::File::create(user.path("serve.log")).unwrap());
    let mut agent = Agent::on(serve, &json!({}));
    assert_eq!(agent.text("stdio_env", &json!({ "name": "TOKEN" })), "[redacted]");
    assert_clean(&agent.text("query_echo", &json!({})));
    #[cfg(target_os = "linux")]
    assert_in_no_command_line(agent.server.child.id());
    assert!(agent.server.finish());
    for end in ENDS {
        assert_in_no_file(&user.path(""), end);
    }
}

/// Looks at `root` and all its descendants.
#[cfg(target_os = "linux")]
fn assert_in_no_command_line(root: u32) {
    let (mut left, mut seen) = (vec![root.to_string()], 0);
    while let Some(pid) = left.pop() {
        seen += 1;
        assert_clean(&std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap());
        let is_child = |process: &std::fs::DirEntry| {
            let status = std::fs::read_to_string(process.path().join("status"));
            status.is_ok_and(|status| status.contains(&format!("\nPPid:\t{pid}\n")))
        };
        let children = std::fs::read_dir("/proc").unwrap().flatten().filter(is_child);
        left.extend(children.map(|process| process.file_name().into_string().unwrap()));
    }
    assert!(seen > 1, "the tool's server was not found");
}
