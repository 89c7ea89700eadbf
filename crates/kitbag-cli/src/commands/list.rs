//! `kitbag list`: the actions of a view.

use kitbag::{Action, ActionId, Effect, Exposure, LoadoutName, View, Visible};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::{
    context::Context,
    failure::{Failure, parsed},
    output, table,
};

/// The flag by which commands choose a view.
#[derive(clap::Args)]
pub(crate) struct ViewArgs {
    /// Use only what this loadout grants, instead of every connected tool
    #[arg(long, short, value_name = "NAME", value_parser = parsed::<LoadoutName>)]
    pub(super) loadout: Option<LoadoutName>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listing<'a> {
    actions: Vec<Listed<'a>>,
    estimated_tokens: usize,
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
    let actions = view.actions().map(|entry| Listed {
        id: entry.action.id(),
        name: entry.action.exposed_name(),
        description: entry.action.description(),
        exposure: entry.exposure,
        effect: entry.action.effect(),
    });
    if context.json {
        output::json(&Listing { actions: actions.collect(), estimated_tokens: view.estimated_tokens() })?;
    } else if !view.is_empty() {
        let width = table::terminal_width();
        let row = |Visible { action, exposure, .. }: &Visible| {
            [
                title(action, width),
                exposure.to_string(),
                action.effect().to_string(),
                action.description().to_owned(),
            ]
        };
        table::print(["action", "exposure", "effect", "description"], view.actions().map(row))?;
        output::note(cost(&view));
    } else if has_loadout || !view.offline_tools().is_empty() {
        output::note("No actions are available.");
    } else {
        output::note("There are no tools yet.");
        output::hint("connect one with `kitbag add ID -- COMMAND ARG…`, or `kitbag apply FILE`");
    }
    warn_of_offline_tools(&view, context);
    Ok(())
}

/// A pipe gets the id. A terminal gets the signature, if that leaves room for the description.
fn title(action: &Action, terminal_width: Option<usize>) -> String {
    let Some(width) = terminal_width else { return action.id().to_string() };
    let signature = action.signature();
    if signature.width() <= width * 2 / 5 { signature } else { format!("{}(…)", action.id()) }
}

/// How many actions a view shows, and what they take of a model's context.
pub(super) fn cost(view: &View) -> String {
    format!("{}; about {} tokens", counts(view), view.estimated_tokens())
}

pub(super) fn counts(view: &View) -> String {
    let direct = view.actions().filter(|entry| entry.exposure == Exposure::Direct).count();
    format!("{direct} direct, {} searchable", view.actions().len() - direct)
}

pub(super) fn warn_of_offline_tools(view: &View, context: &Context) {
    for (tool, status) in view.offline_tools() {
        if let Err(error) = status.admit(tool).map_err(|error| context.adjust_hint(error)) {
            output::warning(kitbag::Warning::from(error));
        }
    }
}
