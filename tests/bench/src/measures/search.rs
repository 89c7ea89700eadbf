//! Lexical search over 10,000 actions, in this process.

use std::time::Instant;

use anyhow::{Result, ensure};
use kitbag_core::{Catalog, Change, Loadout, Tool, View};

use crate::{
    actions::{self, PER_TOOL},
    field::Samples,
    options::Options,
    report::{Row, Target, Unit},
};

const ACTIONS: usize = 10_000;

pub(super) fn search(options: &Options) -> Result<Vec<Row>> {
    let (mut changes, mut loadout) = (Vec::new(), Loadout::default());
    for tool in 0..ACTIONS / PER_TOOL {
        let definition = serde_json::from_str(&actions::command_tool(tool).to_string())?;
        changes.push(Change::PutTool(Tool::new(definition, None)?.into()));
        loadout = loadout.grant(actions::tool_id(tool).parse()?);
    }
    let view = View::resolve(&Catalog::default().commit(changes), loadout);

    let find = |number: usize| {
        let [verb, kind, noun] = actions::words(number);
        let query = format!("{verb} the {kind} {noun} of an owner in my workspace");
        let began = Instant::now();
        let hits = view.search(&query, 5);
        let (time, wanted) = (began.elapsed(), actions::name(number));
        ensure!(
            hits.iter().any(|hit| hit.action.exposed_name().ends_with(&wanted)),
            "`{query}` did not find {wanted}"
        );
        Ok(time)
    };
    let first = find(0)?;
    let times = (1..=options.rounds() * 200).map(|step| find(step * 7919 % ACTIONS));
    let samples = Samples(times.collect::<Result<_>>()?);
    let row = |name, figure| Row::alone(format!("search in 10,000, {name}"), Unit::Seconds, figure);
    Ok(vec![
        row("p50", samples.percentile(50)).target(Target::Under(0.001)),
        row("p99", samples.percentile(99)),
        row("the first, which indexes", Ok(first.as_secs_f64())),
    ])
}
