//! The [`Toolbox`] type, which holds all the parts, and its methods for reading and for shutting down.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use kitbag_core::{
    Catalog, ConnectionStatus, Error, ErrorCode, Limits, Loadout, LoadoutName, Remedy, Result, Revision,
    SecretSlot, Tool, ToolId, ToolboxFile,
};
use kitbag_ports::{ClientId, Logger, Manifest, RevisionInfo, StateStore, Unattended};
use parking_lot::Mutex;

use crate::{
    OwnTool,
    approvals::{Approvals, PendingApproval},
    aside::{Aside, Weight},
    audit::{self, AuditRecord},
    launcher::Launcher,
    links::Links,
    rates::Rates,
    records::Records,
    script_host::ScriptHost,
    secrets::Secrets,
    shapes::SampleCounts,
    state::State,
    supervisor::{ServerEvents, Supervisor, ToolHealth},
    tasks::Tasks,
    vectors::ModelSource,
};

/// One owner's catalog, connections, drivers and gate. Clones are the same toolbox.
///
/// Its methods need a Tokio runtime with time enabled.
#[derive(Clone)]
pub struct Toolbox(pub(crate) Arc<Inner>);

/// The toolbox's parts. None of them knows the toolbox: each is given the lower parts that it needs.
pub(crate) struct Inner {
    pub(crate) aside: Arc<Aside>,
    pub(crate) state: Arc<State>,
    pub(crate) records: Arc<Records>,
    pub(crate) secrets: Arc<Secrets>,
    pub(crate) audit: Arc<audit::Log>,
    pub(crate) approvals: Approvals,
    pub(crate) people: Arc<crate::people::People>,
    pub(crate) launcher: Arc<Launcher>,
    pub(crate) supervisor: Arc<Supervisor>,
    pub(crate) rates: Arc<Rates>,
    pub(crate) links: Links,
    pub(crate) room_for_runs: crate::run_room::Room,
    pub(crate) script_host: ScriptHost,
    pub(crate) agents: Option<Arc<dyn crate::Agents>>,
    pub(crate) workplace: kitbag_ports::wake::Workplace,
    pub(crate) shape_samples: SampleCounts,
    /// The own tools that the program has added.
    pub(crate) added_tools: Vec<OwnTool>,
    /// Work that has to finish before the process exits.
    pub(crate) unfinished: Arc<Tasks>,
    /// The last query of a stored result, and the text that it selected. The next page is cut from that text.
    pub(crate) last_paged: Mutex<Option<(String, Arc<str>)>>,
    pub(crate) logger: Arc<dyn Logger>,
    pub(crate) limits: Limits,
    pub(crate) search_model: ModelSource,
    pub(crate) search_path: Option<String>,
    pub(crate) projects: Option<Vec<PathBuf>>,
    /// The tools that no view has.
    pub(crate) left_out: Vec<ToolId>,
}

/// One tool, with the state of its connection.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolReport {
    /// The tool.
    pub tool: Arc<Tool>,
    /// Whether it may run.
    pub status: ConnectionStatus,
    /// Why it was stored as disabled.
    pub reason: Option<String>,
    /// The secrets that it lacks, in the order in which they are asked for.
    pub missing: Vec<SecretSlot>,
}

impl Toolbox {
    /// The limits in force.
    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Its store, on which other layers keep records of their own.
    pub fn store(&self) -> &Arc<dyn StateStore> {
        &self.0.records.store
    }

    /// Whose catalog it is.
    pub fn owner(&self) -> &kitbag_core::OwnerId {
        &self.0.records.owner
    }

    /// The logger.
    pub fn logger(&self) -> &Arc<dyn Logger> {
        &self.0.logger
    }

    /// From now on, work that grows with an input, a result or the catalog leaves the runtime's workers free
    /// for other callers. It is for a server of many owners, and does nothing on a runtime with one thread.
    ///
    /// It uses [`block_in_place`](tokio::task::block_in_place), so the toolbox can no longer be used in a `LocalSet`.
    pub fn run_heavy_work_aside(&self) {
        self.0.aside.enable();
    }

    /// Runs the caller's own `work` for this owner, and runs it [aside](Self::run_heavy_work_aside) if `weight` is not light.
    pub fn aside<'a, F: Future + Send + 'a>(
        &self,
        weight: Weight,
        work: F,
    ) -> impl Future<Output = F::Output> + Send + use<'a, F> {
        self.0.aside.run(weight, work)
    }

    /// The newest revision.
    pub async fn revision(&self) -> Result<Revision> {
        Ok(self.manifest().await?.revision)
    }

    /// The whole catalog, system tools included, at a revision or else at the newest.
    pub async fn catalog(&self, at: Option<Revision>) -> Result<Catalog> {
        let manifest = self.manifest_at(at).await?;
        Ok(self.0.state.catalog(&manifest, |_| true).await?.0)
    }

    /// One tool.
    pub async fn tool(&self, id: &ToolId) -> Result<ToolReport> {
        let manifest = self.manifest().await?;
        let tool = self.0.state.known_tool(&manifest, id).await?;
        let connection = self.0.state.connection(&manifest, id);
        let missing = self.0.secrets.missing(tool.definition(), connection).await?;
        Ok(ToolReport { status: connection.status, reason: connection.reason.clone(), missing, tool })
    }

    /// The named loadouts.
    pub async fn loadouts(&self) -> Result<BTreeMap<LoadoutName, Arc<Loadout>>> {
        Ok(self.manifest().await?.loadouts.clone())
    }

    /// One named loadout.
    pub async fn loadout(&self, name: &LoadoutName) -> Result<Arc<Loadout>> {
        crate::state::loadout(&*self.manifest().await?, name).cloned()
    }

    /// Up to `limit` revisions, newest first, that are older than `before` if that is given.
    pub async fn history(&self, before: Option<Revision>, limit: usize) -> Result<Vec<RevisionInfo>> {
        self.0.state.history(before, limit).await
    }

    /// The users' definitions and loadouts as a toolbox file. It holds no secret and no connection.
    pub async fn export(&self, at: Option<Revision>) -> Result<ToolboxFile> {
        let mut file = self.catalog(at).await?.export();
        file.tools.retain(|tool| !self.0.state.is_system(&tool.id));
        Ok(file)
    }

    /// Registers a client. The servers that are started for it end with it.
    pub fn client(&self) -> ClientHandle {
        self.keep_client(ClientId::unique())
    }

    pub(crate) fn keep_client(&self, id: ClientId) -> ClientHandle {
        self.0.supervisor.keep_client(id);
        ClientHandle { id, toolbox: self.clone() }
    }

    /// The requests that wait for a person, oldest first.
    pub async fn approvals(&self) -> Result<Vec<PendingApproval>> {
        self.0.approvals.list(false).await
    }

    /// The approvals that have been given and not yet used, oldest first. Denying one withdraws it.
    pub async fn unused_approvals(&self) -> Result<Vec<PendingApproval>> {
        self.0.approvals.list(true).await
    }

    /// Lets the call of a pending request run once when it is made again. With `approve` false, it drops the
    /// request, or withdraws an approval that has not been used.
    pub async fn decide_approval(&self, id: &str, approve: bool) -> Result<PendingApproval> {
        self.0.approvals.decide(id, approve, &Unattended, |_| Ok(())).await
    }

    /// Up to `limit` audit records whose numbers are past `after`, oldest first.
    pub async fn audit_after(&self, after: u64, limit: usize) -> Result<Vec<AuditRecord>> {
        self.0.audit.after(after, limit).await
    }

    /// Up to `limit` audit records, newest first, whose numbers are below `before` if that is given.
    pub async fn audit_before(&self, before: Option<u64>, limit: usize) -> Result<Vec<AuditRecord>> {
        self.0.audit.before(before, limit).await
    }

    /// Fails unless the audit log can be written now. It finds that out by writing, and leaves no record.
    pub async fn check_audit_log(&self) -> Result<()> {
        self.0.audit.check_writable().await
    }

    /// The state of every tool, across all running processes.
    pub async fn health(&self) -> Result<Vec<ToolHealth>> {
        self.0.supervisor.health().await
    }

    /// The lifecycle and drift events of this toolbox's servers, from now on.
    pub fn events(&self) -> ServerEvents {
        self.0.supervisor.events()
    }

    /// Waits for the keyed calls whose callers have gone. Call it before a shutdown that need not hurry.
    pub async fn drain(&self) {
        self.0.unfinished.done().await;
    }

    /// Stops every running tool and call, and returns when they are gone and all is stored: audit records,
    /// keys, and any token that was being refreshed. A later call starts its tool again.
    pub async fn shutdown(&self) {
        let Inner { supervisor, audit, .. } = &*self.0;
        supervisor.stop_all();
        let stored = async {
            self.drain().await;
            audit.flush().await;
            supervisor.publish_before_exit().await;
        };
        tokio::join!(supervisor.settled(), stored);
        // The calls that the stop has ended leave their records only now.
        tokio::task::yield_now().await;
        audit.flush().await;
    }

    /// Reads the newest manifest, and stops the tools that it no longer allows to run.
    pub(crate) fn manifest(&self) -> impl Future<Output = Result<Arc<Manifest>>> {
        self.0.supervisor.sync()
    }

    /// Whether a tool is known to have been removed. A call of it that was still running may then store nothing more.
    pub(crate) async fn has_removed(&self, id: &ToolId) -> bool {
        !self.0.state.is_system(id)
            && self.manifest().await.is_ok_and(|newest| !newest.tools.contains_key(id))
    }

    pub(crate) async fn manifest_at(&self, at: Option<Revision>) -> Result<Arc<Manifest>> {
        let newest = self.manifest().await?;
        match at {
            Some(at) if at > newest.revision => {
                let message = format!("there is no revision {at}; the newest is {}", newest.revision);
                Err(Error::new(ErrorCode::UnknownRevision, message).with_remedy(Remedy::ListRevisions))
            }
            Some(at) if at < newest.revision => self.0.state.older_manifest(at).await,
            _ => Ok(newest),
        }
    }
}

/// One connected client. Dropping it stops the servers that were started for it alone.
pub struct ClientHandle {
    id: ClientId,
    toolbox: Toolbox,
}

impl ClientHandle {
    /// The id that its [`Caller`](kitbag_ports::Caller)s give.
    pub fn id(&self) -> ClientId {
        self.id
    }

    /// Tells its servers that the folders which it works in have changed.
    pub fn roots_changed(&self) {
        self.toolbox.0.supervisor.roots_changed(self.id);
    }

    /// Stops its servers, and returns when they are gone.
    pub async fn close(self) {
        let toolbox = self.toolbox.clone();
        drop(self);
        toolbox.0.supervisor.settled().await;
    }
}

impl Drop for ClientHandle {
    fn drop(&mut self) {
        if self.toolbox.0.supervisor.release_client(self.id) {
            self.toolbox.0.links.forget(self.id);
        }
    }
}

impl kitbag_ports::OwnerState for Toolbox {
    fn store(&self) -> &Arc<dyn kitbag_ports::StateStore> {
        Toolbox::store(self)
    }

    fn owner(&self) -> &kitbag_core::OwnerId {
        Toolbox::owner(self)
    }

    fn limits(&self) -> &kitbag_core::Limits {
        Toolbox::limits(self)
    }
}
