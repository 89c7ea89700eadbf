//! The start of a text that is too long to pass on whole.

use kitbag_ports::{Credentials, ExposeSecret};

/// Less than this of a secret's start tells nothing, and ends too many innocent texts.
const TELLING_BYTES: usize = 4;

/// `text`, which was cut, without an end that begins a secret: redaction cannot find half of one.
pub(crate) fn without_half_a_secret<'a>(text: &'a str, credentials: &Credentials) -> &'a str {
    let secrets = credentials.secrets.values().chain(&credentials.access_token);
    let words = secrets.flat_map(|secret| secret.expose_secret().split_whitespace());
    let begun = words.filter_map(|word| {
        (TELLING_BYTES..word.len())
            .rev()
            .find(|&length| word.get(..length).is_some_and(|it| text.ends_with(it)))
    });
    &text[..text.len() - begun.max().unwrap_or(0)]
}
