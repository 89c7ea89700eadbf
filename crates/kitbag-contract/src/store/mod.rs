//! The contract of [`StateStore`], and its fake. Each of the port's subtraits has a module of cases.

mod catalog;
mod fake;
mod fake_records;
mod journals;
mod records;
mod samples;
mod sessions;
mod wake_ups;

pub use fake::MemoryStore;
use kitbag_ports::{StateStore, async_trait};

/// The cases of the store suites. Each panics if the store breaks the contract.
pub mod cases {
    pub use super::{catalog::*, journals::*, records::*, sessions::*, wake_ups::*};
}

/// One store that starts empty, and can be opened many times.
#[async_trait]
pub trait StoreHarness: Send + Sync + 'static {
    /// The adapter under test.
    type Store: StateStore;

    /// Opens another handle on the store, as another process would.
    async fn open(&self) -> Self::Store;
}

/// The harness of a store whose clones are its handles.
#[derive(Debug, Default)]
pub struct SharedStore<S>(pub S);

#[async_trait]
impl<S: StateStore + Clone> StoreHarness for SharedStore<S> {
    type Store = S;

    async fn open(&self) -> S {
        self.0.clone()
    }
}

/// Tests a [`StateStore`], given a [`StoreHarness`].
#[macro_export]
macro_rules! state_store_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(store, state_store_contract, [
            a_new_store_has_the_empty_revision
            what_is_committed_reads_back_exactly
            a_commit_off_the_head_conflicts_and_changes_nothing
            a_revision_past_the_head_is_unknown
            changes_apply_in_order
            removing_what_is_absent_is_no_error
            a_connection_outlives_its_tool
            a_stamp_names_the_revision_that_last_put_the_tool
            every_revision_stays_as_it_was
            a_manifest_that_follows_another_is_the_one_that_is_read_whole
            pruning_leaves_later_revisions_and_other_owners_whole
            history_pages_from_the_newest
            owners_share_nothing
            a_held_handle_sees_the_commits_of_another
            commits_outlive_their_handle
            one_of_the_commits_on_one_base_wins
            racing_writers_lose_nothing
            a_new_store_has_no_records
            a_record_reads_back_exactly_through_every_handle
            a_scan_selects_by_prefix_start_direction_and_limit
            a_swap_needs_exactly_what_it_expects
            a_failed_batch_changes_nothing
            a_failed_batch_undoes_only_itself_among_others
            appended_numbers_are_never_used_again
            shelves_and_owners_share_no_records
            racing_swaps_and_appends_lose_nothing
            a_presence_lasts_until_it_is_dropped
            a_journal_reads_back_in_order_through_every_handle
            journals_are_listed_and_deleted_one_by_one_for_their_owner
            messages_keep_their_order_and_page_by_cursor
            runs_and_events_keep_their_order_and_page_by_cursor
            sessions_page_from_the_greatest_id
            an_unknown_session_is_an_error
            a_duplicate_message_id_is_refused_and_changes_nothing
            a_history_is_replaced_whole_or_not_at_all
        ], $($arguments)*);
    };
}

/// Tests the `WakeUps` of a [`StateStore`], given a [`StoreHarness`].
#[macro_export]
macro_rules! wake_up_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(store, wake_up_contract, [
            the_earliest_wake_up_of_each_owner_is_found_through_every_handle
            a_wake_up_is_written_with_its_batch_or_not_at_all
            a_waiting_worker_hears_of_each_new_wake_up
        ], $($arguments)*);
    };
}
