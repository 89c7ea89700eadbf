//! Resources, prompts, completion and subscriptions.

use std::sync::Arc;

use kitbag_core::{Era, ErrorCode, Offering, OfferingKind, ProtocolError};
use kitbag_ports::{Discovery, Operation, ToolEvent, Unattended};
use kitbag_wire::meta;
use serde_json::{Value, json};

use super::puppet::{Puppet, text, value};
use crate::rig::ERAS;

/// Runs a discovery. Given a list's method and cursor, `answer` returns the reply's members, or `None` to send no reply.
async fn discover(era: Era, answer: impl Fn(&str, &Value) -> Option<Value>) -> Discovery {
    let mut puppet = Puppet::start(era, json!({ "tools": {}, "resources": {}, "prompts": {} })).await;
    let running = Arc::clone(&puppet.server.running);
    let serve = async {
        loop {
            let request = puppet.wire.next().await;
            let reply = match request["method"].as_str().unwrap() {
                "tools/list" => Some(
                    json!({ "result": { "tools": [{ "name": "t", "inputSchema": { "type": "object" } }] } }),
                ),
                method => answer(method, &request["params"]["cursor"]),
            };
            if let Some(mut reply) = reply {
                reply["id"] = request["id"].clone();
                puppet.wire.send(reply).await;
            }
        }
    };
    tokio::select! { discovery = running.discover() => discovery.unwrap(), never = serve => never }
}

#[tokio::test]
async fn every_page_of_each_list_is_captured_up_to_the_cap() {
    for era in ERAS {
        let discovery = discover(era, |method, cursor| {
            let many =
                || (0..=Offering::MAX_OF_A_KIND).map(|n| json!({ "name": n.to_string() })).collect::<Value>();
            Some(json!({ "result": match (method, cursor.as_str()) {
                ("resources/list", None) => json!({ "resources": [{ "uri": "a:1" }, {}], "nextCursor": "" }),
                ("resources/list", _) => json!({ "resources": [{ "uri": "a:2" }] }),
                ("prompts/list", _) => json!({ "prompts": many() }),
                _ => json!({ "resourceTemplates": [{ "uriTemplate": "a:{n}" }], "nextCursor": "same" }),
            } }))
        })
        .await;
        let offerings = discovery.capture.unwrap().offerings;
        assert_eq!(
            offerings.iter().take(4).map(|it| &it.key).collect::<Vec<_>>(),
            ["a:1", "a:2", "a:{n}", "0"]
        );
        assert_eq!(offerings.len(), 3 + Offering::MAX_OF_A_KIND);
        assert_eq!(discovery.warnings.len(), 3);
        for (warning, part) in
            discovery.warnings.iter().zip(["`uri` is missing", "same next page", "first 5000"])
        {
            assert!(warning.message().contains(part), "{warning}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_that_fails_hangs_or_is_missing_does_not_cost_the_tools() {
    let discovery = discover(Era::Legacy, |method, _| match method {
        "resources/list" => Some(json!({ "error": { "code": -32603, "message": "broken" } })),
        "resources/templates/list" => Some(json!({ "error": { "code": -32601, "message": "none" } })),
        _ => None,
    })
    .await;
    assert_eq!(discovery.capture.unwrap().actions.len(), 1);
    let [failed, hung] = &discovery.warnings[..] else { panic!("{:?}", discovery.warnings) };
    assert!(failed.message().contains("broken") && hung.message().contains("startTimeoutMs"));
}

#[tokio::test]
async fn an_error_keeps_its_code_and_data() {
    for era in ERAS {
        let mut puppet = Puppet::start(era, json!({})).await;
        let outcome = puppet.request(Operation::Read("a:b".into()), Unattended);
        let id = puppet.wire.expect("resources/read").await["id"].take();
        puppet
            .wire
            .send(json!({ "id": id, "error": { "code": -32002, "message": "gone", "data": [1] } }))
            .await;
        let expected = ProtocolError::new(-32002, "gone", Some(text(json!([1]))));
        assert_eq!(outcome.await.unwrap().unwrap_err().protocol_error(), Some(&expected));
    }
}

#[tokio::test]
async fn a_server_is_not_asked_for_what_it_does_not_offer() {
    let mut puppet = Puppet::start(Era::Legacy, json!({ "resources": {} })).await;
    let (of, argument) = (OfferingKind::Prompt, text(json!({ "name": "a", "value": "" })));
    let completed =
        puppet.request(Operation::Complete { of, key: "p".into(), argument, context: None }, Unattended);
    assert_eq!(value(&completed.await.unwrap().unwrap())["completion"]["values"], json!([]));
    let subscribed = puppet.request(Operation::Subscribe("a:b".into()), Unattended);
    assert_eq!(subscribed.await.unwrap().unwrap_err().code(), ErrorCode::Unsupported);
    puppet.wire.assert_quiet().await;
}

#[tokio::test]
async fn a_resource_is_subscribed_to_once_until_it_is_unsubscribed() {
    for era in ERAS {
        let mut puppet = Puppet::start(era, json!({ "resources": { "subscribe": true } })).await;
        let subscribe = Operation::Subscribe("a:b".into());
        let subscribed = puppet.request(subscribe.clone(), Unattended);
        let request = puppet.wire.next().await;
        if era == Era::Legacy {
            puppet.wire.reply(&request, json!({})).await;
        } else {
            let params = json!({ "_meta": { meta::SUBSCRIPTION_ID: request["id"] }, "notifications": request["params"]["notifications"] });
            puppet.wire.notify("subscriptions/acknowledged", params).await;
        }
        subscribed.await.unwrap().unwrap();
        puppet.request(subscribe, Unattended).await.unwrap().unwrap();
        puppet.wire.notify("resources/updated", json!({ "uri": "a:b" })).await;
        assert_eq!(puppet.server.events.recv().await, Some(ToolEvent::ResourceUpdated("a:b".into())));
        puppet.request(Operation::Unsubscribe("a:b".into()), Unattended);
        puppet
            .wire
            .expect(if era == Era::Legacy { "resources/unsubscribe" } else { "notifications/cancelled" })
            .await;
    }
}

#[tokio::test]
async fn a_listen_that_the_server_ends_is_opened_again_and_the_gap_counts_as_a_change() {
    let capabilities = json!({ "prompts": { "listChanged": true }, "resources": { "listChanged": true } });
    let mut puppet = Puppet::start(Era::Modern, capabilities).await;
    let first = puppet.wire.expect("subscriptions/listen").await;
    let filter = json!({ "promptsListChanged": true, "resourcesListChanged": true });
    assert_eq!(first["params"]["notifications"], filter);
    for list in ["prompts", "resources"] {
        puppet.wire.notify(&format!("{list}/list_changed"), json!({})).await;
        assert_eq!(puppet.server.events.recv().await, Some(ToolEvent::Changed));
    }
    puppet.wire.reply(&first, json!({ "resultType": "complete" })).await;
    let second = puppet.wire.expect("subscriptions/listen").await;
    puppet.wire.notify("cancelled", json!({ "requestId": second["id"] })).await;
    let third = puppet.wire.expect("subscriptions/listen").await;
    let params = json!({ "_meta": { meta::SUBSCRIPTION_ID: third["id"] }, "notifications": filter });
    puppet.wire.notify("subscriptions/acknowledged", params).await;
    assert_eq!(puppet.server.events.recv().await, Some(ToolEvent::Changed));
}
