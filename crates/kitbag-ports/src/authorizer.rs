//! Logging in with OAuth, and keeping a login alive.

use async_trait::async_trait;
use jiff::Timestamp;
use kitbag_core::{Challenge, Endpoint, Result};
use secrecy::SecretString;

/// An OAuth client, which logs tools in to their issuers.
///
/// An authorizer stores nothing, opens no browser and listens on no port. It returns any state that it needs later as
/// opaque secrets. The engine decides when to refresh, and makes sure that only one process does. No error may
/// contain a secret, an authorization code or a token.
///
/// If the endpoint has `public_only`, no step of the login may reach a loopback or private address. An attempt fails
/// with `ErrorCode::AddressRefused`.
#[async_trait]
pub trait Authorizer: Send + Sync + 'static {
    /// Whether a source that answered with `challenge` offers a login. This must not register a client.
    async fn is_offered(&self, _endpoint: &Endpoint, challenge: Option<&Challenge>) -> bool {
        challenge.is_some_and(|challenge| challenge.resource_metadata.is_some())
    }

    /// Finds the issuer, registers a client if there is none, and starts a login.
    async fn begin(&self, request: LoginRequest) -> Result<LoginStart>;

    /// Finishes a login with the URL that the browser was redirected to.
    ///
    /// A URL whose `state` or `iss` does not match this login is `ErrorCode::InvalidInput`, and nothing is sent. A
    /// refusal by the person or the issuer is `ErrorCode::Unauthorized`.
    async fn finish(&self, pending: &SecretString, redirected_to: &SecretString) -> Result<Grant>;

    /// Gets a new access token, with one request that is never repeated. What the answer leaves out, such
    /// as a new refresh token, is kept from `grant`.
    ///
    /// The error is `ErrorCode::Unauthorized` only if the grant is no longer valid and the user has to log in again.
    /// After any other error, `grant` is still the one to keep.
    async fn refresh(&self, grant: &Grant) -> Result<Grant>;
}

/// The input of [`Authorizer::begin`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoginRequest {
    /// The tool's endpoint, with its `oauth` settings if it has any.
    pub endpoint: Endpoint,
    /// The secret of the client that those settings name.
    pub client_secret: Option<SecretString>,
    /// The challenge that the source sent when it was called without a token.
    pub challenge: Option<Challenge>,
    /// Scopes to ask for on top of the usual ones.
    pub extra_scopes: Vec<String>,
    /// Where the browser is to come back to. A grant without a browser needs none.
    pub redirect_uri: Option<String>,
    /// The login that this one replaces. Its scopes are kept, and its client is used again if it fits.
    pub previous: Option<Grant>,
}

impl LoginRequest {
    /// A first login to `endpoint`.
    pub fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            client_secret: None,
            challenge: None,
            extra_scopes: Vec::new(),
            redirect_uri: None,
            previous: None,
        }
    }
}

/// What has to happen after [`Authorizer::begin`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum LoginStart {
    /// A person has to open a page.
    Browser {
        /// The URL of the issuer's login page.
        url: String,
        /// The state to pass to [`Authorizer::finish`].
        pending: SecretString,
    },
    /// The login is complete, since it needed no person.
    Done(Grant),
}

/// The tokens of a completed login.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Grant {
    /// The token that requests carry.
    pub access_token: SecretString,
    /// When the access token expires, if the issuer said.
    pub expires_at: Option<Timestamp>,
    /// The scopes that were granted.
    pub scopes: Vec<String>,
    /// What [`Authorizer::refresh`] needs, such as the refresh token and the client. It is stored, so every
    /// later release of the authorizer has to read it.
    pub renewal: SecretString,
    /// Whether a refresh may reach only public addresses, however the login began. The engine sets this from the
    /// tool's definition before each refresh.
    pub public_only: bool,
}

impl Grant {
    /// A grant that is not `public_only`.
    pub fn new(
        access_token: SecretString,
        expires_at: Option<Timestamp>,
        scopes: Vec<String>,
        renewal: SecretString,
    ) -> Self {
        Self { access_token, expires_at, scopes, renewal, public_only: false }
    }
}
