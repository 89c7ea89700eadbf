//! A team server's metrics, and the traces of calls that come over HTTP.

use std::net::TcpStream;

use kitbag_testkit::wait_until;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use serde_json::{Value, json};

use super::{
    PARENT, STATE,
    collector::{Collector, attribute, hex},
};
use crate::{
    support::{User, command_tool, modern_meta},
    team::server::{Answer, Server},
};

const CALL: &str = "POST /toolbox/actions/call";

/// A team server with two owners.
struct Team {
    server: Server,
    /// The admin tokens of `local` and of `acme`.
    tokens: [String; 2],
}

impl Team {
    /// Both owners have the same tools.
    fn start(user: &User) -> Self {
        let tools = [
            command_tool("env", &["env"]),
            command_tool("bad", &["exit", "1"]),
            command_tool("slow", &["hang"]),
        ];
        let file = user.write("tools.json", json!({ "tools": tools }).to_string());
        let tokens = ["local", "acme"].map(|owner| {
            user.ok(&["--owner", owner, "apply", &file]);
            user.token("admin", &["--admin", "--owner", owner])
        });
        Self { server: Server::start(user, &[]), tokens }
    }

    fn send(&self, owner: usize, route: &str, headers: &[(&str, &str)], body: &Value) -> TcpStream {
        self.server.open(&self.tokens[owner], route, headers, &body.to_string())
    }

    fn ask(&self, owner: usize, route: &str, headers: &[(&str, &str)], body: &Value) -> Answer {
        Answer::read(self.send(owner, route, headers, body))
    }

    fn metrics(&self) -> String {
        self.ask(0, "GET /metrics", &[], &json!({})).text
    }
}

#[test]
fn metrics_count_each_owners_calls_under_no_name_that_a_caller_chose() {
    let user = User::new();
    let server = Team::start(&user);
    for (owner, id) in [(0, "env.run"), (0, "env.run"), (1, "bad.run"), (1, "made.up"), (1, "env.made")] {
        server.ask(owner, CALL, &[], &json!({ "id": id }));
    }
    user.ok(&["--owner", "acme", "disable", "env"]);
    let waiting = server.send(0, CALL, &[], &json!({ "id": "slow.run" }));
    let has = |text: &str, sample: &str| text.lines().any(|line| line == sample);
    wait_until("the call is in flight", || {
        has(&server.metrics(), r#"kitbag_calls_in_flight{owner="local",tool="slow"} 1"#)
    });
    drop(waiting);
    let cancelled = r#"kitbag_calls_total{owner="local",tool="slow",outcome="cancelled"} 1"#;
    wait_until("the call is cancelled", || has(&server.metrics(), cancelled));

    let text = server.metrics();
    for sample in [
        r#"kitbag_calls_total{owner="local",tool="env",outcome="ok"} 2"#,
        r#"kitbag_calls_total{owner="local",tool="env",outcome="failed"} 0"#,
        r#"kitbag_calls_total{owner="acme",tool="bad",outcome="error"} 1"#,
        r#"kitbag_call_errors_total{owner="acme",tool="(unknown)",code="unknown_action"} 2"#,
        r#"kitbag_call_duration_seconds_count{owner="local",tool="env"} 2"#,
        r#"kitbag_calls_in_flight{owner="local",tool="slow"} 0"#,
        r#"kitbag_tool_connected{owner="local",tool="env"} 1"#,
        r#"kitbag_tool_connected{owner="acme",tool="env"} 0"#,
        r#"kitbag_store_up{owner="acme"} 1"#,
    ] {
        assert!(has(&text, sample), "{sample} in {text}");
    }
    assert!(!text.contains("made") && text.ends_with("# EOF\n"), "{text}");
    assert_eq!(server.ask(1, "GET /metrics", &[], &json!({})).status, 403);
}

#[test]
fn a_trace_comes_in_by_header_and_meta_wins_over_it() {
    let collector = Collector::start();
    let user = collector.user().with_env("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", Some("1"));
    let server = Team::start(&user);
    let mut headers = vec![("traceparent", PARENT), ("tracestate", STATE), ("tracestate", "more=1")];
    let answer = server.ask(1, CALL, &headers, &json!({ "id": "env.run" })).text;
    assert!(answer.contains(&format!("{STATE},more=1")), "{answer}");

    headers.extend([
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", "tools/call"),
        ("mcp-name", "env_run"),
    ]);
    for parent in [None, Some(PARENT.replace("a7-", "b8-"))] {
        let mut meta = modern_meta(&json!({}));
        meta["traceparent"] = json!(parent);
        let params = json!({ "name": "env_run", "_meta": meta });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        server.ask(0, "POST /mcp", &headers, &body);
    }

    wait_until("the spans arrive", || collector.spans().len() == 3);
    let spans = collector.spans();
    assert!(spans.iter().all(|span| span.kind() == SpanKind::Server));
    let seen = spans.iter().map(|it| {
        format!("{} {} {}", it.name, attribute(&it.attributes, "kitbag.owner"), hex(&it.parent_span_id[7..]))
    });
    let expected =
        ["execute_tool env.run acme a7", "tools/call env.run local a7", "tools/call env.run local b8"];
    assert_eq!(seen.collect::<Vec<_>>(), expected);
}
