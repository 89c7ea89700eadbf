//! One start of one tool.

use std::{
    collections::HashMap,
    ops::Deref,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use kitbag_core::{Connection, Error, ErrorCode, Result, Sharing, Source, Tool};
use kitbag_ports::{
    Caller, ClientId, Credentials, ExposeSecret, LoggerExt, RunningTool, SharedAs, ToolEvent, fields,
};
use parking_lot::Mutex;
use tokio::{
    sync::{broadcast, oneshot},
    task::AbortHandle,
    time::Instant,
};

use super::{ServerEventKind, Supervisor, drift::DriftWatch};
use crate::{Workspace, permitted, secrets::Resolved};

/// How many changes of resources a slow subscriber may fall behind.
const UPDATE_BACKLOG: usize = 256;

/// What a call needs of a running tool.
pub(crate) struct Need<'a> {
    pub(crate) tool: &'a Arc<Tool>,
    pub(crate) connection: &'a Connection,
    pub(crate) secrets: &'a Arc<Resolved>,
    pub(crate) caller: &'a Arc<dyn Caller>,
    /// The workspace that the tool is confined to, if any.
    pub(crate) workspace: Option<&'a Arc<Workspace>>,
    /// Which attempt of a recovery this is, or 0 for a call.
    pub(crate) attempt: u32,
}

impl Need<'_> {
    /// The client that the tool is started for, or `None` if all clients share one start.
    fn client(&self, is_shared_server: bool) -> Option<ClientId> {
        let mcp = self.tool.definition().source.mcp()?;
        // The broker chooses a shared server by the client's roots, so with `roots` each client joins separately.
        (mcp.sharing == Sharing::Client || (mcp.roots && is_shared_server)).then(|| self.caller.client())
    }
}

/// One start of one tool. All calls that need it wait for the same start. After a failed start, the next call gets a new slot.
pub(crate) struct Slot {
    /// The tool as the latest call had it, for its policy.
    tool: Mutex<Arc<Tool>>,
    pub(crate) secrets: Arc<Resolved>,
    latest: Mutex<Arc<Credentials>>,
    pub(super) generation: u64,
    pub(super) client: Option<ClientId>,
    pub(super) workspace: Option<Arc<Workspace>>,
    /// Whether the driver may have joined a server that other processes use.
    pub(super) is_shared_server: bool,
    pub(super) standing: Option<Arc<dyn Caller>>,
    pub(super) attempt: u32,
    pub(super) began: Instant,
    pub(super) drift: DriftWatch,
    started: Shared<BoxFuture<'static, Result<Arc<dyn RunningTool>>>>,
    starting: AbortHandle,
    is_replaced: AtomicBool,
    leases: AtomicUsize,
    last_used: Mutex<Instant>,
    /// Closed when the tool ends.
    updates: Mutex<Option<broadcast::Sender<String>>>,
    /// The number of subscribers to each resource.
    pub(crate) subscribers: Mutex<HashMap<String, usize>>,
}

/// Whether a tool that was started for one source can serve the other. An MCP server holds state, so it is kept across
/// any edit that leaves its transport, `sampling` and `roots` alone.
pub(crate) fn is_same_launch(one: &Source, other: &Source) -> bool {
    match (one.mcp(), other.mcp()) {
        (Some(one), Some(other)) => {
            (&one.transport, one.sampling, one.roots) == (&other.transport, other.sampling, other.roots)
        }
        _ => one == other,
    }
}

impl Slot {
    pub(super) fn start(supervisor: &Arc<Supervisor>, need: &Need<'_>) -> Result<Arc<Self>> {
        let (tool, source) = (need.tool.clone(), &need.tool.definition().source);
        let driver = supervisor.launcher.driver(source)?.clone();
        let is_shared_server = need.workspace.is_none() && driver.shares(source);
        let client = need.client(is_shared_server);
        let standing = client.and_then(|_| need.caller.standing());
        let mut launch = supervisor.launcher.launch(
            &tool,
            &need.secrets.credentials,
            need.connection.search_path.as_ref(),
        );
        if let Some(workspace) = need.workspace {
            workspace.confine(&tool, &mut launch)?;
        }
        launch.shared_as = is_shared_server.then(|| SharedAs {
            owner: supervisor.state.definer_of(tool.id()),
            generation: need.connection.generation,
        });
        let as_permitted = |caller| permitted::caller(source, &need.secrets.redactor, caller);
        launch.standing = standing.clone().map(as_permitted);
        if client.is_some() && standing.is_none() {
            let caller = as_permitted(need.caller.clone());
            launch.first_caller = caller.abilities().roots.is_some().then_some(caller);
        }
        let own = launch.standing.as_ref().map(|standing| standing.abilities()).filter(|_| !is_shared_server);
        let drift =
            DriftWatch::new(own.as_ref().is_some_and(|own| permitted::is_less(own, &launch.abilities)));
        launch.abilities = own.unwrap_or(launch.abilities);
        supervisor.report(&tool, ServerEventKind::Starting);
        launch.logger.debug("starting a tool", &[]);

        let (made, is_made) = oneshot::channel::<()>();
        let slot = Arc::new_cyclic(|slot: &Weak<Self>| {
            let supervisor = Arc::downgrade(supervisor);
            let slot = slot.clone();
            let redactor = need.secrets.redactor.clone();
            let reporter = supervisor.clone();
            launch.events = Arc::new(move |event| on_event(&supervisor, &slot, event));
            let (id, reported) = (tool.id().clone(), tool.clone());
            // A task of its own, so that one caller's cancellation does not undo the start for the rest.
            let task = tokio::spawn(async move {
                // On another thread, the tool could otherwise report to a slot that does not exist yet.
                let _ = is_made.await;
                let started = driver.start(launch).await;
                let failure = started
                    .as_ref()
                    .err()
                    .map(|error| ServerEventKind::StartFailed(redactor.error(error.clone())));
                if let Some(supervisor) = reporter.upgrade() {
                    supervisor.report(&reported, failure.unwrap_or(ServerEventKind::Started));
                }
                started
            });
            let stopped = move |_| {
                Err(Error::new(ErrorCode::NotSent, format!("tool `{id}` was stopped while it started"))
                    .with_hint("call it again"))
            };
            Self {
                tool: Mutex::new(tool),
                secrets: need.secrets.clone(),
                latest: Mutex::new(need.secrets.credentials.clone()),
                generation: need.connection.generation,
                client,
                workspace: need.workspace.cloned(),
                is_shared_server,
                standing,
                attempt: need.attempt,
                began: Instant::now(),
                drift,
                starting: task.abort_handle(),
                started: task.map(|joined| joined.unwrap_or_else(stopped)).boxed().shared(),
                is_replaced: AtomicBool::new(false),
                leases: AtomicUsize::new(0),
                last_used: Mutex::new(Instant::now()),
                updates: Mutex::new(Some(broadcast::Sender::new(UPDATE_BACKLOG))),
                subscribers: Mutex::default(),
            }
        });
        drop(made);
        Ok(slot)
    }

    /// Whether this slot can serve `need`. If so, it adopts the call's tool and credentials as the latest.
    pub(super) fn takes(&self, need: &Need<'_>) -> bool {
        let source = &need.tool.definition().source;
        let mut tool = self.tool.lock();
        let fits = (self.client, self.generation)
            == (need.client(self.is_shared_server), need.connection.generation)
            && self.workspace.as_ref() == need.workspace
            && self.secrets.account == need.secrets.account
            && (Arc::ptr_eq(&tool, need.tool) || is_same_launch(&tool.definition().source, source));
        if !fits || self.has_ended() || self.is_replaced.load(Relaxed) {
            return false;
        }
        // A process keeps the secrets that it was started with, and `secretFrom` can give others.
        let [own, wanted] = [&self.secrets, need.secrets]
            .map(|of| of.credentials.secrets.values().map(ExposeSecret::expose_secret));
        if source.process().is_some() && !own.eq(wanted) {
            self.is_replaced.store(true, Relaxed);
            return false;
        }
        tool.clone_from(need.tool);
        self.latest.lock().clone_from(&need.secrets.credentials);
        true
    }

    pub(crate) fn tool(&self) -> Arc<Tool> {
        self.tool.lock().clone()
    }

    /// The secrets of its latest call.
    pub(crate) fn credentials(&self) -> Arc<Credentials> {
        self.latest.lock().clone()
    }

    /// The tool, if it has started already.
    pub(crate) fn ready(&self) -> Option<Arc<dyn RunningTool>> {
        self.outcome()?.as_ref().ok().cloned()
    }

    fn outcome(&self) -> Option<&Result<Arc<dyn RunningTool>>> {
        if self.started.peek().is_none() && self.starting.is_finished() {
            // Nobody waited for the outcome, so it has yet to be collected.
            let _ = self.started.clone().now_or_never();
        }
        self.started.peek()
    }

    pub(crate) async fn started(&self) -> Result<Arc<dyn RunningTool>> {
        self.started.clone().await
    }

    /// Whether its start failed, or it has ended since.
    pub(super) fn has_ended(&self) -> bool {
        self.outcome().is_some_and(|started| !started.as_ref().is_ok_and(|running| running.is_running()))
    }

    /// Whether the tool can be stopped: it has no call, and it has ended, been replaced, or been idle for `idle_timeout`.
    pub(super) fn is_done(&self, generation: u64, idle_timeout: Option<Duration>) -> bool {
        let is_idle = self.subscribers.lock().is_empty()
            && idle_timeout.is_some_and(|idle_timeout| self.last_used.lock().elapsed() >= idle_timeout);
        let is_replaced = self.generation < generation || self.is_replaced.load(Relaxed);
        self.leases.load(Relaxed) == 0 && (is_idle || is_replaced || self.has_ended())
    }

    pub(super) fn stop(self: Arc<Self>) -> impl Future<Output = ()> {
        self.starting.abort();
        self.updates.lock().take();
        async move {
            if let Ok(running) = self.started().await {
                running.stop().await;
            }
        }
    }
}

fn on_event(supervisor: &Weak<Supervisor>, slot: &Weak<Slot>, event: ToolEvent) {
    let (Some(supervisor), Some(slot)) = (supervisor.upgrade(), slot.upgrade()) else { return };
    let Some(updates) = slot.updates.lock().clone() else {
        // The tool has been told to stop, so nothing that it reports now is a fault.
        return;
    };
    match event {
        ToolEvent::Ended(error) => {
            slot.updates.lock().take();
            let (tool, error) = (slot.tool(), slot.secrets.redactor.error(error));
            supervisor.logger.warn(
                "a tool ended by itself",
                fields![tool = tool.id().as_str(), error = error.to_string()],
            );
            supervisor.report(&tool, ServerEventKind::Ended(error));
            // The server of a workspace or of a person is restarted only by the next call, since the session or the
            // person's access may have ended.
            if slot.workspace.is_none() && slot.secrets.account.is_none() {
                super::recovery::begin(&supervisor, slot);
            }
        }
        ToolEvent::Stopped => {
            slot.updates.lock().take();
            supervisor.report(&slot.tool(), ServerEventKind::Stopped);
        }
        ToolEvent::Changed => super::drift::on_change(supervisor, slot),
        ToolEvent::ResourceUpdated(uri) => drop(updates.send(uri)),
        _ => {}
    }
}

/// The use of a running tool by one call. A tool is idle only while it has no lease.
pub(crate) struct Lease {
    slot: Arc<Slot>,
    /// The URIs of the resources that have changed since [`Self::listen`].
    pub(crate) heard: Option<broadcast::Receiver<String>>,
}

impl Lease {
    pub(super) fn on(slot: &Arc<Slot>) -> Self {
        slot.leases.fetch_add(1, Relaxed);
        Self { slot: slot.clone(), heard: None }
    }

    /// Starts to collect changes of resources, unless the tool has ended.
    pub(crate) fn listen(&mut self) {
        self.heard = self.slot.updates.lock().as_ref().map(broadcast::Sender::subscribe);
    }
}

impl Deref for Lease {
    type Target = Arc<Slot>;

    fn deref(&self) -> &Arc<Slot> {
        &self.slot
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        *self.slot.last_used.lock() = Instant::now();
        self.slot.leases.fetch_sub(1, Relaxed);
    }
}
