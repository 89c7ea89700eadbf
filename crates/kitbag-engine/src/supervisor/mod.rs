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
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

pub use events::{ServerEvent, ServerEventKind, ServerEvents};
use futures_util::{FutureExt, future::BoxFuture};
pub use health::{LastError, ServerState, ToolHealth};
use kitbag_core::{Capture, Result, Tool, ToolId};
use kitbag_ports::{ClientId, Logger, Manifest};
use parking_lot::Mutex;
pub(crate) use recovery::RecoveryPolicies;
pub use recovery::RecoveryPolicy;
pub(crate) use slot::{Lease, Need, Slot, is_same_launch};
use tokio::sync::watch;

use crate::{
    Workspace, aside::Aside, launcher::Launcher, records::Records, secrets::Secrets, state::State,
    tasks::Tasks,
};

/// How often the store is polled for edits by other processes. Calls do not rely on this, since each checks the store itself.
pub(crate) const POLL: Duration = Duration::from_millis(250);
/// Every so many polls, the accounts that people's servers run with are looked up.
const POLLS_BETWEEN_ACCOUNTS: u32 = 20;
/// How long a tool runs unused when no connected client depends on its state.
const IDLE: Duration = Duration::from_secs(600);

/// Stores what a server offers now as its tool's capture. That is an edit, which the supervisor cannot make itself.
pub(crate) type Recapture =
    Box<dyn Fn(Arc<Tool>, Arc<Capture>) -> BoxFuture<'static, Result<()>> + Send + Sync>;

pub(crate) struct Supervisor {
    state: Arc<State>,
    records: Arc<Records>,
    secrets: Arc<Secrets>,
    launcher: Arc<Launcher>,
    aside: Arc<Aside>,
    logger: Arc<dyn Logger>,
    recovery: RecoveryPolicies,
    recapture: Recapture,
    slots: Mutex<HashMap<ToolId, Vec<Arc<Slot>>>>,
    /// How many things keep each client: its connection, and its keyed calls.
    clients: Mutex<HashMap<ClientId, usize>>,
    stopping: Tasks,
    /// The newest revision that the running tools have been checked against.
    reviewed: AtomicU64,
    is_watching: AtomicBool,
    /// Counts shutdowns, so that a recovery which began before one does not go on after it.
    shutdowns: watch::Sender<u64>,
    recoveries: recovery::Recoveries,
    events: events::Events,
    health: health::Ledger,
}

impl Supervisor {
    pub(crate) fn new(
        state: Arc<State>,
        records: Arc<Records>,
        secrets: Arc<Secrets>,
        launcher: Arc<Launcher>,
        aside: Arc<Aside>,
        recovery: RecoveryPolicies,
        recapture: Recapture,
    ) -> Arc<Self> {
        let logger = launcher.logger.clone();
        Arc::new(Self {
            state,
            records,
            secrets,
            launcher,
            aside,
            logger,
            recovery,
            recapture,
            slots: Default::default(),
            clients: Default::default(),
            stopping: Default::default(),
            reviewed: Default::default(),
            is_watching: Default::default(),
            shutdowns: Default::default(),
            recoveries: Default::default(),
            events: Default::default(),
            health: Default::default(),
        })
    }

    /// Reads the newest manifest, and stops the tools that it no longer allows to run.
    pub(crate) async fn sync(&self) -> Result<Arc<Manifest>> {
        let manifest = self.state.refresh().await?;
        let revision = manifest.revision.0;
        if self.reviewed.load(Ordering::Relaxed) < revision
            && self.reviewed.fetch_max(revision, Ordering::Relaxed) < revision
        {
            self.secrets.forget_all_but(&manifest);
            self.review();
        }
        Ok(manifest)
    }

    /// Leases the running tool that serves `need`, starting it if there is none.
    pub(crate) fn lease(self: &Arc<Self>, need: &Need<'_>) -> Result<Lease> {
        let mut slots = self.slots.lock();
        let slots = slots.entry(need.tool.id().clone()).or_default();
        if let Some(slot) = slots.iter().find(|slot| slot.takes(need)) {
            return Ok(Lease::on(slot));
        }
        let slot = Slot::start(self, need)?;
        slots.push(slot.clone());
        if !self.is_watching.swap(true, Ordering::Relaxed) {
            tokio::spawn(keep_reviewing(Arc::downgrade(self)));
        }
        Ok(Lease::on(&slot))
    }

    /// Stops at once what may no longer run. What is replaced or idle is stopped when its calls are done.
    fn review(&self) {
        let clients = self.clients.lock().clone();
        self.stop_where(|slot| {
            // Read the manifest here, so that it is at least as new as the one that admitted the slot's call.
            let (manifest, tool) = (self.state.known(), slot.tool());
            let Ok(connection) = self.state.admit(&manifest, tool.id()) else { return true };
            let mcp = tool.definition().source.mcp();
            let is_wanted = mcp.is_some()
                && slot.workspace.is_none()
                && slot.client.map_or(!clients.is_empty(), |client| clients.contains_key(&client));
            let idle_timeout = mcp.and_then(|mcp| mcp.idle_timeout).or((!is_wanted).then_some(IDLE));
            slot.is_done(connection.generation, idle_timeout)
        });
    }

    /// Stops the servers that run with an account which any process has replaced or deleted.
    async fn review_accounts(&self) {
        let slots = self.all_slots();
        for used in slots.iter().filter_map(|slot| slot.secrets.account.as_ref()) {
            if used.has_ended(&self.records).await {
                self.stop_where(|slot| slot.secrets.account.as_ref() == Some(used));
            }
        }
    }

    pub(crate) fn keep_client(&self, client: ClientId) {
        if client != ClientId::HOST {
            *self.clients.lock().entry(client).or_default() += 1;
        }
    }

    /// Undoes one [`Self::keep_client`]. After the last one, it stops the client's servers and returns true.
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
        for slot in self.all_slots() {
            if slot.client == Some(client)
                && slot.tool().definition().source.mcp().is_some_and(|mcp| mcp.roots)
                && let Some(running) = slot.ready()
            {
                running.roots_changed();
            }
        }
    }

    fn all_slots(&self) -> Vec<Arc<Slot>> {
        self.slots.lock().values().flatten().cloned().collect()
    }

    pub(crate) fn stop_in(&self, workspace: &Workspace) {
        self.stop_where(|slot| slot.workspace.as_deref() == Some(workspace));
    }

    pub(crate) fn stop_all(&self) {
        self.shutdowns.send_modify(|count| *count += 1);
        self.stop_where(|_| true);
    }

    /// Waits until all that has been told to stop is gone.
    pub(crate) async fn settled(&self) {
        self.stopping.done().await;
    }

    /// Stops the shared server of `slot` if an edit has made it obsolete. That edit may have been made on another
    /// machine, which cannot reach this machine's shared servers.
    fn retire_if_obsolete(&self, slot: &Slot) {
        let (manifest, tool) = (self.state.known(), slot.tool());
        let retired = self.state.retired(tool.id(), self.state.admit(&manifest, tool.id()).ok());
        if retired.before != Some(slot.generation) {
            let launcher = self.launcher.clone();
            self.stopping.spawn(async move { launcher.retire(&[retired]).await }.boxed());
        }
    }

    fn stop_where(&self, is_done: impl Fn(&Slot) -> bool) {
        let mut done = Vec::new();
        self.slots.lock().retain(|_, slots| {
            done.extend(slots.extract_if(.., |slot| is_done(slot)));
            !slots.is_empty()
        });
        for slot in done {
            if !slot.has_ended() {
                self.report(&slot.tool(), ServerEventKind::Stopped);
            }
            if slot.is_shared_server {
                self.retire_if_obsolete(&slot);
            }
            self.stopping.spawn(slot.stop().boxed());
        }
    }
}

/// Reviews the running tools for as long as the supervisor exists.
async fn keep_reviewing(supervisor: Weak<Supervisor>) {
    for round in (0..POLLS_BETWEEN_ACCOUNTS).cycle() {
        tokio::time::sleep(POLL).await;
        let Some(supervisor) = supervisor.upgrade() else { return };
        let is_busy = !supervisor.slots.lock().is_empty();
        if is_busy && supervisor.sync().await.is_ok() {
            supervisor.review();
        }
        if round == 0 {
            supervisor.review_accounts().await;
        }
        supervisor.publish_health(health::Urgency::All).await;
    }
}
