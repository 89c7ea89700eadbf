//! The requests in flight on one stream, each a task that can be cancelled by its id.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::FutureExt;
use kitbag_core::{Error, ErrorCode, ToolResult};
use kitbag_wire::{Id, Outbox, code, encode};
use tokio::{
    task::{self, AbortHandle, JoinSet},
    time::timeout,
};

use crate::mcp::{
    Cancellation, MAX_NOTIFICATION_BACKLOG, Outlet, RawRequest, Session, Version, for_client, refusal,
};

impl Outlet for Outbox {
    fn notify(&self, message: Vec<u8>) {
        if self.drained_to(MAX_NOTIFICATION_BACKLOG).now_or_never().is_some() {
            let _ = self.send(message);
        }
    }

    fn deliver(&self, message: Vec<u8>) -> bool {
        self.send(message).is_ok()
    }
}

pub(super) struct Calls {
    session: Arc<Session>,
    outbox: Arc<Outbox>,
    tasks: JoinSet<()>,
    /// The request behind each task. Requests that the client has cancelled are removed.
    waiting: HashMap<task::Id, Waiting>,
    by_id: HashMap<Id, AbortHandle>,
}

struct Waiting {
    id: Id,
    call_version: Option<Version>,
    cancellation: Cancellation,
    is_keyed: bool,
    task: AbortHandle,
}

impl Calls {
    pub(super) fn new(session: Arc<Session>, outbox: Outbox) -> Self {
        let outbox = Arc::new(outbox);
        Self { session, outbox, tasks: JoinSet::new(), waiting: HashMap::new(), by_id: HashMap::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    pub(super) fn start(&mut self, id: Id, request: RawRequest) {
        let (session, outbox) = (Arc::clone(&self.session), Arc::clone(&self.outbox));
        let (own_id, call_version) = (id.clone(), request.call_version());
        let (cancellation, is_keyed) = (request.cancellation(), request.is_keyed());
        let task = self.tasks.spawn(async move {
            let _ = match request.answer(&id, &session, outbox.clone()).await {
                Ok(result) => outbox.send_result(id, result),
                Err(error) => outbox.send(encode::error(id, &error)),
            };
        });
        self.by_id.insert(own_id.clone(), task.clone());
        self.waiting.insert(task.id(), Waiting { id: own_id, call_version, cancellation, is_keyed, task });
    }

    /// Drops a request without answering it. Says whether there was one.
    pub(super) fn cancel(&mut self, id: &Id) -> bool {
        let Some(task) = self.by_id.remove(id) else { return false };
        if let Some(waiting) = self.waiting.remove(&task.id()) {
            waiting.cancellation.set();
        }
        task.abort();
        true
    }

    /// Waits for a task to end, and sends an error if it ended without answering. This is cancel-safe.
    pub(super) async fn reap(&mut self) {
        let (task, failure) = match self.tasks.join_next_with_id().await {
            Some(Ok((task, ()))) => (task, None),
            Some(Err(error)) => (error.id(), Some(error)),
            None => return,
        };
        let Some(Waiting { id, call_version, .. }) = self.waiting.remove(&task) else { return };
        // The client may have used the id again by now.
        if self.by_id.get(&id).is_some_and(|newest| newest.id() == task) {
            self.by_id.remove(&id);
        }
        let Some(failure) = failure else { return };
        let error = match failure.is_cancelled() {
            true => {
                Error::new(ErrorCode::Cancelled, "the call was cancelled, because the client's input ended")
                    .with_hint("it may have run; keep the input open until the answer has arrived")
            }
            false => Error::new(ErrorCode::Uncertain, "the call ended in a panic")
                .with_hint("it may have run; the server's standard error has the details"),
        };
        let _ = self.outbox.send(match call_version {
            Some(version) => encode::result(id, for_client(&ToolResult::from_error(&error), version)),
            None => encode::error(id, &refusal(code::INTERNAL_ERROR, &error)),
        });
    }

    /// Lets the requests finish for at most `time_limit`, and cancels the rest. Calls with a run-once key run to their end.
    pub(super) async fn drain(&mut self, time_limit: Duration) {
        if timeout(time_limit, self.reap_all()).await.is_err() {
            let unkeyed = self.waiting.values().filter(|waiting| !waiting.is_keyed);
            unkeyed.for_each(|waiting| waiting.task.abort());
            self.reap_all().await;
        }
    }

    async fn reap_all(&mut self) {
        while !self.is_empty() {
            self.reap().await;
        }
    }
}
