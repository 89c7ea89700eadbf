//! `kitbag ui`: serves the web console on loopback, and opens it with a one-time sign-in link.

mod agents;

use std::{
    io::{self, IsTerminal},
    net::Ipv4Addr,
    thread,
};

use kitbag::{OwnerId, server::SignInLinks};
use serde_json::json;

use super::serve::{self, team};
use crate::{
    context::Context,
    failure::{Failure, usage},
    output, prompt,
};

const EXAMPLES: &str = "\
Examples:
  kitbag ui
  kitbag ui --no-open --port 8080

Over SSH, forward the port, and open the link on your own machine.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Print the sign-in link without opening a browser
    #[arg(long)]
    no_open: bool,
    /// Serve on this port [default: any free port]
    #[arg(long)]
    port: Option<u16>,
}

pub(crate) async fn run(Args { no_open, port }: Args, context: &Context) -> Result<(), Failure> {
    if context.file.is_some() {
        let hint = "leave `--file` out, or bring the file in with `kitbag apply`";
        return Err(usage("the console shows your own catalog, and no file", hint).into());
    }
    context.log_filter.set("warn");
    let address = (Ipv4Addr::LOCALHOST, port.unwrap_or(0)).into();
    let (configs, jobs) = agents::channel();
    let with_agents = |team: kitbag::server::Team| team.with_agent_configs(configs);
    let server =
        team::bind(address, &team::Options::trusting(), &Default::default(), with_agents, context).await?;
    let links = server.sign_in_links(context.owner.clone().unwrap_or_else(OwnerId::local))?;
    let opens =
        !no_open && (std::env::var_os("SSH_CONNECTION").is_none() || std::env::var_os("BROWSER").is_some());
    let as_json = context.json;
    offer(&links, opens, as_json)?;
    output::note("The link signs in once, within five minutes. Ctrl-C ends the console.");
    if io::stdin().is_terminal() {
        output::note("Press Enter for a new link.");
        thread::spawn(move || {
            while matches!(prompt::line(), Ok(Some(_))) && offer(&links, opens, as_json).is_ok() {}
        });
    }
    tokio::select! {
        () = serve::until_signal(server, context) => {}
        never = jobs.work(context) => match never {},
    }
    Ok(())
}

/// Prints a new link and may open it. It is always printed, since we cannot tell whether the browser really showed it.
fn offer(links: &SignInLinks, opens: bool, as_json: bool) -> Result<(), Failure> {
    let link = links.issue()?;
    if as_json { output::json(&json!({ "url": link })) } else { output::data(&link) }?;
    if opens && !kitbag::open_browser(&link) {
        output::warning("no browser could be started, so open the link yourself");
    }
    Ok(())
}
