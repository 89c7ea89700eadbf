//! A client's connection: its requests in flight, and all that comes back for them.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use kitbag_core::{Error, ErrorCode, JsonText, Result};
use kitbag_ports::{Caller, Logger, Question, ToolEvent, ToolEvents, fields};
use kitbag_wire::Outbox;
use parking_lot::Mutex;
use tokio::{sync::oneshot, task::AbortHandle, time::timeout};

use crate::{
    protocol::{self, Inbox, ToBroker, ToClient, Work},
    socket::Peer,
};

/// While a request waits, the broker is pinged this often.
const PING_INTERVAL: Duration = Duration::from_secs(1);
/// The broker counts as lost after this many pings with no message from it. We count pings and do not measure time,
/// since this process may be the one that was suspended.
const MAX_UNANSWERED_PINGS: u32 = 8;

/// Dropping it closes the connection, which cancels its requests.
pub(crate) struct Connection {
    shared: Arc<Shared>,
    reader: AbortHandle,
}

struct Shared {
    outbox: Outbox,
    state: Mutex<State>,
    messages_heard: AtomicU64,
    events: Arc<dyn ToolEvents>,
    logger: Arc<dyn Logger>,
}

#[derive(Default)]
struct State {
    last_id: u64,
    waiting: HashMap<u64, Waiting>,
    questions: HashMap<u64, AbortHandle>,
    /// The server takes no further call on this connection.
    has_ended: bool,
    is_lost: bool,
    /// The connection has joined a server, and has not yet reported that server's end.
    reports_end: bool,
}

struct Waiting {
    caller: Option<Arc<dyn Caller>>,
    reply: oneshot::Sender<Result<JsonText>>,
}

/// Cancels a request that is dropped before its reply.
struct InFlight<'a>(&'a Shared, u64);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if self.0.state.lock().waiting.remove(&self.1).is_some() {
            self.0.send(&ToBroker::Cancel { id: self.1 });
        }
    }
}

impl Connection {
    pub(crate) fn open(peer: Peer, events: Arc<dyn ToolEvents>, logger: Arc<dyn Logger>) -> Self {
        let (outbox, pump) = Outbox::new(peer.writer);
        let shared =
            Arc::new(Shared { outbox, state: Mutex::default(), messages_heard: 0.into(), events, logger });
        let (mut inbox, own) = (Inbox::new(peer.reader), shared.clone());
        let reader = tokio::spawn(async move {
            let reading = async {
                while let Some(message) = inbox.next().await {
                    own.receive(message);
                }
            };
            tokio::select! { () = reading => {}, Err(_) = pump => {} }
            own.lose("the broker that held the server has ended");
        });
        Self { shared, reader: reader.abort_handle() }
    }

    /// `caller` gets the progress, logs and questions that the work causes.
    pub(crate) async fn request(&self, work: Work, caller: Option<Arc<dyn Caller>>) -> Result<JsonText> {
        let not_sent =
            || Error::new(ErrorCode::NotSent, "the shared server has ended").with_hint("call it again");
        let (shared, (reply, replied)) = (&*self.shared, oneshot::channel());
        let id = {
            let mut state = shared.state.lock();
            if state.has_ended {
                return Err(not_sent());
            }
            state.last_id += 1;
            let id = state.last_id;
            state.waiting.insert(id, Waiting { caller, reply });
            id
        };
        let _in_flight = InFlight(shared, id);
        let receipt =
            shared.outbox.send(protocol::line(&ToBroker::Request { id, work })?).map_err(|_| not_sent())?;
        let (mut replied, mut heard, mut unanswered_pings) =
            (pin!(replied), shared.messages_heard.load(Relaxed), 0);
        loop {
            match timeout(PING_INTERVAL, &mut replied).await {
                Ok(Ok(outcome)) => return outcome,
                Ok(Err(_)) if shared.outbox.has_left(receipt) => {
                    let message =
                        "the connection to the shared server ended during the call, which may have run";
                    return Err(Error::new(ErrorCode::Uncertain, message)
                        .with_hint("check what it changed before you repeat it"));
                }
                Ok(Err(_)) => return Err(not_sent()),
                Err(_) => shared.send(&ToBroker::Ping),
            }
            let before = std::mem::replace(&mut heard, shared.messages_heard.load(Relaxed));
            unanswered_pings = if heard == before { unanswered_pings + 1 } else { 0 };
            if unanswered_pings == MAX_UNANSWERED_PINGS {
                self.reader.abort();
                shared.lose("the broker that holds the server does not answer");
            }
        }
    }

    pub(super) fn report_from_now_on(&self) {
        self.shared.state.lock().reports_end = true;
    }

    pub(super) fn takes_calls(&self) -> bool {
        !self.shared.state.lock().has_ended
    }

    pub(super) fn is_lost(&self) -> bool {
        self.shared.state.lock().is_lost
    }

    pub(super) fn leave_after_calls(&self) {
        self.shared.end(ToolEvent::Stopped);
    }

    pub(super) fn close(&self) {
        self.shared.state.lock().reports_end = false;
        self.reader.abort();
        self.shared.lose("it was closed");
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}

impl Shared {
    fn send(&self, message: &ToBroker) {
        // A failure is ignored, since the reader task notices when the connection has ended.
        let _ = protocol::line(message).map(|line| self.outbox.send(line));
    }

    fn receive(self: &Arc<Self>, message: ToClient) {
        self.messages_heard.fetch_add(1, Relaxed);
        let caller = |id| self.state.lock().waiting.get(&id).and_then(|waiting| waiting.caller.clone());
        match message {
            ToClient::Reply { id, outcome, has_ended } => {
                let mut state = self.state.lock();
                state.has_ended |= has_ended;
                if let Some(waiting) = state.waiting.remove(&id) {
                    let _ = waiting.reply.send(outcome.map_err(Error::from));
                }
            }
            ToClient::Progress { id, progress } => {
                if let Some(caller) = caller(id) {
                    caller.progress(progress);
                }
            }
            ToClient::Log { id, line } => {
                if let Some(caller) = caller(id) {
                    caller.log(line);
                }
            }
            ToClient::Ask { id, question, what } => self.put(question, what, caller(id)),
            ToClient::Withdraw { question } => {
                if let Some(asking) = self.state.lock().questions.remove(&question) {
                    asking.abort();
                }
            }
            ToClient::Ended(failure) => self.end(ToolEvent::Ended(failure.into())),
            ToClient::Stopped => self.end(ToolEvent::Stopped),
            ToClient::Changed => self.events.report(ToolEvent::Changed),
            ToClient::Updated { uri } => self.events.report(ToolEvent::ResourceUpdated(uri)),
            ToClient::Remark { level, text } => {
                self.logger.log(level, "the broker reports", fields![text = text])
            }
            ToClient::Pong => {}
        }
    }

    fn put(self: &Arc<Self>, question: u64, what: Question, caller: Option<Arc<dyn Caller>>) {
        let (shared, mut state) = (self.clone(), self.state.lock());
        let asking = tokio::spawn(async move {
            let outcome = match caller {
                Some(caller) => caller.ask(what).await,
                None => Err(Error::new(ErrorCode::Cancelled, "the call that asked has ended")),
            };
            shared.state.lock().questions.remove(&question);
            shared.send(&ToBroker::Answer { question, outcome: outcome.map_err(Into::into) });
        });
        state.questions.insert(question, asking.abort_handle());
    }

    fn end(&self, event: ToolEvent) {
        let mut state = self.state.lock();
        state.has_ended = true;
        if std::mem::take(&mut state.reports_end) {
            drop(state);
            self.events.report(event);
        }
    }

    fn lose(&self, cause: &str) {
        self.outbox.abort();
        self.end(ToolEvent::Ended(
            Error::new(ErrorCode::Upstream, cause).with_hint("call it again, which starts a new server"),
        ));
        let mut state = self.state.lock();
        state.is_lost = true;
        state.waiting.clear();
        state.questions.drain().for_each(|(_, asking)| asking.abort());
    }
}
