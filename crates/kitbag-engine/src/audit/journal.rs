//! Notes of the calls that can change something, and their recovery after the death of their process.
//!
//! A process appends to one journal until it writes a batch, and then starts the next. With the batch it stores a
//! [`Checkpoint`], after which the earlier journals are not needed. Whoever finds the journals of a dead process
//! turns the notes since its checkpoint into records, so each call has one.

use std::collections::{BTreeMap, BTreeSet};

use kitbag_core::{JsonText, Result};
use kitbag_ports::{JournalId, PresenceId, Record, Shelf, Write};
use serde::{Deserialize, Serialize};

use super::AuditRecord;
use crate::records::Records;

/// Checkpoints, keyed by the presence id of their process.
const CHECKPOINTS: Shelf = Shelf("auditcheckpoints");

/// One entry of a journal: records, each with the number of its call. A later record of a call replaces an earlier one.
pub(super) type Notes = Vec<(u64, AuditRecord)>;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    /// The first journal that the log does not cover.
    journal: u64,
    /// The notes from earlier journals whose calls were still running.
    running: Vec<JsonText>,
}

impl Checkpoint {
    pub(super) fn write(&self, writer: PresenceId) -> Result<Write> {
        Ok(Write::Set { shelf: CHECKPOINTS, key: writer.0.to_string(), value: Some(self.encode()?) })
    }
}

/// The state of this process's journals.
#[derive(Default)]
pub(super) struct Noted {
    /// The number of the journal that is appended to.
    current: u64,
    /// The journals that have been appended to, and not deleted.
    used: BTreeSet<JournalId>,
    running: BTreeMap<u64, JsonText>,
    /// The records of the calls that have ended since the last append, and that the log does not have yet.
    ended: Notes,
    /// Whether the stored checkpoint lists running calls. If so, the next batch has to replace it.
    has_stored_running: bool,
}

impl Noted {
    /// Registers a call that is about to be sent, and gives the journal that `note` has to be appended to.
    pub(super) fn begin(&mut self, writer: PresenceId, call: u64, note: JsonText) -> JournalId {
        self.running.insert(call, note);
        self.journal(writer)
    }

    pub(super) fn is_running(&self, call: u64) -> bool {
        self.running.contains_key(&call)
    }

    /// Registers how a call ended. It returns true if this is the first ending that waits to be appended, so that the
    /// caller schedules the append.
    pub(super) fn end(&mut self, call: u64, record: AuditRecord) -> bool {
        if self.running.remove(&call).is_none() {
            return false;
        }
        self.ended.push((call, record));
        self.ended.len() == 1
    }

    /// Takes the endings that wait, and gives them with the journal that they have to be appended to.
    pub(super) fn take_ended(&mut self, writer: PresenceId) -> Option<(JournalId, Notes)> {
        (!self.ended.is_empty()).then(|| (self.journal(writer), std::mem::take(&mut self.ended)))
    }

    /// Starts the next journal, and gives the checkpoint. Store that with a batch which holds every call that has ended.
    pub(super) fn checkpoint(&mut self) -> Option<Checkpoint> {
        if self.used.is_empty() && !self.has_stored_running {
            return None;
        }
        self.ended.clear();
        self.current += 1;
        Some(Checkpoint { journal: self.current, running: self.running.values().cloned().collect() })
    }

    /// Says that `checkpoint` has been stored, and gives the journals that can be deleted now.
    pub(super) fn stored(&mut self, checkpoint: &Checkpoint) -> Vec<JournalId> {
        self.has_stored_running = !checkpoint.running.is_empty();
        self.used.extract_if(.., |journal| journal.number < checkpoint.journal).collect()
    }

    fn journal(&mut self, writer: PresenceId) -> JournalId {
        let journal = JournalId { writer, number: self.current };
        self.used.insert(journal);
        journal
    }
}

/// What was found in the journals of dead processes.
#[derive(Default)]
pub(super) struct Recovered {
    /// The calls that the log lacks.
    pub(super) records: Vec<AuditRecord>,
    /// Updates of checkpoints. They are committed with `records`, so that no other process adds those again.
    pub(super) writes: Vec<Write>,
    /// The journals to delete after that commit.
    pub(super) journals: Vec<JournalId>,
}

pub(super) async fn recover(records: &Records) -> Result<Recovered> {
    let (store, owner) = (&records.store, &records.owner);
    let checkpoints = store.records(owner, CHECKPOINTS, &Default::default()).await?;
    let mut writers: BTreeSet<_> =
        store.journals(owner).await?.iter().map(|journal| journal.writer).collect();
    writers.extend(checkpoints.iter().filter_map(|(key, _)| key.parse().map(PresenceId).ok()));
    let mut recovered = Recovered::default();
    for writer in writers {
        if records.is_present(writer).await? {
            continue;
        }
        // Read the checkpoint and the journals again, since the writer may have been alive when they were first listed.
        let key = writer.0.to_string();
        let checkpoint = records.get(CHECKPOINTS, &key).await?;
        let Checkpoint { journal: first, running: mut entries } =
            checkpoint.as_ref().map(Checkpoint::decode).transpose()?.unwrap_or_default();
        let mut journals = store.journals(owner).await?;
        journals.retain(|journal| journal.writer == writer);
        for &journal in journals.iter().filter(|journal| journal.number >= first) {
            entries.extend(store.read_journal(owner, journal).await?);
        }
        let calls: BTreeMap<_, _> =
            entries.iter().filter_map(|entry| Notes::decode(entry).ok()).flatten().collect();
        recovered.records.extend(calls.into_values());
        recovered.writes.push(match journals.last() {
            Some(last) => {
                Checkpoint { journal: first.max(last.number.saturating_add(1)), running: Vec::new() }
                    .write(writer)?
            }
            None => Write::Set { shelf: CHECKPOINTS, key, value: None },
        });
        recovered.journals.extend(journals);
    }
    Ok(recovered)
}

/// Fails unless a note and a batch could be written now.
pub(super) async fn probe(records: &Records) -> Result<()> {
    let (store, owner) = (&records.store, &records.owner);
    let journal = JournalId { writer: records.presence().await?, number: u64::MAX };
    let appended = store.append_to_journal(owner, journal, &Notes::new().encode()?).await;
    appended.and(store.delete_journal(owner, journal).await)?;
    let write = |value| Write::Set { shelf: CHECKPOINTS, key: "probe".to_owned(), value };
    records.write(vec![write(Some(().encode()?)), write(None)]).await
}
