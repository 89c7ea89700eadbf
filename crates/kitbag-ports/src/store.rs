//! Where catalogs are kept.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;
use jiff::Timestamp;
use kitbag_core::{
    Change, Connection, Error, ErrorCode, Limits, Loadout, LoadoutName, OwnerId, Remedy, Result, Revision,
    Tool, ToolId,
};
use serde::{Deserialize, Serialize};

use crate::RecordStore;

/// All that Kitbag stores, other than secrets. Several processes use one store at once.
pub trait StateStore: CatalogStore + RecordStore {}

impl<S: CatalogStore + RecordStore> StateStore for S {}

/// One owner's part of a store. A toolbox implements this, so an adapter can keep records beside it without knowing
/// the engine.
pub trait OwnerState {
    /// The store.
    fn store(&self) -> &Arc<dyn StateStore>;

    /// Whose records they are.
    fn owner(&self) -> &OwnerId;

    /// The limits that apply to this owner.
    fn limits(&self) -> &Limits;
}

/// Each owner's catalog, as a sequence of immutable revisions.
///
/// Owners share nothing. What one handle has committed, the next read of every other handle sees. Reading
/// at a revision past the head is `ErrorCode::UnknownRevision`; revision 0 is the empty catalog.
#[async_trait]
pub trait CatalogStore: Send + Sync + 'static {
    /// The newest revision. It is read before every call, so it has to be cheap.
    async fn head(&self, owner: &OwnerId) -> Result<Revision>;

    /// Creates the revision after `commit.base`, atomically and durably.
    ///
    /// It fails with `ErrorCode::Conflict` if `commit.base` is not the head. Changes apply in order, and removing
    /// what is absent is no error.
    async fn commit(&self, owner: &OwnerId, commit: Commit) -> Result<Revision>;

    /// All of a revision but the tools themselves, which can be large.
    async fn manifest(&self, owner: &OwnerId, at: Revision) -> Result<Manifest>;

    /// Like [`Self::manifest`], for a caller that already has `known`, an earlier manifest of this owner. Every
    /// process asks for this after each edit, so a store that can read only what has changed should do so.
    async fn manifest_after(&self, owner: &OwnerId, known: &Manifest, at: Revision) -> Result<Manifest> {
        let _ = known;
        self.manifest(owner, at).await
    }

    /// One tool as it was at a revision.
    async fn tool(&self, owner: &OwnerId, id: &ToolId, at: Revision) -> Result<Option<Arc<Tool>>>;

    /// Up to `limit` revisions, newest first, that are older than `before` if that is given.
    async fn history(
        &self,
        owner: &OwnerId,
        before: Option<Revision>,
        limit: usize,
    ) -> Result<Vec<RevisionInfo>>;

    /// Lets the store delete the revisions before `oldest`. Reading one that it has deleted is [`pruned_revision`], and
    /// every later one stays as it was. Nothing happens if there is no revision `oldest`. By default all are kept.
    async fn prune(&self, owner: &OwnerId, oldest: Revision) -> Result<()> {
        let _ = (owner, oldest);
        Ok(())
    }

    /// Whose catalog defines one of `owner`'s tools. Only a store that presents several catalogs as one has to
    /// override this.
    fn definer_of(&self, owner: &OwnerId, _tool: &ToolId) -> OwnerId {
        owner.clone()
    }

    /// Names a revision so that another process can find it. Only a store whose revision numbers are private to one
    /// process has to override this.
    fn bookmark(&self, at: Revision) -> Bookmark {
        Bookmark { revision: at, layer: None }
    }

    /// The revision that a [bookmark](Self::bookmark) names, or `None` if the bookmark belongs to another catalog.
    fn revision_of(&self, bookmark: &Bookmark) -> Option<Revision> {
        bookmark.layer.is_none().then_some(bookmark.revision)
    }
}

/// A revision, in terms that mean the same to every process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    /// The revision of the owner's own catalog.
    pub revision: Revision,
    /// The owner and the revision of a catalog that is shown beside it, such as a project's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layer: Option<(OwnerId, Revision)>,
}

/// The error for a [`Commit`] that was planned against `base`, when the newest revision is `head`.
pub fn stale_commit(base: Revision, head: Revision) -> Error {
    Error::new(
        ErrorCode::Conflict,
        format!("the change was planned against revision {base}, and the catalog is at {head}"),
    )
    .with_hint("try again")
}

/// The error for reading revision `at` of a catalog whose newest revision, `head`, is an earlier one.
pub fn unknown_revision(at: Revision, head: Revision) -> Error {
    Error::new(ErrorCode::UnknownRevision, format!("the catalog has no revision {at}; its newest is {head}"))
        .with_remedy_in(Remedy::ListRevisions, |step| format!("{step} for the revisions"))
}

/// The error for reading revision `at` of a catalog that has been [pruned](CatalogStore::prune) up to `oldest`.
pub fn pruned_revision(at: Revision, oldest: Revision) -> Error {
    Error::new(
        ErrorCode::UnknownRevision,
        format!("revision {at} has been pruned; the oldest that is kept is {oldest}"),
    )
    .with_remedy(Remedy::ListRevisions)
}

/// A revision that is yet to be made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commit {
    /// The revision that the changes were planned against.
    pub base: Revision,
    /// When it was made.
    pub time: Timestamp,
    /// What it does, in a few words.
    pub summary: String,
    /// The changes.
    pub changes: Vec<Change>,
}

impl Commit {
    /// A commit that is made now.
    pub fn new(base: Revision, summary: impl Into<String>, changes: Vec<Change>) -> Self {
        Self { base, time: Timestamp::now(), summary: summary.into(), changes }
    }

    /// The commit's entry in the catalog's history.
    pub fn info(&self) -> RevisionInfo {
        RevisionInfo { revision: self.base.next(), time: self.time, summary: self.summary.clone() }
    }
}

/// One line of a catalog's history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RevisionInfo {
    /// The revision.
    pub revision: Revision,
    /// When it was made.
    pub time: Timestamp,
    /// What it did.
    pub summary: String,
}

/// A revision without its tools' definitions: enough to admit a call, and to know which tools to load.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Manifest {
    /// The revision.
    pub revision: Revision,
    /// The tools in the revision.
    pub tools: BTreeMap<ToolId, ToolStamp>,
    /// The connections, those of removed tools too.
    pub connections: BTreeMap<ToolId, Connection>,
    /// The loadouts.
    pub loadouts: BTreeMap<LoadoutName, Arc<Loadout>>,
}

impl Manifest {
    /// The tools that were put or removed since `earlier`, or whose connections differ.
    pub fn tools_changed_since(&self, earlier: &Self) -> BTreeSet<ToolId> {
        let mut changed = BTreeSet::new();
        add_differences(&self.tools, &earlier.tools, &mut changed);
        add_differences(&self.connections, &earlier.connections, &mut changed);
        changed
    }
}

/// Walks both maps in step, which costs far less than a look-up for each key.
fn add_differences<V: PartialEq>(
    one: &BTreeMap<ToolId, V>,
    other: &BTreeMap<ToolId, V>,
    to: &mut BTreeSet<ToolId>,
) {
    let mut other = other.iter().peekable();
    for entry @ (id, _) in one {
        to.extend(
            std::iter::from_fn(|| other.next_if(|(earlier, _)| *earlier < id)).map(|(id, _)| id.clone()),
        );
        if other.next_if(|(same, _)| *same == id) != Some(entry) {
            to.insert(id.clone());
        }
    }
    to.extend(other.map(|(id, _)| id.clone()));
}

/// What is known of a tool without loading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolStamp {
    /// The revision that last added or replaced the tool.
    pub since: Revision,
    /// How many actions the tool has.
    pub actions: usize,
    /// Whether its exposed names start with its id.
    pub prefixed: bool,
}

impl ToolStamp {
    /// The stamp of `tool`, put by revision `since`.
    pub fn new(tool: &Tool, since: Revision) -> Self {
        Self { since, actions: tool.actions().len(), prefixed: tool.is_prefixed() }
    }
}
