//! A logger that keeps its records in memory.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use kitbag_ports::{Field, FieldValue, Level, Logger, Timestamp};

use super::{LogRecord, LoggerHarness};
use crate::run::lock;

/// A logger for tests. Clones and children share their records. By default every level is enabled.
#[derive(Clone, Debug)]
pub struct MemoryLogger {
    least: Level,
    bindings: BTreeMap<&'static str, FieldValue<'static>>,
    records: Arc<Mutex<Vec<LogRecord>>>,
}

impl Default for MemoryLogger {
    fn default() -> Self {
        Self { least: Level::Trace, bindings: BTreeMap::new(), records: Arc::default() }
    }
}

impl MemoryLogger {
    /// Disables the levels below `least`.
    #[must_use]
    pub fn with_level(self, least: Level) -> Self {
        Self { least, ..self }
    }

    /// What has been written, oldest first.
    pub fn records(&self) -> Vec<LogRecord> {
        lock(&self.records).clone()
    }

    fn merged(&self, fields: &[Field<'_>]) -> BTreeMap<&'static str, FieldValue<'static>> {
        let mut merged = self.bindings.clone();
        merged.extend(fields.iter().map(|(key, value)| (*key, value.to_static())));
        merged
    }
}

impl Logger for MemoryLogger {
    fn enabled(&self, level: Level) -> bool {
        level >= self.least
    }

    fn log(&self, level: Level, message: &'static str, fields: &[Field<'_>]) {
        if self.enabled(level) {
            let fields = self.merged(fields).into_iter().map(|(key, value)| (key.into(), value)).collect();
            let time = Timestamp::now().to_string();
            lock(&self.records).push(LogRecord { level, time, message: message.into(), fields });
        }
    }

    fn child(&self, bindings: &[Field<'_>]) -> Arc<dyn Logger> {
        Arc::new(Self { least: self.least, bindings: self.merged(bindings), records: self.records.clone() })
    }
}

/// Runs the logger suite on a [`MemoryLogger`].
#[derive(Debug, Default)]
pub struct MemoryLoggerHarness(MemoryLogger);

impl LoggerHarness for MemoryLoggerHarness {
    fn logger(&self, least: Level) -> Arc<dyn Logger> {
        Arc::new(self.0.clone().with_level(least))
    }

    fn records(&self) -> Vec<LogRecord> {
        self.0.records()
    }
}
