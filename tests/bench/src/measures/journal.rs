//! What the note in the audit log's journal adds to a call that can change something.

use anyhow::Result;

use crate::{
    load::{Load, Loaded},
    options::Options,
    report::{Figure, Row, Target, Unit},
    stage::Contender::Kitbag,
};

/// Two Kitbags take turns. Their upstreams differ only in whether the echo is marked as reading.
pub(super) fn journal(options: &Options) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (load, title) in [(Load::EchoHttp, "over HTTP"), (Load::EchoStdio, "over stdio")] {
        for &era in &options.eras {
            let warm = |is_read_only| {
                let mut scene = load.scene(era);
                scene.upstream.is_echo_read_only = is_read_only;
                Loaded::warm_in(options, Kitbag, load, scene)
            };
            let (mut reading, mut changing) = (warm(true)?, warm(false)?);
            for _ in 0..options.rounds() * 3 {
                reading.run(options.turn())?;
                changing.run(options.turn())?;
            }
            let (read, change) = (reading.samples.percentile(50)?, changing.samples.percentile(50)?);
            let figures = [(Kitbag, Figure::Value(change))].into();
            let row = Row::new(format!("a noted echo {title}, p50 ({era})"), Unit::Seconds, figures);
            rows.push(row.target(Target::TimesARead(1.1, read)));
        }
    }
    Ok(rows)
}
