//! Learning who a person is, from a team's identity provider.

use std::collections::BTreeSet;

use async_trait::async_trait;
use kitbag_core::{PersonId, Result};
use secrecy::SecretString;

/// Signs people in, and later says whether they still are who they were.
///
/// A provider stores nothing, so a sign-in can begin in one process and finish in another. It returns any state that
/// it needs later as opaque secrets. No error holds a secret, a code or a token.
#[async_trait]
pub trait IdentityProvider: Send + Sync + 'static {
    /// Starts a sign-in, whose browser will be sent back to `redirect_uri`.
    async fn begin(&self, redirect_uri: &str) -> Result<SignInStart>;

    /// Finishes a sign-in with the URL that the browser was sent back to. That works only once. It returns the
    /// identity and, if there is one, the renewal secret for [`Self::recheck`].
    ///
    /// A URL that does not belong to this sign-in is `ErrorCode::InvalidInput`. A refusal by the person or the
    /// provider, and an answer that does not prove who they are, is `ErrorCode::Unauthorized`.
    async fn finish(
        &self,
        pending: &SecretString,
        redirected_to: &SecretString,
    ) -> Result<(Identity, Option<SecretString>)>;

    /// Asks again who the person is, with the renewal secret from [`Self::finish`].
    ///
    /// `renewal` is replaced as soon as the provider has issued a new one, so the caller has to store it even after
    /// an error. The error is `ErrorCode::Unauthorized` only if the provider no longer vouches for the person.
    async fn recheck(&self, renewal: &mut SecretString) -> Result<Identity>;
}

/// A sign-in that waits for its browser.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SignInStart {
    /// The URL of the provider's sign-in page.
    pub url: String,
    /// The `state` that the browser comes back with: letters, digits, `-` and `_`.
    pub state: String,
    /// What [`IdentityProvider::finish`] needs. It travels in a cookie, so it has at most 512 bytes.
    pub pending: SecretString,
}

impl SignInStart {
    /// A sign-in with these parts.
    pub fn new(url: String, state: String, pending: SecretString) -> Self {
        Self { url, state, pending }
    }
}

/// What a provider says of a person.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// The person's stable id.
    pub id: PersonId,
    /// Their address, if the provider has verified that it is theirs.
    pub verified_email: Option<String>,
    /// What they are called, which they may have chosen themselves.
    pub username: Option<String>,
    /// Their groups.
    pub groups: BTreeSet<String>,
    /// Whether the person is in so many groups that the provider left them out.
    pub has_unlisted_groups: bool,
}

impl Identity {
    /// A person of whom nothing else is known.
    pub fn new(id: PersonId) -> Self {
        Self { id, verified_email: None, username: None, groups: BTreeSet::new(), has_unlisted_groups: false }
    }
}
