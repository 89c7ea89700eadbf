//! What a server that signs people in needs of a toolbox.

use std::sync::Arc;

use kitbag_core::{JsonText, OwnerId, PersonId, Result};
use kitbag_ports::{Identity, IdentityProvider, SecretString, Shelf};

use crate::{Person, Toolbox, people};

impl Toolbox {
    /// Where a server keeps each owner's sign-ins, under keys that begin with the person's id and a `/`. Removing the
    /// person deletes those.
    #[doc(hidden)]
    pub const SIGN_INS: Shelf = people::SIGN_INS;

    /// The identity provider that the toolbox was built with.
    pub fn identity_provider(&self) -> Option<&Arc<dyn IdentityProvider>> {
        self.0.people.provider().map(|provider| &provider.port)
    }

    /// Stores what the provider has just said of a person, who signed in at the server with this `origin`. It gives
    /// each owner on the store that grants them something.
    pub async fn record_sign_in(
        &self,
        identity: &Identity,
        renewal: Option<SecretString>,
        origin: &str,
    ) -> Result<Vec<(OwnerId, Person)>> {
        self.0.people.sign_in(identity, renewal, origin).await
    }

    /// A person who has signed in, with what they are granted now. The provider is asked again if that is due.
    ///
    /// It fails with `ErrorCode::Forbidden` if they have to sign in again, and with `ErrorCode::Unconfirmed` if the
    /// provider has been unreachable for too long.
    pub async fn person(&self, id: &PersonId) -> Result<Person> {
        self.0.people.confirm(id).await
    }

    /// Encrypts `text` for a browser or a client to carry, which can neither read nor alter it. Every process of this
    /// owner can decrypt it.
    #[doc(hidden)]
    pub async fn seal_for_outside(&self, text: &JsonText) -> Result<String> {
        self.0.secrets.seal_for_outside(text).await
    }

    /// What was given to [`Self::seal_for_outside`], or `None` if `sealed` is anything else.
    #[doc(hidden)]
    pub async fn unseal_from_outside(&self, sealed: &str) -> Result<Option<JsonText>> {
        self.0.secrets.unseal_from_outside(sealed).await
    }
}
