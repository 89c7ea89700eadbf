//! `kitbag history`, `rollback` and `export`.

use kitbag::{
    Edit, Revision,
    import::{Format, write_toolbox},
};
use serde_json::json;

use super::{
    edit::{agree, manager},
    outcome::report,
};
use crate::{consent::Consent, context::Context, failure::Failure, output, table};

#[derive(clap::Args)]
pub(crate) struct HistoryArgs {
    /// Show only the newest N revisions
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

#[derive(clap::Args)]
pub(crate) struct RollbackArgs {
    /// The revision's number, from `kitbag history`
    revision: u64,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
pub(crate) struct ExportArgs {
    /// Export this revision, instead of the newest
    #[arg(long, value_name = "N")]
    revision: Option<u64>,
    /// The file's format
    #[arg(long, value_enum, default_value_t, conflicts_with = "json")]
    format: FileFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum FileFormat {
    #[default]
    Json,
    Yaml,
    Toml,
}

pub(crate) async fn history(args: HistoryArgs, context: &Context) -> Result<(), Failure> {
    let revisions = context.own_toolbox().await?.history(None, args.limit.unwrap_or(usize::MAX)).await?;
    if context.json {
        return output::json(&json!({ "revisions": revisions }));
    }
    if revisions.is_empty() {
        output::note("There are no revisions yet.");
        return Ok(());
    }
    let rows = revisions
        .into_iter()
        .map(|info| [info.revision.to_string(), format!("{:.0}", info.time), info.summary]);
    table::print(["revision", "time", "change"], rows)
}

pub(crate) async fn rollback(
    RollbackArgs { revision, consent }: RollbackArgs,
    context: &Context,
) -> Result<(), Failure> {
    let edit = Edit::Rollback(Revision(revision));
    let Some(preview) = agree(edit, consent, |error| error, context).await? else { return Ok(()) };
    let toolbox = context.editable_toolbox().await?;
    let rolled_back = manager(toolbox).commit(&preview, Default::default()).await?;
    report(&rolled_back, &format!("Rolled back to revision {revision}"), context)
}

pub(crate) async fn export(args: ExportArgs, context: &Context) -> Result<(), Failure> {
    let file = context.own_toolbox().await?.export(args.revision.map(Revision)).await?;
    let format = match args.format {
        FileFormat::Json => Format::Json,
        FileFormat::Yaml => Format::Yaml,
        FileFormat::Toml => Format::Toml,
    };
    output::data(&write_toolbox(&file, format)?)
}
