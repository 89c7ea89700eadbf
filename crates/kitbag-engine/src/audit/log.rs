//! Writes audit records in batches, and reads them back. The store holds pages, each under the number of its
//! last record.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use kitbag_core::{Error, JsonText, OwnerId, Result};
use kitbag_ports::{CallObserver, Logger, LoggerExt, Record, Scan, Shelf, fields};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{
    AuditRecord,
    batch::{Batch, PAGE_RECORDS, Page},
    journal::{self, Checkpoint, Noted, Recovered},
    retention::{DEFAULT_RETAINED, Update},
};
use crate::records::Records;

pub(super) const AUDIT: Shelf = Shelf("audit");
pub(super) const PAGES_READ_AT_ONCE: usize = 64;
/// How long a record waits for its batch. A crash loses the records of reads and refusals from this time.
const BATCH_DELAY: Duration = Duration::from_secs(1);
/// How long the ending of a noted call waits to be appended to the journal. After a crash within this time, the call is
/// recorded as uncertain.
const ENDING_DELAY: Duration = Duration::from_millis(50);
const RETRY_DELAY: Duration = Duration::from_secs(5);
/// Pages are deleted whole, so they are kept small enough that the retained records fill at least this many.
const PAGES_RETAINED: u64 = 100;
/// The most pages that are kept in memory while the store fails. Past this, calls that can change something are
/// refused, and the records of other calls are dropped and counted.
const MAX_UNWRITTEN: usize = 2_000;

#[derive(Default)]
struct Unwritten {
    batch: Batch,
    noted: Noted,
    /// Why the last batch could not be written.
    failure: Option<Error>,
    lost: u64,
}

impl Unwritten {
    fn check_room(&self) -> Result<()> {
        match &self.failure {
            Some(failure) if self.batch.page_count() >= MAX_UNWRITTEN => Err(failure.clone()),
            _ => Ok(()),
        }
    }
}

pub(crate) struct Log {
    records: Arc<Records>,
    logger: Arc<dyn Logger>,
    pub(super) observers: Vec<Arc<dyn CallObserver>>,
    /// How many records to retain, if this process is configured with a number.
    wanted: Option<u64>,
    /// How many records the log retained at this process's last write.
    retained: AtomicU64,
    notes: AtomicU64,
    unwritten: Mutex<Unwritten>,
    is_scheduled: AtomicBool,
    /// Held while a batch is written. The value says whether this process has recovered the journals of dead processes yet.
    writing: tokio::sync::Mutex<bool>,
}

impl Log {
    /// `retained` is how many records to keep. With 0, the number that the store has is used.
    pub(crate) fn new(
        records: Arc<Records>,
        logger: Arc<dyn Logger>,
        observers: Vec<Arc<dyn CallObserver>>,
        retained: usize,
    ) -> Arc<Self> {
        let wanted = Some(retained as u64).filter(|&retained| retained > 0);
        let retained = wanted.unwrap_or(DEFAULT_RETAINED).into();
        Arc::new(Self {
            records,
            logger,
            observers,
            wanted,
            retained,
            notes: Default::default(),
            unwritten: Default::default(),
            is_scheduled: Default::default(),
            writing: Default::default(),
        })
    }

    pub(super) fn owner(&self) -> &OwnerId {
        &self.records.owner
    }

    pub(super) fn next_note(&self) -> u64 {
        self.notes.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) async fn note(&self, call: u64, record: AuditRecord) -> Result<()> {
        let writer = self.records.presence().await?;
        let note = [(call, record)].encode()?;
        let journal = {
            let mut unwritten = self.unwritten.lock();
            unwritten.check_room()?;
            unwritten.noted.begin(writer, call, note.clone())
        };
        self.records.store.append_to_journal(&self.records.owner, journal, &note).await
    }

    pub(super) fn add(self: &Arc<Self>, record: AuditRecord, noted_as: Option<u64>) {
        let mut unwritten = self.unwritten.lock();
        let was_noted = noted_as.is_some_and(|call| unwritten.noted.is_running(call));
        if was_noted || unwritten.check_room().is_ok() {
            unwritten.batch.add(&record, self.page_records());
        } else {
            unwritten.lost += 1;
        }
        let is_first_ending = noted_as.is_some_and(|call| unwritten.noted.end(call, record));
        drop(unwritten);
        if is_first_ending && let Ok(runtime) = Handle::try_current() {
            runtime.spawn(self.clone().append_endings());
        }
        self.flush_in(BATCH_DELAY);
    }

    /// Appends the endings of noted calls to the journal. If that fails, the notes of their beginnings remain.
    async fn append_endings(self: Arc<Self>) -> Result<()> {
        tokio::time::sleep(ENDING_DELAY).await;
        let _turn = self.writing.lock().await;
        let writer = self.records.presence().await?;
        let Some((journal, notes)) = self.unwritten.lock().noted.take_ended(writer) else { return Ok(()) };
        self.records.store.append_to_journal(&self.records.owner, journal, &notes.encode()?).await
    }

    fn page_records(&self) -> u32 {
        (self.retained.load(Ordering::Relaxed) / PAGES_RETAINED).min(PAGE_RECORDS.into()) as u32
    }

    fn flush_in(self: &Arc<Self>, delay: Duration) {
        if !self.is_scheduled.load(Ordering::Relaxed)
            && let Ok(runtime) = Handle::try_current()
            && !self.is_scheduled.swap(true, Ordering::Relaxed)
        {
            let log = self.clone();
            runtime.spawn(async move {
                tokio::time::sleep(delay).await;
                log.is_scheduled.store(false, Ordering::Relaxed);
                log.write_batch(false).await;
            });
        }
    }

    /// Writes the waiting records. If that fails they are kept, and retried for as long as the toolbox exists.
    pub(crate) async fn flush(self: &Arc<Self>) {
        self.write_batch_to_its_end(false).await;
    }

    /// Writes a batch in a task of its own, since the batch would be lost if the write were cancelled halfway.
    async fn write_batch_to_its_end(self: &Arc<Self>, is_for_reading: bool) {
        let _ = tokio::spawn(self.clone().write_batch(is_for_reading)).await;
    }

    /// Writes the waiting records. The first batch, and the one before each read, also recover the journals of dead processes.
    async fn write_batch(self: Arc<Self>, is_for_reading: bool) {
        let mut has_recovered = self.writing.lock().await;
        let (pages, checkpoint) = {
            let mut unwritten = self.unwritten.lock();
            let pages = unwritten.batch.take(self.page_records());
            let checkpoint = if pages.is_empty() { None } else { unwritten.noted.checkpoint() };
            (pages, checkpoint)
        };
        if pages.is_empty() && !is_for_reading {
            return;
        }
        match self.write(&pages, checkpoint.as_ref(), is_for_reading || !*has_recovered).await {
            Ok(mut finished) => {
                *has_recovered = true;
                {
                    let mut unwritten = self.unwritten.lock();
                    unwritten.failure = None;
                    finished.extend(checkpoint.iter().flat_map(|it| unwritten.noted.stored(it)));
                }
                for journal in finished {
                    // A journal that cannot be deleted is covered by its checkpoint, and the next recovery deletes it.
                    let _ = self.records.store.delete_journal(&self.records.owner, journal).await;
                }
            }
            Err(error) => {
                let mut unwritten = self.unwritten.lock();
                let lost = std::mem::take(&mut unwritten.lost);
                self.logger.error(
                    "the audit log cannot be written",
                    fields![error = error.to_string(), lost = lost],
                );
                unwritten.failure = (!pages.is_empty()).then_some(error);
                unwritten.batch.put_back(pages);
                if Arc::strong_count(&self) > 1 {
                    self.flush_in(RETRY_DELAY);
                }
            }
        }
    }

    /// Commits `pages`, with the recovered calls if `recovers`. It gives the journals of dead processes that can now be
    /// deleted.
    async fn write(
        &self,
        pages: &[Page],
        checkpoint: Option<&Checkpoint>,
        recovers: bool,
    ) -> Result<Vec<kitbag_ports::JournalId>> {
        loop {
            // The update begins first, so that it conflicts with any other that recovers the same calls.
            let update = Update::begin(&self.records).await?;
            let Recovered { records, writes: checkpoints, journals } =
                if recovers { journal::recover(&self.records).await? } else { Recovered::default() };
            if records.is_empty() && pages.is_empty() {
                return Ok(journals);
            }
            let mut recovered = Batch::default();
            records.iter().for_each(|record| recovered.add(record, self.page_records()));
            let recovered = recovered.take(self.page_records());
            let (mut writes, retained) = update.finish(recovered.iter().chain(pages), self.wanted).await?;
            writes.extend(checkpoints);
            if let Some(checkpoint) = checkpoint {
                writes.push(checkpoint.write(self.records.presence().await?)?);
            }
            if self.records.try_write(writes).await? {
                self.retained.store(retained, Ordering::Relaxed);
                return Ok(journals);
            }
        }
    }

    /// Pages, each with the number of its last record.
    async fn pages(&self, scan: &Scan) -> Result<Vec<(u64, JsonText)>> {
        let pages = self.records.store.records(&self.records.owner, AUDIT, scan).await?;
        Ok(pages.into_iter().map(|(key, text)| (key.parse().unwrap_or(0), text)).collect())
    }

    /// The first `limit` records of the pages of `scan` whose numbers are `wanted`, in the scan's direction.
    async fn read(
        self: &Arc<Self>,
        scan: Scan,
        limit: usize,
        wanted: impl Fn(u64) -> bool,
    ) -> Result<Vec<AuditRecord>> {
        self.write_batch_to_its_end(true).await;
        let (mut scan, mut found) = (scan.limit(PAGES_READ_AT_ONCE), Vec::new());
        loop {
            let pages = self.pages(&scan).await?;
            for (last, text) in &pages {
                let mut records = Vec::<AuditRecord>::decode(text)?;
                for (record, number) in records.iter_mut().rev().zip((0..=*last).rev()) {
                    record.number = number;
                }
                records.retain(|record| wanted(record.number));
                if scan.backwards {
                    records.reverse();
                }
                found.extend(records.into_iter().take(limit - found.len()));
                if found.len() == limit {
                    return Ok(found);
                }
            }
            match pages.get(PAGES_READ_AT_ONCE - 1) {
                Some((last, _)) => scan.after = Some(key_of(*last)),
                None => return Ok(found),
            }
        }
    }
}

pub(super) fn key_of(number: u64) -> String {
    format!("{number:020}")
}

impl Log {
    pub(crate) async fn after(self: &Arc<Self>, after: u64, limit: usize) -> Result<Vec<AuditRecord>> {
        self.read(Scan::default().after(Some(key_of(after))), limit, |number| number > after).await
    }

    pub(crate) async fn before(
        self: &Arc<Self>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<AuditRecord>> {
        // A page is keyed by its last record, which can come up to a page after the first record that is wanted.
        let start = before.map(|before| key_of(before.saturating_add(PAGE_RECORDS.into())));
        let wanted = |number| before.is_none_or(|before| number < before);
        self.read(Scan::default().backwards().after(start), limit, wanted).await
    }

    pub(crate) async fn check_writable(&self) -> Result<()> {
        let probed = journal::probe(&self.records).await;
        probed.map_err(|error| error.context("the audit log cannot be written"))
    }
}
