//! A run's journal: the results that its script has been given, in order. It is saved together with the run's record.
//!
//! Entries stay in memory until something depends on them. Each save swaps the record, so a worker that has lost its
//! run can store nothing more, and so send nothing more.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use kitbag_core::{ActionId, Digest, Error, ErrorCode, JsonText, Remedy, Result, RunId, Selector, ToolId};
use kitbag_ports::{Presence, Record, Scan, Shelf, Timestamp, Write, script::Delivery};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{
    ScriptCall, ScriptWait, children,
    record::{FoundBy, RECORD_BYTES, RunRecord, SEALED_FOR, Size, Status, Stored, Token},
};
use crate::{
    Toolbox, Weight,
    records::{RUN_KEYS, RUNS},
};

/// The journals' pages, keyed by `<run>/<page>`. Each is a sealed list of entries.
const PAGES: Shelf = Shelf("scriptjournals");
/// The ids of the runs that have not ended, each with the revision that it has pinned.
pub(super) const UNFINISHED: Shelf = Shelf("scriptsunfinished");
/// A page ends once it has this many bytes.
const PAGE_BYTES: usize = 1 << 20;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Entry {
    /// The first entry.
    Began(Arc<Beginning>),
    /// The script ran until it was idle.
    Step {
        /// The result that the script was given. The first step has none.
        delivery: Option<Delivery>,
        /// The digest of all that the script then asked for, which a replay has to repeat.
        requests: Digest,
        /// Those requests, in brief.
        calls: Vec<ScriptCall>,
        /// When the script made those requests, which is when its sleeps began.
        time: Timestamp,
    },
    /// A person decided on these calls. Each has its number, and the digest of what was shown.
    Decided { calls: Vec<(u32, Digest)>, approver: Option<Arc<str>> },
}

/// What a run starts from, beside its record.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Beginning {
    pub(super) code: Arc<str>,
    pub(super) input: JsonText,
    pub(super) seed: u32,
    pub(super) warrant: Warrant,
    pub(super) token: Option<Token>,
    pub(super) is_reading_only: bool,
    /// The tools of its view, and its actions if it was narrowed. Whoever resumes the run may be granted more.
    pub(super) tools: BTreeSet<ToolId>,
    pub(super) narrowed_to: Option<Vec<Selector>>,
}

/// What authorizes a script to run. Once that is revoked, the script can make no more calls.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Warrant {
    /// The user or the embedding program runs it.
    Owner,
    /// Its loadout has `scripts`.
    Scripts,
    /// Its loadout grants this saved script.
    Action(ActionId),
}

pub(super) struct Journal {
    toolbox: Toolbox,
    unsaved: Mutex<Vec<Entry>>,
    /// How many entries have been added in this process, and how many of those are saved.
    added: AtomicUsize,
    saved: AtomicUsize,
    /// Held for each save.
    state: tokio::sync::Mutex<State>,
}

struct State {
    stored: Stored,
    presence: Option<Presence>,
    /// This worker has let go of the run, and saves nothing more.
    is_released: bool,
}

/// What to save along with the journal's entries, all or nothing.
#[derive(Default)]
pub(super) struct Change {
    pub(super) entry: Option<Entry>,
    pub(super) writes: Vec<Write>,
    /// Whether the worker releases the run with this save.
    pub(super) is_last: bool,
}

impl Journal {
    pub(super) fn new(toolbox: Toolbox, stored: Stored) -> Arc<Self> {
        Arc::new(Self {
            toolbox,
            unsaved: Default::default(),
            added: Default::default(),
            saved: Default::default(),
            state: State { stored, presence: None, is_released: false }.into(),
        })
    }

    /// All entries of a stored run.
    pub(super) async fn read(toolbox: &Toolbox, record: &RunRecord) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        let pages = toolbox.0.records.scan::<JsonText>(PAGES, &Scan::of(format!("{}/", record.id))).await?;
        let lost = || {
            Error::new(ErrorCode::Vault, format!("the journal of run {} can no longer be read", record.id))
                .with_hint(
                    "restore it with the vault that sealed it, or cancel the run and check what it has done",
                )
        };
        if pages.len() < record.pages as usize {
            return Err(lost());
        }
        for (_, sealed) in pages.into_iter().take(record.pages as usize) {
            let page = toolbox.0.secrets.unseal(SEALED_FOR, &sealed).await?.ok_or_else(lost)?;
            entries.extend(Vec::<Entry>::decode(&page)?);
        }
        Ok(entries)
    }

    /// Adds an entry, and gives the journal's new length.
    pub(super) fn add(&self, entry: Entry) -> usize {
        let mut unsaved = self.unsaved.lock();
        unsaved.push(entry);
        self.added.fetch_add(1, Ordering::SeqCst) + 1
    }

    pub(super) async fn record(&self) -> (RunRecord, bool) {
        let state = self.state.lock().await;
        (state.stored.record.clone(), state.stored.text.is_some())
    }

    /// Returns once the first `length` entries are on the disk. Calls that wait together share one commit.
    pub(super) async fn make_durable(self: &Arc<Self>, length: usize) -> Result<()> {
        if self.saved.load(Ordering::SeqCst) >= length {
            return Ok(());
        }
        let journal = self.clone();
        to_its_end(async move {
            let mut state = journal.state.lock().await;
            if journal.saved.load(Ordering::SeqCst) < length {
                journal.commit(&mut state, Change::default(), |_| {}).await?;
            }
            Ok(())
        })
        .await
    }

    /// Saves the entries, the record as `edit` leaves it, and `change`. It gives false if a write of `change` conflicts.
    pub(super) async fn save(
        self: &Arc<Self>,
        change: Change,
        edit: impl FnOnce(&mut RunRecord) + Send + 'static,
    ) -> Result<bool> {
        let journal = self.clone();
        to_its_end(async move { journal.commit(&mut *journal.state.lock().await, change, edit).await }).await
    }

    async fn commit(
        &self,
        state: &mut State,
        change: Change,
        edit: impl FnOnce(&mut RunRecord),
    ) -> Result<bool> {
        let records = &self.toolbox.0.records;
        let Change { entry, mut writes, is_last } = change;
        if state.is_released {
            return Err(busy(&state.stored.record.id));
        }
        let was_watched = state.stored.record.worker.is_some()
            && state.stored.record.worker == state.presence.as_ref().map(Presence::id);
        if state.presence.is_none() && !is_last {
            state.presence = Some(records.announce().await?);
        }
        let mut record = state.stored.record.clone();
        edit(&mut record);
        (record.updated, record.worker) =
            (Timestamp::now(), state.presence.as_ref().filter(|_| !is_last).map(Presence::id));
        if (is_last || !was_watched) && (state.stored.text.is_some() || !record.status.has_ended()) {
            writes.extend(wake_ups(&mut record)?);
        }
        let (id, mut entries) = (record.id.clone(), self.unsaved.lock().clone());
        let taken = entries.len();
        entries.extend(entry);
        if record.status.has_ended() {
            writes.extend(page_deletions(&record));
            (record.pages, record.size) = (0, Size::default());
        } else {
            record.size.rest = record.size.rest.max(RECORD_BYTES as u64);
            for page in self.toolbox.aside(weight_of(&entries), self.sealed_pages(&entries)).await? {
                record.size.journal += page.as_str().len() as u64;
                writes.push(Write::Set { shelf: PAGES, key: page_key(&id, record.pages), value: Some(page) });
                record.pages += 1;
            }
            if state.stored.text.is_none() {
                writes.extend(first_writes(&record)?);
            }
        }
        writes.extend(
            self.toolbox.0.room_for_runs.change(state.stored.record.size.total(), record.size.total())?,
        );
        let (expected, text) = (state.stored.text.clone(), record.encode()?);
        writes
            .insert(0, Write::Swap { shelf: RUNS, key: id.to_string(), expected, value: Some(text.clone()) });
        if !records.try_write(writes).await? {
            return match records.get(RUNS, id.as_str()).await? {
                now if now == state.stored.text => Ok(false),
                // The run has been deleted with its loadout.
                None => Err(super::record::unknown_run(&id)),
                Some(_) => Err(busy(&id)),
            };
        }
        state.stored = Stored { record, text: Some(text) };
        if is_last {
            state.presence = None;
        }
        state.is_released = is_last;
        self.unsaved.lock().drain(..taken);
        self.saved.fetch_add(taken, Ordering::SeqCst);
        Ok(true)
    }

    async fn sealed_pages(&self, entries: &[Entry]) -> Result<Vec<JsonText>> {
        let (mut pages, mut page, mut bytes) = (Vec::new(), Vec::new(), 0);
        for (at, entry) in entries.iter().enumerate() {
            let text = entry.encode()?;
            bytes += text.as_str().len();
            page.push(text);
            if bytes >= PAGE_BYTES || at + 1 == entries.len() {
                pages.push(
                    self.toolbox.0.secrets.seal(SEALED_FOR, &std::mem::take(&mut page).encode()?).await?,
                );
                bytes = 0;
            }
        }
        Ok(pages)
    }

    /// Lets go of the run without saving, so that it shows as abandoned.
    pub(super) async fn release(&self) {
        let mut state = self.state.lock().await;
        (state.presence, state.is_released) = (None, true);
    }
}

/// The writes that update the run's wake-ups, when a process takes the run or releases it.
fn wake_ups(record: &mut RunRecord) -> Result<Vec<Write>> {
    let job = record.job();
    if let Some(outermost) = record.ancestors.first() {
        // Only a cancelled child has to wake its outermost ancestor. The parent was waiting for any other ending itself.
        return Ok(if record.status == Status::Cancelled { vec![outermost.wake()?] } else { Vec::new() });
    }
    if record.worker.is_some() || record.status == Status::Running {
        return Ok(vec![job.watch(record.worker)?]);
    }
    let due = if let Status::Waiting(waits) = &record.status { ScriptWait::first_due(waits) } else { None };
    let earlier = std::mem::replace(&mut record.wakes_at, due).map(|time| job.cancel_wake_at(time));
    Ok(job.rest().into_iter().chain(earlier).chain(due.map(|time| job.wake_at(time)).transpose()?).collect())
}

/// The writes that add a new run to the indexes by which it is found.
fn first_writes(record: &RunRecord) -> Result<Vec<Write>> {
    let pinned = Some(record.revision.revision.encode()?);
    let mut writes = vec![Write::Set { shelf: UNFINISHED, key: record.id.to_string(), value: pinned }];
    if let Some(parent) = record.ancestors.last() {
        writes.push(children::note(parent, &record.job())?);
    }
    let value = Some(record.id.encode()?);
    writes.extend(record.found_by.clone().map(|found_by| match found_by {
        FoundBy::Key(key) => Write::Swap { shelf: RUN_KEYS, key, expected: None, value },
        FoundBy::SameCall(key) => Write::Set { shelf: RUN_KEYS, key, value },
    }));
    Ok(writes)
}

/// The writes that delete a run's journal, and take it off the list of unfinished runs.
pub(super) fn page_deletions(record: &RunRecord) -> Vec<Write> {
    let pages = (0..record.pages).map(|page| (PAGES, page_key(&record.id, page)));
    let all = pages.chain((record.pages > 0).then(|| (UNFINISHED, record.id.to_string())));
    all.map(|(shelf, key)| Write::Set { shelf, key, value: None }).collect()
}

fn page_key(id: &RunId, page: u32) -> String {
    format!("{id}/{page:010}")
}

fn weight_of(entries: &[Entry]) -> Weight {
    let bytes = |entry: &Entry| match entry {
        Entry::Began(beginning) => beginning.code.len() + beginning.input.as_str().len(),
        Entry::Step { delivery: Some(Delivery { outcome: Ok(value), .. }), .. } => value.as_str().len(),
        _ => 0,
    };
    Weight::of_result(entries.iter().map(bytes).sum())
}

/// Runs a save in a task of its own. If it were cancelled halfway, this process would not know what the store has.
async fn to_its_end<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(work).await.map_err(|_| Error::new(ErrorCode::Cancelled, "Kitbag is shutting down"))?
}

pub(super) fn busy(id: &RunId) -> Error {
    Error::new(ErrorCode::Busy, format!("another worker is advancing run {id}"))
        .with_remedy_in(Remedy::ListRuns, |step| format!("wait for it, and {step}"))
}
