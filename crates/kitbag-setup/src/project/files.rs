//! Finding a project, and reading and writing its two files.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use kitbag_core::{Digest, Error, ErrorCode, Limits, OwnerId, Result};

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
        // Windows would give a `\\?\` path, which many programs refuse.
        let resolved = found.folder.canonicalize().ok().filter(|_| !cfg!(windows));
        Some(resolved.map_or(found, |folder| Self { folder }))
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
    /// A link to another project's file gets nothing of that project's. Nor is this the owner that the
    /// file has when it is used alone, since that takes no trust.
    pub fn owner(&self) -> Result<OwnerId> {
        format!("project:{}", Digest::of([self.file().as_os_str().as_encoded_bytes()])).parse()
    }

    /// Reads both files. What is trusted, shown and run all comes from one such reading.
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
    /// Whose files they are.
    pub fn project(&self) -> &Project {
        &self.project
    }

    /// The lock counts, since it decides which actions there are, what they claim and where they go.
    pub(super) fn digest(&self) -> Digest {
        Digest::of([&self.file].into_iter().chain(&self.lock))
    }

    /// Replaces the lock file as a whole, and gives the files as they then are.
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

pub(super) fn read(path: &Path, limits: &Limits) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let most = (limits.document_bytes as u64).saturating_add(1);
    File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)).map_err(|error| {
        Error::new(ErrorCode::InvalidFile, format!("{} cannot be read: {error}", path.display()))
            .with_hint("check its permissions")
    })?;
    if bytes.len() > limits.document_bytes {
        return Err(limits.document_too_large(&path.display().to_string()));
    }
    Ok(bytes)
}
