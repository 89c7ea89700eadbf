//! Roots that a legacy server asks for outside any call, and questions that its source does not allow.

use kitbag_contract::RecordingCaller;
use kitbag_core::{Era, JsonText, Result};
use kitbag_ports::{Abilities, Caller, ClientId, Question, async_trait};
use serde_json::json;

use super::puppet::{Puppet, all_abilities, text};

/// A client that can be asked only during a call.
struct InFolder;

#[async_trait]
impl Caller for InFolder {
    fn client(&self) -> ClientId {
        ClientId::HOST
    }

    fn abilities(&self) -> Abilities {
        all_abilities()
    }

    async fn ask(&self, _: Question) -> Result<JsonText> {
        Ok(text(json!({ "roots": [{ "uri": "file:///work" }] })))
    }
}

#[tokio::test]
async fn a_server_that_asked_for_roots_in_vain_gets_them_before_the_next_call() {
    let mut puppet = Puppet::start(Era::Legacy, json!({ "tools": {} })).await;
    puppet.wire.send(json!({ "id": "early", "method": "roots/list" })).await;
    assert!(puppet.wire.next().await["error"].is_object());

    let call = puppet.call("read", InFolder);
    puppet.wire.expect("notifications/roots/list_changed").await;
    puppet.wire.send(json!({ "id": "again", "method": "roots/list" })).await;
    assert_eq!(puppet.wire.next().await["result"]["roots"][0]["uri"], "file:///work");
    let ping = puppet.wire.expect("ping").await;
    puppet.wire.reply(&ping, json!({})).await;
    let request = puppet.wire.expect("tools/call").await;
    puppet.wire.reply(&request, json!({ "content": [] })).await;
    call.await.unwrap().unwrap();

    let _second = puppet.call("read", InFolder);
    puppet.wire.expect("tools/call").await;
}

#[tokio::test]
async fn sampling_that_is_not_allowed_is_refused_and_the_setting_is_named() {
    let mut legacy = Puppet::with(Era::Legacy, json!({ "tools": {} }), |_| {}).await;
    let question = json!({ "id": 1, "method": "sampling/createMessage", "params": {} });
    legacy.wire.send(question.clone()).await;
    assert!(legacy.wire.next().await["error"]["message"].as_str().unwrap().contains("sampling = true"));

    let mut modern = Puppet::with(Era::Modern, json!({ "tools": {} }), |_| {}).await;
    let call = modern.call("write", RecordingCaller::attended());
    let request = modern.wire.expect("tools/call").await;
    modern
        .wire
        .reply(&request, json!({ "resultType": "input_required", "inputRequests": { "q": question } }))
        .await;
    assert!(call.await.unwrap().unwrap_err().hint().unwrap().contains("sampling = true"));
}
