//! Which version of a project's files the user has allowed.

use kitbag_core::{Digest, Error, ErrorCode, JsonText, OwnerId, Remedy, Result, Revision};
use kitbag_ports::{Commit, Shelf, StateStore, Write};
use serde::{Deserialize, Serialize};

use super::{Project, Snapshot};

const TRUST: Shelf = Shelf("trust");
const KEY: &str = "files";

/// Whether a project's files may take effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// The files are unchanged since they were trusted.
    Trusted,
    /// They were trusted, and one has changed since.
    Changed,
    /// They have not been trusted.
    Untrusted,
}

impl Trust {
    /// Refuses unless the project is trusted.
    pub fn admit(self, project: &Project) -> Result<()> {
        let cause = match self {
            Self::Trusted => return Ok(()),
            Self::Changed => "or its lock has changed since it was trusted",
            Self::Untrusted => "is not trusted",
        };
        Err(Error::new(ErrorCode::NotApproved, format!("{} {cause}", project.file().display()))
            .with_remedy(Remedy::ReviewProject))
    }
}

/// The record that the user trusted one version of the files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Approval {
    pub(super) files: Digest,
    /// Distinguishes this approval from an earlier one for the same files.
    at: Revision,
}

impl Approval {
    pub(super) async fn read(store: &dyn StateStore, owner: &OwnerId) -> Result<Option<Self>> {
        let record = store.record(owner, TRUST, KEY).await?;
        Ok(record.and_then(|record| serde_json::from_str(record.as_str()).ok()))
    }
}

impl Snapshot {
    /// Whether the user has allowed exactly these files. Nothing of them is parsed.
    pub async fn trust(&self, store: &dyn StateStore) -> Result<Trust> {
        Ok(match Approval::read(store, &self.project.owner()?).await? {
            Some(approval) if approval.files == self.digest() => Trust::Trusted,
            Some(_) => Trust::Changed,
            None => Trust::Untrusted,
        })
    }

    pub(super) async fn approve(&self, store: &dyn StateStore) -> Result<()> {
        let owner = self.project.owner()?;
        let approval = Approval { files: self.digest(), at: store.head(&owner).await? };
        publish(store, &owner, Some(JsonText::from_value(&serde_json::json!(approval)))).await
    }
}

impl Project {
    /// Withdraws trust, from running servers too. The project's secrets stay.
    pub async fn distrust(&self, store: &dyn StateStore) -> Result<()> {
        publish(store, &self.owner()?, None).await
    }
}

/// Writes or clears the approval, and then commits an empty revision, since running servers watch only revisions.
async fn publish(store: &dyn StateStore, owner: &OwnerId, value: Option<JsonText>) -> Result<()> {
    store.write(owner, vec![Write::Set { shelf: TRUST, key: KEY.to_owned(), value }]).await?;
    match store.commit(owner, Commit::new(store.head(owner).await?, "change trust", Vec::new())).await {
        // Another process committed a revision first, which wakes the servers just as well.
        Err(error) if error.code() == ErrorCode::Conflict => Ok(()),
        committed => committed.map(drop),
    }
}
