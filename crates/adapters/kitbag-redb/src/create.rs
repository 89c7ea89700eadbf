//! Makes a new store, so that its path holds either nothing or the whole of it.

use std::{
    ffi::OsString,
    fs::{self, DirBuilder},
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
    // Whoever lost the race has a store all the same, even if the winner swept its draft away.
    if !path.exists() {
        return outcome.map_err(|fault| match fault {
            Fault::Redb(redb::Error::Io(cause)) => Fault::Uncreatable(cause),
            other => other,
        });
    }
    sweep(folder, &prefix);
    Ok(sync(folder)?)
}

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

/// Removes the drafts of processes that were killed. One that stays does no harm.
fn sweep(folder: &Path, prefix: &OsString) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_encoded_bytes()) {
            _ = fs::remove_file(entry.path());
        }
    }
}

/// Without this, a loss of power could take the file's name, and every commit with it.
pub(crate) fn sync(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { fs::File::open(folder)?.sync_all() } else { Ok(()) }
}
