//! Toolbox files on disk.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use kitbag_core::{Digest, Error, ErrorCode, Limits, OwnerId, Result};
use kitbag_import::{Format, ToolboxDocument, read_toolbox};

/// Reads a toolbox file, and resolves its relative paths against its folder.
pub fn load_toolbox(path: &Path, limits: &Limits) -> Result<ToolboxDocument> {
    let bytes = read_document(path, limits)?;
    let mut document = read_toolbox(&path.display().to_string(), &bytes, Format::of_path(path), limits)?;
    let file = std::path::absolute(path).map_err(|error| unreadable(path, &error))?;
    // Every spelling of the file's path has to give the same definitions, or the tools' destinations would differ and
    // their secrets would no longer apply.
    let folder = file.parent().unwrap_or(&file);
    let folder = if cfg!(windows) {
        folder.to_owned()
    } else {
        folder.canonicalize().unwrap_or_else(|_| folder.to_owned())
    };
    for tool in &mut document.file.tools {
        tool.source.anchor(&folder, &Path::is_file);
    }
    document.read_scripts(&folder, &|path| read_document(path, limits))?;
    Ok(document)
}

/// The owner under which a toolbox file's captures and secrets are kept, apart from the user's own.
pub fn owner_of_file(path: &Path) -> Result<OwnerId> {
    let file = path
        .canonicalize()
        .or_else(|_| std::path::absolute(path))
        .map_err(|error| unreadable(path, &error))?;
    format!("file:{}", Digest::of([file.as_os_str().as_encoded_bytes()])).parse()
}

/// Reads a file. One that is larger than [`Limits::document_bytes`] is an error.
pub fn read_document(path: &Path, limits: &Limits) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let most = (limits.document_bytes as u64).saturating_add(1);
    File::open(path)
        .and_then(|file| file.take(most).read_to_end(&mut bytes))
        .map_err(|error| unreadable(path, &error))?;
    if bytes.len() > limits.document_bytes {
        return Err(limits.document_too_large(&path.display().to_string()));
    }
    Ok(bytes)
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    let (cause, hint) = match error.kind() {
        io::ErrorKind::NotFound => ("does not exist".to_owned(), "check the path"),
        io::ErrorKind::IsADirectory => ("is a folder".to_owned(), "name a file"),
        _ => (format!("cannot be read: {error}"), "check its permissions"),
    };
    Error::new(ErrorCode::InvalidFile, format!("{} {cause}", path.display())).with_hint(hint)
}
