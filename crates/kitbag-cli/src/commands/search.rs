//! `kitbag search`: actions by what they do.

use std::num::NonZeroUsize;

use kitbag::server::SearchResults;

use super::list;
use crate::{context::Context, failure::Failure, output, table};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  kitbag search recent commits")]
pub(crate) struct Args {
    /// One capability, in a few words
    #[arg(required = true)]
    query: Vec<String>,
    #[command(flatten)]
    view: list::ViewArgs,
    /// Show at most this many
    #[arg(long, value_name = "N", default_value = "5")]
    limit: NonZeroUsize,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let view = context.toolbox().await?.prepare(args.view.loadout.into()).await?;
    let hits = view.search(&args.query.join(" "), args.limit.get());
    if context.json {
        return output::json(&SearchResults::new(hits));
    }
    if hits.is_empty() {
        output::note("Nothing fits. Try other words, or see `kitbag list`.");
    }
    let room = table::terminal_width().map(|width| width.saturating_sub(4));
    let entries = hits.iter().map(|hit| {
        let summary = hit.action.description().trim().lines().next().unwrap_or_default();
        format!("{}\n    {}\n", hit.action.signature(), table::fit(summary, room))
    });
    output::data(&output::printable(&entries.collect::<String>()))
}
