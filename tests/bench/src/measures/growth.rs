//! How Kitbag's costs grow with its catalog: one MCP server, and command-line tools for the rest.

use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::json;

use crate::{
    actions::{self, PER_TOOL},
    field::Samples,
    load::repeat,
    options::Options,
    protocol::Transport,
    report::{Row, Target, Unit},
    stage::{Contender::Kitbag, Running, Scene, Stage},
    timed::Run,
    upstream::ECHO,
};

const SIZES: [(usize, &str); 3] = [(1000, "1,000"), (10_000, "10,000"), (100_000, "100,000")];

/// How a cost may grow with the catalog. Each bound leaves room for noise.
#[derive(Clone, Copy)]
enum Growth {
    /// At most 12 times that of a tenth of the actions.
    Linear,
    /// At most 1.5 times that of the smallest catalog.
    Flat,
}

type Reading = fn(&Trial) -> Result<f64>;

const READINGS: [(&str, Unit, Growth, Reading); 9] = [
    ("import", Unit::Seconds, Growth::Linear, |trial| Ok(trial.import.time.as_secs_f64())),
    ("import's peak memory", Unit::Bytes, Growth::Linear, |trial| Ok(trial.import.peak_bytes as f64)),
    ("spawn to first listing", Unit::Seconds, Growth::Linear, |trial| trial.start.percentile(50)),
    ("listing", Unit::Seconds, Growth::Linear, |trial| trial.list.percentile(50)),
    ("memory", Unit::Bytes, Growth::Linear, |trial| {
        Ok(trial.resident_bytes.context("it is read only on Linux")? as f64)
    }),
    ("echo over stdio", Unit::Seconds, Growth::Flat, |trial| trial.echo.percentile(50)),
    ("`kitbag call`", Unit::Seconds, Growth::Flat, |trial| trial.call.percentile(50)),
    ("one-tool edit", Unit::Seconds, Growth::Flat, |trial| trial.edit.percentile(50)),
    ("first echo after an edit", Unit::Seconds, Growth::Flat, |trial| trial.after_edit.percentile(50)),
];

pub(super) fn growth(options: &Options) -> Result<Vec<Row>> {
    let sizes = &SIZES[..if options.quick { 2 } else { 3 }];
    let mut all: Vec<_> = sizes.iter().map(|&(actions, _)| Trial::import(options, actions)).collect();
    for round in 0..options.slow_rounds() {
        for trial in &mut all {
            if let Ok(Err(error)) = trial.as_mut().map(|trial| trial.turn(options, round)) {
                *trial = Err(error);
            }
        }
    }

    let mut rows = Vec::new();
    for (name, unit, growth, read) in READINGS {
        let mut smaller = Vec::new();
        for (trial, &(_, actions)) in all.iter().zip(sizes) {
            let figure = trial.as_ref().map_err(|error| anyhow::anyhow!("{error:#}")).and_then(read);
            let row = Row::alone(format!("{name} at {actions}"), unit, figure);
            let (times, base) = match growth {
                Growth::Linear => (12.0, smaller.last()),
                Growth::Flat => (1.5, smaller.first()),
            };
            let target = base.map(|&(from, actions)| Target::Growth { times, from, actions });
            smaller.push((row.value(Kitbag), actions));
            rows.push(target.into_iter().fold(row, Row::target));
        }
    }
    Ok(rows)
}

/// A catalog of one size, and what has been measured on it.
struct Trial<'a> {
    stage: Stage<'a>,
    names: Vec<String>,
    import: Run,
    resident_bytes: Option<u64>,
    start: Samples,
    list: Samples,
    echo: Samples,
    call: Samples,
    edit: Samples,
    after_edit: Samples,
}

impl<'a> Trial<'a> {
    fn import(options: &'a Options, count: usize) -> Result<Self> {
        let stage =
            Stage::empty(options, Kitbag, Scene::new(options.eras[0], Transport::Stdio).with(1, PER_TOOL))?;
        let import =
            stage.apply(&stage.toolbox((1..count / PER_TOOL).map(actions::command_tool).collect())?)?;
        let mut names = stage.all_exposed();
        names
            .extend((PER_TOOL..count).map(|number| stage.exposed(number / PER_TOOL, &actions::name(number))));
        let [start, list, echo, call, edit, after_edit] = Default::default();
        Ok(Self { stage, names, import, resident_bytes: None, start, list, echo, call, edit, after_edit })
    }

    fn turn(&mut self, options: &Options, round: usize) -> Result<()> {
        let mut running = self.stage.start()?;
        self.serve(&mut running, options, round).map_err(|error| running.process.explain(error))?;
        drop(running);
        let action = format!("{}.{}", actions::tool_id(1), actions::name(PER_TOOL));
        for _ in 0..3 {
            self.call.0.push(self.stage.kitbag(&["call", &action, "id=7"])?.printed("hello 7")?.time);
        }
        Ok(())
    }

    fn serve(&mut self, running: &mut Running, options: &Options, round: usize) -> Result<()> {
        let echo = self.stage.exposed(0, ECHO);
        self.start.0.push(running.client.list(&self.names)?.1 - running.spawned);
        let end = Instant::now() + options.turn();
        self.list.0.extend(repeat(|| Instant::now() < end, || Ok(running.client.list(&self.names)?.0))?);
        running.client.echo(&echo)?;
        let end = Instant::now() + options.turn();
        self.echo.0.extend(repeat(|| Instant::now() < end, || running.client.echo(&echo))?);
        self.resident_bytes = self.resident_bytes.max(running.usage().ok().map(|usage| usage.resident_bytes));

        // Each edit renames an action, so the next listing shows whether it took effect.
        let renamed = |edit: usize| format!("edited_{round}_{edit}");
        const EDITS: usize = 2;
        for edit in 1..=EDITS {
            let mut tool = actions::command_tool(2);
            tool["actions"][0]["name"] = json!(renamed(edit));
            self.edit.0.push(self.stage.apply(&json!({ "tools": [tool] }))?.time);
            self.after_edit.0.push(running.client.echo(&echo)?);
        }
        self.names[2 * PER_TOOL] = self.stage.exposed(2, &renamed(EDITS));
        running.client.list(&self.names).map(drop)
    }
}
