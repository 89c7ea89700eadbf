//! `kitbag approve`: lists, approves and denies the calls that wait for a person.

use std::fmt::Write;

use kitbag::{
    PendingApproval,
    ports::{ApprovalRequest, CallToApprove},
};
use serde_json::json;

use super::edit::manager;
use crate::{context::Context, failure::Failure, output};

const EXAMPLES: &str = "\
Examples:
  kitbag approve
  kitbag approve 3f9a1c07be
  kitbag approve 3f9a1c07be --deny";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The id of the request to approve. Without an id, lists the waiting requests and the unused approvals
    id: Option<String>,
    /// Deny the request, or withdraw an approval that has not been used
    #[arg(long, visible_alias = "withdraw", requires = "id")]
    deny: bool,
}

pub(crate) async fn run(Args { id, deny }: Args, context: &Context) -> Result<(), Failure> {
    let toolbox = context.toolbox().await?;
    let Some(id) = id else {
        return list(&toolbox.approvals().await?, &toolbox.unused_approvals().await?, context);
    };
    let decided = manager(toolbox).decide(&id, !deny).await?;
    if context.json {
        output::json(&decided)?;
    } else {
        output::data(&described(&decided.request))?;
    }
    match (deny, &decided.request.run) {
        (true, _) => output::note(format_args!("Denied {id}")),
        (false, Some(_)) => output::note(format_args!("Approved {id}")),
        (false, None) => output::note(format_args!(
            "Approved {id}: this call runs once, if it is made again before {:.0}",
            decided.expires_at
        )),
    }
    for job in &decided.waiting {
        super::worker::note_how_job_continues(toolbox, job, context).await;
    }
    Ok(())
}

/// Inputs are never shortened, since the person decides by them.
fn list(waiting: &[PendingApproval], approved: &[PendingApproval], context: &Context) -> Result<(), Failure> {
    if context.json {
        return output::json(&json!({ "approvals": waiting, "approved": approved }));
    }
    let entry = |it: &PendingApproval| {
        let by = it.approved_by.as_deref().unwrap_or("somebody");
        let state = if it.approved {
            visible(&format!("  approved by {by}, and not yet used"))
        } else {
            String::new()
        };
        format!("{}  {:.0}{state}\n{}", it.id, it.time, described(&it.request))
    };
    output::data(&waiting.iter().chain(approved).map(entry).collect::<Vec<_>>().join("\n"))?;
    let command = context.command_line("approve ID");
    match waiting.is_empty() {
        true => output::note("No call waits for an approval."),
        false => output::hint(format_args!("approve one with `{command}`, or add `--deny`")),
    }
    if !approved.is_empty() {
        output::hint(format_args!("withdraw an approval with `{command} --withdraw`"));
    }
    Ok(())
}

/// Describes each call with its exact input. Invisible characters are escaped.
pub(super) fn described(request: &ApprovalRequest) -> String {
    let ApprovalRequest { action, effect, input, loadout, who, run, .. } = request;
    let mut under = loadout.as_ref().map(|name| format!(" under loadout {name}")).unwrap_or_default();
    if let Some(run) = run {
        let _ = write!(under, " in run {run}");
    }
    if let calls @ [_, _, ..] = &request.calls()[..] {
        let line = |call: &CallToApprove| {
            visible(&format!("  {} ({}) {}", call.action, call.effect, call.input)) + "\n"
        };
        let heading = visible(&format!("{who} makes {} calls{under}:", calls.len()));
        return format!("{heading}\n{}", calls.iter().map(line).collect::<String>());
    }
    let mut text = visible(&format!("{who} calls {action} ({effect}){under}, with")) + "\n";
    for line in output::indented(input.as_str()).lines() {
        let _ = writeln!(text, "  {}", visible(line));
    }
    text
}

/// Replaces invisible characters, such as control and zero-width ones, with JSON escapes.
fn visible(line: &str) -> String {
    let mut text = String::with_capacity(line.len());
    for c in line.chars() {
        // `escape_debug` knows which characters are printable. It accepts a combining mark only after a letter, hence the `a`.
        let prints = (' '..='~').contains(&c) || format!("a{c}").escape_debug().count() == 2;
        let is_selector = matches!(c, '\u{FE00}'..='\u{FE0F}' | '\u{E0100}'..='\u{E01EF}');
        if prints && !is_selector {
            text.push(c);
        } else {
            text.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    text
}
