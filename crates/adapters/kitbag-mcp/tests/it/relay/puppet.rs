//! A server in memory whose every message after the handshake is written by the test.

use std::sync::Arc;

use kitbag_contract::{DEADLINE, RecordingCaller};
use kitbag_core::{Era, JsonText, McpSource, McpTransport, Result, ToolResult};
use kitbag_mcp::McpDriver;
use kitbag_ports::{Abilities, Caller, ClientId, Launch, Operation, Question, Request, ToolLog, async_trait};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream},
    sync::mpsc,
    task::JoinHandle,
    time::timeout,
};

use crate::rig::{Started, call, launch};

pub(super) fn text(value: Value) -> JsonText {
    JsonText::from_value(&value)
}

pub(super) fn value(text: &JsonText) -> Value {
    serde_json::from_str(text.as_str()).unwrap()
}

pub(super) fn all_abilities() -> Abilities {
    let mut abilities = RecordingCaller::attended().abilities();
    abilities.sampling = Some(text(json!({ "future": {} })));
    abilities.roots = Some(text(json!({ "listChanged": true })));
    abilities
}

/// A caller whose client can be reached between calls.
pub(super) struct Standing(pub(super) RecordingCaller);

#[async_trait]
impl Caller for Standing {
    fn client(&self) -> ClientId {
        self.0.client()
    }

    fn abilities(&self) -> Abilities {
        self.0.abilities()
    }

    fn standing(&self) -> Option<Arc<dyn Caller>> {
        Some(Arc::new(self.0.clone()))
    }

    fn log(&self, line: ToolLog) {
        self.0.log(line);
    }

    async fn ask(&self, question: Question) -> Result<JsonText> {
        self.0.ask(question).await
    }
}

pub(super) struct Wire(BufReader<DuplexStream>);

impl Wire {
    pub(super) async fn next(&mut self) -> Value {
        let mut line = String::new();
        timeout(DEADLINE, self.0.read_line(&mut line)).await.unwrap().unwrap();
        serde_json::from_str(&line).unwrap()
    }

    pub(super) async fn expect(&mut self, method: &str) -> Value {
        let message = self.next().await;
        assert_eq!(message["method"], method, "{message}");
        message
    }

    pub(super) async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.0.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    pub(super) async fn reply(&mut self, request: &Value, result: Value) {
        self.send(json!({ "id": request["id"], "result": result })).await;
    }

    pub(super) async fn notify(&mut self, name: &str, params: Value) {
        self.send(json!({ "method": format!("notifications/{name}"), "params": params })).await;
    }

    pub(super) async fn elicit(&mut self, id: &str) {
        self.send(json!({ "id": id, "method": "elicitation/create", "params": { "message": id } })).await;
    }

    /// Asserts, by a ping, that the driver has read all that was sent and has sent nothing new.
    pub(super) async fn assert_quiet(&mut self) {
        self.send(json!({ "id": "quiet", "method": "ping" })).await;
        assert_eq!(self.next().await["id"], "quiet");
    }
}

pub(super) struct Puppet {
    pub(super) server: Started,
    pub(super) wire: Wire,
    pub(super) greeting: Value,
}

impl Puppet {
    /// Starts a server to which the driver declares every ability, so that it may ask any question.
    pub(super) async fn start(era: Era, capabilities: Value) -> Self {
        Self::with(era, capabilities, |launch| launch.abilities = all_abilities()).await
    }

    pub(super) async fn with(era: Era, capabilities: Value, adjust: impl FnOnce(&mut Launch)) -> Self {
        let (sender, mut streams) = mpsc::unbounded_channel();
        let driver = McpDriver::new().with_server("puppet", move |stream| {
            sender.send(stream).unwrap();
            async {}
        });
        let mut launch = launch(McpSource::new(McpTransport::InProcess("puppet".into())), Some(era));
        adjust(&mut launch);
        let greet = async {
            let mut wire = Wire(BufReader::new(streams.recv().await.unwrap()));
            let greeting = wire.next().await;
            if era == Era::Legacy {
                let info = json!({ "name": "puppet", "version": "1" });
                let opened = json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": info });
                wire.reply(&greeting, opened).await;
                wire.expect("notifications/initialized").await;
            } else {
                let found = json!({ "resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": capabilities, "ttlMs": 0, "cacheScope": "private" });
                wire.reply(&greeting, found).await;
            }
            (wire, greeting)
        };
        let (server, (wire, greeting)) = tokio::join!(Started::on(&driver, launch), greet);
        Self { server: server.unwrap(), wire, greeting }
    }

    pub(super) fn call(&self, name: &str, caller: impl Caller) -> JoinHandle<Result<ToolResult>> {
        let mut call = call(name, json!({}));
        call.caller = Arc::new(caller);
        self.server.spawn(call)
    }

    pub(super) fn request(&self, operation: Operation, caller: impl Caller) -> JoinHandle<Result<JsonText>> {
        let (running, mut request) = (Arc::clone(&self.server.running), Request::new(operation));
        request.caller = Arc::new(caller);
        tokio::spawn(async move { running.request(request).await })
    }
}
