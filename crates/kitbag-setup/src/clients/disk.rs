//! Replaces a file that belongs to another program.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use kitbag_core::{Error, ErrorCode, Limits, Result};
use tempfile::NamedTempFile;

use crate::files::read_if_present;

const MAX_LINKS: usize = 40;

/// Replaces the content `before` with `after`, writing through any symbolic links. Fails if the file no longer holds
/// `before`.
pub(super) fn replace(path: &Path, before: Option<&[u8]>, after: &[u8], limits: &Limits) -> Result<()> {
    let unwritable = |error: io::Error| {
        Error::new(ErrorCode::Io, format!("{} cannot be written: {}", path.display(), error.kind()))
            .with_hint("check its permissions and its folder's, or edit it by hand; `install --print` gives the entry")
    };
    let target = behind_links(path);
    let new = staged(&target, after).map_err(unwritable)?;
    if before.is_some() {
        copy_access(&target, new.as_file()).map_err(unwritable)?;
    }
    // Clients rewrite their configs as they run, and take no lock.
    if read_if_present(path, limits)?.as_deref() != before {
        let message = format!("{} was changed by another program meanwhile", path.display());
        return Err(Error::new(ErrorCode::Conflict, message).with_hint("try again"));
    }
    new.persist(&target).map_err(|error| unwritable(error.error))?;
    Ok(())
}

pub(super) fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).map_err(|error| {
        Error::new(ErrorCode::Io, format!("{} cannot be deleted: {}", path.display(), error.kind()))
            .with_hint("check its folder's permissions")
    })
}

/// The file that `path` leads to, which need not exist.
fn behind_links(path: &Path) -> PathBuf {
    let next = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MAX_LINKS).last().unwrap_or_default()
}

/// A temporary file beside `path` that only its owner can read, with `content` flushed to disk.
fn staged(path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().prefix(".kitbag-").tempfile_in(folder)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn copy_access(from: &Path, to: &fs::File) -> io::Result<()> {
    let metadata = fs::metadata(from)?;
    if metadata.permissions().readonly() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let ours = to.metadata()?;
        if (ours.uid(), ours.gid()) != (metadata.uid(), metadata.gid()) {
            fchown(to, Some(metadata.uid()), Some(metadata.gid()))?;
        }
    }
    to.set_permissions(metadata.permissions())
}
