//! `kitbag apply`: a toolbox file into the catalog.

use std::path::PathBuf;

use super::outcome;
use crate::{context::Context, failure::Failure, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A toolbox file: JSON, YAML or TOML
    #[arg(value_name = "FILE")]
    path: PathBuf,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let document = kitbag::load_toolbox(&args.path, &context.limits)?;
    let toolbox = context.editable_toolbox().await?;
    let applied = toolbox.apply(document.file.clone()).await.map_err(|error| document.locate(error))?;
    let (tools, loadouts) = (document.file.tools.len(), document.file.loadouts.len());
    let done = format!("Applied {} and {}", output::count(tools, "tool"), output::count(loadouts, "loadout"));
    outcome::report(&applied, &done, context)
}
