//! What one owner's costly requests do to another owner's small calls.

use std::{
    iter::successors,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use serde_json::json;

use crate::{
    actions::{self, PER_TOOL},
    client::Client,
    field::Samples,
    load::{PAUSE, join, repeat},
    options::Options,
    report::{Row, Target, Unit},
    team::{ECHO, Team},
};

const IDS: u64 = 4000;
const STRAY_BYTES: usize = 15_000_000;
const ACTIONS: usize = 20_000;

pub(super) fn neighbour(options: &Options) -> Result<Vec<Row>> {
    let (team, era) = (Team::new(options, None)?, options.eras[0]);
    let ids = json!({ "type": "array", "uniqueItems": true, "items": { "type": "integer" } });
    let schema = json!({ "type": "object", "properties": { "ids": ids } });
    let take = json!({ "name": "take", "description": "Takes ids", "inputSchema": schema, "target": { "args": ["taken"] } });
    team.give("quiet", &[Team::upstream(era)?])?;
    team.give(
        "busy",
        &[json!({ "id": "ids", "source": { "type": "cli", "command": "echo" }, "actions": [take] })],
    )?;
    team.give("large", &(0..ACTIONS / PER_TOOL).map(actions::command_tool).collect::<Vec<_>>())?;
    // Each token has a view of its own, and so a first search.
    let searchers = (0..options.rounds()).map(|number| team.token("large", &format!("searcher{number}")));
    let searchers = searchers.collect::<Result<Vec<_>>>()?;
    let (quiet, busy, server) = (team.token("quiet", "bench")?, team.token("busy", "bench")?, team.start()?);
    let (mut quiet, mut busy) = (server.connect(era, &quiet)?, server.connect(era, &busy)?);
    quiet.echo(ECHO)?;

    let ids: Vec<_> = (0..IDS).map(|number| format!("9{number:019}")).collect();
    let ids = format!(r#"{{"ids":[{}]}}"#, ids.join(","));
    let text = json!({ "text": actions::text(STRAY_BYTES) }).to_string();
    let numbers = format!(r#"{{"items":[{}1]}}"#, "1,".repeat(STRAY_BYTES / 2));
    let mut row = |title: &str, work: &mut (dyn FnMut() -> Result<()> + Send)| {
        let p99 = beside(&mut quiet, work).map_err(|error| server.process.explain(error));
        Row::alone(format!("another owner's echo beside {title}, p99"), Unit::Seconds, p99)
            .target(Target::Under(0.02))
    };
    let length = options.turn() * 2 * options.rounds() as u32;
    let mut again_and_again = |tool: &str, arguments: &str, mark: &str| {
        let began = Instant::now();
        while began.elapsed() < length {
            busy.provoke(tool, arguments, mark)?;
        }
        Ok(())
    };
    let query = json!({ "query": actions::words(7).join(" ") }).to_string();
    let mut search = || {
        let found = actions::name(7);
        searchers
            .iter()
            .try_for_each(|token| server.connect(era, token)?.provoke("toolbox_search", &query, &found))
    };
    let mut rest = || {
        thread::sleep(length);
        Ok(())
    };
    Ok(vec![
        row("nothing", &mut rest),
        row("4,000 ids under `uniqueItems`", &mut || again_and_again("ids_take", &ids, r#""text":"taken"#)),
        row("15 MB of text to an unknown action", &mut || {
            again_and_again("unknown", &text, "there is no action")
        }),
        row("15 MB of numbers to an unknown action", &mut || {
            again_and_again("unknown", &numbers, "more values")
        }),
        row("first searches in 20,000 actions", &mut search),
    ])
}

/// The 99th percentile of `quiet`'s calls for as long as `work` lasts.
fn beside(quiet: &mut Client, work: &mut (dyn FnMut() -> Result<()> + Send)) -> Result<f64> {
    let times = thread::scope(|scope| {
        let worker = scope.spawn(work);
        let echo = || {
            thread::sleep(PAUSE);
            quiet.echo(ECHO)
        };
        let times = repeat(|| !worker.is_finished(), echo);
        join(worker).and(times)
    })?;
    // A stall holds up every call that would have been sent during it, and not just the one that was.
    let with_missed = |time: Duration| successors(Some(time), |left| left.checked_sub(PAUSE));
    Samples(times.into_iter().flat_map(with_missed).collect()).percentile(99)
}
