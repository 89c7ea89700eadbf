//! One owner's working records in the store, as typed values.

use std::sync::Arc;

use kitbag_core::{Error, ErrorCode, JsonText, OwnerId, Result};
use kitbag_ports::{Presence, PresenceId, Scan, Shelf, StateStore, Write};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::OnceCell;

pub(crate) struct Records {
    store: Arc<dyn StateStore>,
    owner: OwnerId,
    presence: OnceCell<Presence>,
}

impl Records {
    pub(crate) fn new(store: Arc<dyn StateStore>, owner: OwnerId) -> Self {
        Self { store, owner, presence: OnceCell::new() }
    }

    /// The records whose keys start with `prefix`.
    pub(crate) async fn under<T: DeserializeOwned>(
        &self,
        shelf: Shelf,
        prefix: &str,
    ) -> Result<Vec<(String, T)>> {
        self.scan(shelf, &Scan::of(prefix)).await
    }

    pub(crate) async fn scan<T: DeserializeOwned>(
        &self,
        shelf: Shelf,
        scan: &Scan,
    ) -> Result<Vec<(String, T)>> {
        let records = self.store.records(&self.owner, shelf, scan).await?;
        records.into_iter().map(|(key, text)| Ok((key, decode(&text)?))).collect()
    }

    pub(crate) async fn write(&self, writes: Vec<Write>) -> Result<()> {
        self.store.write(&self.owner, writes).await
    }

    /// This toolbox's sign of life. It is announced when it is first needed.
    pub(crate) async fn presence(&self) -> Result<PresenceId> {
        self.presence.get_or_try_init(|| self.store.announce()).await.map(Presence::id)
    }

    pub(crate) async fn is_present(&self, id: PresenceId) -> Result<bool> {
        self.store.is_present(id).await
    }
}

pub(crate) fn encode(record: &impl Serialize) -> Result<JsonText> {
    let text = serde_json::value::to_raw_value(record);
    text.map(JsonText::from)
        .map_err(|error| Error::new(ErrorCode::Store, format!("a record cannot be encoded: {error}")))
}

pub(crate) fn decode<T: DeserializeOwned>(text: &JsonText) -> Result<T> {
    serde_json::from_str(text.as_str()).map_err(|error| {
        Error::new(ErrorCode::Store, format!("a stored record cannot be read: {error}"))
            .with_hint("a newer Kitbag may have written it; upgrade this one")
    })
}
