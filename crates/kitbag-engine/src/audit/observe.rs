//! Tells a toolbox's observers of each call.

use std::time::Duration;

use kitbag_core::Tool;
use kitbag_ports::{CallEnd, CallKind, CallOutcome, CallStart, Caller, Channel, Observation, TraceContext};

use super::{AuditRecord, Log};

/// What the view found for a call. It holds no name that a caller made up, so observers can use it as a label.
#[derive(Clone, Copy, Default)]
pub(crate) struct Found<'a> {
    pub(crate) tool: Option<&'a Tool>,
    pub(crate) name: Option<&'a str>,
    pub(crate) session: Option<&'a str>,
}

/// The observers of one call.
pub(super) struct Observed {
    kind: CallKind,
    channel: Channel,
    /// Empty until the call has begun.
    observations: Vec<Box<dyn Observation>>,
}

impl Observed {
    /// Gives `None` if the toolbox has no observers, so that its calls pay nothing for them.
    pub(super) fn of(log: &Log, kind: CallKind, caller: &dyn Caller) -> Option<Box<Self>> {
        let watch = || Self { kind, channel: caller.channel(), observations: Vec::new() };
        (!log.observers.is_empty()).then(|| Box::new(watch()))
    }

    /// Tells the observers that the call begins. It gives the trace context of the first that has opened a span.
    pub(super) fn begin(
        &mut self,
        log: &Log,
        record: &AuditRecord,
        found: Found<'_>,
        parent: Option<&TraceContext>,
    ) -> Option<TraceContext> {
        let mut start = CallStart::new(log.owner(), self.kind);
        (start.who, start.channel, start.parent) = (&record.who, self.channel, parent);
        (start.loadout, start.revision) = (record.loadout.as_ref(), record.revision);
        (start.tool, start.name, start.session) = (found.tool, found.name, found.session);
        self.observations = log.observers.iter().map(|observer| observer.begin(&start)).collect();
        self.observations.iter().find_map(|observation| observation.trace())
    }

    /// Tells the observers that the call has ended. A call of an unknown action was never begun, so it is begun here first.
    pub(super) fn end(
        mut self,
        log: &Log,
        record: &AuditRecord,
        duration: Duration,
        parent: Option<&TraceContext>,
    ) {
        if self.observations.is_empty() {
            self.begin(log, record, Found::default(), parent);
        }
        let mut end = CallEnd::new(record.outcome, duration);
        // Observers get a code only for Kitbag's own errors, and not for a failure that the tool reports.
        end.code = record.code.filter(|_| record.outcome != CallOutcome::Error);
        end.replayed = record.replayed;
        (end.input_bytes, end.output_bytes) = (record.input_bytes, record.output_bytes);
        self.observations.into_iter().for_each(|observation| observation.end(&end));
    }
}
