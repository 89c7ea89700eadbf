//! `kitbag apply`: adds a toolbox file's tools and loadouts to the catalog, as one revision.

use std::path::PathBuf;

use kitbag::Edit;

use super::{
    edit::{agree, manager},
    outcome,
};
use crate::{consent::Consent, context::Context, failure::Failure, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A toolbox file: JSON, YAML or TOML
    #[arg(value_name = "FILE")]
    path: PathBuf,
    #[command(flatten)]
    consent: Consent,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let document = kitbag::load_toolbox(&args.path, &context.limits)?;
    let (edit, locate) = (Edit::Apply(document.file.clone()), |error| document.locate(error));
    let Some(preview) = agree(edit, args.consent, locate, context).await? else { return Ok(()) };
    let toolbox = context.editable_toolbox().await?;
    let applied = manager(toolbox).commit(&preview, Default::default()).await.map_err(locate)?;
    let (tools, loadouts) = (document.file.tools.len(), document.file.loadouts.len());
    let done = format!("Applied {} and {}", output::count(tools, "tool"), output::count(loadouts, "loadout"));
    outcome::report(&applied, &done, context)
}
