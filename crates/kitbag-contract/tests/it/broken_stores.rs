//! Stores with one flaw each, and the cases that catch them.

use std::sync::{Arc, OnceLock};

use kitbag_contract::{MemoryStore, StoreHarness, async_trait};
use kitbag_core::{Change, JsonText, OwnerId, Result, Revision, Tool, ToolId};
use kitbag_ports::{
    CatalogStore, Commit, Manifest, Presence, PresenceId, RecordStore, RevisionInfo, Scan, Shelf, Write,
};

catches! { store, Broken::new;
    catches_a_store_that_ignores_the_base: IgnoresBase => one_of_the_commits_on_one_base_wins, breaks;
    catches_a_store_that_hides_conflicts: HidesConflicts => racing_writers_lose_nothing, breaks;
    catches_a_store_that_caches_the_head: CachesHead => a_held_handle_sees_the_commits_of_another, breaks;
    catches_a_store_that_mixes_owners: MixesOwners => owners_share_nothing, breaks;
    catches_a_store_that_keeps_no_past: ReadsHead => every_revision_stays_as_it_was, breaks;
    catches_a_store_that_prunes_too_much: PrunesAll => pruning_leaves_later_revisions_and_other_owners_whole, breaks;
    catches_a_store_that_half_undoes: SplitsBatches => a_failed_batch_undoes_only_itself_among_others, breaks;
    catches_a_store_that_removes_last: RemovesLast => changes_apply_in_order, breaks;
    catches_a_store_that_rewrites_json: RewritesJson => what_is_committed_reads_back_exactly, breaks;
    catches_a_store_that_pages_inclusively: PagesInclusively => history_pages_from_the_newest, breaks;
    catches_a_store_that_keeps_nothing: Forgets => commits_outlive_their_handle, breaks;
    catches_a_store_that_swaps_blindly: SwapsBlindly => a_swap_needs_exactly_what_it_expects, breaks;
    catches_a_store_that_loses_a_race: SwapsBlindly => racing_swaps_and_appends_lose_nothing, breaks;
    catches_a_store_that_splits_batches: SplitsBatches => a_failed_batch_changes_nothing, breaks;
    catches_a_store_that_limits_first: LimitsFirst => a_scan_selects_by_prefix_start_direction_and_limit, breaks;
    catches_a_store_that_reuses_numbers: NumbersByCount => appended_numbers_are_never_used_again, breaks;
    catches_a_store_that_mixes_records: MixesOwners => shelves_and_owners_share_no_records, breaks;
    catches_a_store_that_shares_no_records: Forgets => a_record_reads_back_exactly_through_every_handle, breaks;
    catches_a_store_that_leaks_presences: LeaksPresence => a_presence_lasts_until_it_is_dropped, breaks;
    catches_a_store_that_repeats_messages: IgnoresCursor => messages_keep_their_order_and_page_by_cursor, breaks;
    catches_a_store_that_keeps_runs_unfinished: NeverDeletes => runs_and_events_keep_their_order_and_page_by_cursor, breaks;
    catches_a_store_that_lists_old_sessions_first: ScansForwards => sessions_page_from_the_greatest_id, breaks;
    catches_a_store_that_keeps_deleted_sessions: NeverDeletes => an_unknown_session_is_an_error, breaks;
    catches_a_store_that_mixes_sessions: MixesOwners => an_unknown_session_is_an_error, breaks;
    catches_a_store_that_forgets_message_ids: MissesNestedKeys => a_duplicate_message_id_is_refused_and_changes_nothing, breaks;
    catches_a_store_that_lets_a_stale_worker_write: SwapsBlindly => a_history_is_replaced_whole_or_not_at_all, breaks;
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    IgnoresBase,
    HidesConflicts,
    CachesHead,
    MixesOwners,
    ReadsHead,
    PrunesAll,
    RemovesLast,
    RewritesJson,
    PagesInclusively,
    Forgets,
    SwapsBlindly,
    SplitsBatches,
    LimitsFirst,
    NumbersByCount,
    LeaksPresence,
    IgnoresCursor,
    NeverDeletes,
    ScansForwards,
    MissesNestedKeys,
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

    async fn prune(&self, owner: &OwnerId, oldest: Revision) -> Result<()> {
        let oldest = if self.flaw == Flaw::PrunesAll { self.head(owner).await? } else { oldest };
        self.inner.prune(&self.owner(owner), oldest).await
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

#[async_trait]
impl RecordStore for Broken {
    async fn record(&self, owner: &OwnerId, shelf: Shelf, key: &str) -> Result<Option<JsonText>> {
        let found = self.inner.record(&self.owner(owner), shelf, key).await?;
        Ok(found.filter(|_| self.flaw != Flaw::MissesNestedKeys || !key.contains('/')))
    }

    async fn records(&self, owner: &OwnerId, shelf: Shelf, scan: &Scan) -> Result<Vec<(String, JsonText)>> {
        let mut wider = scan.clone();
        match self.flaw {
            Flaw::LimitsFirst => wider.prefix.clear(),
            Flaw::IgnoresCursor => wider.after = None,
            Flaw::ScansForwards => wider.backwards = false,
            _ => {}
        }
        let mut found = self.inner.records(&self.owner(owner), shelf, &wider).await?;
        found.retain(|(key, _)| key.starts_with(&scan.prefix));
        Ok(found)
    }

    async fn write(&self, owner: &OwnerId, writes: Vec<Write>) -> Result<()> {
        let (owner, mut batch) = (self.owner(owner), Vec::new());
        for write in writes {
            match (write, self.flaw) {
                (Write::Swap { shelf, key, value, .. }, Flaw::SwapsBlindly) => {
                    batch.push(Write::Set { shelf, key, value })
                }
                (Write::Append { shelf, value, .. }, Flaw::NumbersByCount) => {
                    let held = self.inner.records(&owner, shelf, &Scan::default()).await?.len();
                    let key = format!("{:020}", held + batch.len() + 1);
                    batch.push(Write::Set { shelf, key, value: Some(value) });
                }
                (Write::Set { value: None, .. } | Write::Swap { value: None, .. }, Flaw::NeverDeletes) => {}
                (write, Flaw::SplitsBatches) => self.inner.write(&owner, vec![write]).await?,
                (write, _) => batch.push(write),
            }
        }
        self.inner.write(&owner, batch).await
    }

    async fn announce(&self) -> Result<Presence> {
        let presence = self.inner.announce().await?;
        if self.flaw == Flaw::LeaksPresence {
            return Ok(Presence::new(presence.id(), std::mem::ManuallyDrop::new(presence)));
        }
        Ok(presence)
    }

    async fn is_present(&self, id: PresenceId) -> Result<bool> {
        self.inner.is_present(id).await
    }
}
