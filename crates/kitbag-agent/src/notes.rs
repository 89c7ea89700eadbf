//! What is kept beside a session, and deleted with it.

use kitbag_core::{JsonText, Result, SessionId};
use kitbag_engine::PendingApproval;
use kitbag_ports::{Record, Scan, Shelf, Timestamp, Write};

use crate::Sessions;

/// The key `<session>/attachment` holds the attachment, and `<session>/<request>` holds when an approval request
/// expires.
const NOTES: Shelf = Shelf("sessionnotes");
const ATTACHMENT: &str = "attachment";

impl Sessions {
    /// The [`Task::attachment`](crate::Task::attachment) that a session began with.
    pub async fn attachment(&self, id: &SessionId) -> Result<Option<JsonText>> {
        self.note(id, ATTACHMENT).await
    }

    pub(crate) async fn attach(&self, id: &SessionId, attachment: JsonText) -> Result<()> {
        self.set_note(id, ATTACHMENT, attachment).await
    }

    pub(crate) async fn note_request(&self, id: &SessionId, pending: &PendingApproval) -> Result<()> {
        self.set_note(id, &pending.id, pending.expires_at.encode()?).await
    }

    /// Whether an approval request that the session waited for has been decided. A request that is gone but past its
    /// expiry counts as undecided, since it may have expired unseen.
    pub(crate) async fn is_decided(&self, id: &SessionId, request: &str) -> Result<bool> {
        let expiry = self.note(id, request).await?.as_ref().map(Timestamp::decode).transpose()?;
        Ok(expiry.is_some_and(|expiry| expiry > Timestamp::now())
            && self.toolbox.approvals().await?.iter().all(|pending| pending.id != request))
    }

    pub(crate) async fn delete_notes(&self, id: &SessionId) -> Result<()> {
        let (store, owner) = (self.toolbox.store(), self.toolbox.owner());
        let notes = store.records(owner, NOTES, &Scan::of(format!("{id}/"))).await?;
        let writes = notes.into_iter().map(|(key, _)| Write::Set { shelf: NOTES, key, value: None });
        store.write(owner, writes.collect()).await
    }

    async fn note(&self, id: &SessionId, name: &str) -> Result<Option<JsonText>> {
        self.toolbox.store().record(self.toolbox.owner(), NOTES, &format!("{id}/{name}")).await
    }

    async fn set_note(&self, id: &SessionId, name: &str, value: JsonText) -> Result<()> {
        let note = Write::Set { shelf: NOTES, key: format!("{id}/{name}"), value: Some(value) };
        self.toolbox.store().write(self.toolbox.owner(), vec![note]).await
    }
}
