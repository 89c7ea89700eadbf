//! What the broker saves in memory and in starts, and what it adds to a call.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use crate::{
    actions::tool_id,
    field::Samples,
    load::{Load, Loaded},
    options::Options,
    protocol::{Era, Transport},
    report::{Row, Target, Unit},
    stage::{
        Contender::{Direct, Kitbag, Relay},
        Scene, Stage,
    },
    usage,
};

/// The memory that one of MCP's reference servers takes on Node.
const SERVER_BYTES: usize = 44 << 20;

pub(super) fn sharing(options: &Options) -> Result<Vec<Row>> {
    let (unshared, shared) = (memory(options, false)?, memory(options, true)?);
    let mut rows = vec![
        Row::alone("three agents with five servers each, as PSS".into(), Unit::Bytes, Ok(unshared)),
        Row::alone("the same, shared".into(), Unit::Bytes, Ok(shared))
            .target(Target::TimesUnshared(0.45, unshared)),
        Row::alone(
            "a second `kitbag call` to a shared server that takes 1 s to start, p50".into(),
            Unit::Seconds,
            second_call(options),
        )
        .target(Target::Under(0.030)),
    ];
    for &era in &options.eras {
        let [of_relay, of_broker] = added_to_an_echo(options, era)?;
        rows.push(Row::alone(
            format!("what a relay adds to an echo, p50 ({era})"),
            Unit::Seconds,
            Ok(of_relay),
        ));
        rows.push(
            Row::alone(format!("what the broker adds ({era})"), Unit::Seconds, Ok(of_broker))
                .target(Target::Under(of_relay)),
        );
    }
    Ok(rows)
}

fn memory(options: &Options, is_shared: bool) -> Result<f64> {
    let mut scene = Scene::new(Era::Legacy, Transport::Stdio).with(5, 10);
    (scene.is_shared, scene.upstream.held_bytes) = (is_shared, SERVER_BYTES);
    let stage = Stage::prepare(options, Kitbag, scene)?;
    let mut agents = (0..3).map(|_| stage.start()).collect::<Result<Vec<_>>>()?;
    for agent in &mut agents {
        (0..scene.servers)
            .try_for_each(|server| agent.client.echo(&stage.exposed(server, "echo")).map(drop))?;
    }
    let status: Value = serde_json::from_str(&stage.kitbag(&["--json", "status"])?.succeeded()?.stdout)?;
    let brokers = status["brokers"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|it| it["pid"].as_u64()?.try_into().ok());
    let bytes = usage::proportional_bytes_under(
        &agents.iter().map(|it| it.process.id()).chain(brokers).collect::<Vec<_>>(),
    );
    stage.kitbag(&["broker", "stop"])?;
    Ok(bytes? as f64)
}

fn second_call(options: &Options) -> Result<f64> {
    let mut scene = Scene::new(Era::Legacy, Transport::Stdio);
    (scene.is_shared, scene.upstream.start_delay) = (true, Duration::from_secs(1));
    let (stage, action) = (Stage::prepare(options, Kitbag, scene)?, format!("{}.echo", tool_id(0)));
    let call = |_| Ok(stage.kitbag(&["call", &action, "text=hello"])?.printed("hello")?.time);
    let times = (0..=options.rounds() * 4).map(call).collect::<Result<Vec<_>>>()?;
    Samples(times[1..].to_vec()).percentile(50)
}

/// What the relay adds to a direct echo, and what the broker adds to an echo through Kitbag. All four set-ups take turns.
fn added_to_an_echo(options: &Options, era: Era) -> Result<[f64; 2]> {
    let mut all = Vec::new();
    for (who, is_shared) in [(Direct, false), (Relay, false), (Kitbag, false), (Kitbag, true)] {
        let mut scene = Load::EchoStdio.scene(era);
        scene.is_shared = is_shared;
        all.push(Loaded::warm_in(options, who, Load::EchoStdio, scene)?);
    }
    for _ in 0..options.rounds() * 2 {
        all.iter_mut().try_for_each(|loaded| loaded.run(options.turn()))?;
    }
    let medians = all.iter().map(|loaded| loaded.samples.percentile(50)).collect::<Result<Vec<_>>>()?;
    Ok([medians[1] - medians[0], medians[3] - medians[2]])
}
