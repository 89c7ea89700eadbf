//! Figures, how Kitbag's compare with their targets, and the table that shows them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt, fs,
};

use anyhow::Result;
use serde::Serialize;

use crate::{options::Options, stage::Contender, usage::value_of};

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub(crate) enum Figure {
    Value(f64),
    Failed { error: String },
}

impl Figure {
    pub(crate) fn failed(error: &anyhow::Error) -> Self {
        Self::Failed { error: format!("{error:#}").replace('\n', " ") }
    }

    pub(crate) fn value(&self) -> Option<f64> {
        match self {
            Self::Value(value) => Some(*value),
            Self::Failed { .. } => None,
        }
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Unit {
    Seconds,
    Bytes,
    PerSecond,
}

impl Unit {
    pub(crate) fn show(self, value: f64) -> String {
        let (value, unit) = match self {
            Self::Seconds if value.abs() < 1e-3 => (value * 1e6, " µs"),
            Self::Seconds if value.abs() < 1.0 => (value * 1e3, " ms"),
            Self::Seconds => (value, " s"),
            Self::Bytes => (value / f64::from(1 << 20), " MiB"),
            Self::PerSecond => (value, "/s"),
        };
        let decimals = usize::from(value.abs() < 100.0) + usize::from(value.abs() < 10.0);
        format!("{value:.decimals$}{unit}")
    }
}

/// The bound on Kitbag's figure. Each is an upper bound, except for `AtLeastTimesSerial`.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// So many times a contender's figure.
    Times(f64, Contender),
    /// So much more than a contender's figure.
    Over(f64, Contender),
    Under(f64),
    /// So many times Kitbag's own figure for a call that only reads.
    TimesARead(f64, f64),
    /// So much more than Kitbag's own figure for the same call without a script.
    OverTheCall(f64, f64),
    /// A third of Kitbag's own figure for the same calls in a row.
    ThirdOfSerial(f64),
    /// So many times Kitbag's own figure with no run asleep.
    TimesWithNone(f64, f64),
    /// So many times Kitbag's own figure with a server for each client.
    TimesUnshared(f64, f64),
    /// At least so many times Kitbag's own rate with one call at a time.
    AtLeastTimesSerial(f64, f64),
    /// So many times Kitbag's own figure, if it has one, with a smaller catalog.
    Growth {
        times: f64,
        from: Option<f64>,
        actions: &'static str,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Verdict {
    Met,
    Missed,
    /// The figure to compare with is missing.
    NotJudged,
    Failed,
}

#[derive(Serialize)]
pub(crate) struct Row {
    measure: &'static str,
    label: String,
    unit: Unit,
    figures: BTreeMap<Contender, Figure>,
    ratio: Option<f64>,
    target: Option<String>,
    verdict: Option<Verdict>,
}

impl Row {
    pub(crate) fn new(label: String, unit: Unit, figures: BTreeMap<Contender, Figure>) -> Self {
        let failed = figures.get(&Contender::Kitbag).and_then(Figure::value).is_none();
        let verdict = failed.then_some(Verdict::Failed);
        Self { measure: "", label, unit, figures, ratio: None, target: None, verdict }
    }

    /// A row in which Kitbag is alone.
    pub(crate) fn alone(label: String, unit: Unit, figure: Result<f64>) -> Self {
        let figure = figure.map_or_else(|error| Figure::failed(&error), Figure::Value);
        Self::new(label, unit, [(Contender::Kitbag, figure)].into())
    }

    pub(crate) fn value(&self, who: Contender) -> Option<f64> {
        self.figures.get(&who)?.value()
    }

    pub(crate) fn target(mut self, target: Target) -> Self {
        let is_least = matches!(target, Target::AtLeastTimesSerial(..));
        let (base, bound, text) = match target {
            Target::Times(times, who) => (
                self.value(who),
                self.value(who).map(|base| base * times),
                format!("≤ {times} × {}", who.name()),
            ),
            Target::Over(more, who) => {
                let text = format!("≤ {} + {}", who.name(), self.unit.show(more));
                (self.value(who), self.value(who).map(|base| base + more), text)
            }
            Target::Under(most) => (Some(most), Some(most), format!("≤ {}", self.unit.show(most))),
            Target::TimesARead(times, read) => {
                (Some(read), Some(read * times), format!("≤ {times} × a read"))
            }
            Target::OverTheCall(more, call) => {
                (Some(call), Some(call + more), format!("≤ the call + {}", self.unit.show(more)))
            }
            Target::ThirdOfSerial(serial) => {
                (Some(serial), Some(serial / 3.0), "≤ ⅓ of those in a row".to_owned())
            }
            Target::TimesWithNone(times, none) => {
                (Some(none), Some(none * times), format!("≤ {times} × that with none"))
            }
            Target::TimesUnshared(times, own) => {
                (Some(own), Some(own * times), format!("≤ {times} × unshared"))
            }
            Target::AtLeastTimesSerial(times, serial) => {
                (Some(serial), Some(serial * times), format!("≥ {times} × one at a time"))
            }
            Target::Growth { times, from, actions } => {
                (from, from.map(|base| base * times), format!("≤ {times} × that at {actions}"))
            }
        };
        let ours = self.value(Contender::Kitbag);
        self.ratio = ours.zip(base).map(|(ours, base)| ours / base);
        self.target = Some(text);
        self.verdict = Some(match (ours, bound) {
            (None, _) => Verdict::Failed,
            (_, None) => Verdict::NotJudged,
            (Some(ours), Some(least)) if is_least && ours >= least => Verdict::Met,
            (Some(ours), Some(most)) if !is_least && ours <= most => Verdict::Met,
            _ => Verdict::Missed,
        });
        self
    }
}

#[derive(Serialize)]
pub(crate) struct Report {
    machine: String,
    quick: bool,
    rows: Vec<Row>,
}

impl Report {
    pub(crate) fn new(options: &Options) -> Self {
        Self { machine: machine(), quick: options.quick, rows: Vec::new() }
    }

    pub(crate) fn add(&mut self, measure: &'static str, rows: Result<Vec<Row>>) {
        let rows = rows.unwrap_or_else(|error| vec![Row::alone(measure.into(), Unit::Seconds, Err(error))]);
        self.rows.extend(rows.into_iter().map(|row| Row { measure, ..row }));
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.rows.iter().any(|row| row.verdict == Some(Verdict::Failed))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let present = |who: &Contender| self.rows.iter().any(|row| row.figures.contains_key(who));
        let columns: Vec<_> = Contender::ALL.into_iter().filter(present).collect();
        let names = columns.iter().map(|who| who.name());
        let head = ["measure"].into_iter().chain(names).chain(["ratio", "target", "verdict"]);
        let (mut lines, mut causes) = (vec![head.map(String::from).collect::<Vec<_>>()], BTreeSet::new());
        for row in &self.rows {
            let mut line = vec![row.label.clone()];
            line.extend(columns.iter().map(|who| match row.figures.get(who) {
                Some(Figure::Value(value)) => row.unit.show(*value),
                Some(Figure::Failed { error }) => {
                    causes.insert(format!("- {} failed in {}: {error}", who.name(), row.measure));
                    "failed".into()
                }
                None => String::new(),
            }));
            line.push(
                row.ratio
                    .map(|ratio| format!("{ratio:.*}", if ratio < 0.1 { 3 } else { 2 }))
                    .unwrap_or_default(),
            );
            line.push(row.target.clone().unwrap_or_default());
            line.push(String::from(match row.verdict {
                Some(Verdict::Met) => "met",
                Some(Verdict::Missed) => "**missed**",
                Some(Verdict::NotJudged) => "not judged",
                Some(Verdict::Failed) => "**failed**",
                None => "",
            }));
            lines.push(line);
        }
        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..lines[0].len()).map(width).collect();
        lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
        for line in &lines {
            line.iter().zip(&widths).try_for_each(|(cell, &width)| write!(f, "| {cell:width$} "))?;
            writeln!(f, "|")?;
        }
        writeln!(f, "\n{}.{}", self.machine, if self.quick { " A quick run." } else { "" })?;
        if !causes.is_empty() {
            writeln!(f)?;
        }
        causes.iter().try_for_each(|cause| writeln!(f, "{cause}"))
    }
}

fn machine() -> String {
    let read = |name: &str| fs::read_to_string(format!("/proc/{name}")).unwrap_or_default();
    let memory =
        value_of(&read("meminfo"), "MemTotal").and_then(|kib| kib.strip_suffix(" kB")?.parse::<u64>().ok());
    let system =
        format!("{} {} {}", std::env::consts::ARCH, std::env::consts::OS, read("sys/kernel/osrelease"));
    let parts = [
        value_of(&read("cpuinfo"), "model name").map(String::from),
        std::thread::available_parallelism().ok().map(|cores| format!("{cores} cores")),
        memory.map(|kib| format!("{} GiB", (kib + (1 << 19)) >> 20)),
        Some(system.trim().to_owned()),
        read("loadavg").split_once(' ').map(|(load, _)| format!("load average {load} at the start")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(kitbag: Figure, target: Target) -> Option<Verdict> {
        let figures = [(Contender::Kitbag, kitbag), (Contender::Relay, Figure::Value(2.0))];
        Row::new(String::new(), Unit::Seconds, figures.into()).target(target).verdict
    }

    #[test]
    fn a_target_is_met_up_to_its_bound() {
        let growth = Target::Growth { times: 3.0, from: Some(1.0), actions: "1" };
        for target in [
            Target::Times(1.5, Contender::Relay),
            Target::Over(1.0, Contender::Relay),
            Target::Under(3.0),
            growth,
        ] {
            assert_eq!(verdict(Figure::Value(3.0), target), Some(Verdict::Met));
            assert_eq!(verdict(Figure::Value(3.1), target), Some(Verdict::Missed));
        }
    }

    #[test]
    fn a_missing_figure_meets_no_target() {
        assert_eq!(
            verdict(Figure::Value(0.1), Target::Times(1.0, Contender::McpProxy)),
            Some(Verdict::NotJudged)
        );
        assert_eq!(
            verdict(Figure::Failed { error: String::new() }, Target::Under(1.0)),
            Some(Verdict::Failed)
        );
    }
}
