//! Takes each message from the server to whoever waits for it.

mod notifications;
mod questions;
mod roots;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak},
    time::Duration,
};

use kitbag_core::{Era, Error, ErrorCode, JsonText, Limits, Result};
use kitbag_ports::{Abilities, Caller, Launch, Logger, LoggerExt, ToolEvent, ToolEvents, fields};
use kitbag_wire::{Frame, Id, Message, Oversized, RpcError};
use serde_json::value::RawValue;
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot, watch},
};

use self::roots::Roots;
pub(crate) use self::roots::Stage;
use crate::{
    exchange::{Exchange, Failure, server_bug},
    link::{Inbox, may_quote},
    question,
    switches::Switch,
    turns::{Party, Turn, Turns},
};

/// How long a cancelled call keeps its turn, unless the server answers it sooner. Anything that the server still sends
/// for that call must not reach the next client.
const WIND_DOWN: Duration = Duration::from_secs(2);
/// How many bytes of a server's output are quoted in the log.
const QUOTED_BYTES: usize = 200;

/// What became of a request.
#[derive(Debug)]
pub(crate) enum Reply {
    Result(JsonText),
    Error(RpcError),
    /// The server answered with something that cannot be used.
    Unusable(Error),
    /// The connection ended first, for this reason.
    Lost(Error),
}

/// A request from the server.
#[derive(Debug)]
pub(crate) struct ServerRequest {
    pub(crate) id: Id,
    /// The whole message. `None` if it was too large.
    pub(crate) text: Option<JsonText>,
}

/// Who receives the notifications and questions that a server sends about a request before its reply.
pub(crate) enum Listener {
    Nobody,
    Caller(Arc<dyn Caller>, Party),
    /// A subscription, which receives the parameters of each acknowledgement.
    Subscription(watch::Sender<Option<JsonText>>),
}

impl Listener {
    fn caller(&self) -> Option<(&Arc<dyn Caller>, Party)> {
        if let Self::Caller(caller, party) = self { Some((caller, *party)) } else { None }
    }
}

struct Waiter {
    reply: oneshot::Sender<Reply>,
    listener: Listener,
}

/// Who a question or a log line is for.
enum Audience {
    /// One of these calls, listed oldest first. All of them belong to one party.
    Calls(Vec<(u64, Arc<dyn Caller>)>),
    /// No call is in flight, or those of several parties are.
    Unknown,
}

#[derive(Default)]
struct State {
    last_id: u64,
    /// By request id, which is also the progress token.
    waiters: BTreeMap<u64, Waiter>,
    requests: Option<mpsc::Sender<ServerRequest>>,
    questions: HashMap<Id, questions::Open>,
    /// The turns of cancelled calls, by request id.
    winding_down: HashMap<u64, Turn>,
    /// The settings that have caused a question to be refused.
    refused_by: Vec<Switch>,
    is_modern: bool,
    has_started: bool,
    ended: Option<Error>,
}

impl State {
    fn remove(&mut self, id: u64) -> Option<Waiter> {
        self.winding_down.remove(&id);
        self.orphan_questions(id);
        self.waiters.remove(&id)
    }
}

pub(crate) struct Router {
    state: Mutex<State>,
    /// What a legacy server is told that it may ask for.
    pub(crate) declared: Abilities,
    /// The queue of calls. It stays empty if the server's questions say which call they belong to.
    pub(crate) turns: Turns,
    pub(crate) roots: Roots,
    /// The source's settings that are off, each of which blocks one kind of question.
    pub(crate) switches: Vec<Switch>,
    standing: Option<Arc<dyn Caller>>,
    /// The exchange through which answers go back to the server.
    exchange: Arc<OnceLock<Weak<Exchange>>>,
    /// A call can be dropped on a thread that has no runtime.
    runtime: Handle,
    limits: Limits,
    logger: Arc<dyn Logger>,
    events: Arc<dyn ToolEvents>,
    may_quote: bool,
}

impl Router {
    pub(crate) fn new(launch: &Launch) -> Self {
        Self {
            state: Mutex::default(),
            declared: launch.abilities.clone(),
            turns: Turns::default(),
            roots: Roots::new(launch.first_caller.clone()),
            switches: launch.tool.definition().source.mcp().into_iter().flat_map(Switch::off_in).collect(),
            standing: launch.standing.clone(),
            exchange: Arc::default(),
            runtime: Handle::current(),
            limits: launch.limits,
            logger: Arc::clone(&launch.logger),
            events: Arc::clone(&launch.events),
            may_quote: may_quote(launch),
        }
    }

    /// Gives the router the exchange through which it answers the server.
    pub(crate) fn attach(&self, exchange: &Arc<Exchange>) {
        let _ = self.exchange.set(Arc::downgrade(exchange));
    }

    /// Registers a request, and returns its id and the channel for its reply. Fails with the cause if the connection
    /// has ended.
    pub(crate) fn expect(&self, listener: Listener) -> Result<(u64, oneshot::Receiver<Reply>)> {
        let mut state = self.running()?;
        let (reply, receiver) = oneshot::channel();
        state.last_id += 1;
        let id = state.last_id;
        state.waiters.insert(id, Waiter { reply, listener });
        Ok((id, receiver))
    }

    /// Stops waiting for a reply, and says whether it was still to come.
    pub(crate) fn forget(&self, id: u64) -> bool {
        let waiter = self.lock().remove(id);
        waiter.is_some()
    }

    /// Holds the turn of the cancelled request `id` while the server may still be working on it.
    pub(crate) fn wind_down(self: &Arc<Self>, id: u64, turn: Turn) {
        let Ok(mut state) = self.running() else { return };
        state.winding_down.insert(id, turn);
        let router = Arc::clone(self);
        self.runtime.spawn(async move {
            tokio::time::sleep(WIND_DOWN).await;
            router.lock().winding_down.remove(&id);
        });
    }

    /// Sends the server's own requests here from now on.
    pub(crate) fn route_requests(&self, requests: mpsc::Sender<ServerRequest>) {
        self.lock().requests = Some(requests);
    }

    /// From now on, losing the server is an event, and no longer a failure to start.
    pub(crate) fn mark_started(&self, era: Era) -> Result<()> {
        let mut state = self.running()?;
        (state.has_started, state.is_modern) = (true, era == Era::Modern);
        Ok(())
    }

    /// Why the connection has ended, if it has.
    pub(crate) fn ended(&self) -> Option<Error> {
        self.lock().ended.clone()
    }

    /// Ends the connection on purpose.
    pub(crate) fn stop(&self) {
        let stopped = Error::new(ErrorCode::NotSent, "the server was stopped")
            .with_hint("check that the tool is connected and enabled");
        self.end(&stopped, |_| {});
    }

    /// Ends the connection, unless it has already ended. `announce` runs before any waiting request is failed, and is
    /// told whether the server had started.
    fn end(&self, cause: &Error, announce: impl FnOnce(bool)) {
        let Ok(mut state) = self.running() else { return };
        state.ended = Some(cause.clone());
        state.requests = None;
        state.questions.clear();
        state.winding_down.clear();
        let (waiters, has_started) = (std::mem::take(&mut state.waiters), state.has_started);
        drop(state);
        announce(has_started);
        for waiter in waiters.into_values() {
            let _ = waiter.reply.send(Reply::Lost(cause.clone()));
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn running(&self) -> Result<MutexGuard<'_, State>> {
        let state = self.lock();
        state.ended.clone().map_or(Ok(state), Err)
    }

    /// Handles one line from the server. `owner` is the request on whose response stream it came, if any.
    fn line(&self, line: &[u8], owner: Option<u64>) {
        let Err(fault) = self.message(line, owner) else { return };
        // Try it as a batch, which 2025-03-26 allows, and with invalid UTF-8 replaced, so that one bad byte does not
        // leave a call waiting.
        let text = String::from_utf8_lossy(line);
        let batch = serde_json::from_str::<Vec<&RawValue>>(&text).unwrap_or_default();
        let in_batch =
            batch.iter().filter(|message| self.message(message.get().as_bytes(), owner).is_ok()).count();
        if in_batch > 0 || (text.as_bytes() != line && self.message(text.as_bytes(), owner).is_ok()) {
            return;
        }
        if let Some(id) = fault.id.as_ref().filter(|_| text.contains(r#""jsonrpc""#)) {
            let error = server_bug(format!("the server's answer is unusable: {fault}"));
            self.settle(id.as_raw(), || Reply::Unusable(error));
        }
        let fields = fields![bytes = line.len(), text = self.quote(&text)];
        self.logger.warn("skipped output of an MCP server that is not a message", fields);
    }

    fn message(&self, line: &[u8], owner: Option<u64>) -> Result<(), kitbag_wire::Malformed> {
        match Message::parse(line)? {
            Message::Response { id, result } => self.settle(id, || Reply::Result(result.into())),
            Message::Error { id: Some(id), error } => {
                self.settle(id, || Reply::Error(RpcError::parse(error)))
            }
            Message::Error { id: None, error } if let Some(id) = owner => {
                self.fail(id, Failure::Refused(RpcError::parse(error)))
            }
            Message::Error { id: None, error } => {
                let fields = fields![error = self.quote(error.get())];
                self.logger.warn("an MCP server reported an error for no request", fields);
            }
            Message::Notification { method, params } => self.notification(&method, params, owner),
            Message::Request { id, method, params } => {
                match question::read(&method, params.map(JsonText::from)) {
                    Some(question) => self.question(id.into(), question, owner),
                    None => {
                        let text = JsonText::parse(String::from_utf8_lossy(line)).ok();
                        self.request(ServerRequest { id: id.into(), text });
                    }
                }
            }
        }
        Ok(())
    }

    fn oversized(&self, Oversized { bytes, id, is_request, .. }: Oversized) {
        self.logger.warn("skipped a message of an MCP server that is too large", fields![bytes = bytes]);
        match id {
            Some(id) if is_request => self.request(ServerRequest { id, text: None }),
            Some(id) => self.settle(id.as_raw(), || {
                let error = self.limits.message_too_large(&format!("the server's answer of {bytes} bytes"));
                Reply::Unusable(error.with_code(ErrorCode::TooLarge))
            }),
            None => {}
        }
    }

    /// Delivers a reply. `reply` is a closure so that a reply that nobody waits for, as after a cancellation, is never
    /// copied.
    fn settle(&self, id: &RawValue, reply: impl FnOnce() -> Reply) {
        if let Some(waiter) = own_id(id).and_then(|id| self.lock().remove(id)) {
            let _ = waiter.reply.send(reply());
        }
    }

    fn request(&self, request: ServerRequest) {
        let is_taken = self.lock().requests.as_ref().is_some_and(|queue| queue.try_send(request).is_ok());
        if !is_taken {
            self.logger.warn("dropped a request of an MCP server that could not be queued", &[]);
        }
    }

    /// Who a message is for. `owner` is the request on whose response stream it came; without one, any call may have
    /// caused it.
    fn audience(&self, owner: Option<u64>) -> Audience {
        let state = self.lock();
        let (mut calls, mut party) = (Vec::new(), None);
        for (id, waiter) in state.waiters.range(owner.map_or(0..=u64::MAX, |id| id..=id)) {
            let Some((caller, this)) = waiter.listener.caller() else { continue };
            if *party.get_or_insert(this) != this {
                return Audience::Unknown;
            }
            calls.push((*id, Arc::clone(caller)));
        }
        if calls.is_empty() { Audience::Unknown } else { Audience::Calls(calls) }
    }

    fn quote<'a>(&self, text: &'a str) -> &'a str {
        if self.may_quote { &text[..text.floor_char_boundary(QUOTED_BYTES)] } else { "[withheld]" }
    }
}

impl Inbox for Router {
    fn receive(&self, frame: Frame<'_>) {
        match frame {
            Frame::Line(line) => self.line(line, None),
            Frame::Oversized(oversized) => self.oversized(oversized),
        }
    }

    fn receive_for(&self, id: u64, message: &[u8]) {
        self.line(message, Some(id));
    }

    fn is_waiting(&self, id: u64) -> bool {
        self.lock().waiters.contains_key(&id)
    }

    fn has_calls(&self) -> bool {
        self.lock().waiters.values().any(|waiter| waiter.listener.caller().is_some())
    }

    fn fail(&self, id: u64, failure: Failure) {
        let Some(waiter) = self.lock().remove(id) else { return };
        let _ = waiter.reply.send(match failure {
            Failure::Refused(error) => Reply::Error(error),
            Failure::Unanswered(error) => Reply::Unusable(error),
        });
    }

    fn lost(&self, cause: Error) {
        self.end(&cause, |has_started| {
            if has_started {
                self.events.report(ToolEvent::Ended(cause.clone()));
            }
        });
    }
}

/// Parses the id of one of our requests. Some servers return the number as a string.
fn own_id(id: &RawValue) -> Option<u64> {
    id.get().trim_matches('"').parse().ok()
}
