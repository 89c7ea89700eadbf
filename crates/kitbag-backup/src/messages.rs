//! The inner layer of a backup: one JSON message for each part of the state, and a last one with the secrets.

use kitbag_core::{
    Change, Connection, CredentialRef, JsonText, LoadoutName, OwnerId, Result, Revision, ToolId,
};
use kitbag_ports::{Commit, ExposeSecret, Record, SecretVersion, StoredSecret, Timestamp, transfer::Part};
use kitbag_vault::{Address, Secrets};
use serde::{Deserialize, Serialize};
use zeroize::Zeroize;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum StoredPart {
    Revision { owner: OwnerId, base: Revision, time: Timestamp, summary: String, changes: Vec<StoredChange> },
    Records { owner: OwnerId, shelf: String, records: Vec<(String, JsonText)> },
    Appended { owner: OwnerId, shelf: String, number: u64 },
}

/// Tools and loadouts are parsed apart from the message, so that they may nest as deeply as in a store.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(clippy::large_enum_variant, reason = "it mirrors `Change`, and one revision is held at a time")]
pub(crate) enum StoredChange {
    PutTool(JsonText),
    RemoveTool(ToolId),
    PutConnection(ToolId, Connection),
    PutLoadout(LoadoutName, JsonText),
    RemoveLoadout(LoadoutName),
}

/// The last message.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ending {
    pub(crate) time: Timestamp,
    secrets: Vec<PlainSecret>,
}

#[derive(Serialize, Deserialize)]
struct PlainSecret {
    owner: OwnerId,
    reference: CredentialRef,
    version: u64,
    value: String,
}

impl StoredPart {
    pub(crate) fn of(part: Part) -> Result<Self> {
        Ok(match part {
            Part::Revision { owner, commit: Commit { base, time, summary, changes, .. } } => {
                let changes = changes.into_iter().map(StoredChange::of).collect::<Result<_>>()?;
                Self::Revision { owner, base, time, summary, changes }
            }
            Part::Records { owner, shelf, records } => Self::Records { owner, shelf, records },
            Part::Appended { owner, shelf, number } => Self::Appended { owner, shelf, number },
        })
    }

    pub(crate) fn into_part(self) -> Result<Part> {
        Ok(match self {
            Self::Revision { owner, base, time, summary, changes } => {
                let changes = changes.into_iter().map(StoredChange::into_change).collect::<Result<_>>()?;
                let mut commit = Commit::new(base, summary, changes);
                commit.time = time;
                Part::Revision { owner, commit }
            }
            Self::Records { owner, shelf, records } => Part::Records { owner, shelf, records },
            Self::Appended { owner, shelf, number } => Part::Appended { owner, shelf, number },
        })
    }
}

impl StoredChange {
    fn of(change: Change) -> Result<Self> {
        Ok(match change {
            Change::PutTool(tool) => Self::PutTool(tool.encode()?),
            Change::RemoveTool(id) => Self::RemoveTool(id),
            Change::PutConnection(id, connection) => Self::PutConnection(id, connection),
            Change::PutLoadout(name, loadout) => Self::PutLoadout(name, loadout.encode()?),
            Change::RemoveLoadout(name) => Self::RemoveLoadout(name),
        })
    }

    fn into_change(self) -> Result<Change> {
        Ok(match self {
            Self::PutTool(tool) => Change::PutTool(Record::decode(&tool)?),
            Self::RemoveTool(id) => Change::RemoveTool(id),
            Self::PutConnection(id, connection) => Change::PutConnection(id, connection),
            Self::PutLoadout(name, loadout) => Change::PutLoadout(name, Record::decode(&loadout)?),
            Self::RemoveLoadout(name) => Change::RemoveLoadout(name),
        })
    }
}

impl Ending {
    pub(crate) fn new(time: Timestamp, secrets: &Secrets) -> Self {
        let secrets = secrets.iter().map(|(address, stored)| PlainSecret {
            owner: address.owner.clone(),
            reference: address.reference.clone(),
            version: stored.version.0,
            value: stored.secret.expose_secret().to_owned(),
        });
        Self { time, secrets: secrets.collect() }
    }

    pub(crate) fn secrets(&self) -> Secrets {
        let secrets = self.secrets.iter().map(|plain| {
            let stored = StoredSecret::new(plain.value.as_str().into(), SecretVersion(plain.version));
            (Address::new(&plain.owner, &plain.reference), stored)
        });
        secrets.collect()
    }
}

impl Drop for PlainSecret {
    fn drop(&mut self) {
        self.value.zeroize();
    }
}
