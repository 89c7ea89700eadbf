//! The secrets that one tool runs with.

use std::collections::BTreeMap;

use kitbag_core::{Error, ErrorCode, Result, SecretName};
use secrecy::SecretString;

/// The values of a tool's secrets. Printing it shows none of them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Credentials {
    /// The values, by the names that the definition lists.
    pub secrets: BTreeMap<SecretName, SecretString>,
    /// The token of an OAuth login, to send as `Authorization: Bearer`.
    pub access_token: Option<SecretString>,
}

impl Credentials {
    /// Adds a value.
    #[must_use]
    pub fn with(mut self, name: SecretName, value: impl Into<SecretString>) -> Self {
        self.secrets.insert(name, value.into());
        self
    }

    /// The value of `name`.
    pub fn get(&self, name: &SecretName) -> Result<&SecretString> {
        self.secrets.get(name).ok_or_else(|| {
            Error::new(ErrorCode::Disconnected, format!("the secret `{name}` has no value"))
                .with_hint("give it with `kitbag connect`")
        })
    }
}
