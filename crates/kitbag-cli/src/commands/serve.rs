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
    after_help = "Without --http, an agent runs this command and speaks MCP on its stdin and stdout. Changes to the catalog apply without a restart."
)]
pub(crate) struct Args {
    #[command(flatten)]
    view: list::ViewArgs,
    /// Do not serve this tool. `kitbag install` adds this flag for servers that are disabled in the agent
    #[arg(long, value_name = "ID", value_parser = parsed::<ToolId>, conflicts_with = "http")]
    without: Vec<ToolId>,
    /// Run the team server (MCP, REST and the console, with token authentication) on PORT or IP:PORT. Port 0 picks a free port
    #[arg(long, value_name = "ADDR", value_parser = address)]
    http: Option<SocketAddr>,
    /// With --http, serve only MCP, without authentication, to any program on this machine. Needs a loopback address
    #[arg(long, requires = "http")]
    no_auth: bool,
    /// Give the agent tools that inspect and edit the catalog. Starting a tool or widening a grant needs your approval
    #[arg(long, conflicts_with = "no_auth")]
    manage: bool,
    #[command(flatten)]
    team: team::Options,
    #[command(flatten)]
    sign_in: sign_in::Options,
    #[command(flatten)]
    times: TimeoutFlags,
    #[command(flatten)]
    shares: LimitFlags,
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
        // Keep a quarter of the file descriptors for the store and the tools.
        let room = kitbag::raise_open_files_limit().map_or(usize::MAX, |files| files - files / 4);
        limits.connections = shares.max_connections.map_or(limits.connections.min(room), usize::from);
        limits
    }
}

#[derive(clap::Args)]
#[group(requires = "http")]
#[command(next_help_heading = "HTTP limits")]
struct LimitFlags {
    /// The maximum number of calls in flight for one owner [default: 2500]
    #[arg(long, value_name = "N")]
    max_calls: Option<NonZeroUsize>,
    /// The maximum total bytes of one owner's large requests in flight [default: 134217728]
    #[arg(long, value_name = "N")]
    max_request_bytes: Option<NonZeroUsize>,
    /// The maximum number of open connections. One owner may use three quarters of those that other owners leave free [default:
    /// 16384]
    #[arg(long, value_name = "N")]
    max_connections: Option<NonZeroUsize>,
}

#[derive(clap::Args)]
#[group(requires = "http")]
#[command(next_help_heading = "HTTP timeouts")]
struct TimeoutFlags {
    /// How long a request's headers may take to arrive, and then its body [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = length_of_time)]
    read_timeout: Option<Duration>,
    /// How long to keep the servers of an idle session, token or owner running [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = length_of_time)]
    idle_timeout: Option<Duration>,
    /// How long to keep serving after a shutdown signal, while /readyz answers 503 [default: 0s]
    #[arg(long, value_name = "TIME", value_parser = length_of_time)]
    linger: Option<Duration>,
    /// How long calls in flight may run after that [default: 10s]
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

/// Serves in a spawned task, which saves each call one turn of the event loop.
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

/// How long calls with a run-once key may still run after a signal. Many clients stop their servers with a signal.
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
