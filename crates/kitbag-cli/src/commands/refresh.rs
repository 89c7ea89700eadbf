//! `kitbag refresh`: how a source differs from its capture.

use std::{fmt::Write, time::Duration};

use kitbag::{Difference, Drift, Refreshed, ToolId};
use serde::Serialize;
use serde_json::json;
use similar::TextDiff;

use crate::{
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
}

pub(crate) async fn run(Args { id, accept }: Args, context: &Context) -> Result<(), Failure> {
    let Refreshed { drift, outcome, .. } = context.toolbox_for(&id).await?.refresh(&id, accept).await?;
    if context.json {
        output::json(
            &json!({ "changes": changes(&id, &drift), "accepted": outcome.changed, "revision": outcome.revision }),
        )?;
    } else {
        output::data(&output::printable(&readable(&id, &drift)))?;
    }
    outcome.warnings.iter().for_each(output::warning);
    let count = output::count(drift.len(), "change");
    if drift.is_empty() {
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
