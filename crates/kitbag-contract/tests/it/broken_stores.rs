//! Stores with one flaw each, and the cases that catch them.

use std::sync::{Arc, OnceLock};

use kitbag_contract::{MemoryStore, StoreHarness, async_trait};
use kitbag_core::{Change, OwnerId, Result, Revision, Tool, ToolId};
use kitbag_ports::{CatalogStore, Commit, Manifest, RevisionInfo};

catches! { store, Broken::new;
    catches_a_store_that_ignores_the_base: IgnoresBase => one_of_the_commits_on_one_base_wins, breaks;
    catches_a_store_that_hides_conflicts: HidesConflicts => racing_writers_lose_nothing, breaks;
    catches_a_store_that_caches_the_head: CachesHead => a_held_handle_sees_the_commits_of_another, breaks;
    catches_a_store_that_mixes_owners: MixesOwners => owners_share_nothing, breaks;
    catches_a_store_that_keeps_no_past: ReadsHead => every_revision_stays_as_it_was, breaks;
    catches_a_store_that_removes_last: RemovesLast => changes_apply_in_order, breaks;
    catches_a_store_that_rewrites_json: RewritesJson => what_is_committed_reads_back_exactly, breaks;
    catches_a_store_that_pages_inclusively: PagesInclusively => history_pages_from_the_newest, breaks;
    catches_a_store_that_keeps_nothing: Forgets => commits_outlive_their_handle, breaks;
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    IgnoresBase,
    HidesConflicts,
    CachesHead,
    MixesOwners,
    ReadsHead,
    RemovesLast,
    RewritesJson,
    PagesInclusively,
    Forgets,
}

struct Broken {
    flaw: Flaw,
    inner: MemoryStore,
    first_head: OnceLock<Revision>,
}

impl Broken {
    fn new(flaw: Flaw) -> Self {
        Self { flaw, inner: MemoryStore::default(), first_head: OnceLock::new() }
    }

    fn owner(&self, owner: &OwnerId) -> OwnerId {
        if self.flaw == Flaw::MixesOwners { OwnerId::local() } else { owner.clone() }
    }
}

#[async_trait]
impl StoreHarness for Broken {
    type Store = Self;

    async fn open(&self) -> Self {
        let new = Self::new(self.flaw);
        if self.flaw == Flaw::Forgets { new } else { Self { inner: self.inner.clone(), ..new } }
    }
}

#[async_trait]
impl CatalogStore for Broken {
    async fn head(&self, owner: &OwnerId) -> Result<Revision> {
        let head = self.inner.head(&self.owner(owner)).await?;
        Ok(if self.flaw == Flaw::CachesHead { *self.first_head.get_or_init(|| head) } else { head })
    }

    async fn commit(&self, owner: &OwnerId, mut commit: Commit) -> Result<Revision> {
        if self.flaw == Flaw::RemovesLast {
            commit.changes.sort_by_key(|change| matches!(change, Change::RemoveTool(_)));
        }
        loop {
            match (self.inner.commit(&self.owner(owner), commit.clone()).await, self.flaw) {
                (Err(_), Flaw::IgnoresBase) => commit.base = self.head(owner).await?,
                (Err(_), Flaw::HidesConflicts) => return Ok(commit.base.next()),
                (outcome, _) => return outcome,
            }
        }
    }

    async fn manifest(&self, owner: &OwnerId, at: Revision) -> Result<Manifest> {
        self.inner.manifest(&self.owner(owner), at).await
    }

    async fn tool(&self, owner: &OwnerId, id: &ToolId, at: Revision) -> Result<Option<Arc<Tool>>> {
        let at = if self.flaw == Flaw::ReadsHead { self.head(owner).await? } else { at };
        let tool = self.inner.tool(&self.owner(owner), id, at).await?;
        if self.flaw == Flaw::RewritesJson {
            return Ok(
                serde_json::from_str(&serde_json::to_string(&tool).unwrap().replace("1.10", "1.1")).unwrap()
            );
        }
        Ok(tool)
    }

    async fn history(
        &self,
        owner: &OwnerId,
        before: Option<Revision>,
        limit: usize,
    ) -> Result<Vec<RevisionInfo>> {
        let before = if self.flaw == Flaw::PagesInclusively { before.map(Revision::next) } else { before };
        self.inner.history(&self.owner(owner), before, limit).await
    }
}
