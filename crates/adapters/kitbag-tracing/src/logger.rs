//! The `Logger` port, implemented on a `tracing` dispatcher.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex},
};

use kitbag_core::Result;
use kitbag_ports::{Field, FieldValue, Level, Logger};
use tracing::{Dispatch, Event, Value, level_filters::LevelFilter};

use crate::{Format, callsite, filter, subscriber::Lines};

/// A [`Logger`] whose records are `tracing` events with the target `kitbag`.
///
/// Each binding and field is a field of the event. One that is called `message` is sent as `field.message`.
#[derive(Clone, Debug)]
pub struct TracingLogger {
    dispatch: Dispatch,
    bindings: Vec<Field<'static>>,
}

impl TracingLogger {
    /// Logs to `dispatch`, on whichever thread it is used.
    pub fn new(dispatch: Dispatch) -> Self {
        Self { dispatch, bindings: Vec::new() }
    }

    /// Logs to the dispatcher that is this thread's default now.
    pub fn current() -> Self {
        Self::new(tracing::dispatcher::get_default(Dispatch::clone))
    }

    /// Writes text to stderr. See [`Self::to_writer`] for the filter.
    pub fn stderr(filter: &str) -> Result<Self> {
        Self::to_writer(filter, Format::Text, io::stderr())
    }

    /// Writes each record that passes `filter` as one line.
    ///
    /// A filter is a list of levels, targets and `target=level` pairs, such as `warn,kitbag=debug`. An
    /// empty one means `warn`. Filters on spans and fields are refused.
    pub fn to_writer(filter: &str, format: Format, writer: impl Write + Send + 'static) -> Result<Self> {
        Ok(Self::new(Dispatch::new(Lines {
            filter: filter::parse(filter)?,
            format,
            writer: Mutex::new(writer),
        })))
    }

    /// The logger's dispatcher. A program that makes it the default gets its libraries' events in the same log.
    pub fn dispatch(&self) -> &Dispatch {
        &self.dispatch
    }

    /// The bindings and then `fields`. A repeated key keeps its first position and takes its last value.
    fn merged<'a>(&'a self, fields: &'a [Field<'a>]) -> Vec<&'a Field<'a>> {
        let mut merged: Vec<&Field<'_>> = self.bindings.iter().collect();
        for field in fields {
            match merged.iter_mut().find(|earlier| earlier.0 == field.0) {
                Some(earlier) => *earlier = field,
                None => merged.push(field),
            }
        }
        merged
    }
}

/// Most subscribers write a 128-bit number as text, so it is sent as the narrowest type that holds it.
fn value<'a>(value: &'a FieldValue<'_>) -> Box<dyn Value + 'a> {
    match *value {
        FieldValue::Text(ref text) => Box::new(&**text),
        FieldValue::Bool(flag) => Box::new(flag),
        FieldValue::Integer(number) => match (i64::try_from(number), u64::try_from(number)) {
            (Ok(signed), _) => Box::new(signed),
            (_, Ok(unsigned)) => Box::new(unsigned),
            _ => Box::new(number),
        },
    }
}

impl Logger for TracingLogger {
    fn enabled(&self, level: Level) -> bool {
        // The first test is one atomic load, and rules out what no dispatcher of this process wants.
        callsite::tracing_level(level) <= LevelFilter::current()
            && self.dispatch.enabled(callsite::bare(level))
    }

    fn log(&self, level: Level, message: &'static str, fields: &[Field<'_>]) {
        if !self.enabled(level) {
            return;
        }
        let fields = self.merged(fields);
        let metadata = callsite::with_keys(level, fields.iter().map(|field| field.0).collect());
        if !self.dispatch.enabled(metadata) {
            return;
        }
        let message = tracing::field::display(message);
        let boxed: Vec<_> = fields.iter().map(|field| value(&field.1)).collect();
        let mut values: Vec<Option<&dyn Value>> = vec![Some(&message)];
        values.extend(boxed.iter().map(|value| Some(&**value)));
        self.dispatch.event(&Event::new(metadata, &metadata.fields().value_set_all(&values)));
    }

    fn child(&self, bindings: &[Field<'_>]) -> Arc<dyn Logger> {
        let bindings =
            self.merged(bindings).into_iter().map(|(key, value)| (*key, value.to_static())).collect();
        Arc::new(Self { dispatch: self.dispatch.clone(), bindings })
    }
}
