//! Running tools: each is started at its first call, and stopped when it is idle, replaced or revoked.

mod drift;
mod events;
mod health;
mod recovery;
mod slot;

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

pub use events::{ServerEvent, ServerEventKind, ServerEvents};
use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared, join_all},
};
pub use health::{LastError, ServerState, ToolHealth};
use kitbag_core::{Error, ErrorCode, Result, ToolId};
use kitbag_ports::ClientId;
use parking_lot::Mutex;
pub use recovery::RecoveryPolicy;
pub(crate) use slot::{Lease, Need, Slot, is_same_launch};
use tokio::{runtime::Handle, sync::watch};

use crate::{Toolbox, state::State, toolbox::Inner};

/// How often the store is asked for edits by other processes. Calls do not wait for it: each asks itself.
pub(crate) const POLL: Duration = Duration::from_millis(250);
/// How long a tool runs unused when no connected client depends on its state.
const IDLE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Supervisor {
    slots: Mutex<HashMap<ToolId, Vec<Arc<Slot>>>>,
    /// How many things keep each client: its connection, and its keyed calls.
    clients: Mutex<HashMap<ClientId, usize>>,
    stopping: Tasks,
    /// Work that has to reach its end before the process does.
    unfinished: Tasks,
    is_watching: AtomicBool,
    /// Counts shutdowns, so that a recovery which began before one does not go on after it.
    shutdowns: watch::Sender<u64>,
    recoveries: recovery::Recoveries,
    events: events::Events,
    health: health::Ledger,
}

impl Supervisor {
    /// Leases the running tool that serves `need`, starting it if there is none.
    pub(crate) fn lease(&self, toolbox: &Toolbox, need: &Need<'_>) -> Result<Lease> {
        let mut slots = self.slots.lock();
        let slots = slots.entry(need.tool.id().clone()).or_default();
        if let Some(slot) = slots.iter().find(|slot| slot.takes(need)) {
            return Ok(Lease::on(slot));
        }
        let slot = Slot::start(toolbox, need)?;
        slots.push(slot.clone());
        if !self.is_watching.swap(true, Ordering::Relaxed) {
            tokio::spawn(keep_reviewing(Arc::downgrade(&toolbox.0)));
        }
        Ok(Lease::on(&slot))
    }

    /// Stops at once what may no longer run. What is replaced or idle is stopped when its calls are done.
    pub(crate) fn review(&self, state: &State) {
        let clients = self.clients.lock().clone();
        self.stop_where(|slot| {
            // Read here, so that it is at least as new as the one that admitted the slot.
            let (manifest, tool) = (state.known(), slot.tool());
            let Ok(connection) = state.admit(&manifest, tool.id()) else { return true };
            let mcp = tool.definition().source.mcp();
            let is_wanted = mcp.is_some()
                && slot.client.map_or(!clients.is_empty(), |client| clients.contains_key(&client));
            let patience = mcp.and_then(|mcp| mcp.idle_timeout).or((!is_wanted).then_some(IDLE));
            slot.is_done(connection.generation, patience)
        });
    }

    pub(crate) fn keep_client(&self, client: ClientId) {
        if client != ClientId::HOST {
            *self.clients.lock().entry(client).or_default() += 1;
        }
    }

    /// Undoes one [`Self::keep_client`]. After the last, it stops the client's servers and says so.
    pub(crate) fn release_client(&self, client: ClientId) -> bool {
        let mut clients = self.clients.lock();
        let Some(kept) = clients.get_mut(&client) else { return false };
        *kept -= 1;
        if *kept > 0 {
            return false;
        }
        clients.remove(&client);
        drop(clients);
        self.stop_where(|slot| slot.client == Some(client));
        true
    }

    pub(crate) fn shutdowns(&self) -> u64 {
        *self.shutdowns.borrow()
    }

    pub(crate) fn next_shutdown(&self) -> impl Future<Output = ()> + use<> {
        let mut shutdowns = self.shutdowns.subscribe();
        async move { drop(shutdowns.changed().await) }
    }

    /// Tells the servers that were started for `client` that its folders have changed.
    pub(crate) fn roots_changed(&self, client: ClientId) {
        let slots: Vec<_> = self
            .slots
            .lock()
            .values()
            .flatten()
            .filter(|slot| slot.client == Some(client))
            .cloned()
            .collect();
        let may_know = |slot: &&Arc<Slot>| slot.tool().definition().source.mcp().is_some_and(|mcp| mcp.roots);
        slots
            .iter()
            .filter(may_know)
            .filter_map(|slot| slot.ready())
            .for_each(|running| running.roots_changed());
    }

    pub(crate) fn stop_all(&self) {
        self.shutdowns.send_modify(|count| *count += 1);
        self.stop_where(|_| true);
    }

    /// Runs `work` to its end even if nobody waits for it. A shutdown does.
    pub(crate) fn see_through<T, W>(&self, work: W) -> impl Future<Output = Result<T>> + use<T, W>
    where
        T: Clone + Send + Sync + 'static,
        W: Future<Output = Result<T>> + Send + 'static,
    {
        let lost = |_| Err(Error::new(ErrorCode::Cancelled, "Kitbag is shutting down"));
        let work = tokio::spawn(work).map(move |joined| joined.unwrap_or_else(lost)).shared();
        self.unfinished.spawn(work.clone().map(drop).boxed());
        work
    }

    /// Waits until all that has been told to stop is gone.
    pub(crate) async fn settled(&self) {
        self.stopping.done().await;
    }

    fn stop_where(&self, is_done: impl Fn(&Slot) -> bool) {
        let mut done = Vec::new();
        self.slots.lock().retain(|_, slots| {
            done.extend(slots.extract_if(.., |slot| is_done(slot)));
            !slots.is_empty()
        });
        for slot in done {
            if !slot.is_spent() {
                self.report(&slot.tool(), ServerEventKind::Stopped);
            }
            self.stopping.spawn(slot.stop().boxed());
        }
    }
}

/// Tasks that can be waited for together.
#[derive(Default)]
struct Tasks(Mutex<Vec<Shared<BoxFuture<'static, ()>>>>);

impl Tasks {
    fn spawn(&self, work: BoxFuture<'static, ()>) {
        // Without a runtime, dropping a tool ends it, only less gently.
        let Ok(runtime) = Handle::try_current() else { return };
        let work = work.shared();
        runtime.spawn(work.clone());
        let mut tasks = self.0.lock();
        tasks.retain(|earlier| earlier.peek().is_none());
        tasks.push(work);
    }

    async fn done(&self) {
        let tasks = self.0.lock().clone();
        join_all(tasks).await;
    }
}

/// Reviews the running tools for as long as the toolbox exists.
async fn keep_reviewing(toolbox: Weak<Inner>) {
    loop {
        tokio::time::sleep(POLL).await;
        let Some(toolbox) = toolbox.upgrade().map(Toolbox) else { return };
        let is_busy = !toolbox.0.supervisor.slots.lock().is_empty();
        if is_busy && toolbox.manifest().await.is_ok() {
            toolbox.0.supervisor.review(&toolbox.0.state);
        }
        toolbox.publish_health(health::Urgency::All).await;
    }
}

impl Toolbox {
    /// Waits for the keyed calls whose callers have gone. Call it before a shutdown that need not hurry.
    pub async fn drain(&self) {
        self.0.supervisor.unfinished.done().await;
    }

    /// Stops every running tool and call, and returns when they are gone and all is stored: audit records,
    /// keys, and any token that was being refreshed. A later call starts its tool again.
    pub async fn shutdown(&self) {
        self.0.supervisor.stop_all();
        let stored = async {
            self.drain().await;
            self.0.audit.flush().await;
            self.publish_health(health::Urgency::Lasting).await;
        };
        tokio::join!(self.0.supervisor.settled(), stored);
        // The calls that the stop has ended leave their records only now.
        tokio::task::yield_now().await;
        self.0.audit.flush().await;
    }
}
