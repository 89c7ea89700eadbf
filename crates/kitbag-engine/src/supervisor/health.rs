//! The state of each tool's servers, which every process publishes for the others to read.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use kitbag_core::{ConnectionStatus, Error, Result, Revision, Tool, ToolId};
use kitbag_ports::{LoggerExt, Manifest, PresenceId, Record as _, Shelf, Timestamp, Write, fields};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{ServerEventKind, Supervisor};

const HEALTH: Shelf = Shelf("health");

/// What a tool's servers are doing. Where they differ, the later variant is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ServerState {
    /// None runs. One starts at the next call.
    #[default]
    Idle,
    /// The last start failed. The next call tries again.
    Failed,
    /// One ended by itself, and will be started again.
    Recovering,
    /// One is being started.
    Starting,
    /// One runs.
    Running,
}

impl fmt::Display for ServerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Idle => "idle",
            Self::Failed => "failed",
            Self::Recovering => "recovering",
            Self::Starting => "starting",
            Self::Running => "running",
        })
    }
}

/// The latest failure of a tool's servers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct LastError {
    /// When it happened.
    #[cfg_attr(feature = "schemars", schemars(with = "kitbag_core::TimeSchema"))]
    pub time: Timestamp,
    /// What happened.
    pub message: String,
}

/// One tool, across all the Kitbag processes that share the store.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolHealth {
    /// The tool.
    pub tool: Arc<Tool>,
    /// Whether it may run.
    pub status: ConnectionStatus,
    /// What its servers are doing.
    pub state: ServerState,
    /// How many of them run.
    pub servers: usize,
    /// The ids of their processes, each on the machine of the Kitbag that uses it.
    pub processes: BTreeSet<u32>,
    /// How often the live Kitbag processes have restarted a server of the tool after it ended by itself.
    pub restarts: u64,
    /// The latest failure, which outlives the process that met it.
    pub last_error: Option<LastError>,
    /// In how many ways a server was last seen to differ from its capture.
    pub changes: usize,
}

/// One tool in one process, as it is stored under `<tool>/<presence>`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Entry {
    state: ServerState,
    /// How many running servers only this process uses.
    servers: usize,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    processes: BTreeSet<u32>,
    /// The process ids of the shared servers that this process uses.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    shared: BTreeSet<u32>,
    restarts: u64,
    last_error: Option<LastError>,
    changes: usize,
    /// Whether the changes were seen after the server's first listing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    changed_midway: bool,
    /// The revision that the changes were seen at. A later capture makes them void.
    compared_at: Revision,
    /// The revision at which the entry was published. The entry does not apply to a later tool of the same id.
    seen_at: Revision,
    #[serde(skip)]
    is_down: bool,
    #[serde(skip)]
    unpublished: Option<Urgency>,
}

/// Which entries are worth a write.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    All,
    /// Only entries that still matter after this process has ended. So a short command that meets no fault writes nothing.
    Lasting,
}

#[derive(Default)]
pub(super) struct Ledger {
    entries: Mutex<BTreeMap<ToolId, Entry>>,
    publishing: tokio::sync::Mutex<()>,
}

impl Ledger {
    pub(super) fn note(&self, tool: &Tool, event: &ServerEventKind) {
        let mut entries = self.entries.lock();
        let entry = entries.entry(tool.id().clone()).or_default();
        let failure = |error: &Error| Some(LastError { time: Timestamp::now(), message: error.to_string() });
        let mut urgency = Urgency::All;
        match event {
            ServerEventKind::Starting => entry.state = ServerState::Starting,
            ServerEventKind::Started => {
                entry.restarts += u64::from(std::mem::take(&mut entry.is_down));
                entry.state = ServerState::Idle;
            }
            ServerEventKind::StartFailed(error) | ServerEventKind::Ended(error) => {
                entry.is_down |= matches!(event, ServerEventKind::Ended(_));
                (entry.state, entry.last_error, urgency) =
                    (ServerState::Failed, failure(error), Urgency::Lasting);
            }
            ServerEventKind::Recovering { .. } => entry.state = ServerState::Recovering,
            ServerEventKind::GaveUp => entry.state = ServerState::Failed,
            ServerEventKind::Stopped => entry.state = ServerState::Idle,
            ServerEventKind::Drifted(_) => return,
        }
        entry.unpublished = entry.unpublished.max(Some(urgency));
    }

    fn republish(&self, tool: &ToolId) {
        if let Some(entry) = self.entries.lock().get_mut(tool) {
            entry.unpublished.get_or_insert(Urgency::All);
        }
    }

    /// Notes in how many ways a server differs from the capture that its tool had at `revision`.
    pub(super) fn note_changes(&self, tool: &Tool, changes: usize, is_midway: bool, revision: Revision) {
        let mut entries = self.entries.lock();
        let entry = entries.entry(tool.id().clone()).or_default();
        if entry.changes + changes > 0 {
            (entry.changes, entry.changed_midway, entry.compared_at) = (changes, is_midway, revision);
            entry.unpublished = Some(Urgency::Lasting);
        }
    }
}

impl Supervisor {
    /// The state of every tool, across all running processes.
    pub(crate) async fn health(&self) -> Result<Vec<ToolHealth>> {
        self.publish_health(Urgency::All).await;
        let manifest = self.sync().await?;
        let (catalog, _) = self.state.catalog(&manifest, |_| true).await?;
        let mut all = Vec::new();
        for tool in catalog.tools() {
            all.push(self.published_health(tool.clone(), &manifest).await?);
        }
        Ok(all)
    }

    /// The state of one tool, at a cost that does not grow with the catalog.
    pub(crate) async fn health_of(&self, tool: Arc<Tool>) -> Result<ToolHealth> {
        self.publish_health(Urgency::All).await;
        self.published_health(tool, &*self.sync().await?).await
    }

    async fn published_health(&self, tool: Arc<Tool>, manifest: &Manifest) -> Result<ToolHealth> {
        let (id, state) = (tool.id().clone(), ServerState::Idle);
        let connection = self.state.connection(manifest, &id);
        let (status, added) = (connection.status, connection.added);
        let mut shared = BTreeSet::new();
        let mut health = ToolHealth {
            tool,
            status,
            state,
            servers: 0,
            processes: BTreeSet::new(),
            restarts: 0,
            last_error: None,
            changes: 0,
        };
        for (_, is_live, entry) in
            self.published(&id).await?.into_iter().filter(|(.., entry)| entry.seen_at >= added)
        {
            if is_live {
                health.state = health.state.max(entry.state);
                health.servers += entry.servers;
                health.processes.extend(entry.processes);
                shared.extend(entry.shared);
                health.restarts += entry.restarts;
            }
            if manifest.tools.get(&id).is_some_and(|stamp| stamp.since <= entry.compared_at) {
                health.changes = health.changes.max(entry.changes);
            }
            health.last_error = health.last_error.max(entry.last_error);
        }
        health.servers += shared.len();
        health.processes.extend(shared);
        Ok(health)
    }

    /// Clears the drift that any process has published for a tool, once a newly started server shows none. It gives the
    /// most changes that any server had announced while it ran.
    pub(crate) async fn forget_changes(&self, tool: &ToolId) -> Result<usize> {
        self.publish_health(Urgency::Lasting).await;
        self.health.entries.lock().entry(tool.clone()).and_modify(|entry| entry.changes = 0);
        let since = self.state.known().tools.get(tool).map(|stamp| stamp.since);
        let (mut writes, mut announced) = (Vec::new(), 0);
        for (key, _, entry) in self.published(tool).await?.into_iter().filter(|(.., entry)| entry.changes > 0)
        {
            if entry.changed_midway && since <= Some(entry.compared_at) {
                announced = announced.max(entry.changes);
            }
            let expected = Some(entry.encode()?);
            let value = Some(Entry { changes: 0, ..entry }.encode()?);
            writes.push(Write::Swap { shelf: HEALTH, key, expected, value });
        }
        self.records.try_write(writes).await?;
        Ok(announced)
    }

    /// Each process's entry for a tool: its key, whether that process still runs, and the entry.
    async fn published(&self, tool: &ToolId) -> Result<Vec<(String, bool, Entry)>> {
        let prefix = format!("{tool}/");
        let mut found = Vec::new();
        for (key, entry) in self.records.under::<Entry>(HEALTH, &prefix).await? {
            let presence = PresenceId(key[prefix.len()..].parse().unwrap_or_default());
            found.push((key, self.records.is_present(presence).await?, entry));
        }
        Ok(found)
    }

    /// Stores what will still matter once this process has ended.
    pub(crate) async fn publish_before_exit(&self) {
        self.publish_health(Urgency::Lasting).await;
    }

    pub(super) async fn publish_health(&self, least: Urgency) {
        let _turn = self.health.publishing.lock().await;
        let mut due = Vec::new();
        for (id, entry) in
            self.health.entries.lock().iter_mut().filter(|(_, entry)| entry.unpublished >= Some(least))
        {
            (entry.seen_at, entry.unpublished) = (self.state.known().revision, None);
            due.push((id.clone(), entry.clone()));
        }
        if due.is_empty() {
            return;
        }
        let written = async {
            let presence = self.records.presence().await?;
            let mut writes = Vec::new();
            for (id, mut entry) in due {
                let mut slots = self.slots.lock().get(&id).cloned().unwrap_or_default();
                slots.retain(|slot| !slot.has_ended());
                let ready: Vec<_> =
                    slots.iter().filter_map(|slot| Some((slot, slot.ready()?.process_id()))).collect();
                for (slot, process) in &ready {
                    if slot.is_shared_server {
                        entry.shared.extend(process);
                    } else {
                        entry.servers += 1;
                        entry.processes.extend(process);
                    }
                }
                if entry.state == ServerState::Idle && ready.len() < slots.len() {
                    // A start is reported just before it can be seen, so this count is soon out of date.
                    self.health.republish(&id);
                }
                if !ready.is_empty() {
                    entry.state = ServerState::Running;
                }
                let ended = self.published(&id).await?.into_iter().filter(|(_, is_live, _)| !is_live);
                writes.extend(ended.map(|(key, ..)| Write::Set { shelf: HEALTH, key, value: None }));
                writes.push(Write::Set {
                    shelf: HEALTH,
                    key: format!("{id}/{}", presence.0),
                    value: Some(entry.encode()?),
                });
            }
            self.records.write(writes).await
        };
        if let Err(error) = written.await {
            self.logger.warn("the health of tools cannot be stored", fields![error = error.to_string()]);
        }
    }
}
