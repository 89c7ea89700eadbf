//! The flags by which a team server signs people in.

use std::{sync::Arc, time::Duration};

use kitbag::{
    DocumentFetcher, ErrorCode, OpenIdProvider, OpenIdSettings, Result, net::Net, ports::IdentityProvider,
    server::SignInTerms,
};

use super::length_of_time;
use crate::{failure::usage, output, settings};

const RECHECK_EVERY: Duration = Duration::from_mins(5);

#[derive(clap::Args, Default)]
#[group(id = "sign_in", requires_all = ["http", "oidc_issuer", "oidc_client_id"], conflicts_with = "no_auth")]
#[command(next_help_heading = "Signing people in")]
pub(crate) struct Options {
    /// Sign people in with this OpenID provider
    #[arg(long, value_name = "URL")]
    oidc_issuer: Option<String>,
    /// Kitbag's client id there; its secret is in KITBAG_OIDC_CLIENT_SECRET
    #[arg(long, value_name = "ID")]
    oidc_client_id: Option<String>,
    /// Ask for these scopes beside openid [default: those of email, profile, groups and offline_access that it has]
    #[arg(long, value_name = "SCOPES", value_delimiter = ',')]
    oidc_scopes: Option<Vec<String>>,
    /// The claim that lists a person's groups [default: groups, roles and hd]
    #[arg(long, value_name = "NAME")]
    oidc_groups_claim: Option<String>,
    /// How often the provider is asked again about a person who is active [default: 5m]
    #[arg(long, value_name = "TIME", value_parser = interval)]
    oidc_recheck: Option<Duration>,
    /// How long an agent's access token lasts before it is refreshed [default: 15m]
    #[arg(long, value_name = "TIME", value_parser = interval)]
    oidc_token_lifetime: Option<Duration>,
    /// Have every client register, for a server that cannot fetch clients' documents from the internet
    #[arg(long)]
    oidc_register_only: bool,
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = length_of_time(text)?;
    (interval >= Duration::from_secs(1))
        .then_some(interval)
        .ok_or_else(|| "it has to be a second or more".to_owned())
}

/// What the flags come to.
pub(crate) struct SignIn {
    pub(crate) provider: Arc<dyn IdentityProvider>,
    pub(crate) recheck_every: Duration,
    pub(crate) terms: SignInTerms,
}

impl Options {
    /// Clients' documents are fetched through `strangers_net`.
    pub(super) async fn set_up(&self, net: &Net, strangers_net: Net) -> Result<Option<SignIn>> {
        let (Some(issuer), Some(client_id)) = (&self.oidc_issuer, &self.oidc_client_id) else {
            return Ok(None);
        };
        if client_id.trim().is_empty() {
            return Err(usage(
                "`--oidc-client-id` is empty",
                "give the id that the provider shows for Kitbag",
            ));
        }
        let mut settings = OpenIdSettings::new(issuer.trim(), client_id.trim());
        settings.client_secret =
            settings::variable("KITBAG_OIDC_CLIENT_SECRET").map(|secret| secret.trim().into());
        (settings.scopes, settings.groups_claim) = (self.oidc_scopes.clone(), self.oidc_groups_claim.clone());
        let provider = OpenIdProvider::new(settings, net.clone())?;
        match provider.check().await {
            Err(error) if error.code() == ErrorCode::Usage => return Err(error),
            // Machines need no provider, so one that is down must not keep the server from starting.
            Err(error) => {
                output::warning(format_args!("nobody can sign in until the provider answers: {error}"))
            }
            Ok(()) => {}
        }
        let terms = match self.oidc_register_only {
            true => SignInTerms::default(),
            false => SignInTerms::default().with_client_documents(Arc::new(DocumentFetcher(strangers_net))),
        };
        Ok(Some(SignIn {
            provider: Arc::new(provider),
            recheck_every: self.oidc_recheck.unwrap_or(RECHECK_EVERY),
            terms: self.oidc_token_lifetime.into_iter().fold(terms, SignInTerms::with_token_lifetime),
        }))
    }
}
