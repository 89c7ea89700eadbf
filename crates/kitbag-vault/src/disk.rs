//! Private files, durable writes and file locks.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use kitbag_core::{Error, ErrorCode, Result};

const MAX_POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Runs file work off the async thread. The work finishes even if the future is dropped.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(interrupted)?
}

pub(crate) fn interrupted(error: tokio::task::JoinError) -> Error {
    Error::new(ErrorCode::Io, format!("work on the vault was interrupted: {error}"))
}

pub(crate) fn failure(verb: &str, path: &Path, error: &io::Error) -> Error {
    Error::new(ErrorCode::Io, format!("cannot {verb} `{}`: {error}", path.display()))
        .with_hint("check the path, its permissions and the free space")
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Creates a file that only its owner can read. Fails if the file exists.
pub(crate) fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_new(path, bytes)?;
    sync_folder_of(path)
}

/// Replaces a file atomically, so that a reader or a crash sees either the old or the new contents. The caller must
/// keep other writers out.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Write through a symbolic link. Replacing the link would leave its target with the old contents.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let draft = with_suffix(&path, ".kitbag-draft");
    // A crash may have left a draft. If it cannot be removed, creating the new one fails below.
    let _ = fs::remove_file(&draft);
    write_new(&draft, bytes)?;
    fs::rename(&draft, &path).inspect_err(|_| drop(fs::remove_file(&draft)))?;
    sync_folder_of(&path)
}

/// Moves a file, durably.
pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    sync_folder_of(to)
}

/// Makes a folder that only its owner can enter, durably.
pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    private_folders(path)?;
    sync_folder_of(path)
}

pub(crate) fn ignore_not_found(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn private_folders(path: &Path) -> io::Result<()> {
    let mut folders = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(path)
}

fn write_new(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = private().create_new(true).open(path)?;
    file.write_all(bytes).and_then(|()| file.sync_all()).inspect_err(|_| drop(fs::remove_file(path)))
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn sync_folder_of(path: &Path) -> io::Result<()> {
    // Windows cannot open a folder as a file.
    if cfg!(unix) { File::open(folder_of(path))?.sync_all() } else { Ok(()) }
}

/// An exclusive lock on a file. The system releases it when the process ends.
pub(crate) struct FileLock(File);

impl FileLock {
    /// Waits by polling, because a thread that blocks on a lock cannot be cancelled.
    ///
    /// The file is never removed: two processes could then lock two files of one name.
    pub(crate) async fn acquire(path: PathBuf) -> Result<Self> {
        let shown = path.clone();
        let file =
            blocking(move || Self::open(&path).map_err(|error| failure("create", &path, &error))).await?;
        let mut pause = Duration::from_millis(1);
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(pause).await,
                Err(TryLockError::Error(error)) => return Err(failure("lock", &shown, &error)),
            }
            pause = (pause * 2).min(MAX_POLL_INTERVAL);
        }
    }

    fn open(path: &Path) -> io::Result<File> {
        private_folders(folder_of(path))?;
        private().create(true).truncate(false).open(path)
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that was just forked shares the descriptor.
        let _ = self.0.unlock();
    }
}
