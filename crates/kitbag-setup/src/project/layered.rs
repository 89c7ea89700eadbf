//! A store that shows a project's catalog and the user's as one, while each is stored separately.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kitbag_core::{
    Change, Error, ErrorCode, JsonText, OwnerId, Remedy, Result, Revision, Tool, ToolId, Warning,
};
use kitbag_ports::{
    Bookmark, CatalogStore, Commit, JournalId, Manifest, Presence, PresenceId, RecordStore, RevisionInfo,
    Scan, Shelf, StateStore, Write, async_trait,
};

use super::{
    Contents, Project,
    layout::{Layout, UserNames, names_tool},
    timeline::{Heads, Timeline},
    trust::Approval,
};

/// The only shelf whose records belong to a tool, under keys that start with the tool's id. All others, such as the
/// audit log, approvals and run-once keys, belong to the user in every folder.
const HEALTH: Shelf = Shelf("health");

/// The [local](OwnerId::local) user's store, with a project's tools and loadouts added.
///
/// This store reads no file: the project's side changes only when some process trusts the project. Revision numbers are
/// valid in this process alone, and the history is the user's.
pub struct LayeredStore {
    store: Arc<dyn StateStore>,
    project: Project,
    user_owner: OwnerId,
    project_owner: OwnerId,
    /// The stored approval, if it was given for other files than those that were found.
    outdated: Option<Approval>,
    locked: BTreeSet<ToolId>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    timeline: Timeline,
    user_names: UserNames,
    newest: Option<Arc<Layout>>,
}

impl LayeredStore {
    /// Layers a project over `store`. Without `trusted` contents, nothing of it shows until it is next trusted.
    pub async fn new(
        store: Arc<dyn StateStore>,
        project: &Project,
        trusted: Option<&Contents>,
    ) -> Result<Self> {
        let project_owner = project.owner()?;
        let outdated = match trusted {
            Some(_) => None,
            None => Approval::read(&*store, &project_owner).await?,
        };
        let locked = trusted.into_iter().flat_map(|contents| {
            contents.lockable.keys().filter(|id| contents.locked(id).is_some()).cloned()
        });
        let (project, user_owner, locked) = (project.clone(), OwnerId::local(), locked.collect());
        Ok(Self { store, project, user_owner, project_owner, outdated, locked, seen: Mutex::default() })
    }

    /// The newest revision of each side.
    pub async fn heads(&self) -> Result<Heads> {
        let user = self.store.head(&self.user_owner).await?;
        let project = self.store.head(&self.project_owner).await?;
        Ok(self.seen().timeline.see(Heads { user, project }))
    }

    /// Makes `heads`, which another process saw, a revision here too. Call this before any other use of the store.
    #[must_use]
    pub fn since(self, heads: Heads) -> Self {
        self.seen().timeline.see(heads);
        self
    }

    /// A warning for each tool and loadout of `contents` that gives way to the user's.
    pub async fn displaced(&self, contents: &Contents) -> Result<Vec<Warning>> {
        let layout = self.layout(self.head(&self.user_owner).await?).await?;
        let file = contents.file();
        let tools = file.tools.iter().filter(|tool| !layout.project.tools.contains_key(&tool.id));
        let loadouts = file.loadouts.keys().filter(|name| !layout.project.loadouts.contains_key(*name));
        let all = tools
            .map(|tool| format!("tool `{}`", tool.id))
            .chain(loadouts.map(|it| format!("loadout `{it}`")));
        let warn =
            |what| format!("the project's {what} is left out, since your own catalog uses a name of it");
        Ok(all.map(warn).map(Warning::new).collect())
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The current owner of a tool. `name` is the tool's id, optionally followed by a slash and more.
    pub(super) fn owner_of(&self, name: &str) -> &OwnerId {
        let id = name.split('/').next().unwrap_or_default();
        match &self.seen().newest {
            Some(layout) if layout.project.tools.contains_key(id) => &self.project_owner,
            _ => &self.user_owner,
        }
    }

    fn owner_of_record(&self, shelf: Shelf, key: &str) -> &OwnerId {
        if shelf == HEALTH { self.owner_of(key) } else { &self.user_owner }
    }

    async fn layout(&self, at: Revision) -> Result<Arc<Layout>> {
        let heads = {
            let seen = self.seen();
            if let Some(newest) = seen.newest.as_ref().filter(|newest| newest.heads.sum() == at) {
                return Ok(newest.clone());
            }
            seen.timeline.at(at)
        };
        let heads = heads.or((at == Revision(0)).then(Heads::default)).ok_or_else(|| {
            Error::new(ErrorCode::UnknownRevision, format!("there is no revision {at} within this project"))
                .with_hint("use the newest, or work outside the project's folder")
        })?;
        let known = self.seen().newest.clone().filter(|newest| newest.heads.user < heads.user);
        let user = match known {
            Some(known) => self.store.manifest_after(&self.user_owner, &known.user, heads.user).await?,
            None => self.store.manifest(&self.user_owner, heads.user).await?,
        };
        let approval = Approval::read(&*self.store, &self.project_owner).await?;
        let mut project = match approval.is_some() && approval != self.outdated {
            true => self.store.manifest(&self.project_owner, heads.project).await?,
            false => Manifest::default(),
        };
        self.seen().user_names.withhold(&user, &mut project);
        let mut layout = Layout { heads, user, project };
        layout.drop_clashes(&*self.store, &self.project_owner).await?;
        let Manifest { tools, connections, .. } = &mut layout.project;
        connections.retain(|id, _| tools.contains_key(id));

        let (layout, mut seen) = (Arc::new(layout), self.seen());
        if seen.newest.as_ref().is_none_or(|newest| newest.heads.sum() < at) {
            seen.newest = Some(layout.clone());
        }
        Ok(layout)
    }

    /// Whether `change` belongs to the project's catalog. A change to anything that the project's files define is an
    /// error.
    async fn belongs_to_project(&self, change: &Change, project: &Manifest) -> Result<bool> {
        let written_in_file = |what: String| {
            Err(Error::new(ErrorCode::Usage, format!("{what} belongs to the project"))
                .with_remedy_in(Remedy::TrustProject, |step| {
                    format!("edit {}, and {step}", self.project.file().display())
                }))
        };
        match change {
            Change::PutConnection(id, _) => Ok(project.tools.contains_key(id)),
            Change::PutTool(tool) if project.tools.contains_key(tool.id()) => {
                let id = tool.id();
                let stored = self.store.tool(&self.project_owner, id, project.revision).await?;
                if stored.is_none_or(|stored| stored.definition() != tool.definition()) {
                    return written_in_file(format!("tool `{id}`"));
                }
                if self.locked.contains(id) {
                    return Err(Error::new(ErrorCode::Usage, format!("the actions of `{id}` are locked"))
                        .with_remedy(Remedy::UpdateLock));
                }
                Ok(true)
            }
            Change::RemoveTool(id) if project.tools.contains_key(id) => {
                written_in_file(format!("tool `{id}`"))
            }
            Change::PutLoadout(name, _) | Change::RemoveLoadout(name)
                if project.loadouts.contains_key(name) =>
            {
                written_in_file(format!("loadout `{name}`"))
            }
            Change::PutLoadout(_, loadout) => {
                match project
                    .tools
                    .keys()
                    .find(|id| loadout.tool_ids.iter().any(|entry| names_tool(entry, id)))
                {
                    Some(id) => written_in_file(format!("a loadout that grants `{id}`")),
                    None => Ok(false),
                }
            }
            Change::PutTool(_) | Change::RemoveTool(_) | Change::RemoveLoadout(_) => Ok(false),
        }
    }
}

#[async_trait]
impl CatalogStore for LayeredStore {
    async fn head(&self, _: &OwnerId) -> Result<Revision> {
        Ok(self.heads().await?.sum())
    }

    /// Returns the revision of the side that changed, since the user's history shows that number and not the sum.
    async fn commit(&self, owner: &OwnerId, mut commit: Commit) -> Result<Revision> {
        if self.head(owner).await? != commit.base {
            return Err(Error::new(ErrorCode::Conflict, "the catalog has changed").with_hint("try again"));
        }
        let layout = self.layout(commit.base).await?;
        let mut sides = BTreeSet::new();
        for change in &commit.changes {
            sides.insert(self.belongs_to_project(change, &layout.project).await?);
        }
        let (owner, side) = match (sides.contains(&true), sides.contains(&false)) {
            (false, _) => (&self.user_owner, &layout.user),
            (true, false) => (&self.project_owner, &layout.project),
            (true, true) => {
                let message = "one edit cannot change both your tools and the project's";
                return Err(Error::new(ErrorCode::Usage, message).with_hint("make it as two edits"));
            }
        };
        commit.base = side.revision;
        for change in &mut commit.changes {
            if let Change::PutConnection(id, connection) = change {
                let stored = side.connections.get(id).filter(|_| side.tools.contains_key(id));
                connection.added = stored.map_or(side.revision.next(), |stored| stored.added);
            }
        }
        self.store.commit(owner, commit).await
    }

    async fn manifest(&self, _: &OwnerId, at: Revision) -> Result<Manifest> {
        let layout = self.layout(at).await?;
        Ok(layout.merged(&self.seen().timeline))
    }

    async fn tool(&self, _: &OwnerId, id: &ToolId, at: Revision) -> Result<Option<Arc<Tool>>> {
        let layout = self.layout(at).await?;
        match layout.project.tools.contains_key(id) {
            true => self.store.tool(&self.project_owner, id, layout.heads.project).await,
            false => self.store.tool(&self.user_owner, id, layout.heads.user).await,
        }
    }

    async fn history(
        &self,
        _: &OwnerId,
        before: Option<Revision>,
        limit: usize,
    ) -> Result<Vec<RevisionInfo>> {
        self.store.history(&self.user_owner, before, limit).await
    }

    fn definer_of(&self, _: &OwnerId, tool: &ToolId) -> OwnerId {
        self.owner_of(tool.as_str()).clone()
    }

    fn bookmark(&self, at: Revision) -> Bookmark {
        let Heads { user, project } = self.seen().timeline.at(at).unwrap_or_default();
        Bookmark { revision: user, layer: Some((self.project_owner.clone(), project)) }
    }

    fn revision_of(&self, Bookmark { revision, layer }: &Bookmark) -> Option<Revision> {
        let (_, project) = layer.as_ref().filter(|(owner, _)| *owner == self.project_owner)?;
        self.seen().timeline.recall(Heads { user: *revision, project: *project })
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl RecordStore for LayeredStore {
    async fn record(&self, _: &OwnerId, shelf: Shelf, key: &str) -> Result<Option<JsonText>> {
        self.store.record(self.owner_of_record(shelf, key), shelf, key).await
    }

    async fn records(&self, _: &OwnerId, shelf: Shelf, scan: &Scan) -> Result<Vec<(String, JsonText)>> {
        self.store.records(self.owner_of_record(shelf, &scan.prefix), shelf, scan).await
    }

    async fn write(&self, _: &OwnerId, writes: Vec<Write>) -> Result<()> {
        let (projects, users): (Vec<_>, Vec<_>) = writes.into_iter().partition(|write| {
            matches!(write, Write::Set { shelf, key, .. } | Write::Swap { shelf, key, .. }
                if *self.owner_of_record(*shelf, key) == self.project_owner)
        });
        for (owner, writes) in [(&self.user_owner, users), (&self.project_owner, projects)] {
            if !writes.is_empty() {
                self.store.write(owner, writes).await?;
            }
        }
        Ok(())
    }

    async fn announce(&self) -> Result<Presence> {
        self.store.announce().await
    }

    async fn is_present(&self, id: PresenceId) -> Result<bool> {
        self.store.is_present(id).await
    }

    fn wake_ups(&self) -> Option<&dyn kitbag_ports::wake::WakeUps> {
        self.store.wake_ups()
    }

    async fn append_to_journal(&self, _: &OwnerId, journal: JournalId, entry: &JsonText) -> Result<()> {
        self.store.append_to_journal(&self.user_owner, journal, entry).await
    }

    async fn journals(&self, _: &OwnerId) -> Result<Vec<JournalId>> {
        self.store.journals(&self.user_owner).await
    }

    async fn read_journal(&self, _: &OwnerId, journal: JournalId) -> Result<Vec<JsonText>> {
        self.store.read_journal(&self.user_owner, journal).await
    }

    async fn delete_journal(&self, _: &OwnerId, journal: JournalId) -> Result<()> {
        self.store.delete_journal(&self.user_owner, journal).await
    }
}
