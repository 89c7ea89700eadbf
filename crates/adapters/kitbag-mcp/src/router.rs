//! Takes each message from the server to whoever waits for it.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kitbag_core::{Error, ErrorCode, JsonText, Limits, Result};
use kitbag_ports::{Caller, Launch, Logger, LoggerExt, Progress, ToolEvent, ToolEvents, ToolLog, fields};
use kitbag_wire::{Frame, Id, Message, Oversized, RpcError};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};

use crate::{
    exchange::Failure,
    link::{Inbox, may_quote},
};

/// How much of a line of noise is logged.
const NOISE_BYTES: usize = 200;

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

struct Waiter {
    reply: oneshot::Sender<Reply>,
    caller: Option<Arc<dyn Caller>>,
}

#[derive(Default)]
struct State {
    last_id: u64,
    /// By request id, which is also the progress token.
    waiters: BTreeMap<u64, Waiter>,
    requests: Option<mpsc::Sender<ServerRequest>>,
    has_started: bool,
    ended: Option<Error>,
}

pub(crate) struct Router {
    state: Mutex<State>,
    limits: Limits,
    logger: Arc<dyn Logger>,
    events: Arc<dyn ToolEvents>,
    may_quote: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProgressParams<'a> {
    #[serde(borrow)]
    progress_token: &'a RawValue,
    progress: f64,
    total: Option<f64>,
    message: Option<String>,
}

impl Router {
    pub(crate) fn new(launch: &Launch) -> Self {
        Self {
            state: Mutex::default(),
            limits: launch.limits,
            logger: Arc::clone(&launch.logger),
            events: Arc::clone(&launch.events),
            may_quote: may_quote(launch),
        }
    }

    /// A new request id, and where its reply will come. The error says why the connection has ended.
    pub(crate) fn expect(&self, caller: Option<Arc<dyn Caller>>) -> Result<(u64, oneshot::Receiver<Reply>)> {
        let mut state = self.running()?;
        let (reply, receiver) = oneshot::channel();
        state.last_id += 1;
        let id = state.last_id;
        state.waiters.insert(id, Waiter { reply, caller });
        Ok((id, receiver))
    }

    /// Stops waiting for a reply, and says whether it was still to come.
    pub(crate) fn forget(&self, id: u64) -> bool {
        let waiter = self.lock().waiters.remove(&id);
        waiter.is_some()
    }

    /// Sends the server's own requests here from now on.
    pub(crate) fn route_requests(&self, requests: mpsc::Sender<ServerRequest>) {
        self.lock().requests = Some(requests);
    }

    /// From now on, losing the server is an event, and no longer a failure to start.
    pub(crate) fn mark_started(&self) -> Result<()> {
        self.running()?.has_started = true;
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

    /// Only the first end counts. `announce` runs before any waiter hears of it.
    fn end(&self, cause: &Error, announce: impl FnOnce(bool)) {
        let Ok(mut state) = self.running() else { return };
        state.ended = Some(cause.clone());
        state.requests = None;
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

    /// `owner` is the request on whose own stream it came.
    fn line(&self, line: &[u8], owner: Option<u64>) {
        let Err(fault) = self.message(line, owner) else { return };
        // One bad byte in a reply must not leave its call waiting, and 2025-03-26 allows batches.
        let text = String::from_utf8_lossy(line);
        let batch = serde_json::from_str::<Vec<&RawValue>>(&text).unwrap_or_default();
        let in_batch =
            batch.iter().filter(|message| self.message(message.get().as_bytes(), owner).is_ok()).count();
        if in_batch > 0 || (text.as_bytes() != line && self.message(text.as_bytes(), owner).is_ok()) {
            return;
        }
        if let Some(id) = fault.id.as_ref().filter(|_| text.contains(r#""jsonrpc""#)) {
            let error = Error::new(ErrorCode::Upstream, fault.to_string())
                .context("the server's answer is unusable")
                .with_hint("report this to the server's maker");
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
            Message::Request { id, .. } => {
                let text = JsonText::parse(String::from_utf8_lossy(line)).ok();
                self.request(ServerRequest { id: id.into(), text });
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

    /// A reply that nobody waits for, such as that of a cancelled call, is not even copied.
    fn settle(&self, id: &RawValue, reply: impl FnOnce() -> Reply) {
        if let Some(waiter) = own_id(id).and_then(|id| self.lock().waiters.remove(&id)) {
            let _ = waiter.reply.send(reply());
        }
    }

    fn request(&self, request: ServerRequest) {
        let is_taken = self.lock().requests.as_ref().is_some_and(|queue| queue.try_send(request).is_ok());
        if !is_taken {
            self.logger.warn("dropped a request of an MCP server that could not be queued", &[]);
        }
    }

    fn notification(&self, method: &str, params: Option<&RawValue>, owner: Option<u64>) {
        match (method, params) {
            ("notifications/progress", Some(params)) => self.progress(&params.into()),
            ("notifications/message", Some(params)) => self.log(&params.into(), owner),
            ("notifications/tools/list_changed", _) if self.running().is_ok() => {
                self.events.report(ToolEvent::Changed);
            }
            _ => {}
        }
    }

    fn progress(&self, params: &JsonText) {
        let Ok(params) = serde_json::from_str::<ProgressParams<'_>>(params.as_str()) else { return };
        let caller =
            own_id(params.progress_token).and_then(|id| self.lock().waiters.get(&id)?.caller.clone());
        if let Some(caller) = caller {
            caller.progress(Progress::new(params.progress, params.total, params.message));
        }
    }

    /// A log line names no call, so one that came on no call's own stream is passed on only while all
    /// calls in flight are one client's.
    fn log(&self, params: &JsonText, owner: Option<u64>) {
        let Ok(line) = serde_json::from_str::<ToolLog>(params.as_str()) else { return };
        let ids = owner.map_or(0..=u64::MAX, |id| id..=id);
        let callers: Vec<_> =
            self.lock().waiters.range(ids).filter_map(|(_, it)| it.caller.clone()).collect();
        let is_one_client = callers.windows(2).all(|pair| pair[0].client() == pair[1].client());
        let wants =
            |caller: &&Arc<dyn Caller>| caller.abilities().log_level.is_some_and(|it| it <= line.level);
        match callers.iter().rfind(wants).filter(|_| is_one_client) {
            Some(caller) => caller.log(line),
            None => self.logger.debug("an MCP server logged", fields![data = self.quote(line.data.as_str())]),
        }
    }

    fn quote<'a>(&self, text: &'a str) -> &'a str {
        if self.may_quote { &text[..text.floor_char_boundary(NOISE_BYTES)] } else { "[withheld]" }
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
        self.lock().waiters.values().any(|waiter| waiter.caller.is_some())
    }

    fn fail(&self, id: u64, failure: Failure) {
        let Some(waiter) = self.lock().waiters.remove(&id) else { return };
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

/// Some servers hand a number back as a string.
fn own_id(id: &RawValue) -> Option<u64> {
    id.get().trim_matches('"').parse().ok()
}
