//! The contract of [`Logger`], and its fake.

pub mod cases;
mod fake;

use std::sync::Arc;

pub use fake::{MemoryLogger, MemoryLoggerHarness};
use kitbag_ports::{FieldValue, Level, Logger};

/// One record, as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogRecord {
    /// Its level.
    pub level: Level,
    /// Its time, as the logger spelt it.
    pub time: String,
    /// Its message.
    pub message: String,
    /// Its fields and bindings, in any order.
    pub fields: Vec<(String, FieldValue<'static>)>,
}

impl LogRecord {
    /// A record with these parts.
    pub fn new(
        level: Level,
        time: String,
        message: String,
        fields: Vec<(String, FieldValue<'static>)>,
    ) -> Self {
        Self { level, time, message, fields }
    }

    /// The value of a field.
    pub fn field(&self, key: &str) -> Option<&FieldValue<'static>> {
        self.fields.iter().find(|(own, _)| own == key).map(|(_, value)| value)
    }
}

/// A logger, and a way to read what it wrote.
pub trait LoggerHarness: Send + Sync + 'static {
    /// A logger that writes records of `least` and above. The suite asks for one in each case.
    fn logger(&self, least: Level) -> Arc<dyn Logger>;

    /// What that logger and its children have written, oldest first. A key that was written twice is
    /// listed twice.
    fn records(&self) -> Vec<LogRecord>;
}

/// Tests a [`Logger`], given a [`LoggerHarness`].
#[macro_export]
macro_rules! logger_contract {
    ($($arguments:tt)*) => {
        $crate::__suite!(logger, logger_contract, [
            every_level_is_written_in_order
            levels_below_the_least_are_disabled
            a_record_has_its_time_in_rfc_3339
            fields_keep_their_types
            awkward_text_stays_one_value
            fields_do_not_replace_the_level_time_or_message
            a_child_merges_and_shadows_bindings
            fields_shadow_bindings_for_one_record
            a_child_leaves_its_parent_and_siblings_alone
            a_child_keeps_the_level_and_outlives_its_parent
            records_from_many_threads_stay_whole
        ], $($arguments)*);
    };
}
