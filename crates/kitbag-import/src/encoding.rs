//! Bytes to text, in the encodings that editors and shells save.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use kitbag_core::{Error, ErrorCode, Place, Result};

/// Decodes UTF-8 or UTF-16, each with or without a byte-order mark, or else Windows-1252.
///
/// The mark is dropped; line ends stay as they are. Binary data, and UTF-8 that is damaged or mixed with
/// another encoding, are refused.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (stated, body) = match Encoding::for_bom(bytes) {
        Some((encoding, mark)) => (Some(encoding), &bytes[mark..]),
        None => (unmarked_utf16(bytes), bytes),
    };
    let encoding = stated.unwrap_or(UTF_8);
    let text = match encoding.decode_without_bom_handling_and_without_replacement(body) {
        Some(text) => text,
        // Any valid UTF-8 beyond ASCII would be garbled by reading the whole as Windows-1252.
        None if stated.is_none() && body.utf8_chunks().all(|chunk| chunk.valid().is_ascii()) => {
            WINDOWS_1252.decode_without_bom_handling(body).0
        }
        None => return Err(damaged(encoding, body)),
    };
    if text.contains('\0') {
        return Err(undecodable("the content is not text in UTF-8, UTF-16 or Windows-1252"));
    }
    Ok(text)
}

/// Text in any of the formats is mostly ASCII, which in UTF-16 puts a zero in every other byte.
fn unmarked_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    let zeros = |first| bytes.iter().take(4096).skip(first).step_by(2).filter(|byte| **byte == 0).count();
    let (even, odd) = (zeros(0), zeros(1));
    (even.max(odd) > bytes.len().min(4096) / 8).then_some(if odd > even { UTF_16LE } else { UTF_16BE })
}

fn damaged(encoding: &'static Encoding, body: &[u8]) -> Error {
    let (text, _) = encoding.decode_without_bom_handling(body);
    if text.contains('\0') {
        return undecodable("the content is not text in UTF-8, UTF-16 or Windows-1252");
    }
    let mut place = Place::default();
    place.line = text.find(char::REPLACEMENT_CHARACTER).map(|at| text[..at].matches('\n').count() + 1);
    undecodable(&format!("a character is not valid {}, unlike the rest", encoding.name())).with_place(place)
}

fn undecodable(message: &str) -> Error {
    Error::new(ErrorCode::InvalidFile, message)
        .with_hint("check that it is the right file, and save it as UTF-8")
}
