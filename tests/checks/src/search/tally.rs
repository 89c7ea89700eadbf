//! What one kind of search has answered to the queries of one set.

use std::time::{Duration, Instant};

use anyhow::Result;
use kitbag_core::{Limits, SearchResults, Visible};

use super::Query;

#[derive(Default)]
pub(super) struct Tally {
    /// For each query, the place of its first relevant result.
    places: Vec<Option<usize>>,
    /// How many of those results name every argument of their action.
    complete: usize,
    times: Vec<Duration>,
    /// For each query, the size of the answer that `toolbox_search` would give.
    bytes: Vec<usize>,
}

impl Tally {
    pub(super) const HEADING: &str = "hit@1  hit@5  complete  median bytes  most bytes  median ms  p95 ms";

    pub(super) fn add(&mut self, query: &Query, started: Instant, results: &[&Visible]) -> Result<()> {
        self.times.push(started.elapsed());
        let answer = SearchResults::new(results.iter().copied()).marking_reads().to_brief_json();
        self.bytes.push(answer.as_str().len());
        let place = results.iter().position(|hit| query.is_answered_by(hit.action.id()));
        self.places.push(place);
        if let Some(place) = place {
            let answer = answer.to_value(&Limits::default())?;
            let shown = &answer["results"][place]["inputSchema"]["properties"];
            let parameters = results[place].action.parameters();
            self.complete += usize::from(parameters.iter().all(|it| shown.get(&it.listed_name).is_some()));
        }
        Ok(())
    }

    /// The percentage of queries with a relevant result among the first `depth`.
    pub(super) fn hits(&self, depth: usize) -> f64 {
        let hits = self.places.iter().flatten().filter(|place| **place < depth).count();
        100.0 * hits as f64 / self.places.len() as f64
    }

    /// The figures under [`Self::HEADING`].
    pub(super) fn row(&self) -> String {
        let complete = 100.0 * self.complete as f64 / self.places.iter().flatten().count().max(1) as f64;
        let [median, slow] = [50, 95].map(|it| percentile(&self.times, it).as_secs_f64() * 1000.0);
        let [usual, most] = [50, 100].map(|it| percentile(&self.bytes, it));
        let (first, any) = (self.hits(1), self.hits(SearchResults::DEFAULT_LIMIT));
        format!("{first:5.1} {any:6.1} {complete:9.1} {usual:13} {most:11} {median:10.2} {slow:7.2}")
    }
}

fn percentile<T: Copy + Ord>(values: &[T], percent: usize) -> T {
    let mut sorted = values.to_vec();
    sorted.sort_unstable();
    sorted[(sorted.len() * percent / 100).min(sorted.len() - 1)]
}
