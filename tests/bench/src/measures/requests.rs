//! Requests to a contender that is running and warm.

use anyhow::Result;

use crate::{
    field::Field,
    load::{Load, Loaded},
    options::Options,
    report::{Row, Target, Unit},
    stage::Contender::{Direct, McpProxy, Relay},
};

/// What is read off a contender after its turns.
#[derive(Clone, Copy)]
enum Reading {
    Percentile(usize),
    Processor,
    Rate,
    PeakMemory,
}

use Reading::{PeakMemory, Percentile, Processor, Rate};

const NO_WORSE: Option<Target> = Some(Target::Times(1.0, McpProxy));
const THREE_FIFTHS: Option<Target> = Some(Target::Times(0.6, McpProxy));

pub(super) fn echo_http(options: &Options) -> Result<Vec<Row>> {
    Ok(rows(
        options,
        Load::EchoHttp,
        "echo over HTTP",
        &[(Percentile(50), THREE_FIFTHS), (Processor, THREE_FIFTHS), (Percentile(99), NO_WORSE)],
    ))
}

pub(super) fn crowd(options: &Options) -> Result<Vec<Row>> {
    let readings =
        [(Processor, THREE_FIFTHS), (Percentile(50), THREE_FIFTHS), (Percentile(99), NO_WORSE), (Rate, None)];
    Ok(rows(options, Load::Crowd, "echo, 32 in flight", &readings))
}

pub(super) fn echo_stdio(options: &Options) -> Result<Vec<Row>> {
    let readings = [(Percentile(50), Some(Target::Times(1.5, Relay))), (Percentile(99), None)];
    Ok(rows(options, Load::EchoStdio, "echo over stdio", &readings))
}

pub(super) fn list(options: &Options) -> Result<Vec<Row>> {
    Ok(rows(options, Load::List, "listing 1,000", &[(Percentile(50), Some(Target::Times(0.25, McpProxy)))]))
}

pub(super) fn large(options: &Options) -> Result<Vec<Row>> {
    Ok(rows(options, Load::Large, "5 MB result", &[(Percentile(50), NO_WORSE), (PeakMemory, NO_WORSE)]))
}

pub(super) fn mixed(options: &Options) -> Result<Vec<Row>> {
    Ok(rows(
        options,
        Load::Mixed,
        "echo beside 5 MB results",
        &[(Percentile(50), None), (Percentile(99), NO_WORSE)],
    ))
}

fn rows(options: &Options, load: Load, title: &str, readings: &[(Reading, Option<Target>)]) -> Vec<Row> {
    let mut rows = Vec::new();
    for &era in &options.eras {
        let contenders = options.contenders(load.scene(era).front);
        let mut field = Field::new(contenders, |who| Loaded::warm(options, who, load, era));
        field.rounds(options.rounds(), |loaded| loaded.run(options.turn()));
        for &(reading, target) in readings {
            let (name, unit) = match reading {
                Percentile(percent) => (format!("p{percent}"), Unit::Seconds),
                Processor => ("CPU per call".into(), Unit::Seconds),
                Rate => ("calls".into(), Unit::PerSecond),
                PeakMemory => ("peak memory".into(), Unit::Bytes),
            };
            let mut figures = field.figures(|loaded| match reading {
                Percentile(percent) => loaded.samples.percentile(percent),
                Processor => loaded.processor_per_request(),
                Rate => Ok(loaded.samples.0.len() as f64 / loaded.busy.as_secs_f64()),
                PeakMemory => Ok(loaded.running.usage()?.peak_bytes as f64),
            });
            // With no gateway, these would be the upstream's.
            if matches!(reading, Processor | PeakMemory) {
                figures.remove(&Direct);
            }
            let row = Row::new(format!("{title}, {name} ({era})"), unit, figures);
            rows.push(target.into_iter().fold(row, Row::target));
        }
    }
    rows
}
