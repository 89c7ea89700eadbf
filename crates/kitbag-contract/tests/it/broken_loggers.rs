//! Loggers with one flaw each, and the cases that catch them.

use std::sync::{Arc, Mutex};

use kitbag_contract::{LogRecord, LoggerHarness, MemoryLogger};
use kitbag_ports::{Field, FieldValue, Level, Logger};

catches! { logger, Harness::new;
    catches_a_logger_that_ignores_the_level: IgnoresLevel => levels_below_the_least_are_disabled, breaks;
    catches_a_logger_that_forgets_ancestors: ForgetsAncestors => a_child_merges_and_shadows_bindings, breaks;
    catches_a_logger_whose_bindings_win: BindingsWin => fields_shadow_bindings_for_one_record, breaks;
    catches_a_logger_that_shares_bindings: SharesBindings => a_child_leaves_its_parent_and_siblings_alone, breaks;
    catches_a_logger_that_writes_only_text: Stringifies => fields_keep_their_types, breaks;
    catches_a_logger_that_omits_the_offset: OmitsOffset => a_record_has_its_time_in_rfc_3339, breaks;
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    IgnoresLevel,
    ForgetsAncestors,
    BindingsWin,
    SharesBindings,
    Stringifies,
    OmitsOffset,
}

struct Harness(Flaw, MemoryLogger);

impl Harness {
    fn new(flaw: Flaw) -> Self {
        Self(flaw, MemoryLogger::default())
    }
}

impl LoggerHarness for Harness {
    fn logger(&self, least: Level) -> Arc<dyn Logger> {
        Arc::new(Broken { flaw: self.0, least, sink: self.1.clone(), bindings: Arc::default() })
    }

    fn records(&self) -> Vec<LogRecord> {
        let mut records = self.1.records();
        if self.0 == Flaw::OmitsOffset {
            records.iter_mut().for_each(|record| record.time = record.time.replace('Z', ""));
        }
        records
    }
}

#[derive(Clone)]
struct Broken {
    flaw: Flaw,
    least: Level,
    sink: MemoryLogger,
    bindings: Arc<Mutex<Vec<Field<'static>>>>,
}

impl Logger for Broken {
    fn enabled(&self, level: Level) -> bool {
        level >= self.least
    }

    fn log(&self, level: Level, message: &'static str, fields: &[Field<'_>]) {
        let mut all = [&self.bindings.lock().unwrap()[..], fields].concat();
        if self.flaw == Flaw::BindingsWin {
            all.reverse();
        }
        for (_, value) in &mut all {
            if let (Flaw::Stringifies, FieldValue::Integer(number)) = (self.flaw, &value) {
                *value = number.to_string().into();
            }
        }
        if self.enabled(level) || self.flaw == Flaw::IgnoresLevel {
            self.sink.log(level, message, &all);
        }
    }

    fn child(&self, bindings: &[Field<'_>]) -> Arc<dyn Logger> {
        let inherited = match self.flaw {
            Flaw::ForgetsAncestors => Arc::default(),
            Flaw::SharesBindings => self.bindings.clone(),
            _ => Arc::new(Mutex::new(self.bindings.lock().unwrap().clone())),
        };
        inherited.lock().unwrap().extend(bindings.iter().map(|(key, value)| (*key, value.to_static())));
        Arc::new(Self { bindings: inherited, ..self.clone() })
    }
}
