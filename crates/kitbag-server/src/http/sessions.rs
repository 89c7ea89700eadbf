//! The sessions of legacy clients, and the requests in flight in each.

use std::{
    collections::HashMap,
    ops::Deref,
    sync::{Arc, Weak},
    time::Duration,
};

use axum::http::StatusCode;
use kitbag_wire::{Id, code};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, sleep},
};

use super::{HttpLimits, reply::Refusal};
use crate::{
    mcp::{Cancellation, Session, refusal},
    nonce::nonce,
    task::Task,
};

/// One principal's sessions by their ids, each with the task that makes it expire.
#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<String, (Arc<Legacy>, Task)>>);

pub(super) struct Legacy {
    pub(super) session: Arc<Session>,
    /// Notified to end the session's GET stream when a new one replaces it.
    pub(super) replaced: Notify,
    state: Mutex<State>,
}

struct State {
    /// Dropping a sender cancels its request.
    in_flight: HashMap<Id, (oneshot::Sender<()>, Cancellation)>,
    visits: usize,
    last_left: Instant,
}

impl Sessions {
    /// Keeps a session whose handshake has succeeded, and gives its id.
    pub(super) fn insert(
        self: &Arc<Self>,
        session: Arc<Session>,
        limits: &HttpLimits,
    ) -> Result<String, Refusal> {
        let id = nonce().map_err(|error| {
            Refusal::rpc(StatusCode::INTERNAL_SERVER_ERROR, refusal(code::INTERNAL_ERROR, &error))
        })?;
        let mut all = self.0.lock();
        if all.len() >= limits.sessions {
            let message = format!(
                "there are {} sessions, which is the limit\nhint: end one with DELETE, or wait until one expires",
                all.len()
            );
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message));
        }
        let state = State { in_flight: HashMap::new(), visits: 0, last_left: Instant::now() };
        let legacy = Arc::new(Legacy { session, replaced: Notify::new(), state: Mutex::new(state) });
        let expiry = expire(Arc::downgrade(self), id.clone(), Arc::clone(&legacy), limits.session_idle);
        all.insert(id.clone(), (legacy, Task::spawn(expiry)));
        Ok(id)
    }

    pub(super) fn visit(&self, id: &str) -> Result<SessionGuard, Refusal> {
        let all = self.0.lock();
        let (legacy, _) = all.get(id).ok_or_else(|| {
            let message = "the session is unknown or has ended\nhint: start another with `initialize`";
            Refusal::new(StatusCode::NOT_FOUND, message)
        })?;
        legacy.state.lock().visits += 1;
        Ok(SessionGuard(Arc::clone(legacy)))
    }

    /// Whether any session has a request in flight or an open stream.
    pub(super) fn has_visits(&self) -> bool {
        self.0.lock().values().any(|(legacy, _)| legacy.state.lock().visits > 0)
    }

    pub(super) fn all(&self) -> Vec<Arc<Legacy>> {
        self.0.lock().values().map(|(legacy, _)| Arc::clone(legacy)).collect()
    }

    /// Ends a session: its requests are cancelled, and its servers stop.
    pub(super) fn remove(&self, id: &str) {
        let removed = self.0.lock().remove(id);
        if let Some((legacy, _)) = removed {
            legacy.state.lock().in_flight.clear();
            legacy.session.dismiss();
        }
    }

    pub(super) fn remove_all(&self) {
        let ids: Vec<_> = self.0.lock().keys().cloned().collect();
        ids.iter().for_each(|id| self.remove(id));
    }
}

async fn expire(sessions: Weak<Sessions>, id: String, legacy: Arc<Legacy>, time_limit: Duration) {
    loop {
        let idle = {
            let state = legacy.state.lock();
            if state.visits == 0 { state.last_left.elapsed() } else { Duration::ZERO }
        };
        match time_limit.checked_sub(idle).filter(|left| !left.is_zero()) {
            Some(left) => sleep(left).await,
            None => break,
        }
    }
    if let Some(sessions) = sessions.upgrade() {
        sessions.remove(&id);
    }
}

/// Held by each request or stream of a session, which does not expire while one exists.
pub(super) struct SessionGuard(Arc<Legacy>);

impl SessionGuard {
    /// Returns a guard that frees the request id `id` when dropped. It has to be dropped before the answer is sent, since the
    /// client may then reuse the id.
    pub(super) fn claim(&self, id: Id, cancellation: Cancellation) -> InFlight {
        InFlight { session: Arc::clone(&self.0), id, cancellation }
    }

    /// Runs request `id` as a task, since in the legacy era a dropped connection does not cancel a request. `work` holds the
    /// request's [claim](Self::claim).
    pub(super) fn start(
        self,
        id: Id,
        cancellation: Cancellation,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> Result<(), Refusal> {
        let (keep, cancelled) = oneshot::channel();
        {
            let in_flight = &mut self.state.lock().in_flight;
            if in_flight.contains_key(&id) {
                let message = "a request with this id is in flight\nhint: give each request an id of its own";
                return Err(Refusal::new(StatusCode::BAD_REQUEST, message));
            }
            in_flight.insert(id, (keep, cancellation));
        }
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = cancelled => {}
                () = work => {}
            }
            drop(self);
        });
        Ok(())
    }

    pub(super) fn cancel(&self, id: &Id) {
        if let Some((_keep, cancellation)) = self.state.lock().in_flight.remove(id) {
            cancellation.set();
        }
    }
}

pub(super) struct InFlight {
    session: Arc<Legacy>,
    id: Id,
    cancellation: Cancellation,
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let in_flight = &mut self.session.state.lock().in_flight;
        // After a cancellation or a refusal, the id may be another request's.
        if in_flight.get(&self.id).is_some_and(|(_, its)| its.is_same(&self.cancellation)) {
            in_flight.remove(&self.id);
        }
    }
}

impl Deref for SessionGuard {
    type Target = Legacy;

    fn deref(&self) -> &Legacy {
        &self.0
    }
}

impl Drop for SessionGuard {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.visits -= 1;
        state.last_left = Instant::now();
    }
}
