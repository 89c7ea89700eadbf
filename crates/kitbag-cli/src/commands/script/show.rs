//! Lists runs, and shows one.

use std::fmt::Write;

use kitbag::{Error, ScriptRun, ScriptState};
use serde_json::json;

use super::report::{described, readable};
use crate::{context::Context, failure::Failure, output, table};

pub(super) async fn list(limit: usize, context: &Context) -> Result<(), Failure> {
    let runs = context.own_toolbox().await?.script_runs(None, limit).await?;
    if context.json {
        return output::json(&json!({ "runs": runs }));
    }
    if runs.is_empty() {
        output::note(format_args!(
            "There is no run. Begin one with `{}`.",
            context.command_line("script run FILE")
        ));
        return Ok(());
    }
    let row = |run: &ScriptRun| {
        let loadout = run.loadout.as_ref().map(ToString::to_string).unwrap_or_default();
        [
            run.id.to_string(),
            state_of(run),
            format!("{:.0}", run.updated),
            run.who.to_string(),
            loadout,
            script_of(run),
        ]
    };
    table::print(["run", "state", "updated", "who", "loadout", "action"], runs.iter().map(row))?;
    if runs.iter().any(|run| run.state == ScriptState::Abandoned) {
        output::hint(format_args!(
            "go on with an abandoned run with `{}`",
            context.command_line("script resume RUN")
        ));
    }
    crate::commands::status::warn_of_jobs(context.own_toolbox().await?, context).await
}

fn state_of(run: &ScriptRun) -> String {
    if run.is_stuck { "stuck".to_owned() } else { run.state.to_string() }
}

fn script_of(run: &ScriptRun) -> String {
    let action = run.action.as_ref().map(ToString::to_string).unwrap_or_default();
    match run.ancestors.last() {
        Some(parent) => format!("{action} in {parent}").trim_start().to_owned(),
        None => action,
    }
}

pub(super) fn one(run: &ScriptRun, context: &Context) -> Result<(), Failure> {
    if context.json {
        return output::json(run);
    }
    let mut facts = vec![
        ("state", state_of(run)),
        ("action", script_of(run)),
        ("who", run.who.to_string()),
        ("loadout", run.loadout.as_ref().map(ToString::to_string).unwrap_or_default()),
        ("started", format!("{:.0}", run.started)),
        ("updated", format!("{:.0}", run.updated)),
    ];
    for (what, step) in run.waits.iter().map(|wait| described(&run.id, wait)) {
        facts.extend([("waits", format!("for {what}")), ("next", step.unwrap_or_default())]);
    }
    facts.extend(run.error.clone().map(|fault| ("error", Error::from(fault).to_string())));
    let mut text = format!("{}\n", run.id);
    for (label, value) in facts.iter().filter(|(_, value)| !value.is_empty()) {
        let _ = writeln!(text, "{:9}{value}", format!("{label}:"));
    }
    let calls = (1..).zip(&run.calls).map(|(number, call)| {
        let outcome = call.code.map_or_else(|| call.outcome.to_string(), |code| code.to_string());
        format!("{number:>4}  {outcome:10} {} {}", call.action, call.input.as_deref().unwrap_or_default())
    });
    let logs = run.logs.iter().map(|line| format!("  {line}"));
    let sections: [(_, Vec<_>); 3] = [
        ("Calls", calls.collect()),
        ("Logs", logs.collect()),
        ("Value", run.value.iter().map(readable).collect()),
    ];
    for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        let _ = writeln!(
            text,
            "\n{title}:\n{}",
            lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
        );
    }
    output::data(&output::printable(&text))
}
