//! The contract of [`ToolDriver`], and its fake.

pub mod cases;
mod fake;
mod fake_harness;
mod fake_tool;
mod rig;

use std::sync::Arc;

pub use fake::{Behaviour, FakeDriver};
pub use fake_harness::FakeDriverHarness;
use kitbag_core::{Source, ToolDefinition};
use kitbag_ports::{ToolDriver, async_trait};
use serde_json::Value;

/// Something that the suite has the harness's tool do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe<'a> {
    /// Succeed, with a result whose text holds this text, as it is or as a JSON string.
    Echo(&'a str),
    /// Report a failure of its own: `isError`, a bad exit status or an HTTP 500.
    Fail,
    /// Take the call and never answer.
    Hang,
    /// Take the call, and then end the process or the connection without a good answer.
    Die,
}

/// A driver, and a real tool for it to run.
#[async_trait]
pub trait DriverHarness: Send + Sync + 'static {
    /// The driver under test.
    fn driver(&self) -> Arc<dyn ToolDriver>;

    /// A tool that can do every [`Probe`]. If its actions are discovered, the suite captures them.
    fn tool(&self) -> ToolDefinition;

    /// The same tool, with a program or an address that does not exist.
    fn unreachable_tool(&self) -> ToolDefinition;

    /// Whether the driver is meant to handle `source`, which is of another kind than [`Self::tool`].
    fn also_handles(&self, _source: &Source) -> bool {
        false
    }

    /// The name and the input of the action that performs `probe`. The suite asks once for each call.
    fn probe(&self, probe: Probe<'_>) -> (&'static str, Value);

    /// How many [`Probe::Hang`] and [`Probe::Die`] calls have reached the tool, by its own account.
    async fn arrivals(&self) -> usize;

    /// How many [`Probe::Hang`] calls the tool is at work on: they have arrived, it was not told to cancel
    /// them, and their process or connection is alive.
    async fn hanging(&self) -> usize;
}

/// A harness whose tool reports progress.
pub trait ProgressHarness: DriverHarness {
    /// The name and the input of an action that reports `steps` rising steps, and succeeds.
    fn progress(&self, steps: u32) -> (&'static str, Value);
}

/// Tests what every [`ToolDriver`] has to do, given a [`DriverHarness`].
#[macro_export]
macro_rules! tool_driver_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(driver, tool_driver_contract, [
            handles_its_own_tools
            discovery_is_stable_and_has_distinct_names
            text_reaches_the_tool_and_returns_unchanged
            each_call_gets_its_own_answer
            a_failure_of_the_tool_is_a_result
            a_hanging_call_blocks_no_other
            dropping_a_call_cancels_it
            a_call_that_died_is_neither_repeated_nor_called_unsent
            an_unreachable_tool_is_provably_not_run
            stopping_fails_calls_in_flight
            calls_after_a_stop_are_not_sent
            stopping_twice_is_harmless_and_silent
            two_starts_are_independent
            dropping_a_tool_ends_its_work
        ], $($arguments)*);
    };
}

/// Tests a [`ToolDriver`] whose tool is one lasting server, which [`Probe::Die`] ends. It takes a
/// [`DriverHarness`].
#[macro_export]
macro_rules! server_driver_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(driver, server_driver_contract, [
            an_unreachable_server_fails_the_start
            a_death_is_reported_once
            a_death_leaves_every_call_in_flight_uncertain
        ], $($arguments)*);
    };
}

/// Tests a [`ToolDriver`] that passes progress on, given a [`ProgressHarness`].
#[macro_export]
macro_rules! progress_driver_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(driver, progress_driver_contract, [
            progress_arrives_in_order_before_the_result
            progress_reaches_only_its_own_caller
        ], $($arguments)*);
    };
}
