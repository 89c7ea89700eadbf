//! The running whole, and what can be read from it.

use std::{collections::BTreeMap, sync::Arc};

use kitbag_core::{
    Catalog, ConnectionStatus, Error, ErrorCode, Limits, Loadout, LoadoutName, Remedy, Result, Revision,
    SecretSlot, Source, Tool, ToolId, ToolboxFile,
};
use kitbag_ports::{
    Authorizer, ClientId, Credentials, Launch, Logger, Manifest, RevisionInfo, StateStore, ToolDriver, fields,
};

use crate::{
    RecoveryPolicy, ToolboxBuilder, audit,
    gate::{Links, Rates},
    permitted,
    records::Records,
    results,
    secrets::{Redactor, Secrets},
    state::State,
    supervisor::Supervisor,
};

pub(crate) type Recovery = Box<dyn Fn(&ToolId) -> RecoveryPolicy + Send + Sync>;
pub(crate) type ExtraEnv = Box<dyn Fn(&ToolId) -> BTreeMap<String, String> + Send + Sync>;

/// One owner's catalog, connections, drivers and gate. Clones are the same toolbox.
///
/// Its methods need a Tokio runtime with time enabled.
#[derive(Clone)]
pub struct Toolbox(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) state: State,
    pub(crate) records: Arc<Records>,
    pub(crate) audit: Arc<audit::Log>,
    pub(crate) observers: Vec<Arc<dyn kitbag_ports::CallObserver>>,
    pub(crate) rates: Arc<Rates>,
    pub(crate) result_cache: results::Cache,
    pub(crate) private_paths: Vec<std::path::PathBuf>,
    pub(crate) links: Links,
    pub(crate) recovery: Recovery,
    pub(crate) secrets: Secrets,
    pub(crate) supervisor: Supervisor,
    pub(crate) drivers: Vec<Arc<dyn ToolDriver>>,
    pub(crate) authorizer: Option<Arc<dyn Authorizer>>,
    pub(crate) logger: Arc<dyn Logger>,
    pub(crate) limits: Limits,
    pub(crate) extra_env: ExtraEnv,
    pub(crate) search_model: crate::semantic::ModelSource,
    pub(crate) search_path: Option<String>,
    pub(crate) projects: Option<Vec<std::path::PathBuf>>,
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
    /// Starts to put a toolbox together on `store`.
    pub fn builder(store: Arc<dyn StateStore>) -> ToolboxBuilder {
        ToolboxBuilder::new(store)
    }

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
    pub fn client(&self) -> Client {
        self.keep_client(ClientId::unique())
    }

    pub(crate) fn keep_client(&self, id: ClientId) -> Client {
        self.0.supervisor.keep_client(id);
        Client { id, toolbox: self.clone() }
    }

    /// The newest manifest. Whatever it no longer allows to run is stopped.
    pub(crate) async fn manifest(&self) -> Result<Arc<Manifest>> {
        let (manifest, is_new) = self.0.state.refresh().await?;
        if is_new {
            self.0.secrets.forget_all_but(&manifest);
            self.0.supervisor.review(&self.0.state);
        }
        Ok(manifest)
    }

    /// Whether a tool is known to be gone, so that nothing more may be stored for a call of it that still ran.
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

    pub(crate) fn driver(&self, source: &Source) -> Result<&Arc<dyn ToolDriver>> {
        self.0.drivers.iter().find(|driver| driver.handles(source)).ok_or_else(|| {
            Error::new(
                ErrorCode::Unsupported,
                format!("no driver here runs this `{}` source", source.type_name()),
            )
            .with_hint("build the toolbox with a driver for it")
        })
    }

    pub(crate) fn launch(
        &self,
        tool: &Arc<Tool>,
        credentials: &Arc<Credentials>,
        search_path: Option<&String>,
    ) -> Launch {
        let mut launch = Launch::new(tool.clone());
        launch.credentials = credentials.clone();
        launch.extra_env = (self.0.extra_env)(tool.id());
        launch.search_path = search_path.cloned();
        launch.abilities = permitted::all(&tool.definition().source);
        launch.private_paths.clone_from(&self.0.private_paths);
        launch.limits = self.0.limits;
        launch.logger =
            Redactor::new(credentials).logger(self.0.logger.child(fields![tool = tool.id().as_str()]));
        launch
    }
}

/// One connected client. Dropping it stops the servers that were started for it alone.
pub struct Client {
    id: ClientId,
    toolbox: Toolbox,
}

impl Client {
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

impl Drop for Client {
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
