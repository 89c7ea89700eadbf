//! Errors that tell a model how to correct its call.

use std::{io, path::Path};

use kitbag_core::{Error, ErrorCode};

pub(crate) fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Error {
    Error::new(ErrorCode::InvalidInput, message).with_hint(hint)
}

pub(crate) fn failed(path: &Path, error: &io::Error) -> Error {
    let path = shown(path);
    let hint = match error.kind() {
        io::ErrorKind::NotFound => {
            let hint = "paths start at the tool's folder; `list` and `glob` show what is there";
            return invalid(format!("`{path}` does not exist"), hint);
        }
        io::ErrorKind::InvalidInput | io::ErrorKind::InvalidFilename => {
            return invalid(
                format!("`{path}` is not a valid path"),
                "use shorter names, without NUL characters",
            );
        }
        io::ErrorKind::PermissionDenied => "ask the user to change its permissions",
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "ask the user to make room on the disk",
        _ => "check the path, and try again",
    };
    Error::new(ErrorCode::Io, format!("cannot use `{path}`: {error}")).with_hint(hint)
}

/// A path on one line, with `/` between its steps.
pub(crate) fn shown(path: &Path) -> String {
    let mut text = String::new();
    for character in path.to_string_lossy().chars() {
        match character {
            _ if character.is_control() => text.extend(character.escape_debug()),
            _ if std::path::is_separator(character) => text.push('/'),
            _ => text.push(character),
        }
    }
    if text.is_empty() { ".".to_owned() } else { text }
}
