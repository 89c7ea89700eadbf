//! `--hold`: one load on one Kitbag process, for a profiler to attach to.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::{
    load::{Load, Loaded},
    options::Options,
    report::Unit,
    stage::Contender,
};

/// Prints the process's id alone on stdout once it is warm, and each second's figures on stderr.
pub(crate) fn run(options: &Options, load: Load) -> Result<()> {
    let mut loaded = Loaded::warm(options, Contender::Kitbag, load, options.eras[0])?;
    println!("{}", loaded.running.process.id());
    let began = Instant::now();
    while began.elapsed() < options.hold_time {
        loaded.run(Duration::from_secs(1))?;
        let show = |figure: Result<f64>| figure.map_or("?".into(), |seconds| Unit::Seconds.show(seconds));
        eprintln!(
            "{} requests, p50 {}, p99 {}, CPU {} each",
            loaded.samples.0.len(),
            show(loaded.samples.percentile(50)),
            show(loaded.samples.percentile(99)),
            show(loaded.processor_per_request())
        );
        loaded.reset();
    }
    Ok(())
}
