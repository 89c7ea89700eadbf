//! The caller that a tool gets from an MCP client keeps the port's contract.

use std::sync::Arc;

use kitbag_contract::{AttendedHarness, CallerHarness, Heard, attended_caller_contract, caller_contract};
use kitbag_core::{Era, JsonText};
use kitbag_ports::{Caller, Progress, Question, QuestionKind, async_trait};
use kitbag_wire::meta;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::{
    peer::Peer,
    world::{Held, World},
};

struct MidCall {
    caller: Arc<dyn Caller>,
    held: Mutex<Option<Held>>,
    peer: Mutex<Option<Peer>>,
    /// The message that held the last question.
    asked: Mutex<Value>,
}

fn listening() -> Value {
    json!({ "progressToken": 1, meta::LOG_LEVEL: "info" })
}

async fn mid_call(era: Era) -> MidCall {
    let mut world = World::new().await;
    let mut peer = world.attentive_peer(era).await;
    peer.hold(listening()).await;
    let held = world.held().await;
    let caller = held.call.caller.clone();
    MidCall { caller, held: Some(held).into(), peer: Some(peer).into(), asked: Mutex::default() }
}

#[async_trait]
impl CallerHarness for MidCall {
    async fn caller(&self) -> Arc<dyn Caller> {
        self.caller.clone()
    }

    async fn hang_up(&self) {
        self.peer.lock().await.take();
    }
}

#[async_trait]
impl AttendedHarness for MidCall {
    async fn question(&self) -> Question {
        let message = self.peer.lock().await.as_mut().unwrap().next().await;
        let parked = message["result"]["inputRequests"].as_object().and_then(|all| all.values().next());
        let request = parked.unwrap_or(&message).clone();
        assert_eq!(request["method"], "elicitation/create");
        *self.asked.lock().await = message;
        Question::new(QuestionKind::Elicitation, JsonText::from_value(&request["params"]))
    }

    async fn answer(&self, answer: JsonText) {
        let (asked, mut peer) = (self.asked.lock().await, self.peer.lock().await);
        let peer = peer.as_mut().unwrap();
        if peer.era == Era::Legacy {
            return peer
                .write(json!({ "jsonrpc": "2.0", "id": asked["id"], "result": answer }).to_string())
                .await;
        }
        let key = asked["result"]["inputRequests"].as_object().unwrap().keys().next().unwrap();
        let state = &asked["result"]["requestState"];
        let retry = json!({ "name": "lab_hold", "requestState": state, "inputResponses": { key: answer } });
        peer.send("tools/call", retry).await;
    }

    async fn finish(&self) -> Vec<Heard> {
        self.held.lock().await.take().unwrap().answer(r#"{"content":[]}"#);
        let (mut peer, mut heard) = (self.peer.lock().await, Vec::new());
        loop {
            let message = peer.as_mut().unwrap().next().await;
            let params = &message["params"];
            heard.push(match message["method"].as_str() {
                None => return heard,
                Some("notifications/progress") => Heard::Progress(Progress::new(
                    params["progress"].as_f64().unwrap(),
                    params["total"].as_f64(),
                    params["message"].as_str().map(Into::into),
                )),
                Some(_) => Heard::Log(serde_json::from_str(&params.to_string()).unwrap()),
            });
        }
    }
}

caller_contract!(legacy: mid_call(Era::Legacy).await);
caller_contract!(modern: mid_call(Era::Modern).await);
attended_caller_contract!(attended_legacy: mid_call(Era::Legacy).await);
attended_caller_contract!(attended_modern: mid_call(Era::Modern).await);
