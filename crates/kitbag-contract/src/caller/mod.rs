//! The contract of [`Caller`], and its fake.

pub mod cases;
mod fake;

use std::sync::Arc;

pub use fake::RecordingCaller;
use kitbag_core::JsonText;
use kitbag_ports::{Caller, Progress, Question, ToolLog, async_trait};

/// Something that reached the far end of a [`Caller`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Heard {
    /// A report of progress.
    Progress(Progress),
    /// A line of a tool's log.
    Log(ToolLog),
    /// A question.
    Question(Question),
}

/// A caller in the middle of a call.
#[async_trait]
pub trait CallerHarness: Send + Sync + 'static {
    /// The caller under test. The suite asks for it once.
    async fn caller(&self) -> Arc<dyn Caller>;

    /// Disconnects the far end, if there is one.
    async fn hang_up(&self);
}

/// A caller with a far end that wants progress and logs of `info` and above, and answers elicitation.
#[async_trait]
pub trait AttendedHarness: CallerHarness {
    /// Waits for the next question at the far end, and leaves it unanswered.
    async fn question(&self) -> Question;

    /// Answers the question that [`Self::question`] gave last.
    async fn answer(&self, answer: JsonText);

    /// Ends the call, and gives the progress and the logs that reached the far end before its result.
    async fn finish(&self) -> Vec<Heard>;
}

/// Tests what every [`Caller`] has to do, given a [`CallerHarness`].
#[macro_export]
macro_rules! caller_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(caller, caller_contract, [
            the_client_never_changes
            a_question_beyond_its_abilities_is_refused
            reports_do_not_wait_for_a_listener
            reports_after_a_hang_up_are_harmless
        ], $($arguments)*);
    };
}

/// Tests a [`Caller`] that passes on progress, logs and questions, given an [`AttendedHarness`].
#[macro_export]
macro_rules! attended_caller_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(caller, attended_caller_contract, [
            progress_and_logs_arrive_in_order_before_the_result
            a_question_and_its_answer_pass_unchanged
            a_hang_up_fails_the_open_question
            a_question_after_a_hang_up_is_an_error
        ], $($arguments)*);
    };
}
