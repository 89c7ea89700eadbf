//! `kitbag serve`: a loadout, over MCP.

use std::io::{self, IsTerminal};

use super::list;
use crate::{context::Context, failure::Failure, output};

#[derive(clap::Args)]
#[command(
    after_help = "An agent's MCP client runs this command. Edits of the catalog reach it while it runs."
)]
pub(crate) struct Args {
    #[command(flatten)]
    view: list::ViewArgs,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    context.log_filter.set("warn");
    let live = context.toolbox().await?.follow(args.view.loadout).await?;
    list::warn_of_offline_tools(&*live.current().await?, context);
    if io::stdin().is_terminal() {
        output::note(
            "Serving MCP on stdin and stdout. An agent's client is meant to run this; Ctrl-C ends it.",
        );
    }
    Ok(kitbag::server::serve_stdio(live).await?)
}
