//! The counts and durations of calls, in a bounded number of series.

use std::{collections::HashMap, sync::Arc};

use kitbag_core::OwnerId;
use kitbag_ports::{CallEnd, CallKind, CallOutcome, CallStart, Observation};
use parking_lot::Mutex;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Registry, Unit},
};

/// A series outlives its tool, so an owner's tools beyond this many are counted together.
pub(super) const MAX_TOOLS: usize = 500;
// These cannot clash with a tool's id, which has no parentheses.
const UNKNOWN: &str = "(unknown)";
const OWN: &str = "(kitbag)";
const OTHER: &str = "(other)";

const SECONDS: [f64; 14] =
    [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0];

type Label = (&'static str, String);
/// The owner and the tool.
type Labels = [Label; 2];
type LabelsAnd = (Labels, [(&'static str, &'static str); 1]);

#[derive(Debug)]
pub(super) struct Calls {
    ended: Family<LabelsAnd, Counter>,
    errors: Family<LabelsAnd, Counter>,
    replays: Family<Labels, Counter>,
    output_bytes: Family<Labels, Counter>,
    in_flight: Family<Labels, Gauge>,
    duration: Family<Labels, Histogram, fn() -> Histogram>,
    series: Mutex<HashMap<OwnerId, HashMap<String, Arc<Series>>>>,
}

/// The metrics of one tool, looked up once.
#[derive(Debug)]
struct Series {
    labels: Labels,
    ended: Vec<(CallOutcome, Counter)>,
    errors: Family<LabelsAnd, Counter>,
    replays: Counter,
    output_bytes: Counter,
    in_flight: Gauge,
    duration: Histogram,
}

impl Calls {
    pub(super) fn new(registry: &mut Registry) -> Self {
        let calls = Self {
            ended: Family::default(),
            errors: Family::default(),
            replays: Family::default(),
            output_bytes: Family::default(),
            in_flight: Family::default(),
            duration: Family::new_with_constructor(|| Histogram::new(SECONDS)),
            series: Mutex::default(),
        };
        registry.register("calls", "Calls that have ended", calls.ended.clone());
        registry.register("call_errors", "Calls that ended with an error code", calls.errors.clone());
        registry.register("call_replays", "Calls answered from a run-once key", calls.replays.clone());
        registry.register("calls_in_flight", "Calls under way", calls.in_flight.clone());
        registry.register_with_unit(
            "call_output",
            "The size of results",
            Unit::Bytes,
            calls.output_bytes.clone(),
        );
        registry.register_with_unit(
            "call_duration",
            "How long calls took",
            Unit::Seconds,
            calls.duration.clone(),
        );
        calls
    }

    pub(super) fn begin(&self, call: &CallStart<'_>) -> Running {
        let toolless = if call.kind == CallKind::Own { OWN } else { UNKNOWN };
        let series = self.series_of(call.owner, call.tool.map_or(toolless, |tool| tool.id().as_str()));
        series.in_flight.inc();
        Running(series)
    }

    fn series_of(&self, owner: &OwnerId, tool: &str) -> Arc<Series> {
        let mut owners = self.series.lock();
        if let Some(series) = owners.get(owner).and_then(|tools| tools.get(tool)) {
            return series.clone();
        }
        let tools = owners.entry(owner.clone()).or_default();
        let tool = if tools.len() < MAX_TOOLS || [UNKNOWN, OWN].contains(&tool) { tool } else { OTHER };
        tools.entry(tool.to_owned()).or_insert_with(|| Arc::new(self.create(owner, tool))).clone()
    }

    /// Every outcome's counter starts at 0, since Prometheus's `rate` misses the first rise of a series that appears at 1.
    fn create(&self, owner: &OwnerId, tool: &str) -> Series {
        let labels = [("owner", owner.to_string()), ("tool", tool.to_owned())];
        let ended = |outcome: CallOutcome| {
            self.ended.get_or_create_owned(&(labels.clone(), [("outcome", outcome.as_str())]))
        };
        Series {
            ended: CallOutcome::ALL.iter().map(|&outcome| (outcome, ended(outcome))).collect(),
            errors: self.errors.clone(),
            replays: self.replays.get_or_create_owned(&labels),
            output_bytes: self.output_bytes.get_or_create_owned(&labels),
            in_flight: self.in_flight.get_or_create_owned(&labels),
            duration: self.duration.get_or_create_owned(&labels),
            labels,
        }
    }
}

pub(super) struct Running(Arc<Series>);

impl Observation for Running {
    fn end(self: Box<Self>, end: &CallEnd) {
        let series = &self.0;
        series.in_flight.dec();
        series.duration.observe(end.duration.as_secs_f64());
        series.output_bytes.inc_by(end.output_bytes as u64);
        series.replays.inc_by(end.replayed.into());
        if let Some((_, counter)) = series.ended.iter().find(|(outcome, _)| *outcome == end.outcome) {
            counter.inc();
        }
        if let Some(code) = end.code {
            series.errors.get_or_create(&(series.labels.clone(), [("code", code.as_str())])).inc();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owners_tools_past_the_limit_share_one_series_and_crowd_out_no_other() {
        let (calls, owner) = (Calls::new(&mut Registry::default()), OwnerId::local());
        let label = |owner: &OwnerId, tool: &str| calls.series_of(owner, tool).labels[1].1.clone();
        let labels: Vec<_> = (0..MAX_TOOLS + 9).map(|n| label(&owner, &format!("t{n}"))).collect();
        assert_eq!(labels[MAX_TOOLS..], [OTHER; 9]);
        assert_eq!(calls.series.lock()[&owner].len(), MAX_TOOLS + 1);
        assert_eq!([label(&owner, "t0"), label(&owner, UNKNOWN)], ["t0", UNKNOWN]);
        assert_eq!(label(&"other".parse().expect("it is an owner"), "new"), "new");
    }
}
