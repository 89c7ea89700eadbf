//! `kitbag uninstall`: Kitbag's entry, out of an agent's config.

use kitbag::setup::clients::{Client, ConfigEdit};

use super::{import::places, install::finish};
use crate::{
    context::Context,
    failure::{Failure, parsed},
    output,
};

const EXAMPLES: &str = "\
Examples:
  kitbag uninstall cursor
  kitbag uninstall codex --dry-run";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The client, as `install` names it
    #[arg(value_parser = parsed::<Client>)]
    client: Client,
    /// Show the change, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) async fn run(Args { client, dry_run }: Args, context: &Context) -> Result<(), Failure> {
    let mut edit = ConfigEdit::open(client, &places()?, &context.limits)?;
    let removed = edit.uninstall();
    finish(&edit, None, &removed, dry_run, context)?;
    if removed.is_empty() {
        output::note(format_args!("Kitbag is not installed in {client} (no change)"));
    } else if !dry_run {
        output::note(format_args!("Took Kitbag out of {client}"));
    }
    Ok(())
}
