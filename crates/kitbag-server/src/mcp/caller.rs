//! Carries progress, logs and questions from a running call back to the MCP client that made it.

use std::sync::Arc;

use kitbag_core::{Era, Error, ErrorCode, JsonText, ObjectWriter, Result};
use kitbag_ports::{
    Abilities, Caller, Channel, ClientId, LogLevel, Progress, Question, QuestionKind, ToolLog, TraceContext,
    async_trait,
};
use kitbag_wire::{Id, encode};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Number;
use tokio::sync::watch;

use super::{Session, clients, link::Link, parking::Questions, terms::Terms};

/// While this many bytes wait to be written to a client, progress and logs are dropped, since a tool cannot be made to wait.
pub(crate) const MAX_NOTIFICATION_BACKLOG: usize = 16 << 20;

/// Where a request's messages go. The transport sends the answer the same way, so it arrives after them.
pub(crate) trait Outlet: Send + Sync + 'static {
    /// Queues one encoded notification without waiting. It may be dropped if the client is far behind.
    fn notify(&self, message: Vec<u8>);

    /// Queues a message that must not be dropped. Says whether the stream is still open.
    fn deliver(&self, message: Vec<u8>) -> bool;
}

/// The [`Caller`] of one call.
struct ClientCaller {
    client: ClientId,
    who: Arc<str>,
    trace: Option<TraceContext>,
    is_sole: bool,
    abilities: Abilities,
    asking: Asking,
    /// `None` while the call is parked, and once it has ended.
    route: Mutex<Option<Route>>,
    has_ended: watch::Sender<bool>,
}

/// How a question gets to the client.
enum Asking {
    /// As a JSON-RPC request to the client.
    Legacy(Arc<Link>),
    /// In an `input_required` result.
    Modern(Questions),
}

/// The request that a call reports to.
struct Route {
    outlet: Arc<dyn Outlet>,
    progress_token: Option<Id>,
    log_level: Option<LogLevel>,
}

/// Keeps a call's [`Caller`] connected until dropped. A tool may keep the caller, but nothing may be sent after the result or a
/// cancellation.
pub(super) struct OpenCall(Arc<ClientCaller>);

impl OpenCall {
    pub(super) fn new(session: &Session, terms: &Terms, outlet: Arc<dyn Outlet>) -> Self {
        let open = Self(Arc::new(ClientCaller {
            client: session.link().client(),
            who: session.audit_name(&terms.who),
            trace: terms.trace.clone(),
            is_sole: session.is_sole,
            abilities: clients::complete(terms.abilities.clone(), &terms.who),
            asking: match terms.version.era() {
                Era::Legacy => Asking::Legacy(Arc::clone(session.link())),
                Era::Modern => Asking::Modern(Questions::default()),
            },
            route: Mutex::new(None),
            has_ended: watch::Sender::new(false),
        }));
        open.report_to(terms, outlet);
        open
    }

    pub(super) fn caller(&self) -> Arc<dyn Caller> {
        self.0.clone()
    }

    /// The questions that wait for a modern client.
    pub(super) fn questions(&self) -> Option<&Questions> {
        if let Asking::Modern(questions) = &self.0.asking { Some(questions) } else { None }
    }

    pub(super) fn report_to(&self, terms: &Terms, outlet: Arc<dyn Outlet>) {
        let (progress_token, log_level) = (terms.progress_token.clone(), terms.abilities.log_level);
        *self.0.route.lock() = Some(Route { outlet, progress_token, log_level });
    }

    pub(super) fn stop_reporting(&self) {
        self.0.route.lock().take();
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.stop_reporting();
        self.0.has_ended.send_replace(true);
    }
}

impl Route {
    fn notify(&self, method: &str, params: impl Serialize) {
        self.outlet.notify(encode::notification(method, params));
    }
}

#[async_trait]
impl Caller for ClientCaller {
    fn client(&self) -> ClientId {
        self.client
    }

    fn who(&self) -> Arc<str> {
        Arc::clone(&self.who)
    }

    fn channel(&self) -> Channel {
        Channel::Mcp
    }

    fn trace(&self) -> Option<TraceContext> {
        self.trace.clone()
    }

    fn is_sole(&self) -> bool {
        self.is_sole
    }

    fn abilities(&self) -> Abilities {
        self.abilities.clone()
    }

    fn standing(&self) -> Option<Arc<dyn Caller>> {
        if let Asking::Legacy(link) = &self.asking { Some(link.clone()) } else { None }
    }

    fn progress(&self, progress: Progress) {
        let Some(route @ Route { progress_token: Some(token), .. }) = &*self.route.lock() else { return };
        let Some(done) = number(progress.done) else { return };
        let params = (ObjectWriter::default().with("progressToken", token).with("progress", &done))
            .with_some("total", progress.total.and_then(number))
            .with_some("message", progress.message);
        route.notify("notifications/progress", params.finish());
    }

    fn log(&self, line: ToolLog) {
        if let Some(route) = &*self.route.lock()
            && route.log_level.is_some_and(|least| line.level >= least)
        {
            route.notify("notifications/message", line);
        }
    }

    async fn ask(&self, question: Question) -> Result<JsonText> {
        if !self.abilities.answers(question.kind) {
            return Err(question.unanswerable());
        }
        let answer = async {
            match &self.asking {
                Asking::Legacy(link) => {
                    let outlet = self.route.lock().as_ref().map(|route| Arc::clone(&route.outlet));
                    link.ask_on(outlet.as_deref(), question).await
                }
                Asking::Modern(questions) => questions.ask(question).await,
            }
        };
        let mut has_ended = self.has_ended.subscribe();
        tokio::select! {
            biased;
            _ = has_ended.wait_for(|has_ended| *has_ended) => Err(gone()),
            answer = answer => answer,
        }
    }
}

/// The MCP method that asks `question`.
pub(super) fn method_of(question: &Question) -> Result<&'static str> {
    match question.kind {
        QuestionKind::Elicitation => Ok("elicitation/create"),
        QuestionKind::Sampling => Ok("sampling/createMessage"),
        QuestionKind::Roots => Ok("roots/list"),
        _ => Err(question.unanswerable()),
    }
}

pub(super) fn gone() -> Error {
    Error::new(ErrorCode::Cancelled, "the client is no longer there to answer")
        .with_hint("call again, and keep the connection open until the result has arrived")
}

/// A whole number is written without a fraction, as the tool most likely sent it.
fn number(value: f64) -> Option<Number> {
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    if value.fract() == 0.0 && value.abs() < EXACT {
        Some((value as i64).into())
    } else {
        Number::from_f64(value)
    }
}
