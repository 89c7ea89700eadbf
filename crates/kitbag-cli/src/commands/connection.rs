//! The commands that change one tool's connection.

use std::io::{self, IsTerminal};

use kitbag::{Outcome, ToolId};

use super::{edit::manager, login, outcome::report};
use crate::{
    context::Context,
    failure::{Failure, parsed},
    output, prompt,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The tool's id
    #[arg(value_parser = parsed::<ToolId>)]
    id: ToolId,
}

#[derive(clap::Args)]
pub(crate) struct ConnectArgs {
    #[command(flatten)]
    tool: Args,
    /// Enter all of the tool's secrets again, replacing the stored ones
    #[arg(long)]
    again: bool,
}

pub(crate) async fn connect(
    ConnectArgs { tool: Args { id }, again }: ConnectArgs,
    context: &Context,
) -> Result<(), Failure> {
    let toolbox = context.toolbox_for(&id).await?;
    let tool = toolbox.tool(&id).await?;
    let slots = if again { tool.tool.definition().own_slots() } else { tool.missing };
    let given = prompt::slots(&id, &slots).await?;
    let connected = manager(toolbox).connect(&id, given).await?;
    report_connected(id, &connected, context).await
}

/// Reports a tool as connected or, at a terminal, goes on to the login that it still needs.
pub(super) async fn report_connected(
    id: ToolId,
    outcome: &Outcome,
    context: &Context,
) -> Result<(), Failure> {
    if outcome.pending.is_empty() {
        let actions = context.toolbox().await?.tool(&id).await?.tool.actions().len();
        return report(
            outcome,
            &format!("Connected {id}, with {}", output::count(actions, "action")),
            context,
        );
    }
    if io::stdin().is_terminal() && outcome.pending.iter().any(|pending| pending.needs_login) {
        return Box::pin(login::run(login::Args { id, scope: Vec::new(), no_browser: false }, context)).await;
    }
    report(outcome, &format!("Stored {id}"), context)
}

pub(crate) async fn disconnect(Args { id }: Args, context: &Context) -> Result<(), Failure> {
    let toolbox = context.toolbox_for(&id).await?;
    let outcome = manager(toolbox).disconnect(&id).await?;
    report(&outcome, &format!("Disconnected {id}"), context)
}

pub(crate) async fn disable(Args { id }: Args, context: &Context) -> Result<(), Failure> {
    let toolbox = context.toolbox_for(&id).await?;
    let outcome = manager(toolbox).disable(&id).await?;
    report(&outcome, &format!("Disabled {id}"), context)
}

pub(crate) async fn enable(Args { id }: Args, context: &Context) -> Result<(), Failure> {
    let toolbox = context.toolbox_for(&id).await?;
    let outcome = manager(toolbox).enable(&id).await?;
    report(&outcome, &format!("Enabled {id}"), context)
}

pub(crate) async fn restart(Args { id }: Args, context: &Context) -> Result<(), Failure> {
    let toolbox = context.toolbox_for(&id).await?;
    let outcome = manager(toolbox).restart(&id).await?;
    report(&outcome, &format!("The next call of {id} starts it afresh"), context)
}

pub(crate) async fn remove(Args { id }: Args, context: &Context) -> Result<(), Failure> {
    let toolbox = context.editable_toolbox().await?;
    let outcome = manager(toolbox).remove(&id).await?;
    report(&outcome, &format!("Removed {id}"), context)
}
