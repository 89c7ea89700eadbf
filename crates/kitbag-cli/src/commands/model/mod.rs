//! `kitbag model`: the models that search and the agent use.

mod add;
mod check;
mod list;
pub(super) mod pull;

use crate::{context::Context, failure::Failure};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Add a language model for the built-in agent, from OpenAI, Anthropic or a compatible server
    Add(add::Args),
    /// List the models that you have added
    List,
    /// Choose the model that is used when none is named
    Default(list::Named),
    /// Delete a model and its API key
    Remove(list::Named),
    /// Test a model with one tiny request
    Check(check::Args),
    /// Turn on search by meaning: download an embedding model, and index the catalog
    Pull(pull::Args),
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<(), Failure> {
    match command {
        Command::Add(args) => add::run(args, context).await,
        Command::List => list::run(context).await,
        Command::Default(args) => list::set_default(args, context).await,
        Command::Remove(args) => list::remove(args, context).await,
        Command::Check(args) => check::run(args, context).await,
        Command::Pull(args) => pull::run(args, context).await,
    }
}
