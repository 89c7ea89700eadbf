//! The channel to a legacy client outside any call, and the questions that wait for its answers.

use std::{collections::HashMap, sync::Arc};

use kitbag_core::{Error, ErrorCode, JsonText, ObjectWriter, ProtocolError, Result};
use kitbag_ports::{Abilities, Caller, ClientId, LogLevel, Question, ToolLog, async_trait};
use kitbag_wire::{RpcError, encode};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use super::{
    Outlet,
    caller::{gone, method_of},
};

/// The most questions that one client can have open.
const MAX_OPEN: usize = 1024;

/// The engine keeps this as a [`Caller`] for as long as the client exists, so it must not own the engine's `ClientHandle`.
pub(crate) struct Link {
    client: ClientId,
    state: Mutex<State>,
}

struct State {
    abilities: Abilities,
    outlet: Option<Arc<dyn Outlet>>,
    open: HashMap<u64, oneshot::Sender<Result<JsonText, RpcError>>>,
    last_id: u64,
    has_ended: bool,
}

impl Link {
    pub(super) fn new(client: ClientId) -> Self {
        let mut abilities = Abilities::default();
        abilities.log_level = Some(LogLevel::Info);
        let state = State { abilities, outlet: None, open: HashMap::new(), last_id: 0, has_ended: false };
        Self { client, state: Mutex::new(state) }
    }

    /// From now on, sends messages that belong to no request to `outlet`.
    pub(crate) fn attach(&self, outlet: Arc<dyn Outlet>) {
        self.state.lock().outlet = Some(outlet);
    }

    /// Delivers the client's answer to request `id`. An answer that nobody is waiting for is ignored.
    pub(crate) fn answered(&self, id: &RawValue, answer: Result<JsonText, RpcError>) {
        let waiting = id.get().parse().ok().and_then(|id| self.state.lock().open.remove(&id));
        if let Some(waiting) = waiting {
            let _ = waiting.send(answer);
        }
    }

    /// What the client has declared, with the log level that it has set.
    pub(super) fn declared(&self) -> Abilities {
        self.state.lock().abilities.clone()
    }

    pub(super) fn declare(&self, mut abilities: Abilities) {
        let mut state = self.state.lock();
        abilities.log_level = state.abilities.log_level;
        state.abilities = abilities;
    }

    pub(super) fn set_log_level(&self, level: LogLevel) {
        self.state.lock().abilities.log_level = Some(level);
    }

    /// Fails the open questions, and all later ones.
    pub(super) fn end(&self) {
        let mut state = self.state.lock();
        state.has_ended = true;
        state.open.clear();
    }

    pub(super) fn notify(&self, message: Vec<u8>) {
        if let Some(outlet) = &self.state.lock().outlet {
            outlet.notify(message);
        }
    }

    /// Asks on the stream of the call that caused the question (`own`), or else on the session's stream. Dropping the future
    /// tells the client that the question is withdrawn.
    pub(super) async fn ask_on(&self, own: Option<&dyn Outlet>, question: Question) -> Result<JsonText> {
        let (reply, answer) = oneshot::channel();
        let id = {
            let mut state = self.state.lock();
            if state.open.len() >= MAX_OPEN {
                let message = format!("the client has {MAX_OPEN} questions open, which is the limit");
                return Err(Error::new(ErrorCode::LimitExceeded, message).with_hint("answer some first"));
            }
            state.last_id += 1;
            let id = state.last_id;
            let request = encode::request(id, method_of(&question)?, &question.params);
            if state.has_ended || !state.send(own, request) {
                return Err(gone());
            }
            state.open.insert(id, reply);
            id
        };
        let _asked = WithdrawOnDrop { link: self, own, id };
        answer.await.map_err(|_| gone())?.map_err(|RpcError { code, message, data, .. }| {
            Error::new(ErrorCode::Upstream, format!("the client refused the question: {message}"))
                .with_protocol_error(ProtocolError::new(code, message, data))
        })
    }
}

impl State {
    fn send(&self, own: Option<&dyn Outlet>, message: Vec<u8>) -> bool {
        own.into_iter().chain(self.outlet.as_deref()).any(|outlet| outlet.deliver(message.clone()))
    }
}

struct WithdrawOnDrop<'a> {
    link: &'a Link,
    own: Option<&'a dyn Outlet>,
    id: u64,
}

impl Drop for WithdrawOnDrop<'_> {
    fn drop(&mut self) {
        let mut state = self.link.state.lock();
        if state.open.remove(&self.id).is_some() {
            let params = ObjectWriter::default().with("requestId", &self.id).finish();
            state.send(self.own, encode::notification("notifications/cancelled", params));
        }
    }
}

#[async_trait]
impl Caller for Link {
    fn client(&self) -> ClientId {
        self.client
    }

    /// The client can lower its log level at any time, so servers are asked for every line.
    fn abilities(&self) -> Abilities {
        let mut abilities = self.declared();
        abilities.log_level = Some(LogLevel::Debug);
        abilities
    }

    fn log(&self, line: ToolLog) {
        if self.declared().log_level.is_some_and(|least| line.level >= least) {
            self.notify(encode::notification("notifications/message", line));
        }
    }

    async fn ask(&self, question: Question) -> Result<JsonText> {
        if !self.declared().answers(question.kind) {
            return Err(question.unanswerable());
        }
        self.ask_on(None, question).await
    }
}
