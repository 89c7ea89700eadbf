//! Counts and latencies of the audit log's records, as a whole and over time.

use std::collections::BTreeMap;

use kitbag_core::Result;
use kitbag_ports::{CallOutcome, Timestamp};
use serde::Serialize;

use super::{AuditQuery, Manager};
use crate::AuditRecord;

const MOST_INTERVALS: i64 = 40;
const FEWEST_INTERVALS: i64 = 20;
/// The lengths that an interval may have, in seconds. Longer intervals are whole days.
const STEPS: [i64; 14] = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 10_800, 21_600, 43_200];
const DAY: i64 = 86_400;

/// What some calls come to.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallTotals {
    /// How many had each outcome. A record that stands for several refusals counts as that many.
    pub outcomes: BTreeMap<&'static str, u64>,
    /// The median time of those that ran, or 0 if none did.
    pub median_ms: f64,
    /// Their 95th percentile.
    pub p95_ms: f64,
}

/// The totals of every record that fits a query.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AuditTotals {
    /// Of all of them.
    pub all: CallTotals,
    /// When the first interval begins.
    #[cfg_attr(feature = "schemars", schemars(with = "kitbag_core::TimeSchema"))]
    pub start: Timestamp,
    /// The length of each interval.
    pub step_seconds: i64,
    /// Of each interval, up to that of the newest record. Without records there are none.
    pub intervals: Vec<CallTotals>,
}

/// The parts of a record that the totals need.
struct Sample {
    second: i64,
    outcome: CallOutcome,
    count: u64,
    /// How long it took, if it ran.
    duration_ms: Option<f64>,
}

impl Sample {
    fn of(AuditRecord { time, outcome, count, replayed, duration_ms, .. }: AuditRecord) -> Self {
        let duration_ms = (outcome != CallOutcome::Refused && !replayed).then_some(duration_ms);
        Self { second: time.as_second(), outcome, count: count.unwrap_or(1), duration_ms }
    }
}

impl CallTotals {
    fn of(samples: &[Sample]) -> Self {
        let count = |outcome| samples.iter().filter(|it| it.outcome == outcome).map(|it| it.count).sum();
        let mut durations: Vec<_> = samples.iter().filter_map(|it| it.duration_ms).collect();
        durations.sort_by(f64::total_cmp);
        let percentile = |percent: usize| {
            let rank = (durations.len() * percent).div_ceil(100);
            rank.checked_sub(1).map_or(0.0, |at| durations[at])
        };
        let outcomes = CallOutcome::ALL.iter().map(|&outcome| (outcome.as_str(), count(outcome))).collect();
        Self { outcomes, median_ms: percentile(50), p95_ms: percentile(95) }
    }
}

impl Manager {
    /// Reads the whole log, and adds up the records that match `query`.
    pub async fn audit_totals(&self, query: &AuditQuery) -> Result<AuditTotals> {
        let mut samples = self.audit_as(query, None, usize::MAX, Sample::of).await?;
        samples.sort_by_key(|it| it.second);
        let [first, last] = [samples.first(), samples.last()].map(|it| it.map_or(0, |it| it.second));
        let least = (last - first) / MOST_INTERVALS + 1;
        let step = STEPS.into_iter().find(|&step| step >= least).unwrap_or((least / DAY + 1) * DAY);
        let end = last.div_euclid(step) + 1;
        let start = if samples.is_empty() { end } else { first.div_euclid(step).min(end - FEWEST_INTERVALS) };
        let from = |interval: i64| samples.partition_point(|it| it.second < interval * step);
        Ok(AuditTotals {
            all: CallTotals::of(&samples),
            start: Timestamp::from_second(start * step).unwrap_or_default(),
            step_seconds: step,
            intervals: (start..end).map(|at| CallTotals::of(&samples[from(at)..from(at + 1)])).collect(),
        })
    }
}
