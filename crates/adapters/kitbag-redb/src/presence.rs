//! Presences, which show that a process is alive. Each is a locked file in a folder beside the store.
//!
//! The system frees a lock when its process dies, so no clock is needed and no process id can be mistaken.
//! The standard library opens files so that the programs which a process starts do not inherit them.

use std::{
    fs::{self, File, TryLockError},
    hash::{BuildHasher, RandomState},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::{Presence, PresenceId};

use crate::create::{private_file, private_folder};

struct Held {
    path: PathBuf,
    file: File,
}

impl Drop for Held {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
        // Closing alone would leave the lock with a child that is between `fork` and `exec`.
        _ = self.file.unlock();
    }
}

fn folder(store: &Path) -> PathBuf {
    store.with_added_extension("presence")
}

fn explain(folder: &Path, cause: &io::Error) -> Error {
    Error::new(ErrorCode::Store, format!("cannot use the folder `{}`: {cause}", folder.display()))
        .with_hint("check that you may write to it, and that its disk has file locks")
}

pub(crate) fn announce(store: &Path) -> Result<Presence> {
    let folder = folder(store);
    hold(&folder).map_err(|cause| explain(&folder, &cause))
}

pub(crate) fn is_present(store: &Path, id: PresenceId) -> Result<bool> {
    let folder = folder(store);
    probe(&folder.join(id.0.to_string())).map_err(|cause| explain(&folder, &cause))
}

fn hold(folder: &Path) -> io::Result<Presence> {
    private_folder(folder)?;
    // Probing removes the files that dead processes have left.
    for entry in fs::read_dir(folder)?.flatten() {
        if entry.file_name().to_str().is_some_and(|name| name.parse::<u64>().is_ok()) {
            _ = probe(&entry.path());
        }
    }
    loop {
        // The hasher's keys are random, so ids need no counter that processes share.
        let id = RandomState::new().hash_one((std::process::id(), SystemTime::now()));
        let path = folder.join(id.to_string());
        let held = Held { file: private_file().write(true).create_new(true).open(&path)?, path };
        held.file.lock()?;
        // Until the file was locked, another process could take it for stale and remove it.
        if held.path.try_exists()? {
            return Ok(Presence::new(PresenceId(id), held));
        }
    }
}

/// Whether a process holds the file's lock. If none does, the file is removed.
fn probe(path: &Path) -> io::Result<bool> {
    let file = match File::open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(false),
        opened => opened?,
    };
    // The lock is shared so that two processes that probe at once do not take each other for the holder.
    match file.try_lock_shared() {
        Ok(()) => {
            _ = fs::remove_file(path);
            Ok(false)
        }
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}
