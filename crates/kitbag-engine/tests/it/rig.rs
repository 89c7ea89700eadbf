//! A toolbox on fakes, and short ways to write what it is given.

use std::{fmt::Debug, ops::Deref, str::FromStr, sync::Arc};

use kitbag_contract::{Behaviour, FakeDriver, MemoryLogger};
use kitbag_core::{
    ConnectionStatus, ErrorCode, Input, Loadout, Result, ToolDefinition, ToolResult, ToolboxFile,
};
use kitbag_engine::{CallRequest, Outcome, PreparedView, Toolbox, ToolboxBuilder, ViewRequest};
use kitbag_ports::{Credentials, ExposeSecret};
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
        self.send(CallRequest::new(action, input.try_into().unwrap())).await
    }

    pub(crate) async fn send(&self, request: CallRequest) -> Result<ToolResult> {
        self.view().await.call(request).await
    }

    pub(crate) async fn spawn(&self, request: CallRequest) -> JoinHandle<Result<ToolResult>> {
        let view = self.view().await;
        tokio::spawn(async move { view.call(request).await })
    }

    /// A call of `notes.write` that has reached its server, and waits there to be released.
    pub(crate) async fn hang(&self) -> JoinHandle<Result<ToolResult>> {
        self.driver.behave("notes.write", Behaviour::Hang);
        let call = self.spawn(request("notes.write")).await;
        self.driver.until(|driver| driver.in_flight() == 1).await;
        call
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

pub(crate) fn actions(view: &PreparedView) -> Vec<&str> {
    view.actions().iter().map(|entry| entry.action.id().as_str()).collect()
}

#[track_caller]
pub(crate) fn code<T: Debug>(outcome: Result<T>) -> ErrorCode {
    outcome.unwrap_err().code()
}

/// Moves paused time on, running whatever falls due.
pub(crate) async fn pass(seconds: u64) {
    tokio::time::sleep(std::time::Duration::from_secs(seconds)).await;
}
