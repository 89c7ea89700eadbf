//! Makes the changes to one folder's files take turns, in every Kitbag process.
//!
//! An edit reads a file and then replaces it, so two at once would lose one of them.

use std::{
    fs::{File, TryLockError},
    io,
    time::Duration,
};

use cap_std::fs::Dir;
use kitbag_core::Result;

use crate::{fault::failed, folder::Place, job::Job};

const RETRY: Duration = Duration::from_millis(2);

/// The lock for changing the files of one folder. It is released when this is dropped, or when the process dies.
pub(crate) struct Turn {
    _lock: File,
}

/// Waits for the turn of the folder that holds `place`, for as long as the call is wanted.
pub(crate) fn take(job: &Job, place: &Place<'_>) -> Result<Turn> {
    let explain = |error| failed(&place.path(), &error);
    let lock = lockable(place.dir()).map_err(explain)?;
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(Turn { _lock: lock }),
            Err(TryLockError::Error(error)) => return Err(explain(error)),
            // Poll, since a blocking lock could not be cancelled, and the process that holds it may be suspended.
            Err(TryLockError::WouldBlock) => job.cancellation.check()?,
        }
        std::thread::sleep(RETRY);
    }
}

/// Locks the folder itself, since each change replaces the file, and a lock file would litter the user's folder.
#[cfg(unix)]
fn lockable(dir: &Dir) -> io::Result<File> {
    dir.open(".").map(cap_std::fs::File::into_std)
}

/// Windows cannot lock a folder, so one lock file covers all of this user's folders.
#[cfg(not(unix))]
fn lockable(_: &Dir) -> io::Result<File> {
    File::options().append(true).read(true).create(true).open(std::env::temp_dir().join("kitbag-files.lock"))
}
