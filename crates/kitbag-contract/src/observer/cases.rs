//! The cases of the observer suite. Each panics if the observer breaks the contract.

use std::{thread, time::Duration};

use kitbag_core::OwnerId;
use kitbag_ports::{CallEnd, CallKind, CallObserver, CallOutcome, CallStart, Observation, TraceContext};

use super::ObserverHarness;

fn begin(observer: &dyn CallObserver, owner: &str, parent: Option<&TraceContext>) -> Box<dyn Observation> {
    let owner: OwnerId = owner.parse().expect("the suite's owners are valid");
    let mut start = CallStart::new(&owner, CallKind::Action);
    start.parent = parent;
    observer.begin(&start)
}

fn end(observation: Box<dyn Observation>, outcome: CallOutcome) {
    observation.end(&CallEnd::new(outcome, Duration::from_millis(3)));
}

#[track_caller]
fn assert_reported(harness: &impl ObserverHarness, expected: &[(&str, CallOutcome)]) {
    let mut reported: Vec<_> =
        harness.reported().into_iter().map(|(owner, it)| (owner, it.as_str())).collect();
    let mut expected: Vec<_> = expected.iter().map(|&(owner, it)| (owner.to_owned(), it.as_str())).collect();
    reported.sort();
    expected.sort();
    assert_eq!(reported, expected);
}

/// No outcome is left out, or taken for another.
pub async fn every_outcome_is_reported_once(harness: impl ObserverHarness) {
    let observer = harness.observer();
    let calls: Vec<_> = CallOutcome::ALL.iter().map(|&outcome| (outcome.as_str(), outcome)).collect();
    for &(owner, outcome) in &calls {
        end(begin(&*observer, owner, None), outcome);
    }
    assert_reported(&harness, &calls);
}

/// A call that is under way has no outcome.
pub async fn a_call_is_reported_only_when_it_has_ended(harness: impl ObserverHarness) {
    let observer = harness.observer();
    let running = begin(&*observer, "slow", None);
    end(begin(&*observer, "quick", None), CallOutcome::Ok);
    assert_reported(&harness, &[("quick", CallOutcome::Ok)]);
    end(running, CallOutcome::Cancelled);
}

/// An observation does not depend on its thread, on a runtime, or on the order of other calls.
pub async fn overlapping_calls_end_in_any_order_on_any_thread(harness: impl ObserverHarness) {
    let observer = harness.observer();
    let calls = [("a", CallOutcome::Ok), ("b", CallOutcome::Failed)].repeat(8);
    let running: Vec<_> = calls.iter().map(|&(owner, it)| (begin(&*observer, owner, None), it)).collect();
    thread::scope(|scope| {
        for (observation, outcome) in running.into_iter().rev() {
            scope.spawn(move || end(observation, outcome));
        }
    });
    assert_reported(&harness, &calls);
}

/// An observer with spans gives a child of the caller's span, and one without gives nothing.
pub async fn its_own_span_stays_in_the_callers_trace(harness: impl ObserverHarness) {
    let parent = TraceContext::new(7, 9, 1, Some("shop=1")).expect("the ids are not 0");
    let observation = begin(&*harness.observer(), "a", Some(&parent));
    if let Some(own) = observation.trace() {
        assert_eq!((own.trace_id(), own.tracestate()), (7, Some("shop=1")));
        assert_ne!(own.span_id(), parent.span_id());
        assert_eq!(observation.trace(), Some(own), "the context changed during the call");
    }
    end(observation, CallOutcome::Ok);
    assert_reported(&harness, &[("a", CallOutcome::Ok)]);
}

/// Without a span for the call, the tool's own spans would become children of the caller's span.
pub async fn a_call_in_a_trace_has_a_span_until_it_ends(harness: impl ObserverHarness) {
    let parent = TraceContext::new(7, 9, 1, None).expect("the ids are not 0");
    let observation = begin(&*harness.observer(), "a", Some(&parent));
    let (first, second) = (observation.trace(), observation.trace());
    end(observation, CallOutcome::Ok);
    assert!(first.is_some() && first == second, "the call's spans were {first:?}, and then {second:?}");
}
