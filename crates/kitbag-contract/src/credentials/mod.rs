//! The contract of [`CredentialStore`], and its fake.

pub mod cases;
mod fake;

pub use fake::MemoryCredentials;
use kitbag_ports::{CredentialStore, async_trait};

/// One credential store that starts empty, and can be opened many times.
#[async_trait]
pub trait CredentialHarness: Send + Sync + 'static {
    /// The adapter under test.
    type Store: CredentialStore;

    /// Opens another handle on the store, as another process would.
    async fn open(&self) -> Self::Store;
}

#[async_trait]
impl CredentialHarness for MemoryCredentials {
    type Store = Self;

    async fn open(&self) -> Self {
        self.clone()
    }
}

/// Tests a [`CredentialStore`], given a [`CredentialHarness`].
///
/// A store that needs another program can mark every test:
/// `credential_store_contract!(#[ignore = "needs keychain"] on_keychain: harness())`.
#[macro_export]
macro_rules! credential_store_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(credentials, credential_store_contract, [
            a_new_store_is_empty
            what_is_stored_reads_back_exactly
            a_held_handle_sees_the_writes_of_another
            a_deletion_leaves_the_others
            a_list_has_the_references_with_the_prefix_in_order
            owners_share_nothing
            a_swap_needs_the_stored_version
            no_version_comes_twice
            racing_swaps_lose_nothing
            a_lock_keeps_out_other_lockers
            a_lock_stops_nothing_else
            a_dropped_wait_leaves_no_lock
        ], $($arguments)*);
    };
}
