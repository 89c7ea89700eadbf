//! Sets up the team server, which serves every owner in the store to clients with tokens.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

use kitbag::{
    Result,
    net::{Net, NetConfig},
    server::{Front, HttpServer, Metrics, Team},
};

use crate::{commands::add::DocumentReader, context::Context, failure::usage};

/// The team server's flags. By default it serves plain HTTP on loopback, and admins cannot add tools that use this machine.
#[derive(clap::Args, Default)]
#[group(id = "team", requires = "http", conflicts_with = "no_auth")]
#[command(next_help_heading = "Team server")]
pub(crate) struct Options {
    /// Serve HTTPS with this certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Declare that a proxy provides TLS, and that only the proxy can reach this address
    #[arg(long)]
    behind_tls_proxy: bool,
    /// A URL at which clients reach the server. The Host and Origin headers are checked against it
    #[arg(long, value_name = "URL")]
    public_url: Vec<String>,
    /// Let admins register tools that run programs, or read this machine's files or environment
    #[arg(long)]
    allow_local_tools: bool,
    /// Let the tools that admins register connect to loopback and private addresses
    #[arg(long)]
    allow_private_addresses: bool,
}

impl Options {
    /// For a server whose only admin is the user of this machine.
    pub(crate) fn trusting() -> Self {
        Self { allow_local_tools: true, allow_private_addresses: true, ..Self::default() }
    }

    fn front(&self, context: &Context) -> Result<Front> {
        let mut front =
            self.public_url.iter().try_fold(Front::default(), |it, url| it.with_public_url(url))?;
        if let (Some(chain), Some(key)) = (&self.tls_cert, &self.tls_key) {
            let read = |file: &Path| kitbag::read_document(file, &context.limits);
            front = front.with_tls(&read(chain)?, &read(key)?)?;
        }
        Ok(if self.behind_tls_proxy { front.behind_tls_proxy() } else { front })
    }
}

/// Binds `address`. `customize` adds the settings that are specific to `serve` or `ui`.
pub(crate) async fn bind(
    address: SocketAddr,
    options: &Options,
    sign_in: &super::sign_in::Options,
    customize: impl FnOnce(Team) -> Team,
    context: &Context,
) -> Result<HttpServer> {
    if context.file.is_some() {
        return Err(usage(
            "a server with tokens serves the store's owners, and no file",
            "bring the file in with `kitbag apply`, or serve it alone with `--no-auth`",
        ));
    }
    let (front, metrics) = (options.front(context)?, Arc::new(Metrics::default()));
    let net = Net::new(NetConfig::from_env()?);
    let untrusted_net = if options.allow_private_addresses { net.clone() } else { net.public_only() };
    let console = options.public_url.first().map(|url| url.trim_end_matches('/').to_owned());
    let (mut owners, mut terms) = (context.owners(Some(metrics.clone()), console)?, None);
    if let Some(sign_in) = sign_in.set_up(&net, untrusted_net.clone()).await? {
        (owners.identity_provider, terms) =
            (Some((sign_in.provider, sign_in.recheck_every)), Some(sign_in.terms));
    }
    let worker = owners.worker();
    let team = Team::new(context.store()?, move |owner| owners.toolbox(owner))
        .with_worker(worker)
        .with_logger(context.logger()?)
        .with_metrics(metrics)
        .with_api_documents(Arc::new(DocumentReader { net: untrusted_net, limits: context.limits }))
        .allow_local_tools(options.allow_local_tools)
        .allow_private_addresses(options.allow_private_addresses);
    let mut team = customize(team);
    if let Some(terms) = terms {
        team = team.with_sign_in(terms);
    }
    HttpServer::for_team(team, address, front).await
}
