//! A client that speaks in raw lines.

use std::time::Duration;

use kitbag_core::{Era, Result};
use kitbag_engine::LiveView;
use kitbag_wire::meta;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines, duplex},
    task::JoinHandle,
    time::timeout,
};

pub(crate) const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];
/// Turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(50);

pub(crate) struct Peer {
    pub(crate) input: DuplexStream,
    pub(crate) output: Lines<BufReader<DuplexStream>>,
    pub(crate) server: JoinHandle<Result<()>>,
    /// The capabilities that the client declares.
    pub(crate) capabilities: Value,
    pub(crate) era: Era,
    last_id: u64,
}

impl Peer {
    pub(crate) fn connect(live: LiveView, era: Era) -> Self {
        let ((input, reader), (writer, output)) = (duplex(1 << 16), duplex(1 << 16));
        let server = tokio::spawn(kitbag_server::serve_stream(live, reader, writer));
        Self {
            input,
            output: BufReader::new(output).lines(),
            server,
            capabilities: json!({}),
            era,
            last_id: 0,
        }
    }

    pub(crate) async fn initialize(&mut self, version: &str) -> Value {
        let mut hello = hello(version);
        hello["capabilities"] = self.capabilities.clone();
        let answer = self.ask("initialize", hello).await;
        self.notify("notifications/initialized", json!({})).await;
        answer
    }

    pub(crate) async fn write(&mut self, line: impl AsRef<[u8]>) {
        self.input.write_all(&[line.as_ref(), b"\n"].concat()).await.unwrap();
    }

    pub(crate) async fn notify(&mut self, method: &str, params: Value) {
        self.write(json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string()).await;
    }

    /// Sends a request as a client of its era would, and gives its id.
    pub(crate) async fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if self.era == Era::Modern {
            params["_meta"][meta::PROTOCOL_VERSION] = json!("2026-07-28");
            params["_meta"][meta::CLIENT_CAPABILITIES] = self.capabilities.clone();
        }
        self.last_id += 1;
        let request = json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params });
        self.write(request.to_string()).await;
        self.last_id
    }

    pub(crate) async fn line(&mut self) -> Option<String> {
        timeout(PATIENCE, self.output.next_line()).await.unwrap().unwrap()
    }

    pub(crate) async fn next(&mut self) -> Value {
        serde_json::from_str(&self.line().await.unwrap()).unwrap()
    }

    /// Sends a request, asserts that the next message is its answer, and returns that answer.
    pub(crate) async fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params).await;
        let answer = self.next().await;
        assert_eq!(answer["id"], id, "{answer}");
        answer
    }

    pub(crate) async fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({ "name": name, "arguments": arguments })).await
    }

    pub(crate) async fn hold(&mut self, meta: Value) -> u64 {
        self.send("tools/call", json!({ "name": "lab_hold", "_meta": meta })).await
    }

    pub(crate) async fn tools(&mut self) -> Vec<Value> {
        self.ask("tools/list", json!({})).await["result"]["tools"].as_array().unwrap().clone()
    }

    pub(crate) async fn names(&mut self) -> Vec<String> {
        self.tools().await.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }
}

pub(crate) fn hello(version: &str) -> Value {
    json!({ "protocolVersion": version, "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } })
}

/// The text of an answer that has to be an `isError` result.
pub(crate) fn failure(answer: &Value) -> &str {
    assert_eq!(answer["result"]["isError"], true, "{answer}");
    answer["result"]["content"][0]["text"].as_str().unwrap()
}
