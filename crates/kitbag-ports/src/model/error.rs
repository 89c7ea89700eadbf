//! Why a model gave no reply, and whether to ask again.

use std::{fmt, time::Duration};

use kitbag_core::{Error, ErrorCode};

use super::Capability;

/// A result whose error is a [`ModelError`].
pub type ModelResult<T> = Result<T, ModelError>;

/// Whether the same request is worth making again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Retry {
    /// Retry at once, since a connection broke.
    Now,
    /// Retry after a wait, since the provider is busy or limits the rate. The duration is the one that it asked for,
    /// if any.
    Later(Option<Duration>),
    /// Do not retry unless something changes: the request, the key or the account.
    Never,
}

/// A model's failure.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelError {
    /// The cause and the next step.
    pub error: Error,
    /// Whether to ask again.
    pub retry: Retry,
}

impl ModelError {
    /// A failure with this cause and this advice on retrying.
    pub fn new(error: Error, retry: Retry) -> Self {
        Self { error, retry }
    }

    /// The failure of a request that was cancelled.
    pub fn cancelled() -> Self {
        Error::new(ErrorCode::Cancelled, "the request to the model was cancelled").into()
    }

    /// The refusal of a model that lacks a capability.
    pub fn unsupported(model: &str, capability: Capability) -> Self {
        Error::new(
            ErrorCode::Unsupported,
            format!("the model `{model}` does not offer {}", capability.as_str()),
        )
        .with_hint("choose a model that does")
        .into()
    }

    /// The cause's code.
    pub fn code(&self) -> ErrorCode {
        self.error.code()
    }
}

/// An error that says nothing of retrying is not retried.
impl From<Error> for ModelError {
    fn from(error: Error) -> Self {
        Self::new(error, Retry::Never)
    }
}

impl From<ModelError> for Error {
    fn from(failure: ModelError) -> Self {
        failure.error
    }
}

impl fmt::Display for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for ModelError {}
