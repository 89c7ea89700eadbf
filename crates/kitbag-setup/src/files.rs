//! Reads files within the size limit, and resolves paths, for both agents' configs and projects.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use kitbag_core::{Error, ErrorCode, Limits, Result};

/// The content of a file that has to exist.
pub(crate) fn read(path: &Path, limits: &Limits) -> Result<Vec<u8>> {
    read_opened(File::open(path), path, limits)
}

/// The content of a file, or `None` if there is no such file.
pub(crate) fn read_if_present(path: &Path, limits: &Limits) -> Result<Option<Vec<u8>>> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => read_opened(opened, path, limits).map(Some),
    }
}

fn read_opened(opened: io::Result<File>, path: &Path, limits: &Limits) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let most = (limits.document_bytes as u64).saturating_add(1);
    opened.and_then(|file| file.take(most).read_to_end(&mut bytes)).map_err(|error| {
        Error::new(ErrorCode::InvalidFile, format!("{} cannot be read: {error}", path.display()))
            .with_hint("check that it is a file, and that you may read it")
    })?;
    if bytes.len() > limits.document_bytes {
        return Err(limits.document_too_large(&path.display().to_string()));
    }
    Ok(bytes)
}

/// `path` with its links resolved, as a program that is started there sees it. A missing path is returned unchanged.
pub(crate) fn real(path: &Path) -> PathBuf {
    // Windows would give a `\\?\` path, which many programs refuse.
    if cfg!(windows) {
        return path.to_owned();
    }
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
