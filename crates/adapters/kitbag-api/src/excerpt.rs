//! Cuts a text short without leaving part of a secret at its end.

use kitbag_ports::{Credentials, ExposeSecret};

/// A shorter prefix of a secret reveals nothing, and would match the end of too many harmless texts.
const MIN_PREFIX_BYTES: usize = 4;

/// Removes the start of a secret from the end of a truncated `text`, since redaction finds only whole secrets.
pub(crate) fn without_partial_secret<'a>(text: &'a str, credentials: &Credentials) -> &'a str {
    let secrets = credentials.secrets.values().chain(&credentials.access_token);
    let words = secrets.flat_map(|secret| secret.expose_secret().split_whitespace());
    let begun = words.filter_map(|word| {
        (MIN_PREFIX_BYTES..word.len())
            .rev()
            .find(|&length| word.get(..length).is_some_and(|it| text.ends_with(it)))
    });
    &text[..text.len() - begun.max().unwrap_or(0)]
}
