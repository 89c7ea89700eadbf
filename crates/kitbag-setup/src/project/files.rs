//! Finding a project, and reading and writing its two files.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use kitbag_core::{Digest, Error, ErrorCode, Limits, OwnerId, Result};

use crate::files::{read, real};

/// A folder that holds a `kitbag.toml`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    folder: PathBuf,
}

impl Project {
    /// The nearest project at or above `folder`, which is absolute. It costs one `stat` for each level.
    pub fn find(folder: &Path) -> Option<Self> {
        let mut candidates = folder.ancestors().map(|folder| Self { folder: folder.to_owned() });
        let found = candidates.find(|project| project.file().is_file())?;
        Some(Self { folder: real(&found.folder) })
    }

    /// The folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Its `kitbag.toml`.
    pub fn file(&self) -> PathBuf {
        self.folder.join("kitbag.toml")
    }

    /// Its `kitbag.lock`, which need not exist.
    pub fn lock_file(&self) -> PathBuf {
        self.folder.join("kitbag.lock")
    }

    /// The owner of its captures, secrets and trust.
    ///
    /// The id comes from the path, so a link to another project's file gets none of that project's secrets or trust. It
    /// also differs from the owner that the file has under `--file`, since that needs no trust.
    pub fn owner(&self) -> Result<OwnerId> {
        format!("project:{}", Digest::of([self.file().as_os_str().as_encoded_bytes()])).parse()
    }

    /// Reads both files. What is trusted, shown and run must all come from the same snapshot.
    pub fn read(&self, limits: &Limits) -> Result<Snapshot> {
        let lock_file = self.lock_file();
        let lock = lock_file.is_file().then(|| read(&lock_file, limits)).transpose()?;
        Ok(Snapshot { project: self.clone(), file: read(&self.file(), limits)?, lock })
    }
}

/// A project's files as they were at one moment, unparsed.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub(super) project: Project,
    pub(super) file: Vec<u8>,
    pub(super) lock: Option<Vec<u8>>,
}

impl Snapshot {
    /// The project that the files belong to.
    pub fn project(&self) -> &Project {
        &self.project
    }

    /// A digest of both files. The lock is included, since it decides which actions exist, what they claim and where
    /// they go.
    pub(super) fn digest(&self) -> Digest {
        Digest::of([&self.file].into_iter().chain(&self.lock))
    }

    /// Replaces the lock file atomically, and returns the updated snapshot.
    pub(super) fn with_lock(&self, text: String) -> Result<Self> {
        let path = self.project.lock_file();
        let write = || -> io::Result<()> {
            #[cfg_attr(not(unix), allow(unused_mut))]
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
            let mut file = builder.tempfile_in(&self.project.folder)?;
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&path).map(drop).map_err(|failure| failure.error)
        };
        write().map_err(|error| {
            Error::new(ErrorCode::Io, format!("{} cannot be written: {error}", path.display()))
                .with_hint("check the folder's permissions")
        })?;
        Ok(Self { project: self.project.clone(), file: self.file.clone(), lock: Some(text.into_bytes()) })
    }
}
