//! The broker's connection to a client, and the `Caller`s that represent that client to the driver.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use futures_util::FutureExt;
use kitbag_core::{Error, ErrorCode, JsonText, Result};
use kitbag_ports::{Abilities, Caller, ClientId, Progress, Question, QuestionKind, ToolLog, async_trait};
use kitbag_wire::Outbox;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::protocol::{self, Outcome, ToClient};

/// A client with this many unread bytes, such as a suspended one, is sent no more progress, logs or resource updates.
const BACKLOG_BYTES: usize = 32 << 20;

/// One client's connection.
pub(super) struct ClientLink {
    pub(super) process: Option<u32>,
    /// The URIs of the resources that the client is subscribed to.
    pub(super) subscriptions: Mutex<HashSet<String>>,
    outbox: Outbox,
    last_question: AtomicU64,
    /// The questions that wait for the client's answer. `None` once the client has gone.
    questions: Mutex<Option<HashMap<u64, oneshot::Sender<Outcome>>>>,
}

impl ClientLink {
    pub(super) fn new(process: Option<u32>, outbox: Outbox) -> Self {
        let questions = Mutex::new(Some(HashMap::new()));
        Self { process, subscriptions: Mutex::default(), outbox, last_question: 0.into(), questions }
    }

    pub(super) fn send(&self, message: &ToClient) {
        // A failure is ignored, since the reading loop notices when the client has gone.
        let _ = protocol::line(message).map(|line| self.outbox.send(line));
    }

    /// Sends a message that the client can do without, unless the client is too far behind.
    pub(super) fn send_unless_behind(&self, message: &ToClient) {
        if self.outbox.drained_to(BACKLOG_BYTES).now_or_never().is_some() {
            self.send(message);
        }
    }

    pub(super) fn take_answer(&self, question: u64, outcome: Outcome) {
        if let Some(asker) = self.close_question(question) {
            let _ = asker.send(outcome);
        }
    }

    fn close_question(&self, question: u64) -> Option<oneshot::Sender<Outcome>> {
        self.questions.lock().as_mut()?.remove(&question)
    }

    pub(super) fn hang_up(&self) {
        self.questions.lock().take();
    }
}

/// Withdraws a question that is dropped before its answer.
struct OpenQuestion<'a>(&'a ClientLink, u64);

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        if self.0.close_question(self.1).is_some() {
            self.0.send(&ToClient::Withdraw { question: self.1 });
        }
    }
}

/// The caller of one request.
pub(super) struct RemoteCaller {
    pub(super) line: Arc<ClientLink>,
    pub(super) id: u64,
    pub(super) party: ClientId,
    pub(super) abilities: Abilities,
    pub(super) roots: Option<FixedRoots>,
}

#[async_trait]
impl Caller for RemoteCaller {
    fn client(&self) -> ClientId {
        self.party
    }

    /// Always true: the broker has already given each call of a caller that is not sole a party of its own.
    fn is_sole(&self) -> bool {
        true
    }

    fn abilities(&self) -> Abilities {
        let mut abilities = self.abilities.clone();
        abilities.roots = self.roots.as_ref().and_then(|roots| roots.abilities().roots);
        abilities
    }

    fn progress(&self, progress: Progress) {
        self.line.send_unless_behind(&ToClient::Progress { id: self.id, progress });
    }

    fn log(&self, line: ToolLog) {
        self.line.send_unless_behind(&ToClient::Log { id: self.id, line });
    }

    async fn ask(&self, what: Question) -> Result<JsonText> {
        if what.kind == QuestionKind::Roots {
            return self.roots.as_ref().map(|roots| roots.0.clone()).ok_or_else(|| what.unanswerable());
        }
        let (question, (asker, answer)) = (self.line.last_question.fetch_add(1, Relaxed), oneshot::channel());
        match self.line.questions.lock().as_mut() {
            Some(open) => drop(open.insert(question, asker)),
            // The client has gone. Dropping the sender fails the wait below.
            None => drop(asker),
        }
        let _open = OpenQuestion(&self.line, question);
        self.line.send(&ToClient::Ask { id: self.id, question, what });
        Ok(answer.await.map_err(|_| Error::new(ErrorCode::Cancelled, "the client has gone"))??)
    }
}

/// Answers with the roots that all of a server's clients have. No client is asked again, so the server learns no others.
pub(super) struct FixedRoots(JsonText);

impl FixedRoots {
    pub(super) fn new(uris: &[String]) -> Self {
        Self(JsonText::from_value(
            &json!({ "roots": uris.iter().map(|uri| json!({ "uri": uri })).collect::<Value>() }),
        ))
    }
}

#[async_trait]
impl Caller for FixedRoots {
    fn client(&self) -> ClientId {
        ClientId::HOST
    }

    fn abilities(&self) -> Abilities {
        let mut abilities = Abilities::default();
        abilities.roots = Some(JsonText::from_value(&json!({})));
        abilities
    }

    async fn ask(&self, question: Question) -> Result<JsonText> {
        if question.kind == QuestionKind::Roots { Ok(self.0.clone()) } else { Err(question.unanswerable()) }
    }
}
