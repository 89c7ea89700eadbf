//! Creates a store atomically: its path holds either nothing or a complete store.

use std::{
    ffi::OsString,
    fs::{self, DirBuilder, OpenOptions},
    io,
    path::Path,
};

use crate::{fault::Fault, file, format};

/// Builds a draft beside `path`, and links it there unless another process was first.
pub(crate) fn create(path: &Path) -> Result<(), Fault> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut prefix = OsString::from(".");
    prefix.push(path.file_name().unwrap_or_default());
    prefix.push(".draft-");

    let outcome = publish(path, folder, &prefix);
    // A process that lost the race still has a store, even if it failed because the winner deleted its draft.
    if !path.exists() {
        return outcome.map_err(|fault| match fault {
            Fault::Redb(redb::Error::Io(cause)) => Fault::Uncreatable(cause),
            other => other,
        });
    }
    sweep(folder, &prefix);
    Ok(sync(folder)?)
}

/// Options that create a file for this user alone.
pub(crate) fn private_file() -> OpenOptions {
    #[cfg_attr(not(unix), allow(unused_mut, reason = "only Unix has modes"))]
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Creates a folder and its parents, for this user alone.
pub(crate) fn private_folder(folder: &Path) -> io::Result<()> {
    let mut folders = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(folder)
}

fn publish(path: &Path, folder: &Path, prefix: &OsString) -> Result<(), Fault> {
    private_folder(folder)?;
    // A temporary file has mode 0600 from the start.
    let draft = tempfile::Builder::new().prefix(prefix).tempfile_in(folder)?;
    let database = file::builder().create(draft.path())?;
    let transaction = database.begin_write()?;
    format::initialize(&transaction)?;
    transaction.commit()?;
    database.close()?;
    Ok(draft.into_temp_path().persist_noclobber(path).map_err(io::Error::from)?)
}

/// Removes the drafts of processes that were killed. A draft that cannot be removed does no harm.
fn sweep(folder: &Path, prefix: &OsString) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_encoded_bytes()) {
            _ = fs::remove_file(entry.path());
        }
    }
}

/// Flushes a folder. Without this, a power cut could lose a new file's name, and every commit with it.
pub(crate) fn sync(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { fs::File::open(folder)?.sync_all() } else { Ok(()) }
}
