//! The flags that set up sign-in to a team server, through an OpenID provider.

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
    /// Kitbag's client id at the provider. The client secret is read from KITBAG_OIDC_CLIENT_SECRET
    #[arg(long, value_name = "ID")]
    oidc_client_id: Option<String>,
    /// Request these scopes besides openid [default: whichever of email, profile, groups and offline_access the provider
    /// supports]
    #[arg(long, value_name = "SCOPES", value_delimiter = ',')]
    oidc_scopes: Option<Vec<String>>,
    /// The claim that lists a person's groups [default: groups, roles and hd]
    #[arg(long, value_name = "NAME")]
    oidc_groups_claim: Option<String>,
    /// How often to check with the provider that an active person still has access [default: 5m]
    #[arg(long, value_name = "TIME", value_parser = interval)]
    oidc_recheck: Option<Duration>,
    /// How long an agent's access token lasts before it is refreshed [default: 15m]
    #[arg(long, value_name = "TIME", value_parser = interval)]
    oidc_token_lifetime: Option<Duration>,
    /// Require dynamic client registration, for a server that cannot fetch client metadata documents from the internet
    #[arg(long)]
    oidc_register_only: bool,
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = length_of_time(text)?;
    if interval < Duration::from_secs(1) {
        return Err("it has to be a second or more".to_owned());
    }
    Ok(interval)
}

/// The sign-in configuration that the flags describe.
pub(crate) struct SignIn {
    pub(crate) provider: Arc<dyn IdentityProvider>,
    pub(crate) recheck_every: Duration,
    pub(crate) terms: SignInTerms,
}

impl Options {
    /// `untrusted_net` fetches clients' metadata documents, whose URLs anybody can choose.
    pub(super) async fn set_up(&self, net: &Net, untrusted_net: Net) -> Result<Option<SignIn>> {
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
            // Access tokens work without the provider, so the server must start even if the provider is down.
            Err(error) => {
                output::warning(format_args!("nobody can sign in until the provider answers: {error}"))
            }
            Ok(()) => {}
        }
        let mut terms = SignInTerms::default();
        if !self.oidc_register_only {
            terms = terms.with_client_documents(Arc::new(DocumentFetcher(untrusted_net)));
        }
        if let Some(lifetime) = self.oidc_token_lifetime {
            terms = terms.with_token_lifetime(lifetime);
        }
        Ok(Some(SignIn {
            provider: Arc::new(provider),
            recheck_every: self.oidc_recheck.unwrap_or(RECHECK_EVERY),
            terms,
        }))
    }
}
