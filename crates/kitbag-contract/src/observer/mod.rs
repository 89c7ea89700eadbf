//! The contract of [`CallObserver`], and its fake.

pub mod cases;
mod fake;

use std::sync::Arc;

pub use fake::{MemoryObserver, Observed};
use kitbag_ports::{CallObserver, CallOutcome};

/// An observer, and a way to read what it has reported.
pub trait ObserverHarness: Send + Sync + 'static {
    /// The observer. The suite asks for it once in each case.
    fn observer(&self) -> Arc<dyn CallObserver>;

    /// The owner and the outcome of each call that the observer has reported, in any order. The suite asks once, after
    /// the calls that it checks.
    fn reported(&self) -> Vec<(String, CallOutcome)>;
}

/// Tests a [`CallObserver`], given an [`ObserverHarness`].
#[macro_export]
macro_rules! call_observer_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(observer, call_observer_contract, [
            every_outcome_is_reported_once
            a_call_is_reported_only_when_it_has_ended
            overlapping_calls_end_in_any_order_on_any_thread
            its_own_span_stays_in_the_callers_trace
        ], $($arguments)*);
    };
}

/// Tests a [`CallObserver`] that makes spans, given an [`ObserverHarness`].
#[macro_export]
macro_rules! span_observer_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(observer, span_observer_contract, [
            a_call_in_a_trace_has_a_span_until_it_ends
        ], $($arguments)*);
    };
}
