//! `kitbag search`: finds actions by what they do.

use std::num::NonZeroUsize;

use kitbag::{ErrorCode, PreparedView, SearchQuery, SearchResults, View, Visible};

use super::{list, model};
use crate::{context::Context, failure::Failure, output, table};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  kitbag search recent commits")]
pub(crate) struct Args {
    /// What you want to do, in a few words
    #[arg(required = true)]
    query: Vec<String>,
    #[command(flatten)]
    view: list::ViewArgs,
    /// Search only this tool's actions
    #[arg(long, value_name = "ID")]
    tool: Option<String>,
    /// Show at most this many actions
    #[arg(long, value_name = "N", default_value = "5")]
    limit: NonZeroUsize,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let view = context.toolbox().await?.prepare(args.view.loadout.into()).await?;
    let (words, tool) = (args.query.join(" "), args.tool.map(|id| view.find_tool(&id)).transpose()?);
    let hits = find(&view, SearchQuery::new(&words).in_tool(tool), args.limit.get(), context).await;
    if context.json {
        let mut shapes = Vec::new();
        if view.loadout().scripts {
            for hit in &hits {
                shapes.push(view.result_shape(hit).await);
            }
        }
        return output::json(&SearchResults::new(hits).with_signatures(shapes));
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

/// Indexes new actions before searching, since this process exits too soon to index them in the background.
async fn find<'a>(
    view: &'a PreparedView,
    query: SearchQuery<'_>,
    limit: usize,
    context: &Context,
) -> Vec<&'a Visible> {
    let by_meaning = async {
        view.index(model::pull::indexing()).await?;
        view.search_by_meaning(query, limit).await
    };
    by_meaning.await.unwrap_or_else(|error| {
        if error.code() != ErrorCode::UnknownModel {
            output::warning(format_args!("this search goes by words alone: {error}"));
            output::hint_of(&context.adjust_hint(error));
        }
        View::search(view, query, limit)
    })
}
