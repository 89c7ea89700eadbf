//! What a driver is given as its caller: the real one, through every wrapper of the engine's.

use std::sync::Arc;

use kitbag_contract::{AttendedHarness, CallerHarness, Heard, RecordingCaller, async_trait};
use kitbag_core::{Effect, JsonText};
use kitbag_ports::{ApprovalRequest, Caller, Channel, ClientId, Question, TraceContext};
use serde_json::json;

use crate::rig::*;

/// Makes a call as `caller`, and returns the caller that the driver got. The tool has a secret, which adds the most wrappers.
async fn as_the_driver_gets(caller: Arc<dyn Caller>) -> Arc<dyn Caller> {
    let rig = Rig::with_token("hunter2").await;
    rig.send(request("notes.read").with_caller(caller)).await.unwrap();
    rig.driver.calls().pop().unwrap().caller
}

struct Wrapped(RecordingCaller);

#[async_trait]
impl CallerHarness for Wrapped {
    async fn caller(&self) -> Arc<dyn Caller> {
        as_the_driver_gets(self.0.caller().await).await
    }

    async fn hang_up(&self) {
        self.0.hang_up().await;
    }
}

#[async_trait]
impl AttendedHarness for Wrapped {
    async fn question(&self) -> Question {
        self.0.question().await
    }

    async fn answer(&self, answer: JsonText) {
        self.0.answer(answer).await;
    }

    async fn finish(&self) -> Vec<Heard> {
        self.0.finish().await
    }
}

kitbag_contract::caller_contract!(Wrapped(RecordingCaller::attended()));
kitbag_contract::attended_caller_contract!(Wrapped(RecordingCaller::attended()));

struct Alice;

#[async_trait]
impl Caller for Alice {
    fn client(&self) -> ClientId {
        ClientId::HOST
    }

    fn who(&self) -> Arc<str> {
        "token:alice".into()
    }

    fn channel(&self) -> Channel {
        Channel::Rest
    }

    fn trace(&self) -> Option<TraceContext> {
        TraceContext::parse("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", None)
    }

    async fn approve(&self, _: &ApprovalRequest) -> Option<bool> {
        Some(true)
    }
}

#[test]
fn a_driver_learns_who_calls_and_cannot_ask_them_for_an_approval() {
    paused(async {
        let caller = as_the_driver_gets(Arc::new(Alice)).await;
        assert_eq!(
            (caller.who(), caller.channel(), caller.trace()),
            (Alice.who(), Channel::Rest, Alice.trace())
        );
        let request = ApprovalRequest::new("a.b".into(), Effect::Write, text(json!({})), None, caller.who());
        assert_eq!(caller.approve(&request).await, None);
    });
}
