//! Bytes to text.

use std::borrow::Cow;

use encoding_rs::UTF_8;
use kitbag_core::{Error, ErrorCode, Place, Result};

/// Decodes UTF-8, or UTF-16 that starts with a byte-order mark.
///
/// The mark is dropped; line ends stay as they are. Anything else is refused, since a guess at its encoding
/// would garble it in silence.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    let is_fault = |c: char| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER);
    let Some(at) = text.find(is_fault) else { return Ok(text) };
    let mut place = Place::default();
    place.line = Some(text[..at].matches('\n').count() + 1);
    Err(Error::new(ErrorCode::InvalidFile, format!("the content is not text in {}", encoding.name()))
        .with_place(place)
        .with_hint("check that it is the right file, and save it as UTF-8"))
}
