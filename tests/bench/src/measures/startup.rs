//! What a contender costs before any work: its start, and its memory at rest.

use std::{collections::BTreeMap, thread, time::Duration};

use anyhow::Result;

use crate::{
    field::{Field, Samples},
    options::Options,
    protocol::{Era, Transport},
    report::{Figure, Row, Target, Unit},
    stage::{
        Contender::{self, Kitbag, McpProxy},
        Scene, Stage,
    },
    upstream::ECHO,
};

const REST: Duration = Duration::from_millis(500);

pub(super) fn start(options: &Options) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for &era in &options.eras {
        let gateways = options.contenders(Transport::Http).filter(|who| !who.is_floor());
        let http = first_listing(options, gateways, era, Transport::Http);
        let mut stdio = first_listing(options, [Kitbag], era, Transport::Stdio);
        // mcp-proxy has no stdio, and an agent that uses it waits for its HTTP.
        stdio.extend(http.get(&McpProxy).map(|figure| (McpProxy, figure.clone())));
        for (front, figures) in [(Transport::Http, http), (Transport::Stdio, stdio)] {
            let label = format!("spawn to first listing over {front} ({era})");
            rows.push(Row::new(label, Unit::Seconds, figures).target(Target::Times(0.03, McpProxy)));
        }
    }
    Ok(rows)
}

fn first_listing(
    options: &Options,
    contenders: impl IntoIterator<Item = Contender>,
    era: Era,
    front: Transport,
) -> BTreeMap<Contender, Figure> {
    let mut scene = Scene::new(era, front).with(10, 100);
    scene.upstream.start_delay = Duration::from_secs(1);
    let mut field =
        Field::new(contenders, |who| Ok((Stage::prepare(options, who, scene)?, Samples::default())));
    field.rounds(options.slow_rounds(), |(stage, samples)| {
        let (names, mut running) = (stage.all_exposed(), stage.start()?);
        let (_, listed) = running.client.list(&names).map_err(|error| running.process.explain(error))?;
        samples.0.push(listed - running.spawned);
        Ok(())
    });
    field.figures(|(_, samples)| samples.percentile(50))
}

pub(super) fn idle(options: &Options) -> Result<Vec<Row>> {
    let row = |&era| {
        let contenders = options.contenders(Transport::Http).filter(|&who| who != Contender::Direct);
        let field = Field::new(contenders, |who| {
            let stage = Stage::prepare(options, who, Scene::new(era, Transport::Http))?;
            let mut running = stage.start()?;
            running.client.list(&stage.all_exposed())?;
            running.client.echo(&stage.exposed(0, ECHO))?;
            Ok((running, stage))
        });
        thread::sleep(REST);
        let figures = field.figures(|(running, _)| Ok(running.usage()?.resident_bytes as f64));
        let proportional = field.figures(|(running, _)| Ok(running.usage()?.proportional_bytes as f64));
        let private = field.figures(|(running, _)| Ok(running.usage()?.private_bytes as f64));
        [
            Row::new(format!("idle memory, PSS ({era})"), Unit::Bytes, proportional)
                .target(Target::Times(1.0, McpProxy)),
            Row::new(format!("idle memory, resident ({era})"), Unit::Bytes, figures),
            Row::new(format!("idle memory, private ({era})"), Unit::Bytes, private),
        ]
    };
    Ok(options.eras.iter().flat_map(row).collect())
}
