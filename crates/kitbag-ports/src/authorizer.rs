//! Logging in with OAuth, and keeping a login alive.

use async_trait::async_trait;
use jiff::Timestamp;
use kitbag_core::{Challenge, Endpoint, Result};
use secrecy::SecretString;

/// Speaks OAuth to issuers.
///
/// It stores nothing, opens no browser and listens on no port. What it has to remember, it returns as
/// opaque secrets. When to refresh, and doing so once across processes, is the engine's. No error holds
/// a secret, a code or a token.
///
/// A login that begins for an endpoint with `public_only` reaches no loopback or private address, at that step or
/// a later one. That is `ErrorCode::AddressRefused`.
#[async_trait]
pub trait Authorizer: Send + Sync + 'static {
    /// Whether a source that answered with `challenge` offers a login. It registers nothing.
    async fn is_offered(&self, _endpoint: &Endpoint, challenge: Option<&Challenge>) -> bool {
        challenge.is_some_and(|challenge| challenge.resource_metadata.is_some())
    }

    /// Finds the issuer, registers a client if there is none, and starts a login.
    async fn begin(&self, request: LoginRequest) -> Result<LoginStart>;

    /// Finishes a login with the URL that the browser was redirected to.
    ///
    /// A URL that is not of this login, by its `state` or its `iss`, is `ErrorCode::InvalidInput`, and
    /// nothing is sent. A refusal by the person or the issuer is `ErrorCode::Unauthorized`.
    async fn finish(&self, pending: &SecretString, redirected_to: &SecretString) -> Result<Grant>;

    /// Gets a new access token, with one request that is never repeated. What the answer leaves out, such
    /// as a new refresh token, is kept from `grant`.
    ///
    /// It is `ErrorCode::Unauthorized` only if the grant is dead and the user has to log in again. After
    /// any other error, `grant` is still the one to keep.
    async fn refresh(&self, grant: &Grant) -> Result<Grant>;
}

/// What a login is for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoginRequest {
    /// The tool's endpoint, with its `oauth` settings if it has any.
    pub endpoint: Endpoint,
    /// The secret of the client that those settings name.
    pub client_secret: Option<SecretString>,
    /// What the source said when it was called without a token.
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

/// How a login goes on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum LoginStart {
    /// A person has to open a page.
    Browser {
        /// The page.
        url: String,
        /// What [`Authorizer::finish`] needs.
        pending: SecretString,
    },
    /// It needed nobody.
    Done(Grant),
}

/// A login.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Grant {
    /// The token that requests carry.
    pub access_token: SecretString,
    /// When that expires, if the issuer said.
    pub expires_at: Option<Timestamp>,
    /// The scopes that were granted.
    pub scopes: Vec<String>,
    /// What [`Authorizer::refresh`] needs, such as the refresh token and the client. It is stored, so every
    /// later release of the authorizer has to read it.
    pub renewal: SecretString,
    /// Its refresh may reach only public addresses, however the login began. The engine sets this from the tool's
    /// definition before each refresh.
    pub public_only: bool,
}

impl Grant {
    /// A grant.
    pub fn new(
        access_token: SecretString,
        expires_at: Option<Timestamp>,
        scopes: Vec<String>,
        renewal: SecretString,
    ) -> Self {
        Self { access_token, expires_at, scopes, renewal, public_only: false }
    }
}
