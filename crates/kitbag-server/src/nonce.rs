//! Handles that cannot be guessed.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use kitbag_core::{Error, ErrorCode, Result};

/// 192 random bits, as text that is safe in a header.
pub(crate) fn nonce() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| {
        Error::new(ErrorCode::Io, format!("the system gives no random numbers: {error}"))
            .with_hint("allow the process to use the system's source of randomness")
    })?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}
