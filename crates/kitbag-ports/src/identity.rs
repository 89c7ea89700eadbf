//! Learning who a person is, from a team's identity provider.

use std::collections::BTreeSet;

use async_trait::async_trait;
use kitbag_core::{PersonId, Result};
use secrecy::SecretString;

/// Signs people in, and later says whether they still are who they were.
///
/// It stores nothing, so a sign-in can begin in one process and finish in another. What it has to remember, it returns
/// as opaque secrets. No error holds a secret, a code or a token.
#[async_trait]
pub trait IdentityProvider: Send + Sync + 'static {
    /// Starts a sign-in, whose browser will be sent back to `redirect_uri`.
    async fn begin(&self, redirect_uri: &str) -> Result<SignInStart>;

    /// Finishes a sign-in with the URL that the browser was sent back to. That works once.
    ///
    /// A URL that is not of this sign-in is `ErrorCode::InvalidInput`. A refusal by the person or the provider, and an
    /// answer that does not prove who they are, is `ErrorCode::Unauthorized`.
    async fn finish(
        &self,
        pending: &SecretString,
        redirected_to: &SecretString,
    ) -> Result<(Identity, Option<SecretString>)>;

    /// Asks again who the person is, with what [`Self::finish`] gave beside their identity.
    ///
    /// It replaces `renewal` as soon as the provider has issued another, so the caller has to keep that after an error too.
    /// It is `ErrorCode::Unauthorized` only if the provider no longer vouches for the person.
    async fn recheck(&self, renewal: &mut SecretString) -> Result<Identity>;
}

/// A sign-in that waits for its browser.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SignInStart {
    /// The provider's page.
    pub url: String,
    /// The `state` that the browser comes back with: letters, digits, `-` and `_`.
    pub state: String,
    /// What [`IdentityProvider::finish`] needs. It travels in a cookie, so it has at most 512 bytes.
    pub pending: SecretString,
}

impl SignInStart {
    /// A sign-in.
    pub fn new(url: String, state: String, pending: SecretString) -> Self {
        Self { url, state, pending }
    }
}

/// What a provider says of a person.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// Who they are.
    pub id: PersonId,
    /// Their address, if the provider has verified that it is theirs.
    pub verified_email: Option<String>,
    /// What they are called, which they may have chosen themselves.
    pub username: Option<String>,
    /// Their groups.
    pub groups: BTreeSet<String>,
    /// They are in so many groups that the provider has left those out.
    pub has_unlisted_groups: bool,
}

impl Identity {
    /// A person of whom nothing else is known.
    pub fn new(id: PersonId) -> Self {
        Self { id, verified_email: None, username: None, groups: BTreeSet::new(), has_unlisted_groups: false }
    }
}
