//! `kitbag refresh`: how a source differs from its capture.

use std::{fmt::Write, time::Duration};

use kitbag::{Difference, Drift, Loss, Refreshed, ToolId};
use serde::Serialize;
use serde_json::json;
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
    /// The tool
    #[arg(value_parser = parsed::<ToolId>)]
    id: ToolId,
    /// Take the changes. Loadouts that grant the whole tool then grant its new actions
    #[arg(long)]
    accept: bool,
    /// Accept without being asked, even if a loadout loses a protection by it
    #[arg(long, short, requires = "accept")]
    yes: bool,
}

pub(crate) async fn run(Args { id, accept, yes }: Args, context: &Context) -> Result<(), Failure> {
    let toolbox = context.toolbox_for(&id).await?;
    let mut refreshed = toolbox.refresh(&id, false).await?;
    if !context.json {
        output::data(&output::printable(&readable(&id, &refreshed.drift)))?;
    }
    refreshed.losses.iter().for_each(output::warning);
    if accept && !refreshed.drift.is_empty() {
        if !refreshed.losses.is_empty() {
            let refusal = "nothing was accepted, since that takes away what is named above";
            Consent { dry_run: false, yes }.obtain("Accept the changes?", refusal).await?;
        }
        refreshed = edit::audited(toolbox, &format!("accept:{id}"), toolbox.accept(refreshed)).await?;
    }
    let Refreshed { drift, outcome, losses, changes_while_running, .. } = refreshed;
    if context.json {
        output::json(&json!({
            "changes": changes(&id, &drift),
            "accepted": outcome.changed,
            "revision": outcome.revision,
            "losses": losses.iter().map(Loss::to_string).collect::<Vec<_>>(),
            "changesWhileRunning": changes_while_running,
        }))?;
    }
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

/// The remedy for changes that no new start of a server shows.
pub(super) const FOLLOW: &str = "to take such changes as they come, add it again with `--replace --follow`, or set `follow = true` in its source";

pub(super) fn made_while_running(changes: usize) -> String {
    format!("made {} while it ran", output::count(changes, "change"))
}

/// One thing that differs, whatever its kind.
#[derive(Serialize)]
pub(super) struct Change {
    kind: String,
    id: String,
    change: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    held: Option<String>,
    before: serde_json::Value,
    after: serde_json::Value,
}

impl Change {
    fn new<T: Serialize>(kind: impl ToString, id: String, difference: &Difference<T>) -> Self {
        let change = match (&difference.before, &difference.after) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        };
        let [before, after] = [&difference.before, &difference.after]
            .map(|side| serde_json::to_value(side).unwrap_or_default());
        Self { kind: kind.to_string(), id, change, held: None, before, after }
    }
}

pub(super) fn changes(tool: &ToolId, drift: &Drift) -> Vec<Change> {
    let actions = drift.actions.iter().map(|(name, difference)| Change {
        held: drift.held.get(name).map(ToString::to_string),
        ..Change::new("action", format!("{tool}.{name}"), difference)
    });
    let offerings = drift.offerings.iter().filter_map(|difference| {
        let offering = difference.after.as_ref().or(difference.before.as_ref())?;
        Some(Change::new(offering.kind, offering.key.clone(), difference))
    });
    let instructions =
        drift.instructions.iter().map(|difference| Change::new("instructions", tool.to_string(), difference));
    actions.chain(offerings).chain(instructions).collect()
}

/// What is new is shown whole and what changed line by line, since it is what a model will read.
pub(super) fn readable(tool: &ToolId, drift: &Drift) -> String {
    let mut text = String::new();
    for Change { kind, id, change, held, before, after } in changes(tool, drift) {
        let held = held.map(|why| format!(" (held: {why})")).unwrap_or_default();
        let _ = writeln!(text, "{change} {kind} {id}{held}");
        let lines = |side: &serde_json::Value| match side {
            serde_json::Value::Null => String::new(),
            serde_json::Value::String(text) => format!("{text}\n"),
            side => output::indented(&side.to_string()) + "\n",
        };
        if !after.is_null() {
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
