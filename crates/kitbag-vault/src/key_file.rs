//! The vault's key in a file of its own.

use std::{
    fs::File,
    io::{self, Read},
    path::PathBuf,
    slice,
};

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::{ExposeSecret, async_trait};
use zeroize::Zeroizing;

use crate::{KeySource, VaultKey, disk, key::malformed};

const MAX_BYTES: usize = 4096;

/// A file that holds the key as text, in UTF-8 or in UTF-16 with a byte order mark.
///
/// If it is absent, the first write of a new vault creates it, but not its folder.
#[derive(Clone, Debug)]
pub struct KeyFile {
    path: PathBuf,
}

impl KeyFile {
    /// The key file at `path`, which is not read yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// Writes a new key to a new file with mode 0600. A file that exists is never overwritten.
    pub async fn create(path: impl Into<PathBuf>) -> Result<Self> {
        let file = Self::new(path);
        file.write_first(&VaultKey::generate()?).await?;
        Ok(file)
    }

    fn load(&self) -> Result<Vec<VaultKey>> {
        // With room to spare, so that no reallocation leaves a copy behind.
        let mut bytes = Zeroizing::new(Vec::with_capacity(2 * MAX_BYTES));
        match File::open(&self.path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        {
            Ok(_) => parse(&bytes).map_err(|error| error.context(self.describe())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(disk::failure("read the key file", &self.path, &error)),
        }
    }
}

#[async_trait]
impl KeySource for KeyFile {
    fn describe(&self) -> String {
        format!("the key file `{}`", self.path.display())
    }

    async fn read(&self) -> Result<Vec<VaultKey>> {
        let file = self.clone();
        disk::blocking(move || file.load()).await
    }

    async fn write(&self, keys: &[VaultKey]) -> Result<()> {
        let (path, line) = (self.path.clone(), line(keys));
        disk::blocking(move || {
            disk::replace(&path, &line).map_err(|error| disk::failure("write the key file", &path, &error))
        })
        .await
    }

    async fn write_first(&self, key: &VaultKey) -> Result<()> {
        let (file, line) = (self.clone(), line(slice::from_ref(key)));
        disk::blocking(move || {
            disk::create(&file.path, &line).map_err(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => {
                    Error::new(ErrorCode::Vault, format!("{} already exists", file.describe()))
                        .with_hint("use the key that it holds, or name another file")
                }
                _ => disk::failure("create the key file", &file.path, &error),
            })
        })
        .await
    }
}

fn line(keys: &[VaultKey]) -> Zeroizing<Vec<u8>> {
    Zeroizing::new([VaultKey::join(keys).expose_secret().as_bytes(), b"\n"].concat())
}

fn parse(bytes: &[u8]) -> Result<Vec<VaultKey>> {
    if bytes.len() > MAX_BYTES {
        return Err(malformed(format_args!("is longer than {MAX_BYTES} bytes")));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = Zeroizing::new(text.into_owned());
    if is_malformed { Err(malformed("is not text")) } else { VaultKey::split(&text) }
}
