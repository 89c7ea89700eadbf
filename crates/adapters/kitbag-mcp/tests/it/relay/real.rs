//! The relay against servers of the official SDKs.

use std::sync::Arc;

use kitbag_contract::{DEADLINE, RecordingCaller};
use kitbag_core::{Era, McpSource, OfferingKind};
use kitbag_ports::{Operation, Request, ToolEvent};
use kitbag_testkit::peers::{self, CommandLine};
use serde_json::{Value, json};

use super::puppet::{all_abilities, text, value};
use crate::{
    http::{real::Listening, sse},
    rig::{ERAS, Started, call, launch, stdio},
};

async fn start(source: McpSource, era: Era, standing: Option<&RecordingCaller>) -> Started {
    let mut launch = launch(source, Some(era));
    launch.abilities = all_abilities();
    launch.standing = standing.map(|caller| Arc::new(caller.clone()) as _);
    Started::new(launch).await.unwrap()
}

async fn request(server: &Started, operation: Operation) -> Value {
    value(&server.running.request(Request::new(operation)).await.unwrap())
}

async fn call_as(server: &Started, caller: &RecordingCaller, name: &str, input: Value) -> String {
    let mut call = call(name, input);
    call.caller = Arc::new(caller.clone());
    server.running.call(call).await.unwrap().joined_text()
}

async fn assert_reports_a_change(server: &mut Started, uri: &str, trigger: &str) {
    request(server, Operation::Subscribe(uri.into())).await;
    server.call(trigger, json!({})).await.unwrap();
    let updated =
        async { while server.events.recv().await.unwrap() != ToolEvent::ResourceUpdated(uri.into()) {} };
    tokio::time::timeout(DEADLINE, updated).await.unwrap();
    request(server, Operation::Unsubscribe(uri.into())).await;
}

mod needs_node {
    use super::*;

    async fn assert_relays_everything(source: McpSource) {
        let standing = RecordingCaller::default().with_abilities(all_abilities());
        standing.will_answer(Ok(text(json!({ "roots": [{ "uri": "file:///project" }] }))));
        let mut server = start(source, Era::Legacy, Some(&standing)).await;
        standing.until(|it| !it.logs().is_empty()).await;
        assert!(
            server.call("get-roots-list", json!({})).await.unwrap().joined_text().contains("file:///project")
        );
        server.running.roots_changed();
        standing.until(|it| it.questions().len() == 2).await;

        let offerings = server.capture().await.offerings;
        let first = |kind| offerings.iter().find(|it| it.kind == kind).unwrap().key.clone();
        let uri = first(OfferingKind::Resource);
        assert_eq!(request(&server, Operation::Read(uri.clone())).await["contents"][0]["uri"], uri);
        assert!(first(OfferingKind::Template).contains('{'));
        let prompt = Operation::GetPrompt { name: first(OfferingKind::Prompt), arguments: None };
        assert_eq!(request(&server, prompt).await["messages"][0]["role"], "user");
        let (of, key) = (OfferingKind::Prompt, "completable-prompt".into());
        let argument = text(json!({ "name": "department", "value": "Eng" }));
        let completed = request(&server, Operation::Complete { of, key, argument, context: None }).await;
        assert_eq!(completed["completion"]["values"], json!(["Engineering"]));

        let caller = RecordingCaller::default().with_abilities(all_abilities());
        caller.will_answer(Ok(text(json!({ "action": "accept", "content": { "name": "Ada" } }))));
        assert!(call_as(&server, &caller, "trigger-elicitation-request", json!({})).await.contains("Ada"));
        let sampled =
            json!({ "role": "assistant", "model": "m", "content": { "type": "text", "text": "pong" } });
        caller.will_answer(Ok(text(sampled)));
        assert!(
            call_as(&server, &caller, "trigger-sampling-request", json!({ "prompt": "ping" }))
                .await
                .contains("pong")
        );
        assert_reports_a_change(&mut server, &uri, "toggle-subscriber-updates").await;
    }

    #[tokio::test]
    #[ignore = "needs node"]
    async fn all_of_server_everything_is_relayed_over_stdio() {
        let source = stdio(&peers::node_server("server-everything"));
        tokio::time::timeout(DEADLINE * 3, assert_relays_everything(source)).await.unwrap();
    }

    #[tokio::test]
    #[ignore = "needs node"]
    async fn all_of_server_everything_is_relayed_over_sse() {
        let process = Listening::start(&peers::node_server("server-everything").arg("sse"), None);
        let source = sse::source(&process.url("/sse"));
        tokio::time::timeout(DEADLINE * 3, assert_relays_everything(source)).await.unwrap();
    }
}

mod needs_python {
    use super::*;

    fn line() -> CommandLine {
        peers::python_server("python").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/relay/server.py"))
    }

    #[tokio::test]
    #[ignore = "needs python"]
    async fn a_modern_servers_resources_and_prompts_are_relayed() {
        let process = Listening::start(&line(), None);
        for source in [stdio(&line()), process.source()] {
            let mut server = start(source, Era::Modern, None).await;
            let capture = server.capture().await;
            let keys: Vec<_> = capture.offerings.iter().map(|it| it.key.as_str()).collect();
            assert_eq!(
                (capture.era, keys),
                (Some(Era::Modern), vec!["note://one", "note://by/{name}", "greet"])
            );
            let read = request(&server, Operation::Read("note://by/zoë".into())).await;
            assert_eq!(read["contents"][0]["text"], "by zoë");
            let prompt = Operation::GetPrompt {
                name: "greet".into(),
                arguments: Some(text(json!({ "name": "Ada" }))),
            };
            assert_eq!(request(&server, prompt).await["messages"][0]["content"]["text"], "Greet Ada");
            assert_reports_a_change(&mut server, "note://one", "touch").await;
        }
    }

    #[tokio::test]
    #[ignore = "needs python"]
    async fn two_clients_of_one_server_never_get_each_others_messages() {
        let process = Listening::start(&line(), None);
        for (era, source) in ERAS.into_iter().flat_map(|era| [(era, stdio(&line())), (era, process.source())])
        {
            let server = start(source, era, None).await;
            assert_eq!(server.capture().await.era, Some(era));
            let client = async |who: &str| {
                let caller = RecordingCaller::attended();
                let interview = async || {
                    caller.will_answer(Ok(text(json!({ "action": "accept", "content": { "word": who } }))));
                    let said = call_as(&server, &caller, "interview", json!({ "who": who })).await;
                    assert_eq!(said, format!("{who} said {who}"));
                };
                for _ in 0..3 {
                    tokio::join!(interview(), interview());
                }
                let asked: Vec<_> =
                    caller.questions().iter().map(|it| value(&it.params)["message"].take()).collect();
                let told: Vec<_> = caller.reports().into_iter().map(|it| it.message.unwrap()).collect();
                assert_eq!(asked, [who; 6]);
                assert_eq!(told, [who; 6]);
            };
            tokio::join!(client("ann"), client("bob"));
        }
    }
}
