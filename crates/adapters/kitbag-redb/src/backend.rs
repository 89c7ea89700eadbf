//! redb's file backend, with a time limit on each wait for one of redb's own locks.
//!
//! Even a reader holds such a lock for a moment, and its process can be stopped just then.

use std::{
    fs::OpenOptions,
    io,
    ops::Bound,
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use redb::{BackendError, StorageBackend, backends::FileBackend};

use crate::write_lock::{POLLS, patience};

#[derive(Debug)]
pub(crate) struct Backend(FileBackend);

impl Backend {
    pub(crate) fn to_read(path: &Path) -> io::Result<Self> {
        OpenOptions::new().read(true).open(path).map(FileBackend::new).map(Self)
    }

    pub(crate) fn to_write(path: &Path) -> io::Result<Self> {
        OpenOptions::new().read(true).write(true).open(path).map(FileBackend::new).map(Self)
    }
}

type Outcome<T> = Result<T, BackendError>;

fn wait_for(try_lock: impl Fn() -> Outcome<bool>) -> Outcome<()> {
    let (mut began, mut pause) = (None, Duration::from_micros(10));
    while !try_lock()? {
        if began.get_or_insert_with(Instant::now).elapsed() > patience() {
            return Err(io::Error::from(io::ErrorKind::WouldBlock).into());
        }
        sleep(pause);
        pause = (pause * 2).min(POLLS.end);
    }
    Ok(())
}

#[deny(clippy::missing_trait_methods)]
impl StorageBackend for Backend {
    fn len(&self) -> Outcome<u64> {
        self.0.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Outcome<()> {
        self.0.read(offset, out)
    }

    fn set_len(&self, len: u64) -> Outcome<()> {
        self.0.set_len(len)
    }

    fn sync_data(&self) -> Outcome<()> {
        self.0.sync_data()
    }

    fn write(&self, offset: u64, data: &[u8]) -> Outcome<()> {
        self.0.write(offset, data)
    }

    fn close(&self) -> Outcome<()> {
        self.0.close()
    }

    fn try_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<bool> {
        self.0.try_lock_range(start, end)
    }

    fn try_lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<bool> {
        self.0.try_lock_shared_range(start, end)
    }

    fn lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<()> {
        wait_for(|| self.0.try_lock_range(start, end))
    }

    fn lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<()> {
        wait_for(|| self.0.try_lock_shared_range(start, end))
    }

    fn unlock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<()> {
        self.0.unlock_range(start, end)
    }

    fn query_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<bool> {
        self.0.query_lock_range(start, end)
    }
}
