//! A toolbox with one MCP tool, `lab`, whose calls the test answers itself.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use kitbag_contract::MemoryStore;
use kitbag_core::{
    Capture, Era, Error, ErrorCode, JsonText, Offering, OfferingKind, ProtocolError, Result, Source,
    ToolResult,
};
use kitbag_engine::{LiveView, Toolbox};
use kitbag_ports::{
    Call, Discovery, Launch, Operation, Question, QuestionKind, Request, RunningTool, ToolDriver, ToolEvent,
    ToolEvents, async_trait,
};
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

/// A result with which a test answers a held call.
pub(crate) const DONE: &str = r#"{"content":[{"type":"text","text":"done"}]}"#;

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
    actions: String,
    held: mpsc::UnboundedSender<Held>,
    starts: Arc<AtomicUsize>,
    stops: Arc<AtomicUsize>,
    events: Option<Arc<dyn ToolEvents>>,
    reached: Arc<parking_lot::Mutex<Vec<String>>>,
}

#[async_trait]
impl ToolDriver for Lab {
    fn handles(&self, source: &Source) -> bool {
        source.mcp().is_some()
    }

    async fn start(&self, launch: Launch) -> Result<Arc<dyn RunningTool>> {
        self.starts.fetch_add(1, Ordering::SeqCst);
        Ok(Arc::new(Self { events: Some(launch.events), ..self.clone() }))
    }
}

#[async_trait]
impl RunningTool for Lab {
    async fn discover(&self) -> Result<Discovery> {
        let mut capture = Capture::new(serde_json::from_str::<Vec<_>>(&self.actions).unwrap());
        let offerings = [
            (OfferingKind::Resource, json!({ "uri": "lab://notes", "name": "Notes", "x-vendor": 1 })),
            (OfferingKind::Template, json!({ "uriTemplate": "lab://lost/{id}", "name": "Samples" })),
            (OfferingKind::Prompt, json!({ "name": "greet" })),
        ];
        let offering =
            |(kind, listing)| Offering::from_listing(kind, JsonText::from_value(&listing)).unwrap().into();
        capture.offerings = offerings.map(offering).into();
        Ok(Discovery::new(Some(capture), Vec::new()))
    }

    async fn call(&self, call: Call) -> Result<ToolResult> {
        self.reached.lock().push(call.action.id().name().to_string());
        if let Some(code) = call.input.get("fail").and_then(Value::as_i64) {
            return Err(upstream(code));
        }
        if call.input.get("touch").is_some() {
            self.events.as_ref().unwrap().report(ToolEvent::ResourceUpdated("lab://notes".into()));
        }
        if call.action.id().name() != "hold" {
            return Ok(ToolResult::structured(&JsonText::from_value(&call.input.into())));
        }
        let (reply, result) = oneshot::channel();
        assert!(self.held.send(Held { call, reply }).is_ok());
        Ok(result.await.expect("the test lets the tool panic"))
    }

    async fn request(&self, request: Request) -> Result<JsonText> {
        self.reached.lock().push("offering".to_owned());
        Ok(JsonText::from_value(&match request.operation {
            Operation::Read(uri) if uri.starts_with("lab://lost/") => return Err(upstream(-32002)),
            Operation::Read(uri) => {
                json!({ "contents": [{ "uri": uri, "text": "noted" }], "ttlMs": 9, "x": 1 })
            }
            Operation::GetPrompt { arguments, .. } => {
                let text = match arguments {
                    Some(arguments) => arguments,
                    None => request.caller.ask(question("who?")).await?,
                };
                json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": text.as_str() } }] })
            }
            Operation::Complete { key, .. } => json!({ "completion": { "values": [key] } }),
            _ => json!({}),
        }))
    }

    fn is_running(&self) -> bool {
        true
    }

    async fn stop(&self) {
        self.stops.fetch_add(1, Ordering::SeqCst);
    }
}

fn upstream(code: i64) -> Error {
    let error = ProtocolError::new(code, "no", Some(JsonText::from_value(&json!({ "why": 1 }))));
    Error::new(ErrorCode::Upstream, "the server said no").with_protocol_error(error)
}

pub(crate) fn question(message: &str) -> Question {
    Question::new(QuestionKind::Elicitation, JsonText::from_value(&json!({ "message": message })))
}

pub(crate) struct World {
    pub(crate) toolbox: Toolbox,
    lab: Lab,
    held: mpsc::UnboundedReceiver<Held>,
}

impl World {
    /// The loadout `agent` grants all of `lab`, with this exposure.
    pub(crate) async fn exposing(exposure: Value) -> Self {
        Self::of(ACTIONS.to_owned(), exposure).await
    }

    /// `lab` has only `echo`, with this input schema.
    pub(crate) async fn with_schema(schema: &Value) -> Self {
        Self::of(json!([{ "name": "echo", "inputSchema": schema }]).to_string(), json!({})).await
    }

    async fn of(actions: String, exposure: Value) -> Self {
        let (sender, held) = mpsc::unbounded_channel();
        let lab = Lab {
            actions,
            held: sender,
            starts: Arc::default(),
            stops: Arc::default(),
            events: None,
            reached: Arc::default(),
        };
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

    /// Sets the loadout's `resources` and `prompts`.
    pub(crate) async fn offer(&self, how: Value) {
        self.apply(
            json!({ "loadouts": { "agent": { "toolIds": ["lab"], "resources": how, "prompts": how } } }),
        )
        .await;
    }

    pub(crate) async fn apply(&self, file: Value) {
        self.toolbox.apply(serde_json::from_str(&file.to_string()).unwrap()).await.unwrap();
    }

    pub(crate) async fn live(&self) -> LiveView {
        self.toolbox.follow(Some("agent".parse().unwrap())).await.unwrap()
    }

    /// A client that is ready to make requests.
    pub(crate) async fn peer(&self, era: Era) -> Peer {
        self.peer_with(era, json!({})).await
    }

    /// A client that answers elicitation.
    pub(crate) async fn attentive_peer(&self, era: Era) -> Peer {
        self.peer_with(era, json!({ "elicitation": {} })).await
    }

    async fn peer_with(&self, era: Era, capabilities: Value) -> Peer {
        let mut peer = Peer::connect(self.live().await, era);
        peer.capabilities = capabilities;
        if era == Era::Legacy {
            peer.initialize("2025-11-25").await;
        }
        peer
    }

    pub(crate) async fn held(&mut self) -> Held {
        self.held.recv().await.unwrap()
    }

    /// What has reached the driver since this was last asked: actions by name, and `offering` for the rest.
    pub(crate) fn reached(&self) -> Vec<String> {
        std::mem::take(&mut self.lab.reached.lock())
    }

    pub(crate) fn starts(&self) -> usize {
        self.lab.starts.load(Ordering::SeqCst)
    }

    pub(crate) fn stops(&self) -> usize {
        self.lab.stops.load(Ordering::SeqCst)
    }
}
