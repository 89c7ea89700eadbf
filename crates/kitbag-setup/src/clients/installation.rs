//! Whether and how Kitbag is installed in a client.

use std::path::PathBuf;

use kitbag_core::{Error, Limits};
use kitbag_import::clients::own_entries;

use super::{Client, OwnEntry, Places};
use crate::files::read_if_present;

/// What a client's user file says of Kitbag.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Installation {
    /// The client.
    pub client: Client,
    /// Its user file.
    pub path: PathBuf,
    /// Whether that file has Kitbag's entry.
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
    /// This entry starts Kitbag. If several do, this is the first.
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
        let state = match read_if_present(&path, limits).and_then(|bytes| bytes.map(entries).transpose()) {
            Ok(None) => InstallState::NoFile,
            Ok(Some(own)) => {
                own.into_iter().next().map_or(InstallState::NotInstalled, InstallState::Installed)
            }
            Err(error) => InstallState::Unreadable(error),
        };
        Self { client, path, state }
    }
}
