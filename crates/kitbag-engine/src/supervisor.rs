//! Running tools: each is started at its first call, and stopped when it is idle, replaced or revoked.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared, join_all},
};
use kitbag_core::{Error, ErrorCode, Result, Sharing, Source, Tool, ToolId};
use kitbag_ports::{ClientId, Credentials, ExposeSecret, Launch, LoggerExt, RunningTool, ToolEvent, fields};
use parking_lot::Mutex;
use tokio::{runtime::Handle, task::AbortHandle, time::Instant};

use crate::{Toolbox, state::State, toolbox::Inner};

/// How often the store is asked for edits by other processes. Calls do not wait for it: each asks itself.
pub(crate) const POLL: Duration = Duration::from_millis(250);
/// How long a tool runs unused when no connected client depends on its state.
const IDLE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Supervisor {
    slots: Mutex<HashMap<ToolId, Vec<Arc<Slot>>>>,
    clients: Mutex<HashSet<ClientId>>,
    stopping: Mutex<Vec<Shared<BoxFuture<'static, ()>>>>,
    is_watching: AtomicBool,
}

/// One start of one tool. All who need it wait for the same start, and a failure is not kept.
struct Slot {
    /// The tool as the latest call had it, for its policy.
    tool: Mutex<Arc<Tool>>,
    /// What it was started with. A process cannot be given other secrets.
    credentials: Arc<Credentials>,
    generation: u64,
    /// Whose it is, unless it is shared.
    client: Option<ClientId>,
    started: Shared<BoxFuture<'static, Result<Arc<dyn RunningTool>>>>,
    starting: AbortHandle,
    is_replaced: AtomicBool,
    leases: AtomicUsize,
    last_used: Mutex<Instant>,
}

impl Slot {
    fn has_secrets_of(&self, other: &Credentials) -> bool {
        let [own, other] =
            [&*self.credentials, other].map(|of| of.secrets.values().map(ExposeSecret::expose_secret));
        own.eq(other)
    }

    fn is_spent(&self) -> bool {
        if self.started.peek().is_none() && self.starting.is_finished() {
            // Nobody waited for the outcome, so it has yet to be collected.
            let _ = self.started.clone().now_or_never();
        }
        self.started.peek().is_some_and(|started| !started.as_ref().is_ok_and(|running| running.is_running()))
    }
}

/// The use of a running tool by one call. A tool is idle only while it has no lease.
pub(crate) struct Lease(Arc<Slot>);

impl Lease {
    fn on(slot: &Arc<Slot>) -> Self {
        slot.leases.fetch_add(1, Ordering::Relaxed);
        Self(slot.clone())
    }

    /// The tool, if it has started already.
    pub(crate) fn ready(&self) -> Option<Arc<dyn RunningTool>> {
        self.0.started.peek()?.as_ref().ok().cloned()
    }

    pub(crate) async fn started(&self) -> Result<Arc<dyn RunningTool>> {
        self.0.started.clone().await
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        *self.0.last_used.lock() = Instant::now();
        self.0.leases.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Whether what was started for one source can serve the other. A server holds state, so it outlives an
/// edit of anything but the way that it is reached.
pub(crate) fn is_same_launch(one: &Source, other: &Source) -> bool {
    match (one.mcp(), other.mcp()) {
        (Some(one), Some(other)) => one.transport == other.transport,
        _ => one == other,
    }
}

impl Supervisor {
    /// Leases the running tool that serves `client`, starting it with `launch` if there is none.
    pub(crate) fn lease(
        &self,
        toolbox: &Toolbox,
        tool: &Arc<Tool>,
        credentials: &Arc<Credentials>,
        generation: u64,
        client: ClientId,
        launch: impl FnOnce() -> Launch,
    ) -> Result<Lease> {
        let source = &tool.definition().source;
        let client = source.mcp().filter(|mcp| mcp.sharing == Sharing::Client).map(|_| client);
        let mut slots = self.slots.lock();
        let slots = slots.entry(tool.id().clone()).or_default();
        let serves = |slot: &&Arc<Slot>| {
            let started = slot.tool.lock();
            (slot.client, slot.generation) == (client, generation)
                && (Arc::ptr_eq(&started, tool) || is_same_launch(&started.definition().source, source))
                && !slot.is_spent()
        };
        if let Some(slot) = slots.iter().filter(serves).find(|slot| !slot.is_replaced.load(Ordering::Relaxed))
        {
            if source.secret_from.is_empty() || source.process().is_none() || slot.has_secrets_of(credentials)
            {
                slot.tool.lock().clone_from(tool);
                return Ok(Lease::on(slot));
            }
            slot.is_replaced.store(true, Ordering::Relaxed);
        }

        let driver = toolbox.driver(source)?.clone();
        let mut launch = launch();
        let logger = launch.logger.clone();
        logger.debug("starting a tool", &[]);
        launch.events = Arc::new(move |event| {
            if let ToolEvent::Ended(error) = event {
                logger.warn("a tool ended by itself", fields![error = error.to_string()]);
            }
        });
        // A task of its own, so that one caller's cancellation does not undo the start for the rest.
        let task = tokio::spawn(async move { driver.start(launch).await });
        let id = tool.id().clone();
        let stopped = move |_| {
            Err(Error::new(ErrorCode::NotSent, format!("tool `{id}` was stopped while it started"))
                .with_hint("call it again"))
        };
        let slot = Arc::new(Slot {
            tool: Mutex::new(tool.clone()),
            credentials: credentials.clone(),
            is_replaced: AtomicBool::new(false),
            generation,
            client,
            starting: task.abort_handle(),
            started: task.map(|joined| joined.unwrap_or_else(stopped)).boxed().shared(),
            leases: AtomicUsize::new(0),
            last_used: Mutex::new(Instant::now()),
        });
        slots.push(slot.clone());
        if !self.is_watching.swap(true, Ordering::Relaxed) {
            tokio::spawn(watch(Arc::downgrade(&toolbox.0)));
        }
        Ok(Lease::on(&slot))
    }

    /// Stops at once what may no longer run. What is replaced or idle is stopped when its calls are done.
    pub(crate) fn review(&self, state: &State) {
        let clients = self.clients.lock().clone();
        self.stop_where(|slot| {
            // Read here, so that it is at least as new as the one that admitted the slot.
            let (manifest, tool) = (state.known(), slot.tool.lock().clone());
            let Ok(connection) = state.admit(&manifest, tool.id()) else { return true };
            let mcp = tool.definition().source.mcp();
            let is_wanted =
                mcp.is_some() && slot.client.map_or(!clients.is_empty(), |client| clients.contains(&client));
            let patience = mcp.and_then(|mcp| mcp.idle_timeout).or((!is_wanted).then_some(IDLE));
            let is_idle = patience.is_some_and(|patience| slot.last_used.lock().elapsed() >= patience);
            let is_replaced =
                slot.generation < connection.generation || slot.is_replaced.load(Ordering::Relaxed);
            slot.leases.load(Ordering::Relaxed) == 0 && (is_idle || is_replaced || slot.is_spent())
        });
    }

    pub(crate) fn admit_client(&self, client: ClientId) {
        self.clients.lock().insert(client);
    }

    pub(crate) fn dismiss_client(&self, client: ClientId) {
        self.clients.lock().remove(&client);
        self.stop_where(|slot| slot.client == Some(client));
    }

    pub(crate) fn stop_all(&self) {
        self.stop_where(|_| true);
    }

    /// Runs `work` to its end even if nobody waits for it. [`Self::settled`] does.
    pub(crate) fn see_through<T>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> impl Future<Output = Result<T>>
    where
        T: Clone + Send + Sync + 'static,
    {
        let lost = |_| Err(Error::new(ErrorCode::Cancelled, "Kitbag is shutting down"));
        let work = tokio::spawn(work).map(move |joined| joined.unwrap_or_else(lost)).shared();
        let finished = work.clone().map(drop).boxed().shared();
        tokio::spawn(finished.clone());
        self.stopping.lock().push(finished);
        work
    }

    /// Waits until all that has been told to stop is gone.
    pub(crate) async fn settled(&self) {
        let stopping = self.stopping.lock().clone();
        join_all(stopping).await;
    }

    fn stop_where(&self, is_done: impl Fn(&Slot) -> bool) {
        let mut done = Vec::new();
        self.slots.lock().retain(|_, slots| {
            done.extend(slots.extract_if(.., |slot| is_done(slot)));
            !slots.is_empty()
        });
        let mut stopping = self.stopping.lock();
        stopping.retain(|stop| stop.peek().is_none());
        for slot in done {
            slot.starting.abort();
            let stop = async move {
                if let Ok(running) = slot.started.clone().await {
                    running.stop().await;
                }
            };
            // Without a runtime, dropping the tool ends it, only less gently.
            if let Ok(runtime) = Handle::try_current() {
                let stop = stop.boxed().shared();
                runtime.spawn(stop.clone());
                stopping.push(stop);
            }
        }
    }
}

/// Reviews the running tools for as long as the toolbox exists.
async fn watch(toolbox: Weak<Inner>) {
    loop {
        tokio::time::sleep(POLL).await;
        let Some(toolbox) = toolbox.upgrade().map(Toolbox) else { return };
        if toolbox.0.supervisor.slots.lock().is_empty() {
            continue;
        }
        if toolbox.manifest().await.is_ok() {
            toolbox.0.supervisor.review(&toolbox.0.state);
        }
    }
}
