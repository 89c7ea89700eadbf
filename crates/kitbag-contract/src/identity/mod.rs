//! The contract of [`IdentityProvider`], and its fake.

pub mod cases;
mod fake;

use std::sync::Arc;

pub use fake::FakeIdentityProvider;
use kitbag_ports::IdentityProvider;

/// Where the suite's browsers are sent back to.
pub const REDIRECT_URI: &str = "http://127.0.0.1/callback";

/// A provider whose people the suite controls. Each has the verified address `NAME@example.test`.
pub trait IdentityHarness: Send + Sync + 'static {
    /// Opens a handle on the provider, as another process would. The provider has to allow rechecks.
    fn open(&self) -> Arc<dyn IdentityProvider>;

    /// Signs in on `page` as the person `name`, or refuses if that is `None`. Returns the URL that the browser is sent back to.
    fn visit(&self, page: &str, name: Option<&str>) -> String;

    /// Puts a person in exactly these groups.
    fn set_groups(&self, name: &str, groups: &[&str]);

    /// Ends a person's account.
    fn disable(&self, name: &str);
}

/// Tests an [`IdentityProvider`], given an [`IdentityHarness`].
#[macro_export]
macro_rules! identity_provider_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(identity, identity_provider_contract, [
            a_sign_in_finishes_once_in_any_process_and_says_who_it_is
            a_refusal_and_the_end_of_another_sign_in_give_no_identity
            a_recheck_sees_new_groups_and_the_end_of_an_account
        ], $($arguments)*);
    };
}
