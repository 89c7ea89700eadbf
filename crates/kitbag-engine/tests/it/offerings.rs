//! Resources, templates and prompts.

use std::sync::Arc;

use kitbag_contract::{Behaviour, RecordingCaller};
use kitbag_core::{
    Capture, ErrorCode, JsonText,
    OfferingKind::{Prompt, Resource, Template},
    Result, ToolResult,
};
use kitbag_engine::{OfferingRequest, PreparedView};
use kitbag_ports::{Operation, Unattended};
use serde_json::json;

use crate::rig::*;

fn offer() -> Capture {
    let offerings = [(Resource, "note://a"), (Template, "note://day/{date}"), (Prompt, "plan")];
    capture(json!([{ "name": "read" }]), &offerings)
}

fn reading(uri: &str) -> OfferingRequest {
    OfferingRequest::new(Operation::Read(uri.into()))
}

async fn prompt(view: &PreparedView) -> Result<JsonText> {
    view.request(OfferingRequest::new(Operation::GetPrompt { name: "notes_plan".into(), arguments: None }))
        .await
}

fn linking(uris: impl Iterator<Item = String>) -> Behaviour {
    let links: Vec<_> = uris.map(|uri| json!({ "type": "resource_link", "uri": uri })).collect();
    Behaviour::Answer(ToolResult::from_json(text(json!({ "content": links }))).unwrap())
}

#[test]
fn each_kind_is_granted_only_while_the_loadout_turns_it_on() {
    paused(async {
        let rig = Rig::offering(offer(), json!({})).await;
        let allowed = async |view: &PreparedView| {
            (view.request(reading("note://a")).await.is_ok(), prompt(view).await.is_ok())
        };
        assert_eq!(allowed(&rig.view().await).await, (true, true));
        for (resources, prompts) in [(false, false), (true, false), (false, true), (true, true)] {
            let view = rig.agent(json!({ "resources": resources, "prompts": prompts })).await;
            assert_eq!(allowed(&view).await, (resources, prompts));
        }
        let earlier = rig.view_of("agent").await;
        rig.agent(json!({})).await;
        assert_eq!(allowed(&earlier).await, (false, false));
        assert_eq!(rig.driver.requests().len(), 6);
    });
}

#[test]
fn a_read_has_to_be_listed_or_fit_a_template() {
    paused(async {
        let rig = Rig::offering(offer(), json!({})).await;
        let view = rig.view().await;
        for uri in ["note://b", "note://a/more", "note://day/1/2", ""] {
            assert_eq!(code(view.request(reading(uri)).await), ErrorCode::UnknownResource, "{uri}");
        }
        assert_eq!(rig.starts(), 0);
        view.request(reading("note://day/monday")).await.unwrap();
    });
}

#[test]
fn a_link_is_read_only_by_its_client_and_only_with_resources_granted() {
    paused(async {
        let rig = Rig::offering(offer(), json!({})).await;
        rig.driver.behave("notes.read", linking(["note://linked".into()].into_iter()));
        let (view, client) = (rig.view().await, rig.client());
        let caller = Arc::new(RecordingCaller::default().with_client(client.id()));
        let own = || reading("note://linked").with_caller(caller.clone());
        view.request(own()).await.unwrap_err();
        view.call(request("notes.read").with_caller(caller.clone())).await.unwrap();
        view.request(own()).await.unwrap();

        view.request(reading("note://linked")).await.unwrap_err();
        rig.agent(json!({ "prompts": true })).await.request(own()).await.unwrap_err();
        client.close().await;
        view.request(own()).await.unwrap_err();
        assert_eq!(rig.driver.requests().len(), 1);
    });
}

#[test]
fn links_and_the_size_of_a_resource_are_capped() {
    paused(async {
        let rig = Rig::offering(offer(), json!({ "maxOutputBytes": 1 << 20 })).await;
        rig.driver.behave("notes.read", linking((0..=10_000).map(|n| format!("n://{n}"))));
        let view = rig.view().await;
        view.call(request("notes.read")).await.unwrap();
        assert_eq!(code(view.request(reading("n://0")).await), ErrorCode::UnknownResource);
        view.request(reading("n://1")).await.unwrap();

        rig.driver.reply("notes", Ok(text(json!({ "contents": [{ "text": "x".repeat(1 << 20) }] }))));
        assert_eq!(code(view.request(reading("note://a")).await), ErrorCode::TooLarge);
    });
}

#[test]
fn two_servers_with_the_same_uri_are_each_asked_in_their_own_words() {
    paused(async {
        let rig = Rig::offering(offer(), json!({})).await;
        rig.driver.capture("mail", offer());
        rig.put(server("mail", json!({}))).await.unwrap();
        for (asked, tool, own) in [
            ("note://a", "mail", "note://a"),
            ("kitbag://notes/note://a", "notes", "note://a"),
            ("kitbag://notes/note://day/1", "notes", "note://day/1"),
        ] {
            rig.view().await.request(reading(asked)).await.unwrap();
            let (reached, request) = rig.driver.requests().pop().unwrap();
            assert_eq!((reached, request.operation), (id(tool), Operation::Read(own.into())));
        }
    });
}

#[test]
fn a_subscription_hears_its_resource_across_a_crash_until_its_grant_ends() {
    paused(async {
        let rig = Rig::offering(offer(), json!({})).await;
        rig.agent(json!({ "resources": true })).await;
        let mut subscription =
            rig.live("agent").await.subscribe("note://a", Arc::new(Unattended)).await.unwrap();
        rig.driver.update("notes", "note://ab");
        rig.driver.update("notes", "note://a/part");
        assert_eq!(subscription.next().await.unwrap(), "note://a/part");

        rig.driver.end("notes");
        assert_eq!(subscription.next().await.unwrap(), "note://a");
        assert_eq!(rig.driver.requests().len(), 2);

        rig.agent(json!({})).await;
        rig.driver.update("notes", "note://a");
        assert_eq!(subscription.next().await, None);
    });
}

#[test]
fn a_server_is_unsubscribed_with_its_last_subscriber_and_not_restarted_after_a_shutdown() {
    paused(async {
        let rig = Rig::offering(offer(), json!({})).await;
        let live = rig.follow(None).await.unwrap();
        let subscribe = async || live.subscribe("note://a", Arc::new(Unattended)).await.unwrap();
        for (subscription, requests) in [(subscribe().await, 2), (subscribe().await, 3)] {
            drop(subscription);
            pass(1).await;
            assert_eq!(rig.driver.requests().len(), requests);
        }
        assert_eq!(rig.driver.requests()[2].1.operation, Operation::Unsubscribe("note://a".into()));

        let mut subscription = subscribe().await;
        rig.shutdown().await;
        assert_eq!((subscription.next().await, rig.starts()), (None, 1));
    });
}
