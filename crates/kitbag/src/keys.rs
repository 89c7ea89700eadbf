//! Where the key of a home's vault comes from.

use std::{
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
};

use kitbag_core::{Error, ErrorCode, Remedy, Result};
use kitbag_ports::async_trait;
use kitbag_vault::{ExplicitKey, KeyFile, KeySource, VaultKey};

use crate::home::write_pointer;

/// The file in a home that holds the path of its key file.
const POINTER: &str = "vault-key-path";
const KEY_FILE: &str = "KITBAG_VAULT_KEY_FILE";

/// A key source that uses the first that is set of `KITBAG_VAULT_KEY`, `KITBAG_VAULT_KEY_FILE`, the key file that is
/// recorded in the home, and the OS keychain. If the chosen source fails, that is an error: the next is never tried.
///
/// The choice is made when a secret is needed, so commands without one work whatever is set.
pub(crate) struct HomeKeys {
    pub(crate) home: PathBuf,
    /// Whether the vault is in a database that several machines use, so only the variables count.
    pub(crate) is_shared: bool,
}

impl HomeKeys {
    /// The files that may hold the key, which no confined tool is to read.
    pub(crate) fn files(&self) -> impl Iterator<Item = PathBuf> + use<> {
        variable(KEY_FILE).map(PathBuf::from).into_iter().chain(self.recorded_key_file().ok())
    }

    fn recorded_key_file(&self) -> io::Result<PathBuf> {
        Ok(fs::read_to_string(self.home.join(POINTER))?.trim_end_matches(['\r', '\n']).into())
    }

    fn chosen(&self) -> Result<Box<dyn KeySource>> {
        match explicit()? {
            Some(source) => Ok(source),
            None if self.is_shared => Err(needs_explicit_key()),
            None => self.kept(),
        }
    }

    /// The key file that is recorded in the home, or else the OS keychain. The environment is ignored.
    pub(crate) fn kept(&self) -> Result<Box<dyn KeySource>> {
        match self.recorded_key_file() {
            Ok(file) => Ok(Box::new(KeyFile::new(file))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => keychain(&self.home),
            Err(error) => Err(pointer_failed(&self.home, &error)),
        }
    }
}

/// The value of an environment variable. An empty one counts as unset.
fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// The key that `KITBAG_VAULT_KEY` or `KITBAG_VAULT_KEY_FILE` gives, if either is set.
pub(crate) fn explicit() -> Result<Option<Box<dyn KeySource>>> {
    if let Some(key) = variable("KITBAG_VAULT_KEY") {
        let key: VaultKey =
            key.to_string_lossy().trim().parse().map_err(|error: Error| error.context("KITBAG_VAULT_KEY"))?;
        return Ok(Some(Box::new(ExplicitKey::new(key).named("KITBAG_VAULT_KEY"))));
    }
    Ok(variable(KEY_FILE).map(|file| Box::new(KeyFile::new(file)) as _))
}

pub(crate) fn needs_explicit_key() -> Error {
    Error::new(ErrorCode::Vault, "a vault in PostgreSQL takes its key only from the environment")
        .with_remedy_in(Remedy::GenerateVaultKey, |step| {
            format!("set KITBAG_VAULT_KEY or KITBAG_VAULT_KEY_FILE to one key on every machine; {step}")
        })
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl KeySource for HomeKeys {
    fn may_prompt(&self) -> bool {
        self.chosen().is_ok_and(|source| source.may_prompt())
    }

    fn describe(&self) -> String {
        self.chosen().map_or_else(|_| "the vault's key".to_owned(), |source| source.describe())
    }

    async fn read(&self) -> Result<Vec<VaultKey>> {
        self.chosen()?.read().await
    }

    async fn write(&self, keys: &[VaultKey]) -> Result<()> {
        self.chosen()?.write(keys).await
    }

    async fn write_first(&self, key: &VaultKey) -> Result<()> {
        self.chosen()?.write_first(key).await
    }
}

#[cfg(feature = "keychain")]
pub(crate) fn keychain(home: &Path) -> Result<Box<dyn KeySource>> {
    let account = home.canonicalize().unwrap_or_else(|_| home.to_owned());
    Ok(Box::new(kitbag_keychain::Keychain::new(&account.to_string_lossy())))
}

#[cfg(not(feature = "keychain"))]
pub(crate) fn keychain(_: &Path) -> Result<Box<dyn KeySource>> {
    Err(Error::new(ErrorCode::Vault, "this program is built without the OS keychain")
        .with_hint("set KITBAG_VAULT_KEY or KITBAG_VAULT_KEY_FILE"))
}

/// Records the path of the key file in `home`, or with `None` removes that record.
pub(crate) fn record_key_file(home: &Path, file: Option<&Path>) -> Result<()> {
    let pointer = home.join(POINTER);
    let written = match file {
        Some(file) => write_pointer(home, POINTER, file),
        None => fs::remove_file(&pointer).or_else(|error| if pointer.exists() { Err(error) } else { Ok(()) }),
    };
    written.map_err(|error| pointer_failed(home, &error))
}

fn pointer_failed(home: &Path, error: &io::Error) -> Error {
    Error::new(ErrorCode::Vault, format!("{} cannot be used: {error}", home.join(POINTER).display()))
        .with_hint("check its permissions")
}
