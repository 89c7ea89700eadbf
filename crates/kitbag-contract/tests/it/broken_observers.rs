//! Observers with one flaw each, and the cases that catch them.

use std::{
    sync::{Arc, Mutex},
    thread::{self, ThreadId},
};

use kitbag_contract::ObserverHarness;
use kitbag_ports::{CallEnd, CallObserver, CallOutcome, CallStart, Observation, TraceContext};

catches! { observer, Broken::new;
    catches_an_observer_that_drops_refusals: DropsRefusals => every_outcome_is_reported_once, breaks;
    catches_an_observer_that_reports_early: ReportsEarly => a_call_is_reported_only_when_it_has_ended, breaks;
    catches_an_observer_that_needs_its_thread: NeedsItsThread => overlapping_calls_end_in_any_order_on_any_thread, breaks;
    catches_an_observer_that_starts_a_trace: StartsTrace => its_own_span_stays_in_the_callers_trace, breaks;
    catches_an_observer_that_reuses_the_parent: ReusesParent => its_own_span_stays_in_the_callers_trace, breaks;
    catches_an_observer_that_loses_its_spans: LosesSpans => a_call_in_a_trace_has_a_span_until_it_ends, breaks;
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    DropsRefusals,
    ReportsEarly,
    NeedsItsThread,
    StartsTrace,
    ReusesParent,
    LosesSpans,
}

#[derive(Clone)]
struct Broken {
    flaw: Flaw,
    reported: Arc<Mutex<Vec<(String, CallOutcome)>>>,
}

struct Running {
    observer: Broken,
    owner: String,
    parent: Option<TraceContext>,
    thread: ThreadId,
}

impl Broken {
    fn new(flaw: Flaw) -> Self {
        Self { flaw, reported: Arc::default() }
    }
}

impl ObserverHarness for Broken {
    fn observer(&self) -> Arc<dyn CallObserver> {
        Arc::new(self.clone())
    }

    fn reported(&self) -> Vec<(String, CallOutcome)> {
        self.reported.lock().unwrap().clone()
    }
}

impl CallObserver for Broken {
    fn begin(&self, call: &CallStart<'_>) -> Box<dyn Observation> {
        let (owner, parent) = (call.owner.to_string(), call.parent.cloned());
        if self.flaw == Flaw::ReportsEarly {
            self.reported.lock().unwrap().push((owner.clone(), CallOutcome::Ok));
        }
        Box::new(Running { observer: self.clone(), owner, parent, thread: thread::current().id() })
    }
}

impl Observation for Running {
    fn trace(&self) -> Option<TraceContext> {
        let parent = self.parent.as_ref()?;
        let (trace, span) = match self.observer.flaw {
            Flaw::LosesSpans => return None,
            Flaw::StartsTrace => (parent.trace_id() + 1, parent.span_id() + 1),
            Flaw::ReusesParent => (parent.trace_id(), parent.span_id()),
            _ => (parent.trace_id(), parent.span_id() + 1),
        };
        TraceContext::new(trace, span, parent.flags(), parent.tracestate())
    }

    fn end(self: Box<Self>, end: &CallEnd) {
        match self.observer.flaw {
            Flaw::ReportsEarly => {}
            Flaw::DropsRefusals if end.outcome == CallOutcome::Refused => {}
            Flaw::NeedsItsThread if self.thread != thread::current().id() => {}
            _ => self.observer.reported.lock().unwrap().push((self.owner, end.outcome)),
        }
    }
}
