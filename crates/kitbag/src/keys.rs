//! Where the key of a home's vault comes from.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use kitbag_core::{Error, ErrorCode, Remedy, Result};
use kitbag_ports::async_trait;
use kitbag_vault::{ExplicitKey, KeyFile, KeySource, VaultKey};

/// The file in a home that holds the path of its key file.
const POINTER: &str = "vault-key-path";
const KEY_FILE: &str = "KITBAG_VAULT_KEY_FILE";

/// The first of `KITBAG_VAULT_KEY`, `KITBAG_VAULT_KEY_FILE`, the key file that the home was told of, and
/// the OS keychain. One that is chosen and fails is an error: the next is never tried in its place.
///
/// The choice is made when a secret is needed, so commands without one work whatever is set.
pub(crate) struct HomeKeys {
    pub(crate) home: PathBuf,
    /// The vault is in a database that several machines use, so only the variables count.
    pub(crate) is_shared: bool,
}

impl HomeKeys {
    /// The files that may hold the key, which no confined tool is to read.
    pub(crate) fn files(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let named = std::env::var_os(KEY_FILE).filter(|value| !value.is_empty()).map(PathBuf::from);
        named.into_iter().chain(self.pointed().ok())
    }

    fn pointed(&self) -> io::Result<PathBuf> {
        Ok(fs::read_to_string(self.home.join(POINTER))?.trim_end_matches(['\r', '\n']).into())
    }

    fn chosen(&self) -> Result<Box<dyn KeySource>> {
        match explicit()? {
            Some(source) => Ok(source),
            None if self.is_shared => Err(needs_explicit_key()),
            None => self.kept(),
        }
    }

    /// The home's own place for its key, whatever the environment says.
    pub(crate) fn kept(&self) -> Result<Box<dyn KeySource>> {
        match self.pointed() {
            Ok(file) => Ok(Box::new(KeyFile::new(file))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => keychain(&self.home),
            Err(error) => Err(pointer_failed(&self.home, &error)),
        }
    }
}

/// The key that the environment gives.
pub(crate) fn explicit() -> Result<Option<Box<dyn KeySource>>> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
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

/// Tells `home` of its key file, or that it has none.
pub(crate) fn point(home: &Path, file: Option<&Path>) -> Result<()> {
    let pointer = home.join(POINTER);
    let written = match file {
        Some(file) => tempfile::NamedTempFile::new_in(home).and_then(|mut draft| {
            io::Write::write_all(&mut draft, format!("{}\n", file.display()).as_bytes())?;
            draft.as_file().sync_all()?;
            draft.persist(&pointer).map(drop).map_err(|failure| failure.error)
        }),
        None => fs::remove_file(&pointer).or_else(|error| if pointer.exists() { Err(error) } else { Ok(()) }),
    };
    written.map_err(|error| pointer_failed(home, &error))
}

fn pointer_failed(home: &Path, error: &io::Error) -> Error {
    Error::new(ErrorCode::Vault, format!("{} cannot be used: {error}", home.join(POINTER).display()))
        .with_hint("check its permissions")
}
