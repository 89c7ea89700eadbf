//! An MCP client of either era, on either transport.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
    mpsc::Receiver,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{
    PATIENCE,
    calls::StoreFailed,
    gateway::{Door, Life},
    http::Exchange,
};

static NEXT_ID: AtomicU64 = AtomicU64::new(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Era {
    Legacy,
    Modern,
}

impl Era {
    fn revision(self) -> &'static str {
        match self {
            Self::Legacy => "2025-11-25",
            Self::Modern => "2026-07-28",
        }
    }
}

pub(crate) struct Client {
    pub(crate) life: Arc<Life>,
    era: Era,
    session: Option<String>,
}

/// A request that has been sent.
pub(crate) struct Pending {
    id: u64,
    channel: Channel,
}

enum Channel {
    Pipe(Receiver<Value>),
    Http(Exchange),
}

pub(crate) struct Answer {
    pub(crate) result: Value,
    /// The steps that were reported before it.
    pub(crate) progress: Vec<u64>,
}

impl Client {
    pub(crate) fn new(life: Arc<Life>, era: Era) -> Self {
        Self { life, era, session: None }
    }

    /// Connects, and does the handshake on HTTP. On standard streams, that was done when the process started.
    pub(crate) fn connect(life: Arc<Life>, era: Era) -> Result<Self> {
        let mut client = Self::new(life, era);
        if matches!(client.life.door, Door::Address(_)) {
            client.greet()?;
        }
        Ok(client)
    }

    pub(crate) fn greet(&mut self) -> Result<()> {
        if self.era == Era::Modern {
            return self.request("server/discover", json!({})).map(drop);
        }
        let identity = json!({ "name": "soak", "version": "1" });
        let params =
            json!({ "protocolVersion": self.era.revision(), "capabilities": {}, "clientInfo": identity });
        self.request("initialize", params)?;
        self.notify("notifications/initialized", &json!({}))
    }

    /// Ends the session, if there is one.
    pub(crate) fn leave(self) -> Result<()> {
        if let (Door::Address(address), Some(session)) = (&self.life.door, &self.session) {
            Exchange::begin(
                address,
                "DELETE",
                &[("mcp-session-id", session), ("authorization", &self.life.bearer)],
                "",
            )?
            .finish()?;
        }
        Ok(())
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> Result<Answer> {
        let Pending { id, channel } = self.begin(method, params)?;
        let mut messages = Vec::new();
        match channel {
            Channel::Pipe(receiver) => {
                while messages.last().is_none_or(|last: &Value| last.get("method").is_some()) {
                    messages.push(receiver.recv_timeout(PATIENCE).context("no answer came")?);
                }
            }
            Channel::Http(exchange) => {
                let response = exchange.finish()?;
                self.session = self.session.take().or(response.session);
                messages = response.messages;
            }
        }
        let mut last = messages.pop().context("the response is empty")?;
        let complaint = last["error"]["message"].as_str().unwrap_or_default();
        ensure!(last["id"] != id || !complaint.contains("the store"), StoreFailed(complaint.to_owned()));
        ensure!(last["id"] == id && last["result"].is_object(), "request {id} got {last}");
        messages.retain(|message| message["method"] == "notifications/progress");
        ensure!(
            messages.iter().all(|it| it["params"]["progressToken"] == id),
            "another call's progress came"
        );
        let progress =
            messages.iter().filter_map(|it| Some(it["params"]["progress"].as_f64()? as u64)).collect();
        Ok(Answer { result: last["result"].take(), progress })
    }

    pub(crate) fn begin(&self, method: &str, mut params: Value) -> Result<Pending> {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        params["_meta"]["progressToken"] = id.into();
        if self.era == Era::Modern {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = self.era.revision().into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        }
        let message = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        let channel = match &self.life.door {
            Door::Pipe(pipe) => {
                let receiver = pipe.expect(id);
                pipe.send(&message)?;
                Channel::Pipe(receiver)
            }
            Door::Address(address) => Channel::Http(self.post(address, &message)?),
        };
        Ok(Pending { id, channel })
    }

    pub(crate) fn cancel(&self, pending: Pending) -> Result<()> {
        match (self.era, pending.channel) {
            // A modern HTTP client cancels by closing the response.
            (Era::Modern, Channel::Http(_)) => Ok(()),
            _ => self.notify("notifications/cancelled", &json!({ "requestId": pending.id })),
        }
    }

    fn notify(&self, method: &str, params: &Value) -> Result<()> {
        let message = json!({ "jsonrpc": "2.0", "method": method, "params": params });
        match &self.life.door {
            Door::Pipe(pipe) => pipe.send(&message),
            Door::Address(address) => self.post(address, &message)?.finish().map(drop),
        }
    }

    fn post(&self, address: &str, message: &Value) -> Result<Exchange> {
        let mut headers =
            vec![("mcp-protocol-version", self.era.revision()), ("authorization", &self.life.bearer)];
        headers.extend(self.session.as_deref().map(|session| ("mcp-session-id", session)));
        if self.era == Era::Modern {
            headers.extend(message["method"].as_str().map(|method| ("mcp-method", method)));
            headers.extend(message["params"]["name"].as_str().map(|name| ("mcp-name", name)));
        }
        Exchange::begin(address, "POST", &headers, &message.to_string())
    }
}
