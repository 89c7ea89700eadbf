//! `kitbag uninstall`: removes Kitbag's entry from an agent's config.

use kitbag::{
    Result,
    setup::clients::{Client, ConfigEdit},
};

use super::{
    import::places,
    install::{Change, backup},
};
use crate::{
    consent::Consent,
    context::Context,
    failure::{Failure, parsed},
    output,
};

const EXAMPLES: &str = "\
Examples:
  kitbag uninstall cursor
  kitbag uninstall codex --dry-run
  kitbag uninstall zed --no-restore";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The client's name, as for `install`
    #[arg(value_parser = parsed::<Client>)]
    client: Client,
    /// Do not restore the entries that `install --replace` removed
    #[arg(long)]
    no_restore: bool,
    #[command(flatten)]
    consent: Consent,
}

pub(crate) async fn run(
    Args { client, no_restore, consent }: Args,
    context: &Context,
) -> Result<(), Failure> {
    let (edit, change) = prepare(client, !no_restore, context).await?;
    change.make(&edit, consent, context).await?;
    if !edit.is_changed() {
        output::note(format_args!("Kitbag is not installed in {client} (no change)"));
    } else if !consent.dry_run {
        if !change.removed.is_empty() {
            output::note(format_args!("Took Kitbag out of {client}"));
        }
        if !change.restored.is_empty() {
            let servers = output::count(change.restored.len(), "server");
            output::note(format_args!("Put {servers} back as written, with any tokens"));
        }
    }
    if !change.remarks.is_empty() {
        output::hint(format_args!("to get it back, make room for it and run `kitbag uninstall {client}`"));
    }
    Ok(())
}

/// Plans the uninstall, without writing anything.
pub(super) async fn prepare(
    client: Client,
    restores: bool,
    context: &Context,
) -> Result<(ConfigEdit, Change)> {
    let places = places()?;
    let (mut edit, mut change) = (ConfigEdit::open(client, &places, &context.limits)?, Change::default());
    for own in edit.uninstall() {
        let lost =
            |name| format!("the entry `{}` holds the value of {name}, which is kept nowhere else", own.name);
        change.lifted.extend(own.secrets.iter().map(lost));
        change.removed.push(own.name);
    }
    if restores {
        let restoring = async { edit.restore(backup(client, &places, context)?).await };
        let (restored, displaced) = restoring.await.map_err(|error| {
            let first = error.hint().map(|hint| format!("{hint}; or ")).unwrap_or_default();
            let hint = format!("{first}add `--no-restore` to leave them out for now");
            error.context("the replaced entries cannot be read").with_hint(hint)
        })?;
        let stays = |name| {
            format!("`{name}` stays in the backup: {client} has another `{name}` now, or its file is gone")
        };
        (change.restored, change.remarks) = (restored, displaced.iter().map(stays).collect());
    }
    Ok((edit, change))
}
