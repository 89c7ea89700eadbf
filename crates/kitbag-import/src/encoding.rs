//! Decodes a file's bytes as text.

use std::borrow::Cow;

use encoding_rs::UTF_8;
use kitbag_core::{Limits, Result};

use crate::errors::{invalid, on_line};

/// Decodes UTF-8, or UTF-16 that starts with a byte-order mark.
///
/// The mark is dropped; line ends stay as they are. Anything else is refused, since a guess at its encoding
/// would garble it in silence.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    let is_fault = |c: char| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER);
    let Some(at) = text.find(is_fault) else { return Ok(text) };
    let message = format!("the content is not text in {}", encoding.name());
    let line = text[..at].matches('\n').count() + 1;
    Err(on_line(invalid(message, "check that it is the right file, and save it as UTF-8"), line))
}

/// The text of a document that is within the size limit, with `\n` as its only line ending.
pub(crate) fn decode_document<'a>(bytes: &'a [u8], limits: &Limits) -> Result<Cow<'a, str>> {
    if bytes.len() > limits.document_bytes {
        return Err(limits.document_too_large("the file"));
    }
    let text = decode_text(bytes)?;
    Ok(if text.contains('\r') { Cow::Owned(text.replace("\r\n", "\n").replace('\r', "\n")) } else { text })
}
