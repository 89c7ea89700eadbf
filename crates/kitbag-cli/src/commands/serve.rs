//! `kitbag serve`: a loadout, over MCP.

use std::{
    io::{self, IsTerminal},
    net::{Ipv4Addr, SocketAddr},
    thread::{self, JoinHandle},
    time::Duration,
};

use kitbag::{Error, ErrorCode, LiveView, ManagePolicy, server::HttpServer};
use tokio::sync::oneshot;

use super::list;
use crate::{context::Context, failure::Failure, output};

#[derive(clap::Args)]
#[command(
    after_help = "An agent's MCP client runs this command. Edits of the catalog reach it while it runs."
)]
pub(crate) struct Args {
    #[command(flatten)]
    view: list::ViewArgs,
    /// Serve over HTTP at /mcp, on a port or on IP:PORT; port 0 takes any that is free
    #[arg(long, value_name = "ADDR", value_parser = address)]
    http: Option<SocketAddr>,
    /// Let every program on this machine connect; the address has to be on loopback
    #[arg(long, requires = "http")]
    no_auth: bool,
    /// Add tools that inspect and edit the catalog; starting a tool or widening a grant needs your approval
    #[arg(long, conflicts_with = "http")]
    manage: bool,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    if args.http.is_some() && !args.no_auth {
        let error = Error::new(
            ErrorCode::Usage,
            "serving over HTTP needs `--no-auth`, since there are no access tokens",
        );
        return Err(error
            .with_hint("add `--no-auth` to let every program on this machine use the loadout")
            .into());
    }
    context.log_filter.set("warn");
    let toolbox = if args.manage { context.editable_toolbox().await? } else { context.toolbox().await? };
    let mut live = toolbox.follow(args.view.loadout).await?;
    if args.manage {
        live = live.managing(ManagePolicy::default());
    }
    list::warn_of_offline_tools(&*live.current().await?, context);
    if let Some(address) = args.http {
        return Ok(serve_http(live, address).await?);
    }
    if io::stdin().is_terminal() {
        output::note(
            "Serving MCP on stdin and stdout. An agent's client is meant to run this; Ctrl-C ends it.",
        );
    }
    context.drain.set(SIGNAL_DRAIN);
    let served = kitbag::server::serve_stdio(live.clone()).await;
    live.toolbox().drain().await;
    Ok(served?)
}

/// How long keyed calls may still run after a signal, which is how many clients end their servers.
const SIGNAL_DRAIN: Duration = Duration::from_secs(10);

fn address(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost:").or_else(|| text.strip_prefix(':')).unwrap_or(text);
    let local = port.parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    local.or_else(|_| text.parse()).map_err(|_| "it is neither a port nor like 127.0.0.1:8080".to_owned())
}

/// A signal drops the command's future. The server has a thread of its own, so that it can drain after that.
async fn serve_http(live: LiveView, address: SocketAddr) -> Result<(), Error> {
    let failed = |reason: String| Error::new(ErrorCode::Io, format!("the server cannot run: {reason}"));
    let ((stop, stopped), (report, outcome)) = (oneshot::channel(), oneshot::channel());
    let serve = async move {
        let server = HttpServer::without_auth(live.clone(), address).await?;
        output::note(format!("Serving MCP at {}", server.url()));
        server.serve(async { stopped.await.unwrap_or_default() }).await;
        // Shared servers run on this thread's runtime too.
        live.toolbox().shutdown().await;
        Ok(())
    };
    let thread = thread::Builder::new().name("http".to_owned()).stack_size(STACK_BYTES).spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let _ = report.send(runtime.map_err(|error| failed(error.to_string())).and_then(|runtime| {
            let outcome = runtime.block_on(serve);
            runtime.shutdown_background();
            outcome
        }));
    });
    let _drain = Drain(Some((stop, thread.map_err(|error| failed(error.to_string()))?)));
    outcome.await.map_err(|_| failed("its thread panicked".to_owned()))?
}

/// As much as a main thread has, since validating deep input recurses.
const STACK_BYTES: usize = 8 << 20;

/// When dropped, stops the server and waits until it has drained.
struct Drain(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Drop for Drain {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            let _ = stop.send(());
            let _ = thread.join();
        }
    }
}
