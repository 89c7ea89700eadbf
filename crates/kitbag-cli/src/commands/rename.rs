//! `kitbag rename`: gives a tool another id.

use kitbag::{
    Edit, Rename, Tool, ToolId,
    setup::clients::{Client, InstallState, Installation, rules_lifted_by_rename},
};

use super::{
    edit::{agree, manager},
    import::places,
    install::{keep_rules_in_force, other_toolbox},
    outcome::report,
};
use crate::{
    consent::Consent,
    context::Context,
    failure::{Failure, parsed},
    output,
};

const HELP: &str = "\
The tool keeps its secrets, its login, its state and its entries in loadouts. Agents see its actions
under new names, so you are asked to confirm if a rule in an agent's config uses the old names.

Examples:
  kitbag rename server-memory memory";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// The tool's current id
    #[arg(value_parser = parsed::<ToolId>)]
    old: ToolId,
    /// The new id
    #[arg(value_parser = parsed::<ToolId>)]
    new: ToolId,
    #[command(flatten)]
    consent: Consent,
}

pub(crate) async fn run(Args { old, new, consent }: Args, context: &Context) -> Result<(), Failure> {
    let rename = Rename::new(old.clone(), new.clone());
    let preview = agree(Edit::Rename(rename.clone()), consent, |error| error, context).await?;
    let toolbox = context.editable_toolbox().await?;
    let before = toolbox.tool(&old).await?.tool;
    let after = rename.tool(&before)?;
    let lifted = lifted_rules([&before, &after], context);
    lifted.iter().for_each(|(_, rule)| output::warning(rule));
    let Some(preview) = preview else { return Ok(()) };
    if !lifted.is_empty() {
        consent
            .obtain("Go ahead?", "nothing was changed, since the rules above go by the tool's name")
            .await?;
    }
    let outcome = manager(toolbox).commit(&preview, Default::default()).await?;
    let mut clients: Vec<_> = lifted.iter().map(|(client, _)| *client).collect();
    clients.dedup();
    for client in clients {
        if let Err(error) = keep_rules_in_force(client, toolbox, &places()?, context).await {
            output::warning(format_args!("the rules of {client} could not be repeated: {error}"));
        }
    }
    for (_, rule) in lifted_rules([&before, &after], context) {
        output::hint(format_args!("change this rule by hand. {rule}"));
    }
    report(&outcome, &format!("Renamed {old} to {new}"), context)
}

/// The clients' permission rules that would stop protecting the tool under its new id. `tools` is the tool before and after.
/// Only clients that get it from this toolbox count.
pub(super) fn lifted_rules(tools: [&Tool; 2], context: &Context) -> Vec<(Client, String)> {
    let Ok(places) = places() else { return Vec::new() };
    let mut lifted = Vec::new();
    for &client in Client::ALL {
        if let InstallState::Installed(entry) = Installation::of(client, &places, &context.limits).state
            && other_toolbox(&entry, context).is_none()
            && entry.option("--owner") == context.owner.as_ref().map(|owner| owner.as_str())
        {
            let rules = rules_lifted_by_rename(client, &entry, tools, &places, &context.limits);
            lifted.extend(rules.into_iter().map(|rule| (client, rule)));
        }
    }
    lifted
}
