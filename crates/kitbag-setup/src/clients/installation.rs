//! Whether and how Kitbag is installed in a client.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use kitbag_core::{Error, ErrorCode, Limits, Result};
use kitbag_import::clients::own_entries;

use super::{Client, OwnEntry, Places};

/// What a client's user file says of Kitbag.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Installation {
    /// The client.
    pub client: Client,
    /// Its user file.
    pub path: PathBuf,
    /// What is in it.
    pub state: InstallState,
}

/// What a config holds.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one for each client")]
pub enum InstallState {
    /// There is no such file.
    NoFile,
    /// No entry starts Kitbag.
    NotInstalled,
    /// This entry starts Kitbag. Of several, it is the first.
    Installed(OwnEntry),
    /// The file cannot be read, or does not parse.
    Unreadable(Error),
}

impl Installation {
    /// Looks into `client`'s user files.
    pub fn of(client: Client, places: &Places, limits: &Limits) -> Self {
        let mut all = places.user_files(client).into_iter().map(|path| Self::of_file(client, path, limits));
        let telling =
            all.find(|it| matches!(it.state, InstallState::Installed(_) | InstallState::Unreadable(_)));
        telling.unwrap_or_else(|| Self::of_file(client, places.user_file(client), limits))
    }

    fn of_file(client: Client, path: PathBuf, limits: &Limits) -> Self {
        let entries = |bytes: Vec<u8>| own_entries(&path.display().to_string(), &bytes, client, limits);
        let state = match read(&path, limits).and_then(|bytes| bytes.map(entries).transpose()) {
            Ok(None) => InstallState::NoFile,
            Ok(Some(own)) => {
                own.into_iter().next().map_or(InstallState::NotInstalled, InstallState::Installed)
            }
            Err(error) => InstallState::Unreadable(error),
        };
        Self { client, path, state }
    }
}

/// The content of a file, or `None` if there is none.
pub(super) fn read(path: &Path, limits: &Limits) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    let most = (limits.document_bytes as u64).saturating_add(1);
    match File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)) {
        Ok(length) if length > limits.document_bytes => {
            Err(limits.document_too_large(&path.display().to_string()))
        }
        Ok(_) => Ok(Some(bytes)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => {
            Err(Error::new(ErrorCode::InvalidFile, format!("{} cannot be read: {error}", path.display()))
                .with_hint("check that it is a file, and that you may read it"))
        }
    }
}
