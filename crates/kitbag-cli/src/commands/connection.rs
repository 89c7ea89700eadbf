//! The commands that change one tool's connection.

use kitbag::ToolId;

use super::outcome::report;
use crate::{
    context::Context,
    failure::{Failure, parsed},
    output, prompt,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The tool
    #[arg(value_parser = parsed::<ToolId>)]
    id: ToolId,
}

pub(crate) async fn connect(Args { id }: Args, context: &Context) -> Result<(), Failure> {
    let toolbox = context.toolbox_for(&id).await?;
    let names = toolbox.tool(&id).await?.missing.into_iter().map(|slot| slot.name).collect();
    let connected = toolbox.connect(&id, prompt::secrets(&id, names).await?).await?;
    let actions = output::count(toolbox.tool(&id).await?.tool.actions().len(), "action");
    report(&connected, &format!("Connected {id}, with {actions}"), context)
}

pub(crate) async fn disconnect(Args { id }: Args, context: &Context) -> Result<(), Failure> {
    report(&context.toolbox_for(&id).await?.disconnect(&id).await?, &format!("Disconnected {id}"), context)
}

pub(crate) async fn disable(Args { id }: Args, context: &Context) -> Result<(), Failure> {
    report(&context.toolbox_for(&id).await?.disable(&id).await?, &format!("Disabled {id}"), context)
}

pub(crate) async fn enable(Args { id }: Args, context: &Context) -> Result<(), Failure> {
    report(&context.toolbox_for(&id).await?.enable(&id).await?, &format!("Enabled {id}"), context)
}

pub(crate) async fn restart(Args { id }: Args, context: &Context) -> Result<(), Failure> {
    let restarted = context.toolbox_for(&id).await?.restart(&id).await?;
    report(&restarted, &format!("The next call of {id} starts a new server"), context)
}

pub(crate) async fn remove(Args { id }: Args, context: &Context) -> Result<(), Failure> {
    report(&context.editable_toolbox().await?.remove(&id).await?, &format!("Removed {id}"), context)
}
