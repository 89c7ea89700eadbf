//! Each owner's catalog is a journal of commits, and a revision is read by replaying it.

use std::{collections::HashMap, sync::Arc};

use kitbag_core::{Change, Error, ErrorCode, OwnerId, Result, Revision, Tool, ToolId};
use kitbag_ports::{CatalogStore, Commit, Manifest, RevisionInfo, ToolStamp, async_trait};

use crate::State;

pub(crate) type Journals = HashMap<OwnerId, Vec<Commit>>;

fn journal<'a>(journals: &'a Journals, owner: &OwnerId) -> &'a [Commit] {
    journals.get(owner).map(Vec::as_slice).unwrap_or_default()
}

/// The changes that lead to `at`, each with the revision that it is a part of.
fn replay(journal: &[Commit], at: Revision) -> Result<impl Iterator<Item = (Revision, &Change)>> {
    let commits = usize::try_from(at.0).ok().and_then(|count| journal.get(..count)).ok_or_else(|| {
        Error::new(ErrorCode::UnknownRevision, format!("revision {at} is past the end of the journal"))
            .with_hint("ask for an earlier one")
    })?;
    Ok(commits.iter().flat_map(|commit| commit.changes.iter().map(|change| (commit.base.next(), change))))
}

#[async_trait]
impl CatalogStore for State {
    async fn head(&self, owner: &OwnerId) -> Result<Revision> {
        Ok(Revision(journal(&*self.journals.lock().await, owner).len() as u64))
    }

    async fn commit(&self, owner: &OwnerId, commit: Commit) -> Result<Revision> {
        let mut journals = self.journals.lock().await;
        let base = commit.base;
        if base.0 != journal(&journals, owner).len() as u64 {
            return Err(Error::new(ErrorCode::Conflict, format!("revision {base} is not the newest"))
                .with_hint("plan the change again"));
        }
        journals.entry(owner.clone()).or_default().push(commit);
        Ok(base.next())
    }

    async fn manifest(&self, owner: &OwnerId, at: Revision) -> Result<Manifest> {
        let journals = self.journals.lock().await;
        let mut manifest = Manifest::default();
        manifest.revision = at;
        for (revision, change) in replay(journal(&journals, owner), at)? {
            match change.clone() {
                Change::PutTool(tool) => {
                    manifest.tools.insert(tool.id().clone(), ToolStamp::new(&tool, revision));
                }
                Change::RemoveTool(id) => _ = manifest.tools.remove(&id),
                Change::PutConnection(id, connection) => _ = manifest.connections.insert(id, connection),
                Change::PutLoadout(name, loadout) => _ = manifest.loadouts.insert(name, loadout),
                Change::RemoveLoadout(name) => _ = manifest.loadouts.remove(&name),
            }
        }
        Ok(manifest)
    }

    async fn tool(&self, owner: &OwnerId, id: &ToolId, at: Revision) -> Result<Option<Arc<Tool>>> {
        let journals = self.journals.lock().await;
        Ok(replay(journal(&journals, owner), at)?.fold(None, |found, (_, change)| match change {
            Change::PutTool(tool) if tool.id() == id => Some(tool.clone()),
            Change::RemoveTool(removed) if removed == id => None,
            _ => found,
        }))
    }

    async fn history(
        &self,
        owner: &OwnerId,
        before: Option<Revision>,
        limit: usize,
    ) -> Result<Vec<RevisionInfo>> {
        let journals = self.journals.lock().await;
        let newest_first = journal(&journals, owner).iter().rev().map(Commit::info);
        Ok(newest_first.filter(|info| before.is_none_or(|it| info.revision < it)).take(limit).collect())
    }
}
