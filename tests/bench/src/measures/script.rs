//! What a script adds to one call, and what it saves on many.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use crate::{
    client::Client,
    options::Options,
    report::{Row, Target, Unit},
    team::{ECHO, Team},
};

const WRITES: usize = 100;
const ONE_READ: &str = "return (await tools.reader.echo({ text: 'echo' })) + 'ed'";

pub(super) fn script(options: &Options) -> Result<Vec<Row>> {
    let (team, era) = (Team::new(options, None)?, options.eras[0]);
    team.give("local", &[Team::upstream(era)?, Team::upstream_as("reader", era, true)?])?;
    team.run(&["loadout", "set", "all", "*", "--scripts"])?;
    let (token, server) = (team.run(&["token", "create", "bench", "--loadout", "all"])?, team.start()?);
    let (mut plain, mut keyed) = (server.connect(era, &token)?, server.connect(era, &token)?.keyed()?);
    let writes = format!(
        "const write = (_, n) => tools.up.echo({{ text: `${{n}}` }});
         return (await Promise.all(Array.from({{ length: {WRITES} }}, write))).length + ' written'"
    );

    // The four measurements take turns on one server. The first sample of each is dropped, since it includes the
    // upstream's start.
    let mut times = [const { Vec::new() }; 4];
    for _ in 0..=options.rounds() * 3 {
        let mut round = || {
            for _ in 0..10 {
                times[0].push(plain.echo("reader_echo")?);
                times[1].push(run(&mut plain, ONE_READ, "echoed")?);
            }
            times[2].push((0..WRITES).map(|_| keyed.echo(ECHO)).sum::<Result<_>>()?);
            times[3].push(run(&mut plain, &writes, &format!("{WRITES} written"))?);
            Ok(())
        };
        round().map_err(|error| server.process.explain(error))?;
    }
    let [call, script, in_a_row, together] = times.map(|mut times| {
        times[1..].sort();
        times[times.len().div_ceil(2)].as_secs_f64()
    });
    let row = |label: &str, seconds| Row::alone(label.to_owned(), Unit::Seconds, Ok(seconds));
    Ok(vec![
        row("one read, p50", call),
        row("a script with that read, p50", script).target(Target::OverTheCall(0.01, call)),
        row("100 keyed calls in a row", in_a_row),
        row("a script with 100 writes, 8 at a time", together).target(Target::ThirdOfSerial(in_a_row)),
    ])
}

fn run(client: &mut Client, code: &str, value: &str) -> Result<Duration> {
    let (arguments, began) = (json!({ "code": code }).to_string(), Instant::now());
    client.provoke("toolbox_run", &arguments, &format!(r#""value":"{value}""#))?;
    Ok(began.elapsed())
}
