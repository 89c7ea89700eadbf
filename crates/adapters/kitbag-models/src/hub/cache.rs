//! One model's folder in Hugging Face's cache: `snapshots/<commit>/`, and the newest commit in `refs/main`.

use std::{
    collections::HashMap,
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use kitbag_core::{Error, ErrorCode, Result};
use serde::{Deserialize, de::IgnoredAny};

use crate::local::{CONFIG, TOKENIZER, WEIGHTS};

const LOCK_POLL: Duration = Duration::from_millis(100);

pub(super) struct Repository(PathBuf);

/// A commit's hash, which is safe as the name of a folder.
pub(super) struct Commit(String);

impl Commit {
    pub(super) fn parse(text: &str) -> Option<Self> {
        is_hex(text, 40).then(|| Self(text.to_owned()))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

pub(super) fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Repository {
    pub(super) fn new(cache: &Path, name: &str) -> Result<Self> {
        let is_part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if name.split('/').count() > 2 || !name.split('/').all(is_part) {
            let message = format!("`{}` is neither a folder nor a model's name", name.escape_debug());
            return Err(Error::new(ErrorCode::InvalidId, message)
                .with_hint("check the path, or name a model like sentence-transformers/all-MiniLM-L6-v2"));
        }
        Ok(Self(cache.join(format!("models--{}", name.replace('/', "--")))))
    }

    pub(super) fn snapshot(&self, commit: &Commit) -> PathBuf {
        self.0.join("snapshots").join(commit.as_str())
    }

    /// The folder of the last pull, if its files are complete.
    pub(super) fn current(&self) -> Option<PathBuf> {
        let folder =
            self.snapshot(&Commit::parse(fs::read_to_string(self.0.join("refs/main")).ok()?.trim())?);
        [CONFIG, TOKENIZER, WEIGHTS].iter().all(|file| is_whole(&folder.join(file), file)).then_some(folder)
    }

    pub(super) fn set_current(&self, commit: &Commit) -> Result<()> {
        let mut partial = PartialFile::create(&self.0.join("refs/main"))?;
        partial.write(commit.as_str().as_bytes())?;
        partial.keep()
    }

    /// Takes a lock that makes other pulls of this model wait until the returned file is dropped.
    pub(super) async fn lock(&self) -> Result<File> {
        let path = self.0.join("kitbag.lock");
        let file = create(&path)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
                Err(TryLockError::Error(cause)) => return Err(unwritable(&path, &cause)),
            }
        }
    }
}

/// A file that is renamed into place only once it is complete. If a crash leaves one behind, the next download
/// overwrites it.
pub(super) struct PartialFile {
    file: File,
    pub(super) path: PathBuf,
    target: PathBuf,
}

impl PartialFile {
    pub(super) fn create(target: &Path) -> Result<Self> {
        let path = target.with_added_extension("incomplete");
        Ok(Self { file: create(&path)?, path, target: target.to_owned() })
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(|cause| unwritable(&self.path, &cause))
    }

    pub(super) fn keep(self) -> Result<()> {
        (self.file.sync_all().and_then(|()| fs::rename(&self.path, &self.target)))
            .map_err(|cause| unwritable(&self.target, &cause))
    }
}

impl Drop for PartialFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Whether the model file `name` at `path` is complete, as far as its format can tell.
pub(super) fn is_whole(path: &Path, name: &str) -> bool {
    match name {
        WEIGHTS => has_all_tensors(path).unwrap_or(false),
        _ => fs::read(path).is_ok_and(|bytes| serde_json::from_slice::<IgnoredAny>(&bytes).is_ok()),
    }
}

/// A safetensors file is the length of its header, the header, and the bytes that the header names.
fn has_all_tensors(path: &Path) -> io::Result<bool> {
    #[derive(Deserialize)]
    struct Entry {
        #[serde(default)]
        data_offsets: [u64; 2],
    }
    let (mut file, mut length) = (File::open(path)?, [0; 8]);
    file.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let header: HashMap<String, Entry> = serde_json::from_reader(io::BufReader::new((&file).take(length)))?;
    let data = header.values().map(|entry| entry.data_offsets[1]).max().unwrap_or(0);
    Ok(file.metadata()?.len() == length.saturating_add(data).saturating_add(8))
}

fn create(path: &Path) -> Result<File> {
    (path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(path)))
        .map_err(|cause| unwritable(path, &cause))
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::new(ErrorCode::Io, format!("{} cannot be written: {cause}", path.display()))
        .with_hint("check the disk's space and permissions, or set HF_HOME to another folder")
}
