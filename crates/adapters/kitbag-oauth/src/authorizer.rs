//! The steps of a login: begin, finish and refresh.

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
    usual: Http,
    public_only: Http,
}

impl OAuthAuthorizer {
    /// An authorizer whose traffic follows the proxies, certificates and address policy of `net`. The logins of
    /// tools with `publicOnly` are refused loopback and private addresses as well.
    pub fn new(net: Net) -> Self {
        Self { public_only: Http::new(net.public_only()), usual: Http::new(net) }
    }

    fn http(&self, public_only: bool) -> &Http {
        if public_only { &self.public_only } else { &self.usual }
    }
}

#[async_trait]
impl Authorizer for OAuthAuthorizer {
    async fn is_offered(&self, endpoint: &Endpoint, challenge: Option<&Challenge>) -> bool {
        challenge.is_some_and(|challenge| challenge.resource_metadata.is_some())
            || discovery::is_described(self.http(endpoint.public_only), endpoint).await
    }

    async fn begin(&self, request: LoginRequest) -> Result<LoginStart> {
        let settings = request.endpoint.oauth.clone().unwrap_or_default();
        let http = self.http(request.endpoint.public_only);
        // An unreadable record is ignored, since this new login replaces it.
        let previous =
            request.previous.as_ref().and_then(|grant| record::decode::<Renewal>(&grant.renewal).ok());
        let previous = previous.as_ref().map(|renewal| &renewal.terms);

        let (resource, issuer) = discovery::discover(http, &request, &settings, previous).await?;
        let scopes = scopes::select(&request, &settings, &resource, &issuer, previous);
        let configured = client::configured(&settings, request.client_secret.as_ref(), &issuer, previous)?;
        let terms = |client| Terms {
            issuer: issuer.id.clone(),
            token_url: issuer.token_url.to_string(),
            grant: settings.grant,
            client,
            resource: resource.id.clone(),
            scopes: scopes.clone(),
            public_only: request.endpoint.public_only,
        };

        if settings.grant == GrantType::ClientCredentials {
            let terms = terms(configured.ok_or_else(client::missing)?);
            return token::request(http, terms, Proof::Client, None).await.map(LoginStart::Done);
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
                registration.client(http, &settings, previous).await?
            }
        };
        let (url, pending) =
            browser::start(page, &issuer, terms(client), redirect_uri, &settings.authorization_params)?;
        Ok(LoginStart::Browser { url, pending: record::encode(pending)? })
    }

    async fn finish(&self, pending: &SecretString, redirected_to: &SecretString) -> Result<Grant> {
        let pending: Pending = record::decode(pending)?;
        let code = browser::code(&pending, redirected_to)?;
        let proof =
            Proof::Code { code: &code, verifier: &pending.verifier, redirect_uri: &pending.redirect_uri };
        token::request(self.http(pending.terms.public_only), pending.terms, proof, None).await
    }

    async fn refresh(&self, grant: &Grant) -> Result<Grant> {
        let Renewal { mut terms, refresh_token } = record::decode(&grant.renewal)?;
        terms.public_only |= grant.public_only;
        let proof = match &refresh_token {
            _ if terms.grant == GrantType::ClientCredentials => Proof::Client,
            Some(token) => Proof::RefreshToken(token),
            None => {
                let message = "the login has ended, and its issuer gave no refresh token";
                return Err(Error::new(ErrorCode::Unauthorized, message).with_hint("log in again"));
            }
        };
        token::request(self.http(terms.public_only), terms, proof, Some(grant)).await
    }
}
