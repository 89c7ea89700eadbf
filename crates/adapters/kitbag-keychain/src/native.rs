//! An entry of the macOS Keychain or the Windows Credential Manager.

#[cfg(target_os = "macos")]
use apple_native_keyring_store::keychain::Store;
use keyring_core::{Error, api::CredentialStoreApi};
#[cfg(windows)]
use windows_native_keyring_store::Store;
use zeroize::Zeroizing;

use crate::{KeychainError, SERVICE};

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    account: String,
}

impl Entry {
    pub(crate) fn new(account: &str) -> Self {
        Self { account: account.to_owned() }
    }

    pub(crate) fn read(&self) -> Result<Option<Zeroizing<Vec<u8>>>, KeychainError> {
        match self.open()?.get_secret() {
            Ok(bytes) => Ok(Some(Zeroizing::new(bytes))),
            Err(Error::NoEntry) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) fn write(&self, bytes: &[u8], is_awaited: &dyn Fn() -> bool) -> Result<(), KeychainError> {
        // Read first, so that any prompt appears now. Then give up if the deadline has passed, since a late write could
        // replace a newer key.
        self.read()?;
        if !is_awaited() {
            return Err(KeychainError::Locked);
        }
        Ok(self.open()?.set_secret(bytes)?)
    }

    fn open(&self) -> Result<keyring_core::Entry, Error> {
        Store::new()?.build(SERVICE, &self.account, None)
    }
}

impl From<Error> for KeychainError {
    fn from(error: Error) -> Self {
        match error {
            Error::NoStorageAccess(_) => Self::Locked,
            error => Self::Other(error.to_string()),
        }
    }
}
