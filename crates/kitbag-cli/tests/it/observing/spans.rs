//! What the collector is sent, and what happens when it fails.

use std::sync::{Mutex, mpsc};

use kitbag_testkit::http::{HttpServer, Reply};
use opentelemetry_proto::tonic::trace::v1::{span::SpanKind, status::StatusCode};
use serde_json::{Value, json};

use super::{
    PARENT,
    collector::{Collector, attribute, hex, traceparent},
};
use crate::support::{Agent, User, command_tool, model::add_model};

fn with_env_tool(user: User) -> User {
    user.apply(&json!({ "tools": [command_tool("env", &["env"])] }));
    user
}

fn traceparent_seen(user: &User) -> Value {
    serde_json::from_str::<Value>(&user.ok(&["call", "env.run"])).unwrap()["TRACEPARENT"].clone()
}

#[test]
fn a_call_is_one_span_that_arrives_before_the_command_exits() {
    let collector = Collector::start();
    let user = with_env_tool(collector.user().with_env("OTEL_EXPORTER_OTLP_HEADERS", Some("x-team=a%20b")));
    let seen = traceparent_seen(&user);
    user.with_env("OTEL_SERVICE_NAME", Some("gateway")).ok(&["call", "env.run", "--key", "k"]);

    let request = &collector.0.requests()[0];
    assert_eq!((request.path(), request.header("x-team")), ("/v1/traces", Some("a b")));
    let resources = collector.batches().into_iter().map(|batch| batch.resource.unwrap().attributes);
    assert_eq!(resources.map(|it| attribute(&it, "service.name")).collect::<Vec<_>>(), ["kitbag", "gateway"]);
    let span = &collector.spans()[0];
    assert_eq!((&*span.name, span.kind()), ("execute_tool env.run", SpanKind::Internal));
    assert_eq!((seen, hex(&span.parent_span_id)), (json!(traceparent(span)), String::new()));
    let keys = ["gen_ai.operation.name", "gen_ai.tool.name", "kitbag.owner", "kitbag.outcome", "error.type"];
    assert_eq!(
        keys.map(|key| attribute(&span.attributes, key)),
        ["execute_tool", "env.run", "local", "ok", ""]
    );
}

#[test]
fn spans_say_how_calls_ended_and_hold_nothing_that_a_caller_or_a_tool_wrote() {
    let collector = Collector::start();
    let user = collector.user();
    user.add_fixture("fx", &[]);
    let mut agent = Agent::serve(&user, &[]);
    agent.text("fx_echo", &json!({ "text": "private-input" }));
    let failure = json!({ "content": [{ "type": "text", "text": "private-output" }], "isError": true });
    agent.call("fx_raw", &json!({ "result": failure.to_string() }));
    agent.call("fx_fail", &json!({}));
    agent.call("private-name", &json!({}));
    agent.request("resources/read", &json!({ "uri": "file:///private-uri" }));
    assert!(agent.server.finish());

    let spans = collector.spans();
    let ends: Vec<_> =
        spans.iter().map(|it| format!("{}: {}", it.name, attribute(&it.attributes, "error.type"))).collect();
    let expected = [
        "tools/call fx.echo: ",
        "tools/call fx.raw: tool_error",
        "tools/call fx.fail: upstream",
        "tools/call: unknown_action",
        "resources/read: unknown_resource",
    ];
    assert_eq!(ends, expected);
    for (index, span) in spans.iter().enumerate() {
        assert_eq!(span.kind(), SpanKind::Server);
        assert_eq!(span.name.split(' ').next().unwrap(), attribute(&span.attributes, "mcp.method.name"));
        assert_eq!(span.status.as_ref().is_some_and(|it| it.code() == StatusCode::Error), index > 0);
    }
    assert!(collector.0.requests().iter().all(|it| !String::from_utf8_lossy(&it.body).contains("private")));
}

#[test]
fn sampling_and_disabling_are_honoured() {
    let collector = Collector::start();
    let user = with_env_tool(collector.user());
    let user = user.with_env("TRACEPARENT", Some(&PARENT.replace("a7-01", "a7-00")));
    let is_unsampled =
        |seen: Value| seen.as_str().is_some_and(|it| it[..36] == PARENT[..36] && it.ends_with("-00"));
    assert!(is_unsampled(traceparent_seen(&user)));
    let user =
        user.with_env("TRACEPARENT", Some(PARENT)).with_env("OTEL_TRACES_SAMPLER", Some("traceidratio"));
    let user = user.with_env("OTEL_TRACES_SAMPLER_ARG", Some("0"));
    assert!(is_unsampled(traceparent_seen(&user)));
    let user = user.with_env("OTEL_TRACES_SAMPLER", None).with_env("OTEL_SDK_DISABLED", Some("true"));
    assert_eq!(traceparent_seen(&user), PARENT);
    assert_eq!(collector.0.requests().len(), 0);
}

#[test]
fn a_collector_that_fails_or_a_wrong_setting_is_a_warning() {
    let refusing = Collector(HttpServer::start(|_| Reply::status(503)));
    let gone = Collector(HttpServer::start(|_| Reply::hang_up()));
    for (user, words) in [
        (refusing.user(), "traces were lost: the collector answered with HTTP 503"),
        (gone.user(), "traces were lost"),
        (gone.user().with_env("OTEL_EXPORTER_OTLP_PROTOCOL", Some("grpc")), "traces are off"),
    ] {
        let ran = with_env_tool(user).run(&["call", "env.run"]);
        assert!(ran.status == 0 && ran.stderr.contains(words) && ran.stderr.contains("hint: "), "{ran:#?}");
    }
    assert_eq!(refusing.0.requests().len(), 1, "an exit waits for no second try");
}

#[test]
fn calls_and_the_exit_go_on_while_the_collector_hangs() {
    let (_release, held) = mpsc::channel::<()>();
    let ((arrive, arrived), held) = (mpsc::channel(), Mutex::new(held));
    let collector = Collector(HttpServer::start(move |_| {
        let _ = (arrive.send(()), held.lock().unwrap().recv());
        Reply::status(200)
    }));
    let user = collector.user().with_env("OTEL_EXPORTER_OTLP_TIMEOUT", None);
    let user = user
        .with_env("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", Some("1"))
        .with_env("OTEL_BSP_MAX_QUEUE_SIZE", Some("2"));
    user.add_fixture("fx", &[]);
    let mut agent = Agent::serve(&user, &[]);
    agent.text("fx_pid", &json!({}));
    arrived.recv_timeout(std::time::Duration::from_secs(120)).unwrap();
    for _ in 0..20 {
        assert_eq!(agent.text("fx_echo", &json!({ "text": "on" })), "on");
    }
    assert!(agent.server.finish());
}

#[test]
fn the_built_in_agents_calls_join_the_trace_of_its_command() {
    let model = HttpServer::start(|request| {
        let call = json!({ "index": 0, "id": "c", "function": { "name": "env_run", "arguments": "{}" } });
        let choice = match request.json()["messages"].as_array().unwrap().last().unwrap()["role"] == "tool" {
            true => json!({ "delta": { "content": "Done" }, "finish_reason": "stop" }),
            false => json!({ "delta": { "tool_calls": [call] }, "finish_reason": "tool_calls" }),
        };
        Reply::body(
            200,
            "text/event-stream",
            format!("data: {}\n\ndata: [DONE]\n\n", json!({ "choices": [choice] })),
        )
    });
    let collector = Collector::start();
    let user = with_env_tool(collector.user().with_env("TRACEPARENT", Some(PARENT)));
    add_model(&user, &model, &[]);
    let session = user.json(&["run", "Look"]);

    let [span] = &collector.spans()[..] else { panic!("{:?}", collector.spans()) };
    assert_eq!(format!("00-{}-{}-01", hex(&span.trace_id), hex(&span.parent_span_id)), PARENT);
    assert_eq!(attribute(&span.attributes, "gen_ai.conversation.id"), session["id"]);
}
