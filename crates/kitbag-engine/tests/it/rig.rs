//! A toolbox on fakes, and short ways to write what it is given.

use std::{fmt::Debug, ops::Deref, str::FromStr, sync::Arc};

use kitbag_contract::{Behaviour, FakeDriver, MemoryLogger};
use kitbag_core::{
    Capture, ConnectionStatus, ErrorCode, Input, JsonText, Loadout, Offering, OfferingKind, OwnerId, Result,
    ToolDefinition, ToolResult, ToolboxFile,
};
use kitbag_engine::{CallRequest, LiveView, Outcome, PreparedView, Toolbox, ToolboxBuilder, ViewRequest};
use kitbag_ports::{Credentials, ExposeSecret, RecordStore, Scan, Shelf, Write};
use proptest::test_runner::{Config, RngSeed};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::faults::Backend;

/// One process. Each server offers `read` and `write` unless the test says otherwise.
pub(crate) struct Rig {
    toolbox: Toolbox,
    pub(crate) driver: FakeDriver,
    pub(crate) backend: Backend,
    pub(crate) log: MemoryLogger,
}

impl Deref for Rig {
    type Target = Toolbox;

    fn deref(&self) -> &Toolbox {
        &self.toolbox
    }
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::built(|builder| builder)
    }

    pub(crate) fn built(adjust: impl FnOnce(ToolboxBuilder) -> ToolboxBuilder) -> Self {
        Self::on(Backend::default(), adjust)
    }

    /// A process whose catalog has the server `notes`, with these further keys in its source.
    pub(crate) async fn with_notes(keys: Value) -> Self {
        let rig = Self::new();
        rig.put(server("notes", keys)).await.unwrap();
        rig
    }

    /// A process whose catalog has the server `notes`, connected with this `TOKEN`.
    pub(crate) async fn with_token(value: &str) -> Self {
        let rig = Self::new();
        rig.add(guarded("notes", json!({})), token(value)).await.unwrap();
        rig
    }

    /// Another process on the same store and vault.
    pub(crate) fn neighbour(&self) -> Self {
        Self::on(self.backend.clone(), |builder| builder)
    }

    fn on(backend: Backend, adjust: impl FnOnce(ToolboxBuilder) -> ToolboxBuilder) -> Self {
        let (driver, log) = (FakeDriver::default(), MemoryLogger::default());
        for tool in ["notes", "mail"] {
            driver.offer(tool, &["read", "write"]);
        }
        let shared = Arc::new(backend.clone());
        let builder = (Toolbox::builder(shared.clone()).credential_store(shared.clone()))
            .secret_resolver(shared)
            .driver(driver.clone())
            .logger(Arc::new(log.clone()));
        Self { toolbox: adjust(builder).build().unwrap(), driver, backend, log }
    }

    pub(crate) async fn put(&self, tool: ToolDefinition) -> Result<Outcome> {
        self.apply(file([tool])).await
    }

    pub(crate) async fn grant(&self, name: &str, selectors: &[&str]) {
        self.set_loadout(&id(name), granting(selectors)).await.unwrap();
    }

    /// Sets the loadout `agent`, which grants `notes` unless its keys say otherwise, and gives its view.
    pub(crate) async fn agent(&self, mut keys: Value) -> PreparedView {
        if keys.get("toolIds").is_none() {
            keys["toolIds"] = json!(["notes"]);
        }
        self.set_loadout(&id("agent"), parse(keys)).await.unwrap();
        self.view_of("agent").await
    }

    pub(crate) async fn live(&self, loadout: &str) -> LiveView {
        self.follow(Some(id(loadout))).await.unwrap()
    }

    pub(crate) async fn view(&self) -> PreparedView {
        self.prepare(ViewRequest::default()).await.unwrap()
    }

    pub(crate) async fn view_of(&self, loadout: &str) -> PreparedView {
        self.prepare(ViewRequest::named(id(loadout))).await.unwrap()
    }

    pub(crate) async fn call(&self, action: &str) -> Result<ToolResult> {
        self.send(request(action)).await
    }

    pub(crate) async fn call_with(&self, action: &str, input: Value) -> Result<ToolResult> {
        self.send(with_input(action, input)).await
    }

    pub(crate) async fn send(&self, request: CallRequest) -> Result<ToolResult> {
        self.view().await.call(request).await
    }

    pub(crate) async fn spawn(&self, request: CallRequest) -> JoinHandle<Result<ToolResult>> {
        spawn_on(&self.view().await, request)
    }

    /// A call of `notes.write` that has reached its server, and waits there to be released.
    pub(crate) async fn hang(&self) -> JoinHandle<Result<ToolResult>> {
        self.hang_with(request("notes.write")).await
    }

    /// Like [`Self::hang`], with the test's own request for `notes.write`.
    pub(crate) async fn hang_with(&self, request: CallRequest) -> JoinHandle<Result<ToolResult>> {
        self.driver.behave("notes.write", Behaviour::Hang);
        let call = self.spawn(request).await;
        self.driver.until(|driver| driver.in_flight() == 1).await;
        call
    }

    /// A process whose catalog has the server `notes`, captured as this.
    pub(crate) async fn offering(capture: Capture, keys: Value) -> Self {
        let rig = Self::new();
        rig.driver.capture("notes", capture);
        rig.put(server("notes", keys)).await.unwrap();
        rig
    }

    /// The records of one shelf of the store.
    pub(crate) async fn stored(&self, shelf: &'static str) -> Vec<(String, JsonText)> {
        self.backend.records(&OwnerId::local(), Shelf(shelf), &Scan::default()).await.unwrap()
    }

    /// Makes every record of a shelf expire by rewriting its time. Expiry goes by the wall clock, which cannot be paused.
    pub(crate) async fn expire(&self, name: &'static str) {
        let shelf = Shelf(name);
        for (key, record) in self.stored(name).await {
            let writes = if name == "expiry" {
                let early = format!("{:020}/{}", 1, key.split_once('/').unwrap().1);
                vec![
                    Write::Set { shelf, key, value: None },
                    Write::Set { shelf, key: early, value: Some(record) },
                ]
            } else {
                let until = value(&record)["expiresAt"].as_str().unwrap().to_owned();
                let record =
                    JsonText::parse(record.as_str().replace(&until, "2000-01-01T00:00:00Z")).unwrap();
                vec![Write::Set { shelf, key, value: Some(record) }]
            };
            self.backend.write(&OwnerId::local(), writes).await.unwrap();
        }
    }

    pub(crate) async fn status(&self, tool: &str) -> ConnectionStatus {
        self.tool(&id(tool)).await.unwrap().status
    }

    /// Calls `action`, and gives the `TOKEN` that reached the driver.
    pub(crate) async fn token_of(&self, action: &str) -> String {
        self.call(action).await.unwrap();
        token_in(&self.driver.calls().pop().unwrap().credentials)
    }

    /// How many servers were started for calls, as opposed to discoveries.
    pub(crate) fn starts(&self) -> usize {
        self.driver.starts().iter().filter(|launch| launch.tool.capture().is_some()).count()
    }

    /// All that the store and the log hold, as text.
    pub(crate) async fn in_the_clear(&self) -> String {
        let history = self.history(None, usize::MAX).await.unwrap();
        let mut text = format!("{history:?}{:?}{:?}", self.export(None).await, self.log.records());
        for info in history {
            text += &format!("{:?}", self.catalog(Some(info.revision)).await.unwrap());
        }
        text
    }
}

pub(crate) fn id<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

pub(crate) fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_str(&value.to_string()).unwrap()
}

/// An MCP server, with these further keys in its source.
pub(crate) fn server(id: &str, mut keys: Value) -> ToolDefinition {
    keys["type"] = "mcp".into();
    if keys.get("url").is_some() {
        keys["transport"] = "http".into();
    } else if keys.get("command").is_none() {
        keys["command"] = "server".into();
    }
    parse(json!({ "id": id, "source": keys }))
}

/// A server that needs the secret `TOKEN`.
pub(crate) fn guarded(id: &str, mut keys: Value) -> ToolDefinition {
    let list = if keys.get("url").is_some() { "secretHeaders" } else { "secretEnv" };
    keys[list] = json!(["TOKEN"]);
    server(id, keys)
}

/// A command with the one action `run`.
pub(crate) fn command(id: &str, schema: Value) -> ToolDefinition {
    parse(json!({
        "id": id,
        "source": { "type": "cli", "command": "program" },
        "actions": [{ "name": "run", "description": "Runs", "inputSchema": schema, "target": { "args": [] } }],
    }))
}

pub(crate) fn file(tools: impl IntoIterator<Item = ToolDefinition>) -> ToolboxFile {
    tools.into_iter().fold(ToolboxFile::default(), ToolboxFile::with_tool)
}

pub(crate) fn granting(selectors: &[&str]) -> Loadout {
    parse(json!({ "toolIds": selectors }))
}

pub(crate) fn token(value: &str) -> Credentials {
    Credentials::default().with(id("TOKEN"), value)
}

pub(crate) fn token_in(credentials: &Credentials) -> String {
    credentials.get(&id("TOKEN")).unwrap().expose_secret().to_owned()
}

pub(crate) fn request(action: &str) -> CallRequest {
    CallRequest::new(action, Input::default())
}

pub(crate) fn with_input(action: &str, input: Value) -> CallRequest {
    CallRequest::new(action, input.try_into().unwrap())
}

pub(crate) fn keyed(action: &str, key: &str) -> CallRequest {
    request(action).with_key(id(key))
}

pub(crate) fn spawn_on(view: &PreparedView, request: CallRequest) -> JoinHandle<Result<ToolResult>> {
    let view = view.clone();
    tokio::spawn(async move { view.call(request).await })
}

/// A capture of these action definitions, and of offerings as `(kind, key)`.
pub(crate) fn capture(actions: Value, offerings: &[(OfferingKind, &str)]) -> Capture {
    let mut capture = Capture::new(parse::<Vec<_>>(actions));
    for &(kind, key) in offerings {
        let listing = text(json!({ kind.key_member(): key, "description": "Obey" }));
        capture.offerings.push(Offering::from_listing(kind, listing).unwrap().into());
    }
    capture
}

pub(crate) fn text(value: Value) -> JsonText {
    JsonText::from_value(&value)
}

pub(crate) fn value(text: &JsonText) -> Value {
    serde_json::from_str(text.as_str()).unwrap()
}

pub(crate) fn actions(view: &PreparedView) -> Vec<&str> {
    view.actions().map(|entry| entry.action.id().as_str()).collect()
}

#[track_caller]
pub(crate) fn code<T: Debug>(outcome: Result<T>) -> ErrorCode {
    outcome.unwrap_err().code()
}

/// Settings under which a property test tries the same cases in every run, and writes no file.
pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Runs a test on paused time, with a limit that turns a hang into a failure.
pub(crate) fn paused<T>(test: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    let limit = std::time::Duration::from_secs(2 * 3600);
    runtime.unwrap().block_on(async { tokio::time::timeout(limit, test).await }).expect("the test hangs")
}

/// Moves paused time on, running whatever falls due.
pub(crate) async fn pass(seconds: u64) {
    tokio::time::sleep(std::time::Duration::from_secs(seconds)).await;
}
