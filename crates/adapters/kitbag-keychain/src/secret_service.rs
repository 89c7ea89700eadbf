//! An item of the Secret Service, over D-Bus.

use std::collections::HashMap;

use secret_service::{
    EncryptionType, Error,
    blocking::{Item, SecretService},
};
use zbus::{connection::Builder, fdo};
use zeroize::Zeroizing;

use crate::{KeychainError, SERVICE};

const CONTENT_TYPE: &str = "text/plain";

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    account: String,
    bus: Option<String>,
}

impl Entry {
    pub(crate) fn new(account: &str) -> Self {
        Self { account: account.to_owned(), bus: None }
    }

    pub(crate) fn on_bus(self, address: &str) -> Self {
        Self { bus: Some(address.to_owned()), ..self }
    }

    pub(crate) fn read(&self) -> Result<Option<Zeroizing<Vec<u8>>>, KeychainError> {
        let service = self.connect()?;
        Ok(self.find(&service)?.map(|item| item.get_secret()).transpose()?.map(Zeroizing::new))
    }

    pub(crate) fn write(&self, bytes: &[u8], is_awaited: &dyn Fn() -> bool) -> Result<(), KeychainError> {
        // A prompt can be answered after the deadline, and a write that late could replace a newer key.
        let in_time = || if is_awaited() { Ok(()) } else { Err(KeychainError::Locked) };
        let service = self.connect()?;
        if let Some(item) = self.find(&service)? {
            in_time()?;
            return Ok(item.set_secret(bytes, CONTENT_TYPE)?);
        }
        // Use only the default collection. The session collection always exists, but it is lost at logout.
        let collection = service.get_default_collection().map_err(|error| match error {
            Error::NoResult => KeychainError::Absent,
            error => error.into(),
        })?;
        if collection.is_locked()? {
            collection.unlock()?;
        }
        in_time()?;
        let label = format!("Kitbag vault key ({})", self.account);
        collection.create_item(&label, self.attributes(), bytes, true, CONTENT_TYPE)?;
        Ok(())
    }

    fn connect(&self) -> Result<SecretService<'static>, KeychainError> {
        let builder = self.bus.as_deref().map_or_else(Builder::session, Builder::address);
        let bus = zbus::block_on(builder.build()).map_err(|_| KeychainError::Absent)?;
        Ok(SecretService::connect_with_existing(EncryptionType::Dh, bus)?)
    }

    /// The item, unlocked.
    fn find<'a>(&self, service: &'a SecretService<'a>) -> Result<Option<Item<'a>>, KeychainError> {
        let found = service.search_items(self.attributes())?;
        let mut items = found.unlocked.into_iter().chain(found.locked);
        let Some(item) = items.next() else { return Ok(None) };
        if items.next().is_some() {
            return Err(KeychainError::Other(format!(
                "it has several `{SERVICE}` entries for `{}`",
                self.account
            )));
        }
        if item.is_locked()? {
            item.unlock()?;
        }
        Ok(Some(item))
    }

    fn attributes(&self) -> HashMap<&str, &str> {
        HashMap::from([("service", SERVICE), ("username", self.account.as_str())])
    }
}

impl From<Error> for KeychainError {
    fn from(error: Error) -> Self {
        match error {
            Error::Unavailable => Self::Absent,
            Error::Zbus(error) => match fdo::Error::from(error) {
                fdo::Error::ServiceUnknown(_) | fdo::Error::NameHasNoOwner(_) => Self::Absent,
                error => Self::Other(error.to_string()),
            },
            Error::Locked | Error::Prompt => Self::Locked,
            error => Self::Other(error.to_string()),
        }
    }
}
