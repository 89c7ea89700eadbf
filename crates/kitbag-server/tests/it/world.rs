//! A toolbox with one MCP tool, `lab`, whose calls the test answers itself.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use kitbag_contract::MemoryStore;
use kitbag_core::{Capture, Era, JsonText, Result, Source, ToolResult};
use kitbag_engine::{LiveView, Toolbox};
use kitbag_ports::{Call, Discovery, Launch, RunningTool, ToolDriver, async_trait};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::peer::Peer;

const ACTIONS: &str = r#"[
    {"name":"echo","description":"Repeats its input",
     "inputSchema":{"type":"object","properties":{"z":{"type":"integer","maximum":18446744073709551617},"a":{}}},
     "listing":{"title":"Echo","x-vendor":{"z":1,"a":2}}},
    {"name":"hold","description":"Waits for the test"},
    {"name":"peek","description":"Looks at a sample","effect":"read",
     "inputSchema":{"properties":{"id":{"type":"string"}}},"outputSchema":{"type":"array"},
     "listing":{"annotations":{"title":"Peek","readOnlyHint":true}}},
    {"name":"burn","description":"Destroys a sample","effect":"destructive"}
]"#;

/// A call to `lab.hold`.
pub(crate) struct Held {
    pub(crate) call: Call,
    pub(crate) reply: oneshot::Sender<ToolResult>,
}

impl Held {
    pub(crate) fn answer(self, result: &str) {
        self.reply.send(ToolResult::from_json(JsonText::parse(result).unwrap()).unwrap()).unwrap();
    }
}

#[derive(Clone)]
struct Lab {
    held: mpsc::UnboundedSender<Held>,
    starts: Arc<AtomicUsize>,
    stops: Arc<AtomicUsize>,
}

#[async_trait]
impl ToolDriver for Lab {
    fn handles(&self, source: &Source) -> bool {
        source.mcp().is_some()
    }

    async fn start(&self, _: Launch) -> Result<Arc<dyn RunningTool>> {
        self.starts.fetch_add(1, Ordering::SeqCst);
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl RunningTool for Lab {
    async fn discover(&self) -> Result<Discovery> {
        let capture = Capture::new(serde_json::from_str::<Vec<_>>(ACTIONS).unwrap());
        Ok(Discovery::new(Some(capture), Vec::new()))
    }

    async fn call(&self, call: Call) -> Result<ToolResult> {
        if call.action.id().name() != "hold" {
            return Ok(ToolResult::structured(&JsonText::from_value(&call.input.into())));
        }
        let (reply, result) = oneshot::channel();
        assert!(self.held.send(Held { call, reply }).is_ok());
        Ok(result.await.expect("the test lets the tool panic"))
    }

    fn is_running(&self) -> bool {
        true
    }

    async fn stop(&self) {
        self.stops.fetch_add(1, Ordering::SeqCst);
    }
}

pub(crate) struct World {
    pub(crate) toolbox: Toolbox,
    lab: Lab,
    held: mpsc::UnboundedReceiver<Held>,
}

impl World {
    /// The loadout `agent` grants all of `lab`, with this exposure.
    pub(crate) async fn exposing(exposure: Value) -> Self {
        let (sender, held) = mpsc::unbounded_channel();
        let lab = Lab { held: sender, starts: Arc::default(), stops: Arc::default() };
        let toolbox = Toolbox::builder(Arc::new(MemoryStore::default())).driver(lab.clone()).build().unwrap();
        let world = Self { toolbox, lab, held };
        world.override_actions(json!([])).await;
        world.expose(exposure).await;
        world
    }

    pub(crate) async fn new() -> Self {
        Self::exposing(json!({})).await
    }

    pub(crate) async fn override_actions(&self, actions: Value) {
        let source = json!({ "type": "mcp", "transport": "stdio", "command": "lab" });
        self.apply(json!({ "tools": [{ "id": "lab", "source": source, "actions": actions }] })).await;
    }

    pub(crate) async fn expose(&self, exposure: Value) {
        self.apply(json!({ "loadouts": { "agent": { "toolIds": ["lab"], "exposure": exposure } } })).await;
    }

    pub(crate) async fn apply(&self, file: Value) {
        self.toolbox.apply(serde_json::from_str(&file.to_string()).unwrap()).await.unwrap();
    }

    pub(crate) async fn live(&self) -> LiveView {
        self.toolbox.follow(Some("agent".parse().unwrap())).await.unwrap()
    }

    /// A client that is ready to make requests.
    pub(crate) async fn peer(&self, era: Era) -> Peer {
        let mut peer = Peer::connect(self.live().await, era);
        if era == Era::Legacy {
            peer.initialize("2025-11-25").await;
        }
        peer
    }

    pub(crate) async fn held(&mut self) -> Held {
        self.held.recv().await.unwrap()
    }

    pub(crate) fn starts(&self) -> usize {
        self.lab.starts.load(Ordering::SeqCst)
    }

    pub(crate) fn stops(&self) -> usize {
        self.lab.stops.load(Ordering::SeqCst)
    }
}
