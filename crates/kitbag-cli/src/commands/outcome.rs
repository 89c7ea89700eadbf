//! Reports what an edit did.

use kitbag::{Outcome, PendingTool};
use serde_json::json;

use crate::{context::Context, failure::Failure, output};

/// Prints the warnings, then `done` or that nothing changed, then what still has to be connected.
pub(super) fn report(outcome: &Outcome, done: &str, context: &Context) -> Result<(), Failure> {
    outcome.warnings.iter().for_each(output::warning);
    match outcome.changed {
        true => output::note(format_args!("{done} (revision {})", outcome.revision)),
        false => output::note(format_args!("{done} (no change)")),
    }
    warn_of_pending(outcome, context);
    if !context.json {
        return Ok(());
    }
    let disconnected: Vec<_> = outcome.pending.iter().map(|pending| &pending.tool).collect();
    output::json(
        &json!({ "revision": outcome.revision, "changed": outcome.changed, "disconnected": disconnected }),
    )
}

/// Says how to connect each tool that waits for it.
pub(super) fn warn_of_pending(outcome: &Outcome, context: &Context) {
    for PendingTool { tool, missing, needs_login, .. } in &outcome.pending {
        let names: Vec<_> = missing.iter().map(|slot| slot.name.as_str()).collect();
        let (state, command) = why_disconnected(&names, *needs_login);
        output::warning(format_args!("tool `{tool}` {state}"));
        output::hint(format_args!("run `{}`", context.command_line(&format!("{command} {tool}"))));
    }
}

/// Describes a disconnected tool that lacks the secrets `missing`, and names the command that connects it.
pub(super) fn why_disconnected(missing: &[&str], needs_login: bool) -> (String, &'static str) {
    if !missing.is_empty() {
        (format!("is disconnected, and lacks {}", missing.join(", ")), "connect")
    } else if needs_login {
        ("waits for a login".to_owned(), "login")
    } else {
        ("is disconnected".to_owned(), "connect")
    }
}
