//! The team server: every owner on the store, behind tokens.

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

/// The terms of a team server. The default is plain HTTP on loopback, where admins get nothing of the machine.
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
    /// State that a proxy provides TLS, and that nothing else can reach the address
    #[arg(long)]
    behind_tls_proxy: bool,
    /// A URL under which clients reach the server; Host and Origin are checked against it
    #[arg(long, value_name = "URL")]
    public_url: Vec<String>,
    /// Let admins register tools that run programs, or read this machine's files or environment
    #[arg(long)]
    pub(crate) allow_local_tools: bool,
    /// Let the tools that admins register dial loopback and private addresses
    #[arg(long)]
    pub(crate) allow_private_addresses: bool,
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

/// Binds `address`. `terms_of_use` sets what only one command offers.
pub(crate) async fn bind(
    address: SocketAddr,
    options: &Options,
    sign_in: &super::sign_in::Options,
    terms_of_use: impl FnOnce(Team) -> Team,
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
    let strangers_net = if options.allow_private_addresses { net.clone() } else { net.public_only() };
    let console = options.public_url.first().map(|url| url.trim_end_matches('/').to_owned());
    let (mut owners, mut terms) = (context.owners(Some(metrics.clone()), console)?, None);
    if let Some(sign_in) = sign_in.set_up(&net, strangers_net.clone()).await? {
        (owners.identity_provider, terms) =
            (Some((sign_in.provider, sign_in.recheck_every)), Some(sign_in.terms));
    }
    let worker = owners.worker();
    let team = Team::new(context.store()?, move |owner| owners.toolbox(owner))
        .with_worker(worker)
        .with_logger(context.logger()?)
        .with_metrics(metrics)
        .with_api_documents(Arc::new(DocumentReader { net: strangers_net, limits: context.limits }))
        .allow_local_tools(options.allow_local_tools)
        .allow_private_addresses(options.allow_private_addresses);
    HttpServer::for_team(terms.into_iter().fold(terms_of_use(team), Team::with_sign_in), address, front).await
}
