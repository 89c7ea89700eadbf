//! A small MCP server on HTTP, in front of which a test can put a fault.

use std::{
    io::{Read, Write},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use kitbag_core::{Endpoint, Era, McpSource, McpTransport};
use kitbag_testkit::http::{HttpServer, Received, Reply};
use serde_json::{Value, json};

use crate::rig::{Started, launch};

pub(super) const EVENTS: &str = "text/event-stream";

pub(super) struct Scripted {
    pub(super) http: HttpServer,
    pub(super) state: Arc<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// The id of the only session that the server accepts.
    pub(super) session: AtomicUsize,
    /// Hanging calls whose stream the client has closed.
    pub(super) closed: AtomicUsize,
}

impl Scripted {
    pub(super) fn new(era: Era) -> Self {
        Self::with(era, |_| None)
    }

    /// `fault` sees each request first. If it returns a reply, that is sent in place of the server's own.
    pub(super) fn with(era: Era, fault: impl Fn(&Received) -> Option<Reply> + Send + Sync + 'static) -> Self {
        let state = Arc::<State>::default();
        let shared = Arc::clone(&state);
        let http =
            HttpServer::start(move |request| fault(request).unwrap_or_else(|| answer(era, &shared, request)));
        Self { http, state }
    }

    pub(super) fn source(&self) -> McpSource {
        source(&self.http.url("/mcp"))
    }

    pub(super) async fn start(&self) -> Started {
        Started::new(launch(self.source(), None)).await.unwrap()
    }

    pub(super) fn posts(&self, method: &str) -> Vec<Received> {
        self.http.requests().into_iter().filter(|it| it.json()["method"] == method).collect()
    }
}

pub(super) fn source(url: &str) -> McpSource {
    McpSource::new(McpTransport::Http(Endpoint::new(url.parse().unwrap())))
}

pub(super) fn is_call(request: &Received, name: &str) -> bool {
    request.json()["params"]["name"] == name
}

pub(super) fn result(request: &Received, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": request.json()["id"], "result": result })
}

pub(super) fn text(request: &Received, text: &Value) -> Value {
    result(request, json!({ "content": [{ "type": "text", "text": text }] }))
}

pub(super) fn notification(method: &str, params: Value) -> String {
    event(&json!({ "jsonrpc": "2.0", "method": method, "params": params }))
}

pub(super) fn event(message: &Value) -> String {
    format!("data: {message}\r\n\r\n")
}

/// A stream that starts with `events`, and stays open until the client closes it.
pub(super) fn held(events: String, on_close: impl FnOnce() + Send + 'static) -> Reply {
    Reply::stream(EVENTS, move |stream| {
        let _ = stream.write_all(events.as_bytes()).and_then(|()| stream.read(&mut [0]));
        on_close();
        Ok(())
    })
}

fn answer(era: Era, state: &Arc<State>, request: &Received) -> Reply {
    let message = request.json();
    let capabilities = json!({ "tools": { "listChanged": true }, "logging": {} });
    let refusal =
        json!({ "jsonrpc": "2.0", "id": null, "error": { "code": -32000, "message": "wrong era" } });
    match (era, message["method"].as_str().unwrap_or(&request.method)) {
        (Era::Legacy, "initialize") => {
            let info = json!({ "name": "scripted", "version": "1" });
            let opened =
                json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info });
            let session = state.session.fetch_add(1, SeqCst) + 1;
            Reply::json(200, result(request, opened)).header("mcp-session-id", &session.to_string())
        }
        (Era::Modern, "server/discover") => {
            let found = json!({ "resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": capabilities, "ttlMs": 0, "cacheScope": "private" });
            Reply::json(200, result(request, found))
        }
        (_, "initialize" | "server/discover") => Reply::json(400, refusal),
        (Era::Legacy, _)
            if request.header("mcp-session-id") != Some(&state.session.load(SeqCst).to_string()) =>
        {
            Reply::status(404)
        }
        (_, "GET") => Reply::status(405),
        (_, "subscriptions/listen") => held(String::new(), || {}),
        (_, "logging/setLevel") => Reply::json(200, result(request, json!({}))),
        (_, "tools/list") => {
            let tool = |name| json!({ "name": name, "inputSchema": { "type": "object" } });
            let tools = ["echo", "fail", "hang", "die", "progress"].map(tool);
            Reply::json(200, result(request, json!({ "tools": tools })))
        }
        (_, "tools/call") => call(state, request),
        _ => Reply::status(202),
    }
}

fn call(state: &Arc<State>, request: &Received) -> Reply {
    let (params, state) = (request.json()["params"].take(), Arc::clone(state));
    match params["name"].as_str().unwrap() {
        "fail" => Reply::json(200, result(request, json!({ "content": [], "isError": true }))),
        "hang" => held(String::new(), move || _ = state.closed.fetch_add(1, SeqCst)),
        "die" => Reply::hang_up(),
        "progress" => {
            let step = |done| json!({ "progressToken": params["_meta"]["progressToken"], "progress": done });
            let steps = 1..=params["arguments"]["steps"].as_u64().unwrap();
            let events: String =
                steps.map(|done| notification("notifications/progress", step(done))).collect();
            Reply::body(200, EVENTS, events + &event(&text(request, &json!("done"))))
        }
        _ => Reply::json(200, text(request, &params["arguments"]["text"])),
    }
}
