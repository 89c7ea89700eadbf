//! Builds the errors that every reader in this crate gives, and says where in a file they are.

use kitbag_core::{Error, ErrorCode};

/// An error for a file whose content is wrong.
pub(crate) fn invalid(message: impl Into<String>, hint: &str) -> Error {
    Error::new(ErrorCode::InvalidFile, message).with_hint(hint)
}

/// Adds the file's name to the place of `error`.
pub(crate) fn in_file(error: Error, name: &str) -> Error {
    let mut place = error.place().clone();
    place.file = Some(name.to_owned());
    error.with_place(place)
}

/// Adds the line to the place of `error`.
pub(crate) fn on_line(error: Error, line: usize) -> Error {
    let mut place = error.place().clone();
    place.line = Some(line);
    error.with_place(place)
}
