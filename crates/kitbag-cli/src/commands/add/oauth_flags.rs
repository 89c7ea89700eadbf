//! The flags that configure OAuth, for a source that does not publish its own settings.

use kitbag::{ClientAuth, GrantType, HttpUrl, OAuth};

use crate::failure::parsed;

#[derive(clap::Args)]
#[command(next_help_heading = "OAuth, if the server does not publish its settings")]
pub(super) struct OAuthFlags {
    /// The id of an OAuth client that you have registered
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// How the client authenticates. You are prompted for its secret, if it needs one
    #[arg(long, value_enum, value_name = "METHOD", requires = "client_id")]
    client_auth: Option<Method>,
    /// Use the client credentials grant, without a browser. You are prompted for the client's secret
    #[arg(long, requires = "client_id")]
    client_credentials: bool,
    /// A scope to request
    #[arg(long, value_name = "SCOPE")]
    scope: Vec<String>,
    /// The authorization endpoint
    #[arg(long, value_name = "URL", value_parser = parsed::<HttpUrl>)]
    authorization_url: Option<HttpUrl>,
    /// The token endpoint
    #[arg(long, value_name = "URL", value_parser = parsed::<HttpUrl>)]
    token_url: Option<HttpUrl>,
    /// The redirect URI that the client is registered with
    #[arg(long, value_name = "URL", value_parser = parsed::<HttpUrl>)]
    redirect_uri: Option<HttpUrl>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
enum Method {
    None,
    ClientSecretBasic,
    ClientSecretPost,
}

impl OAuthFlags {
    /// The settings, if any flag is given.
    pub(super) fn settings(&self) -> Option<OAuth> {
        let mut oauth = OAuth::default();
        oauth.grant =
            if self.client_credentials { GrantType::ClientCredentials } else { GrantType::AuthorizationCode };
        oauth.client_id.clone_from(&self.client_id);
        oauth.client_auth = self.client_auth.map(|method| match method {
            Method::None => ClientAuth::None,
            Method::ClientSecretBasic => ClientAuth::ClientSecretBasic,
            Method::ClientSecretPost => ClientAuth::ClientSecretPost,
        });
        oauth.scopes =
            self.scope.iter().flat_map(|scopes| scopes.split_whitespace()).map(str::to_owned).collect();
        oauth.authorization_url.clone_from(&self.authorization_url);
        oauth.token_url.clone_from(&self.token_url);
        oauth.redirect_uri.clone_from(&self.redirect_uri);
        (oauth != OAuth::default()).then_some(oauth)
    }
}
