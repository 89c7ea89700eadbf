//! The lock that orders writers, with a limit on the wait. redb's own lock would not say who holds it.
//!
//! The holder locks one small file, and writes its process id and the time there. The next process in line locks a
//! second file, so that a busy process cannot take one turn after another while others wait.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::Path,
    sync::{
        Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread::sleep,
    time::{Duration, Instant, SystemTime},
};

use crate::{create::private_file, fault::Fault};

/// How long one turn of another process may last before a writer gives up.
const PATIENCE: Duration = Duration::from_secs(8);
const PATIENCE_IN_A_HURRY: Duration = Duration::from_secs(2);
/// A new holder takes a moment to replace the note of the last, so a note counts once it has stayed this long.
const LEAST_WAIT: Duration = Duration::from_millis(250);
/// The next in line may itself be stopped, so its place is respected only this long.
const RIGHT_OF_WAY: Duration = Duration::from_millis(50);
pub(crate) const POLLS: std::ops::Range<Duration> = Duration::from_micros(100)..Duration::from_millis(4);

static IS_IN_A_HURRY: AtomicBool = AtomicBool::new(false);
static WRITES: Mutex<Writes> = Mutex::new(Writes { under_way: 0, is_paused: false });
static WRITES_CHANGED: Condvar = Condvar::new();

/// The writes of this process, to any store.
struct Writes {
    under_way: usize,
    is_paused: bool,
}

fn writes() -> MutexGuard<'static, Writes> {
    WRITES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` while this process holds no store's write lock. A program that stops itself on Ctrl-Z does that here, so
/// that it holds up no other process. It blocks until the writes that are under way have ended, for some seconds at most.
pub fn between_writes(work: impl FnOnce()) {
    let mut state = writes();
    state.is_paused = true;
    drop(WRITES_CHANGED.wait_timeout_while(state, PATIENCE, |state| state.under_way > 0));
    work();
    writes().is_paused = false;
    WRITES_CHANGED.notify_all();
}

/// Makes this process give up sooner on a writer that is stuck. A program calls this when it has been told to end.
pub fn hurry_writes() {
    IS_IN_A_HURRY.store(true, Ordering::Relaxed);
}

pub(crate) fn patience() -> Duration {
    if IS_IN_A_HURRY.load(Ordering::Relaxed) { PATIENCE_IN_A_HURRY } else { PATIENCE }
}

/// A guard that counts as one write under way until it is dropped.
struct UnderWay;

impl UnderWay {
    fn begin() -> Self {
        let state = WRITES_CHANGED.wait_while(writes(), |state| state.is_paused);
        state.unwrap_or_else(PoisonError::into_inner).under_way += 1;
        Self
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        writes().under_way -= 1;
        WRITES_CHANGED.notify_all();
    }
}

/// A file that is unlocked when this is dropped. Closing alone would leave the lock with a child that is between
/// `fork` and `exec`.
struct LockFile(File);

impl LockFile {
    fn open(store: &Path, extension: &str) -> io::Result<Self> {
        private_file()
            .write(true)
            .create(true)
            .truncate(false)
            .open(store.with_added_extension(extension))
            .map(Self)
    }

    fn try_lock(&self) -> io::Result<bool> {
        match self.0.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        _ = self.0.unlock();
    }
}

/// The right to write to one store.
pub(crate) struct WriteLock {
    // The file comes first, so that it is unlocked before the write stops counting.
    _file: LockFile,
    _under_way: UnderWay,
}

impl WriteLock {
    /// Takes the lock. Blocks while other processes write, and fails once a single holder has kept it too long.
    pub(crate) fn take(store: &Path) -> Result<Self, Fault> {
        let (line, mut file) = (LockFile::open(store, "next")?, LockFile::open(store, "writer")?);
        let (began, mut pause, mut is_next) = (Instant::now(), POLLS.start, false);
        let (mut last_holder, mut seen_since) = (None, began);
        loop {
            is_next = is_next || line.try_lock()?;
            if is_next || began.elapsed() > RIGHT_OF_WAY {
                let under_way = UnderWay::begin();
                if file.try_lock()? {
                    // If the disk is full, waiters only miss the holder's process id.
                    _ = file.0.write_all(&Holder::note());
                    return Ok(Self { _file: file, _under_way: under_way });
                }
            }
            if began.elapsed() > LEAST_WAIT {
                let holder = Holder::read(store);
                if holder != last_holder {
                    (last_holder, seen_since) = (holder, Instant::now());
                }
                let watched = seen_since.elapsed();
                let held_for = match holder.and_then(Holder::age) {
                    Some(age) if watched > LEAST_WAIT => age.max(watched),
                    _ => watched,
                };
                if held_for > patience() {
                    return Err(Fault::Stuck { process: holder.map(|holder| holder.process), held_for });
                }
            }
            sleep(pause);
            pause = (pause * 2).min(POLLS.end);
        }
    }
}

/// What the holder wrote in the lock file when it took the lock.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Holder {
    process: u32,
    since_micros: u64,
}

impl Holder {
    fn note() -> Vec<u8> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        format!("{:10} {now:20}\n", std::process::id()).into_bytes()
    }

    /// Reads the holder's note. This gives `None` on Windows, which lets nobody else read a locked file.
    fn read(store: &Path) -> Option<Self> {
        let note = fs::read_to_string(store.with_added_extension("writer")).ok()?;
        let mut numbers = note.split_whitespace();
        Some(Self { process: numbers.next()?.parse().ok()?, since_micros: numbers.next()?.parse().ok()? })
    }

    fn age(self) -> Option<Duration> {
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_micros(self.since_micros))?.elapsed().ok()
    }
}
