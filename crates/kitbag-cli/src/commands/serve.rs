//! `kitbag serve`: a loadout over MCP, or the team server.

mod sign_in;
pub(crate) mod team;

use std::{
    io::{self, IsTerminal},
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroUsize,
    time::Duration,
};

use kitbag::{
    LiveView, ManagePolicy, ToolId,
    ports::model::Cancellation,
    server::{HttpLimits, HttpServer},
};

use super::{list, log};
use crate::{
    context::Context,
    failure::{Failure, parsed, usage},
    output,
    signal::OnSignal,
};

#[derive(clap::Args)]
#[command(
    after_help = "An agent's MCP client runs this command. Edits of the catalog reach it while it runs."
)]
pub(crate) struct Args {
    #[command(flatten)]
    view: list::ViewArgs,
    /// Leave this tool out; `kitbag install` adds that for a server which the agent has switched off
    #[arg(long, value_name = "ID", value_parser = parsed::<ToolId>, conflicts_with = "http")]
    without: Vec<ToolId>,
    /// Serve MCP, REST and the console to the holders of tokens, on a port or on IP:PORT; port 0 takes any that is free
    #[arg(long, value_name = "ADDR", value_parser = address)]
    http: Option<SocketAddr>,
    /// Serve MCP alone, to every program on this machine; the address has to be on loopback
    #[arg(long, requires = "http")]
    no_auth: bool,
    /// Add tools that inspect and edit the catalog; starting a tool or widening a grant needs your approval
    #[arg(long, conflicts_with = "no_auth")]
    manage: bool,
    #[command(flatten)]
    team: team::Options,
    #[command(flatten)]
    sign_in: sign_in::Options,
    #[command(flatten)]
    times: Times,
    #[command(flatten)]
    shares: Shares,
}

impl Args {
    pub(crate) fn serves_a_team(&self) -> bool {
        self.http.is_some() && !self.no_auth
    }

    fn limits(&self) -> HttpLimits {
        let Self { times, shares, .. } = self;
        let mut limits = HttpLimits::default();
        limits.read_timeout = times.read_timeout.unwrap_or(limits.read_timeout);
        limits.session_idle = times.idle_timeout.unwrap_or(limits.session_idle);
        limits.linger = times.linger.unwrap_or(limits.linger);
        limits.drain = times.drain.unwrap_or(limits.drain);
        limits.owner_calls = shares.max_calls.map_or(limits.owner_calls, usize::from);
        limits.owner_bytes = shares.max_request_bytes.map_or(limits.owner_bytes, usize::from);
        // Connections leave some descriptors for the store and the tools.
        let room = kitbag::raise_open_files_limit().map_or(usize::MAX, |files| files - files / 4);
        limits.connections = shares.max_connections.map_or(limits.connections.min(room), usize::from);
        limits
    }
}

#[derive(clap::Args)]
#[group(requires = "http")]
#[command(next_help_heading = "Limits over HTTP")]
struct Shares {
    /// The most calls that one owner has in flight [default: 2500]
    #[arg(long, value_name = "N")]
    max_calls: Option<NonZeroUsize>,
    /// The most bytes that one owner's large requests in flight take [default: 134217728]
    #[arg(long, value_name = "N")]
    max_request_bytes: Option<NonZeroUsize>,
    /// The most open connections; an owner may take three quarters of those that others leave [default: 16384]
    #[arg(long, value_name = "N")]
    max_connections: Option<NonZeroUsize>,
}

#[derive(clap::Args)]
#[group(requires = "http")]
#[command(next_help_heading = "Times over HTTP")]
struct Times {
    /// How long a request's head may take to arrive, and then its body [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = length_of_time)]
    read_timeout: Option<Duration>,
    /// How long an unused session, token or owner keeps its servers [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = length_of_time)]
    idle_timeout: Option<Duration>,
    /// How long to go on serving after a signal, while /readyz answers 503 [default: 0s]
    #[arg(long, value_name = "TIME", value_parser = length_of_time)]
    linger: Option<Duration>,
    /// How long calls in flight may then still run [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = length_of_time)]
    drain: Option<Duration>,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    context.log_filter.set("warn");
    context.left_out.get_or_init(|| args.without.clone());
    let limits = args.limits();
    if let Some(address) = args.http.filter(|_| args.serves_a_team()) {
        if args.view.loadout.is_some() || context.owner.is_some() {
            let hint = "leave `--loadout` and `--owner` out, or serve that alone with `--no-auth`";
            return Err(usage("over HTTP, each token names its own owner and loadout", hint).into());
        }
        let server =
            team::bind(address, &args.team, &args.sign_in, |team| team.manage_over_mcp(args.manage), context)
                .await?
                .with_limits(limits);
        output::note(format!("Serving MCP at {}", server.url()));
        output::note(format!("REST is at {0}/toolbox, and the console at {0}/", server.origin()));
        output::note(match server.redirect_uri() {
            Some(uri) => {
                format!("People with a `kitbag grant` sign in; the provider has to allow the redirect {uri}")
            }
            None => "Each needs a token from `kitbag token create`".to_owned(),
        });
        until_signal(server, context).await;
        return Ok(());
    }
    let toolbox = if args.manage { context.editable_toolbox().await? } else { context.toolbox().await? };
    let mut live = toolbox.follow(args.view.loadout).await?;
    if args.manage {
        live = live.managing(ManagePolicy::default());
    }
    list::warn_of_offline_tools(&*live.current().await?, context);
    if let Some(address) = args.http {
        let server = HttpServer::without_auth(live, address).await?.with_limits(limits);
        output::note(format!("Serving MCP at {}", server.url()));
        until_signal(server, context).await;
        return Ok(());
    }
    if io::stdin().is_terminal() {
        output::note(
            "Serving MCP on stdin and stdout. An agent's client is meant to run this; Ctrl-C ends it.",
        );
    }
    Ok(on_stdio(live, context).await?)
}

/// Serves in a task of its own, which spares each call a turn of the event loop.
async fn on_stdio(live: LiveView, context: &Context) -> kitbag::Result<()> {
    let stop = Cancellation::default();
    context.drain.set(SIGNAL_DRAIN);
    context.on_signal.set(Some(OnSignal::Cancel(stop.clone())));
    let serving = async move {
        let served = kitbag::server::serve_stdio(live.clone()).await;
        live.toolbox().drain().await;
        served
    };
    let task = tokio::spawn(async move {
        tokio::select! { served = serving => served, () = stop.cancelled() => Ok(()) }
    });
    task.await.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))
}

/// How long keyed calls may still run after a signal, which is how many clients end their servers.
const SIGNAL_DRAIN: Duration = Duration::from_secs(10);

fn address(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost:").or_else(|| text.strip_prefix(':')).unwrap_or(text);
    let local = port.parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    local.or_else(|_| text.parse()).map_err(|_| "it is neither a port nor like 127.0.0.1:8080".to_owned())
}

fn length_of_time(text: &str) -> Result<Duration, String> {
    log::duration(text).ok_or_else(|| "it is no length of time, such as 30s or 5m".to_owned())
}

/// Serves until a signal comes, and then drains.
pub(crate) async fn until_signal(server: HttpServer, context: &Context) {
    let stop = Cancellation::default();
    context.on_signal.set(Some(OnSignal::Stop(stop.clone())));
    server.serve(stop.cancelled()).await;
}
