//! `kitbag refresh`: how a source differs from its capture.

use std::{fmt::Write, time::Duration};

use kitbag::{Captured, Drift, DriftEntry, OnLoss, Refreshed, ToolId};
use similar::TextDiff;

use super::edit;
use crate::{
    consent::Consent,
    context::Context,
    failure::{Failure, parsed},
    output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The tool's id
    #[arg(value_parser = parsed::<ToolId>)]
    id: ToolId,
    /// Accept the changes. Loadouts that grant the whole tool will also grant its new actions
    #[arg(long)]
    accept: bool,
    /// Do not ask for confirmation, even if a loadout would lose a protection
    #[arg(long, short, requires = "accept")]
    yes: bool,
}

pub(crate) async fn run(Args { id, accept, yes }: Args, context: &Context) -> Result<(), Failure> {
    let toolbox = context.toolbox_for(&id).await?;
    super::find::recheck(toolbox.tool(&id).await?.tool.definition(), context).await;
    let mut refreshed = edit::manager(toolbox).compare(&id).await?;
    if !context.json {
        output::data(&output::printable(&readable(&id, &refreshed.drift)))?;
    }
    refreshed.losses.iter().for_each(output::warning);
    if accept && !refreshed.drift.is_empty() {
        if !refreshed.losses.is_empty() {
            let refusal = "nothing was accepted, since that takes away what is named above";
            Consent { dry_run: false, yes }.obtain("Accept the changes?", refusal).await?;
        }
        refreshed = edit::manager(toolbox).accept(refreshed, OnLoss::Proceed).await?;
    }
    if context.json {
        output::json(&refreshed.report())?;
    }
    let Refreshed { drift, outcome, changes_while_running, .. } = refreshed;
    outcome.warnings.iter().for_each(output::warning);
    let count = output::count(drift.len(), "change");
    if changes_while_running > 0 {
        output::note(format_args!(
            "{id} starts as it was captured, but {}",
            made_while_running(changes_while_running)
        ));
        output::hint(FOLLOW);
    } else if drift.is_empty() {
        output::note(format_args!("{id} is as it was captured"));
    } else if accept {
        output::note(format_args!("Accepted {count} of {id} (revision {})", outcome.revision));
    } else {
        output::hint(format_args!(
            "take the {count} with `{}`",
            context.command_line(&format!("refresh {id} --accept"))
        ));
    }
    Ok(())
}

/// The hint for changes that a server makes only while it runs, which a fresh start never shows.
pub(super) const FOLLOW: &str = "to take such changes as they come, add it again with `--replace --follow`, or set `follow = true` in its source";

pub(super) fn made_while_running(changes: usize) -> String {
    format!("made {} while it ran", output::count(changes, "change"))
}

/// Renders drift. New items are shown in full and changed ones as a diff, since a model will read this text.
pub(super) fn readable(tool: &ToolId, drift: &Drift) -> String {
    let mut text = String::new();
    for DriftEntry { kind, id, change, held, before, after, .. } in DriftEntry::all_of(tool, drift) {
        let held = held.map(|why| format!(" (held: {why})")).unwrap_or_default();
        let _ = writeln!(text, "{change} {kind} {id}{held}");
        let lines = |side: &Option<Captured>| match side {
            None => String::new(),
            Some(Captured::Instructions(text)) => format!("{text}\n"),
            Some(side) => output::indented(&serde_json::json!(side).to_string()) + "\n",
        };
        if after.is_some() {
            let (before, after) = (lines(&before), lines(&after));
            let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&before, &after);
            let unified = diff.unified_diff().context_radius(2).to_string();
            text.extend(
                unified.lines().filter(|line| !line.starts_with("@@")).map(|line| format!("    {line}\n")),
            );
        }
    }
    text
}
