//! The three steps of the port, each read from top to bottom.

use kitbag_core::{Challenge, Endpoint, Error, ErrorCode, GrantType, Result};
use kitbag_net::Net;
use kitbag_ports::{Authorizer, Grant, LoginRequest, LoginStart, SecretString, async_trait};

use crate::{
    browser, client,
    client::Registration,
    discovery,
    http::Http,
    record::{self, Pending, Renewal, Terms},
    scopes,
    token::{self, Proof},
};

/// The [`Authorizer`] that speaks OAuth 2.1 over HTTP.
///
/// It talks to issuers only over HTTPS or on loopback, and sends them none of a tool's headers or secrets
/// but the client's own. Each request has 30 seconds, and each answer may hold 1 MiB.
#[derive(Clone, Debug)]
pub struct OAuthAuthorizer {
    http: Http,
}

impl OAuthAuthorizer {
    /// An authorizer whose traffic follows the proxies, certificates and address policy of `net`.
    pub fn new(net: Net) -> Self {
        Self { http: Http::new(net) }
    }
}

#[async_trait]
impl Authorizer for OAuthAuthorizer {
    async fn is_offered(&self, endpoint: &Endpoint, challenge: Option<&Challenge>) -> bool {
        challenge.is_some_and(|challenge| challenge.resource_metadata.is_some())
            || discovery::is_described(&self.http, endpoint).await
    }

    async fn begin(&self, request: LoginRequest) -> Result<LoginStart> {
        let settings = request.endpoint.oauth.clone().unwrap_or_default();
        // A new login is the cure for a record that cannot be read, so that is no error here.
        let previous =
            request.previous.as_ref().and_then(|grant| record::open::<Renewal>(&grant.renewal).ok());
        let previous = previous.as_ref().map(|renewal| &renewal.terms);

        let (resource, issuer) = discovery::discover(&self.http, &request, &settings, previous).await?;
        let scopes = scopes::select(&request, &settings, &resource, &issuer, previous);
        let configured = client::configured(&settings, request.client_secret.as_ref(), &issuer, previous)?;
        let terms = |client| Terms {
            issuer: issuer.id.clone(),
            token_url: issuer.token_url.to_string(),
            grant: settings.grant,
            client,
            resource: resource.id.clone(),
            scopes: scopes.clone(),
        };

        if settings.grant == GrantType::ClientCredentials {
            let terms = terms(configured.ok_or_else(client::missing)?);
            return token::request(&self.http, terms, Proof::Client, None).await.map(LoginStart::Done);
        }

        let page = issuer.page()?;
        let redirect_uri = request.redirect_uri.as_deref().ok_or_else(|| {
            Error::new(ErrorCode::Usage, "a login by browser has no address to come back to")
                .with_hint("set the login's `redirect_uri`")
        })?;
        let client = match configured {
            Some(client) => client,
            None => {
                let registration = Registration { issuer: &issuer, redirect_uri, scopes: &scopes };
                registration.client(&self.http, &settings, previous).await?
            }
        };
        let (url, pending) = browser::start(page, &issuer, terms(client), redirect_uri)?;
        Ok(LoginStart::Browser { url, pending: record::seal(&pending)? })
    }

    async fn finish(&self, pending: &SecretString, redirected_to: &SecretString) -> Result<Grant> {
        let pending: Pending = record::open(pending)?;
        let code = browser::code(&pending, redirected_to)?;
        let proof =
            Proof::Code { code: &code, verifier: &pending.verifier, redirect_uri: &pending.redirect_uri };
        token::request(&self.http, pending.terms, proof, None).await
    }

    async fn refresh(&self, grant: &Grant) -> Result<Grant> {
        let Renewal { terms, refresh_token } = record::open(&grant.renewal)?;
        let proof = match &refresh_token {
            _ if terms.grant == GrantType::ClientCredentials => Proof::Client,
            Some(token) => Proof::RefreshToken(token),
            None => {
                let message = "the login has ended, and its issuer gave no refresh token";
                return Err(Error::new(ErrorCode::Unauthorized, message).with_hint("log in again"));
            }
        };
        token::request(&self.http, terms, proof, Some(grant)).await
    }
}
