//! What this process knows of the store: the newest manifest, and the tools that it has loaded.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock},
};

use kitbag_core::{
    Catalog, Change, Connection, Error, ErrorCode, Loadout, LoadoutName, OwnerId, Remedy, Result, Revision,
    Subject, Tool, ToolId,
};
use kitbag_ports::{Commit, Manifest, Retired, RevisionInfo, StateStore};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::schema::Validators;

/// The compiled schemas of each tool of a catalog.
pub(crate) type ToolValidators = HashMap<ToolId, Arc<Validators>>;

/// A tool, with the schemas that have been compiled for it so far. Views share both.
#[derive(Clone)]
struct Loaded {
    tool: Arc<Tool>,
    validators: Arc<Validators>,
}

impl Loaded {
    fn new(tool: Arc<Tool>) -> Self {
        Self { tool, validators: Arc::default() }
    }
}

pub(crate) struct State {
    store: Arc<dyn StateStore>,
    owner: OwnerId,
    system: BTreeMap<ToolId, Loaded>,
    newest: watch::Sender<Arc<Manifest>>,
    /// Only the newest version of each tool, with the revision that put it.
    loaded: Mutex<HashMap<ToolId, (Revision, Loaded)>>,
}

impl State {
    pub(crate) fn new(
        store: Arc<dyn StateStore>,
        owner: OwnerId,
        system: BTreeMap<ToolId, Arc<Tool>>,
    ) -> Self {
        let system = system.into_iter().map(|(id, tool)| (id, Loaded::new(tool))).collect();
        Self { store, owner, system, newest: watch::Sender::default(), loaded: Mutex::default() }
    }

    pub(crate) fn owner(&self) -> &OwnerId {
        &self.owner
    }

    /// The newest manifest that the store has.
    pub(crate) async fn refresh(&self) -> Result<Arc<Manifest>> {
        let head = self.store.head(&self.owner).await?;
        let known = self.known();
        if known.revision >= head {
            return Ok(known);
        }
        let manifest = Arc::new(self.store.manifest_after(&self.owner, &known, head).await?);
        let is_new = self.newest.send_if_modified(|known| {
            let is_newer = manifest.revision > known.revision;
            if is_newer {
                *known = manifest.clone();
            }
            is_newer
        });
        if is_new {
            self.loaded
                .lock()
                .retain(|id, (since, _)| manifest.tools.get(id).is_some_and(|stamp| stamp.since <= *since));
        }
        Ok(manifest)
    }

    /// The newest manifest that has been read.
    pub(crate) fn known(&self) -> Arc<Manifest> {
        self.newest.borrow().clone()
    }

    /// Wakes when [`Self::refresh`] finds a newer manifest.
    pub(crate) fn subscribe(&self) -> watch::Receiver<Arc<Manifest>> {
        self.newest.subscribe()
    }

    pub(crate) async fn older_manifest(&self, at: Revision) -> Result<Arc<Manifest>> {
        self.store.manifest(&self.owner, at).await.map(Arc::new)
    }

    pub(crate) async fn history(&self, before: Option<Revision>, limit: usize) -> Result<Vec<RevisionInfo>> {
        self.store.history(&self.owner, before, limit).await
    }

    pub(crate) async fn commit(&self, commit: Commit) -> Result<Revision> {
        self.store.commit(&self.owner, commit).await
    }

    /// Says which shared servers of a tool are obsolete once it has `connection`, or with `None` once it is removed.
    pub(crate) fn retired(&self, tool: &ToolId, connection: Option<&Connection>) -> Retired {
        let before = connection.filter(|it| it.status.admit(tool).is_ok()).map(|it| it.generation);
        Retired { owner: self.definer_of(tool), tool: tool.clone(), before }
    }

    pub(crate) fn definer_of(&self, tool: &ToolId) -> OwnerId {
        self.store.definer_of(&self.owner, tool)
    }

    pub(crate) fn is_system(&self, id: &ToolId) -> bool {
        self.system.contains_key(id)
    }

    /// The connection of a tool that `manifest` has, or of a system tool, which is always connected.
    pub(crate) fn connection<'a>(&self, manifest: &'a Manifest, id: &ToolId) -> &'a Connection {
        static CONNECTED: LazyLock<Connection> = LazyLock::new(Connection::default);
        manifest.connections.get(id).filter(|_| !self.is_system(id)).unwrap_or(&CONNECTED)
    }

    /// The connection of a tool that may run now.
    pub(crate) fn admit<'a>(&self, manifest: &'a Manifest, id: &ToolId) -> Result<&'a Connection> {
        if !manifest.tools.contains_key(id) && !self.is_system(id) {
            return Err(removed(id));
        }
        let connection = self.connection(manifest, id);
        connection.status.admit(id).map(|()| connection)
    }

    pub(crate) async fn tool(&self, manifest: &Manifest, id: &ToolId) -> Result<Option<Arc<Tool>>> {
        Ok(self.load(manifest, id).await?.map(|loaded| loaded.tool))
    }

    pub(crate) async fn known_tool(&self, manifest: &Manifest, id: &ToolId) -> Result<Arc<Tool>> {
        self.tool(manifest, id).await?.ok_or_else(|| {
            Error::new(ErrorCode::UnknownTool, format!("there is no tool `{id}`"))
                .about(Subject::Tool(id.clone()))
                .with_remedy(Remedy::ListTools)
                .or_did_you_mean(id.as_str(), manifest.tools.keys().map(ToolId::as_str))
        })
    }

    async fn load(&self, manifest: &Manifest, id: &ToolId) -> Result<Option<Loaded>> {
        if let Some(system) = self.system.get(id) {
            return Ok(Some(system.clone()));
        }
        let Some(stamp) = manifest.tools.get(id) else { return Ok(None) };
        if let Some((_, loaded)) = self.loaded.lock().get(id).filter(|(since, _)| *since == stamp.since) {
            return Ok(Some(loaded.clone()));
        }
        let Some(loaded) = self.store.tool(&self.owner, id, manifest.revision).await?.map(Loaded::new) else {
            return Ok(None);
        };
        if self.newest.borrow().tools.get(id) == Some(stamp) {
            self.loaded.lock().insert(id.clone(), (stamp.since, loaded.clone()));
        }
        Ok(Some(loaded))
    }

    /// The catalog of `manifest`, with only the tools that are `wanted`.
    pub(crate) async fn catalog(
        &self,
        manifest: &Manifest,
        wanted: impl Fn(&ToolId) -> bool,
    ) -> Result<(Catalog, ToolValidators)> {
        let mut changes = Vec::new();
        let mut validators = HashMap::new();
        let ids: Vec<_> = manifest.tools.keys().chain(self.system.keys()).filter(|id| wanted(id)).collect();
        for id in ids {
            let Some(loaded) = self.load(manifest, id).await? else { continue };
            changes.push(Change::PutTool(loaded.tool));
            changes.push(Change::PutConnection(id.clone(), self.connection(manifest, id).clone()));
            validators.insert(id.clone(), loaded.validators);
        }
        changes.extend(
            manifest.loadouts.iter().map(|(name, loadout)| Change::PutLoadout(name.clone(), loadout.clone())),
        );
        Ok((Catalog::at(manifest.revision, changes), validators))
    }
}

pub(crate) fn removed(id: &ToolId) -> Error {
    Error::new(ErrorCode::Disconnected, format!("tool `{id}` has been removed"))
        .with_hint("list the actions again, and use another")
}

pub(crate) fn loadout<'a>(manifest: &'a Manifest, name: &LoadoutName) -> Result<&'a Arc<Loadout>> {
    manifest.loadouts.get(name).ok_or_else(|| {
        let known = manifest.loadouts.keys().map(LoadoutName::as_str);
        Error::new(ErrorCode::UnknownLoadout, format!("there is no loadout `{name}`"))
            .about(Subject::Loadout(name.clone()))
            .with_remedy(Remedy::ListLoadouts)
            .or_did_you_mean(name.as_str(), known)
    })
}
