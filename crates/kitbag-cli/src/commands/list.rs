//! `kitbag list`: the actions of a view.

use kitbag::{ActionId, Effect, Exposure, LoadoutName, View};
use serde::Serialize;

use crate::{
    context::Context,
    failure::{Failure, parsed},
    output, table,
};

/// The flag by which commands choose a view.
#[derive(clap::Args)]
pub(crate) struct ViewArgs {
    /// Use what this loadout grants, and not every connected tool
    #[arg(long, short, value_name = "NAME", value_parser = parsed::<LoadoutName>)]
    pub(super) loadout: Option<LoadoutName>,
}

#[derive(Serialize)]
struct Listing<'a> {
    actions: Vec<Listed<'a>>,
}

#[derive(Serialize)]
struct Listed<'a> {
    id: &'a ActionId,
    name: &'a str,
    description: &'a str,
    exposure: Exposure,
    effect: Effect,
}

pub(crate) async fn run(args: ViewArgs, context: &Context) -> Result<(), Failure> {
    let has_loadout = args.loadout.is_some();
    let view = context.toolbox().await?.prepare(args.loadout.into()).await?;
    let actions = view.actions().iter().map(|entry| Listed {
        id: entry.action.id(),
        name: entry.action.exposed_name(),
        description: entry.action.description(),
        exposure: entry.exposure,
        effect: entry.action.effect(),
    });
    if context.json {
        output::json(&Listing { actions: actions.collect() })?;
    } else if !view.actions().is_empty() {
        let row = |action: Listed| {
            [
                action.id.to_string(),
                action.exposure.to_string(),
                action.effect.to_string(),
                action.description.to_owned(),
            ]
        };
        table::print(["action", "exposure", "effect", "description"], actions.map(row))?;
    } else if has_loadout || !view.offline_tools().is_empty() {
        output::note("No actions are available.");
    } else {
        output::note("There are no tools yet.");
        output::hint("connect one with `kitbag add ID -- COMMAND ARG…`, or `kitbag apply FILE`");
    }
    warn_of_offline_tools(&view, context);
    Ok(())
}

pub(super) fn warn_of_offline_tools(view: &View, context: &Context) {
    for (tool, status) in view.offline_tools() {
        if let Err(error) = status.admit(tool).map_err(|error| context.addressed(error)) {
            output::warning(format_args!("{error}; {}", error.hint().unwrap_or_default()));
        }
    }
}
