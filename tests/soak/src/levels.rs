//! Checks that the steady processes' resources, and the store's size, level off.

use std::{collections::BTreeMap, fmt, fs, time::Duration};

use crate::{
    gateway::{Fate, Gateway},
    processes,
    stage::Stage,
};

/// A shorter run is mostly warming up, so its figures are shown and not judged.
const JUDGED_FROM: Duration = Duration::from_secs(300);
const PARTS: usize = 5;
/// Keys last a day and revisions for good, so the store may grow by this much for each.
const KIB_PER_LASTING_RECORD: u64 = 2;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Measure {
    Memory,
    Descriptors,
    Threads,
    Children,
    Store,
}

impl Measure {
    fn name(self) -> &'static str {
        match self {
            Self::Memory => "heap and stacks, KiB",
            Self::Descriptors => "file descriptors",
            Self::Threads => "threads",
            Self::Children => "child processes",
            Self::Store => "size, KiB",
        }
    }

    /// The rise that chance explains.
    fn noise(self) -> u64 {
        match self {
            Self::Memory => 4096,
            Self::Descriptors | Self::Threads | Self::Children => 6,
            Self::Store => 1024,
        }
    }
}

#[derive(Default)]
pub(crate) struct Levels {
    series: BTreeMap<(Measure, String), Vec<u64>>,
    lasting_records: Vec<u64>,
}

impl Levels {
    pub(crate) fn sample(&mut self, stage: &Stage, gateways: &[Gateway]) {
        let mut note = |measure, of: String, value| self.series.entry((measure, of)).or_default().push(value);
        for gateway in gateways.iter().filter(|gateway| gateway.fate == Fate::Steady) {
            let id = gateway.life().id;
            let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
            let field = |name: &str| {
                let value =
                    status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
                value.and_then(|value| value.parse().ok()).unwrap_or(0)
            };
            let descriptors = fs::read_dir(format!("/proc/{id}/fd")).map_or(0, Iterator::count);
            for (measure, value) in [
                (Measure::Memory, field("RssAnon:")),
                (Measure::Descriptors, descriptors as u64),
                (Measure::Threads, field("Threads:")),
                (Measure::Children, processes::descendants(id).len() as u64),
            ] {
                note(measure, gateway.transport.to_string(), value);
            }
        }
        note(Measure::Store, "store".to_owned(), stage.store_bytes() / 1024);
        self.lasting_records.push(stage.ledger.lasting_records());
    }

    /// Names each figure whose last fifth stands well above its second and third.
    pub(crate) fn judge(&self, length: Duration) -> Vec<String> {
        if length < JUDGED_FROM {
            return Vec::new();
        }
        let records = medians(&self.lasting_records);
        let owed = (records[PARTS - 1] - records[1]) * KIB_PER_LASTING_RECORD;
        let risen = self.series.iter().filter_map(|((measure, of), series)| {
            let [_, second, third, _, last] = medians(series);
            let before = second.max(third);
            let room = before / 10 + measure.noise() + if *measure == Measure::Store { owed } else { 0 };
            (last > before + room).then(|| format!("{of}: {} rose from {before} to {last}", measure.name()))
        });
        risen.collect()
    }
}

fn medians(series: &[u64]) -> [u64; PARTS] {
    std::array::from_fn(|part| {
        let mut values = series[series.len() * part / PARTS..series.len() * (part + 1) / PARTS].to_vec();
        values.sort_unstable();
        values.get(values.len() / 2).copied().unwrap_or(0)
    })
}

impl fmt::Display for Levels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "the median of each fifth of the run")?;
        for ((measure, of), series) in &self.series {
            write!(f, "  {:<22}{of:<14}", measure.name())?;
            medians(series).iter().try_for_each(|median| write!(f, "{median:>8}"))?;
            writeln!(f)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_rise_is_a_breach_and_warming_up_or_a_spike_is_not() {
        let breaches = |level: fn(u64) -> u64| {
            let series =
                BTreeMap::from([((Measure::Descriptors, "HTTP".into()), (0..600).map(level).collect())]);
            Levels { series, lasting_records: vec![0; 600] }.judge(JUDGED_FROM).len()
        };
        assert_eq!(breaches(|second| 30 + second / 10), 1);
        assert_eq!(breaches(|second| second.min(100)), 0);
        assert_eq!(breaches(|second| if second > 590 { 500 } else { 30 }), 0);
    }
}
