//! How well calls with run-once keys share their commits.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;

use crate::{
    client::Client,
    load::{IN_FLIGHT, join, repeat},
    options::Options,
    report::{Row, Target, Unit},
    team::{ECHO, Team, on_each_store},
};

pub(super) fn keyed(options: &Options) -> Result<Vec<Row>> {
    Ok(on_each_store(options, |name, store| rows(name, rates(options, store))))
}

fn rows(store: &str, rates: Result<[f64; 2]>) -> Vec<Row> {
    let row = |how: &str, rate| Row::alone(format!("keyed calls on {store}, {how}"), Unit::PerSecond, rate);
    match rates {
        Ok([serial, together]) => vec![
            row("one at a time", Ok(serial)),
            row(&format!("{IN_FLIGHT} in flight"), Ok(together))
                .target(Target::AtLeastTimesSerial(10.0, serial)),
        ],
        Err(error) => vec![row("one at a time", Err(error))],
    }
}

/// Calls a second, with one in flight and with many. The two take turns on one server.
fn rates(options: &Options, store: Option<String>) -> Result<[f64; 2]> {
    let (team, era) = (Team::new(options, store)?, options.eras[0]);
    team.give("local", &[Team::upstream(era)?])?;
    let (token, server) = (team.token("local", "bench")?, team.start()?);
    let first = server.connect(era, &token)?.keyed()?;
    let mut clients = (0..IN_FLIGHT).map(|_| first.sibling()).collect::<Result<Vec<_>>>()?;
    // A commit can take several milliseconds, so these turns are longer than others.
    let mut turn =
        |callers| turn(&mut clients[..callers], options.turn() * 3).map_err(|it| server.process.explain(it));
    turn(IN_FLIGHT)?;
    let mut totals = [(0, Duration::ZERO); 2];
    for _ in 0..options.rounds() {
        for (total, callers) in totals.iter_mut().zip([1, IN_FLIGHT]) {
            let (calls, time) = turn(callers)?;
            *total = (total.0 + calls, total.1 + time);
        }
    }
    Ok(totals.map(|(calls, time)| calls as f64 / time.as_secs_f64()))
}

fn turn(clients: &mut [Client], length: Duration) -> Result<(usize, Duration)> {
    let began = Instant::now();
    let calls = thread::scope(|scope| {
        let call = |client: &mut Client| repeat(|| began.elapsed() < length, || client.echo(ECHO));
        let callers: Vec<_> = clients.iter_mut().map(|client| scope.spawn(move || call(client))).collect();
        callers.into_iter().map(|caller| Ok(join(caller)?.len())).sum::<Result<_>>()
    })?;
    Ok((calls, began.elapsed()))
}
