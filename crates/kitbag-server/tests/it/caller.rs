//! The caller that a tool gets from an MCP client keeps the port's contract.

use std::sync::{Arc, Mutex};

use kitbag_contract::{CallerHarness, caller_contract};
use kitbag_core::Era;
use kitbag_ports::{Caller, async_trait};
use kitbag_wire::meta;
use serde_json::json;

use crate::{
    peer::Peer,
    world::{Held, World},
};

struct MidCall {
    held: Held,
    peer: Mutex<Option<Peer>>,
}

async fn mid_call(era: Era) -> MidCall {
    let mut world = World::new().await;
    let mut peer = world.peer(era).await;
    peer.hold(json!({ "progressToken": 1, meta::LOG_LEVEL: "info" })).await;
    MidCall { held: world.held().await, peer: Mutex::new(Some(peer)) }
}

#[async_trait]
impl CallerHarness for MidCall {
    async fn caller(&self) -> Arc<dyn Caller> {
        self.held.call.caller.clone()
    }

    async fn hang_up(&self) {
        self.peer.lock().unwrap().take();
    }
}

caller_contract!(legacy: mid_call(Era::Legacy).await);
caller_contract!(modern: mid_call(Era::Modern).await);
