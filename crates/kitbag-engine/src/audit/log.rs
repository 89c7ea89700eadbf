//! Writes audit records in batches, and reads them back.
//!
//! The store holds pages: each is a JSON array of records, under the number of its last. A row for each
//! record would cost a busy gateway more than its calls do.

use std::{
    collections::VecDeque,
    num::NonZeroU32,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use kitbag_core::{JsonText, Result};
use kitbag_ports::{Logger, LoggerExt, Record, Scan, Shelf, Write, fields};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::AuditRecord;
use crate::{Toolbox, records::Records};

const AUDIT: Shelf = Shelf("audit");
/// How long a record waits for others to be written with. It is what a crash can lose.
const BATCH_DELAY: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_secs(5);
const PAGE_RECORDS: u32 = 256;
/// A page ends with the record that takes it past this.
const PAGE_BYTES: usize = 31 << 10;
/// Pages are deleted whole, so one holds at most this share of what is retained.
const PAGES_RETAINED: u64 = 100;
/// Pages that are held while the store fails. Past it, the oldest are lost, and that is logged.
const MAX_UNWRITTEN: usize = 2_000;
const PAGES_READ_AT_ONCE: usize = 64;

struct Page {
    records: NonZeroU32,
    text: JsonText,
}

#[derive(Default)]
struct Unwritten {
    pages: VecDeque<Page>,
    /// The page that is being filled, without its closing bracket.
    open: Vec<u8>,
    open_records: u32,
}

impl Unwritten {
    fn close_page(&mut self) {
        let Some(records) = NonZeroU32::new(std::mem::take(&mut self.open_records)) else { return };
        self.open.push(b']');
        let text = JsonText::parse(String::from_utf8_lossy(&self.open));
        self.pages.extend(text.map(|text| Page { records, text }));
        self.open.clear();
    }
}

pub(crate) struct Log {
    records: Arc<Records>,
    logger: Arc<dyn Logger>,
    retained: u64,
    unwritten: Mutex<Unwritten>,
    is_scheduled: AtomicBool,
    writing: tokio::sync::Mutex<()>,
}

impl Log {
    pub(crate) fn new(records: Arc<Records>, logger: Arc<dyn Logger>, retained: usize) -> Arc<Self> {
        let (unwritten, is_scheduled, writing) = Default::default();
        Arc::new(Self { records, logger, retained: retained as u64, unwritten, is_scheduled, writing })
    }

    pub(super) fn add(self: &Arc<Self>, record: &AuditRecord) {
        let mut unwritten = self.unwritten.lock();
        let start = unwritten.open.len();
        unwritten.open.push(if start == 0 { b'[' } else { b',' });
        match serde_json::to_writer(&mut unwritten.open, record) {
            Ok(()) => unwritten.open_records += 1,
            Err(_) => unwritten.open.truncate(start),
        }
        let most = (self.retained / PAGES_RETAINED).min(PAGE_RECORDS.into());
        if u64::from(unwritten.open_records) >= most || unwritten.open.len() >= PAGE_BYTES {
            unwritten.close_page();
        }
        drop(unwritten);
        self.flush_in(BATCH_DELAY);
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
                log.flush().await;
            });
        }
    }

    /// Writes what has not been. What cannot be is kept, and tried again while its toolbox exists.
    pub(crate) async fn flush(self: &Arc<Self>) {
        let _turn = self.writing.lock().await;
        let mut batch = {
            let mut unwritten = self.unwritten.lock();
            unwritten.close_page();
            std::mem::take(&mut unwritten.pages)
        };
        if batch.is_empty() {
            return;
        }
        if let Err(error) = self.write(&batch).await {
            let mut unwritten = self.unwritten.lock();
            batch.append(&mut unwritten.pages);
            let lost =
                count(batch.drain(..batch.len().saturating_sub(MAX_UNWRITTEN)).map(|page| page.records));
            unwritten.pages = batch;
            self.logger
                .error("the audit log cannot be written", fields![error = error.to_string(), lost = lost]);
            if Arc::strong_count(self) > 1 {
                self.flush_in(RETRY_DELAY);
            }
        }
    }

    async fn write(&self, batch: &VecDeque<Page>) -> Result<()> {
        let last =
            self.pages(&Scan::default().backwards().limit(1)).await?.first().map_or(0, |(last, _)| *last);
        let next = last + count(batch.iter().map(|page| page.records)) + 1;
        let append =
            |page: &Page| Write::Append { shelf: AUDIT, value: page.text.clone(), count: page.records };
        let prune = Write::DeleteBefore { shelf: AUDIT, key: key_of(next.saturating_sub(self.retained)) };
        self.records.write(batch.iter().map(append).chain([prune]).collect()).await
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
        self.flush().await;
        let (mut scan, mut found) = (scan.limit(PAGES_READ_AT_ONCE), Vec::new());
        loop {
            let pages = self.pages(&scan).await?;
            for (last, text) in &pages {
                let mut records = Vec::<AuditRecord>::decode(text)?;
                records.iter_mut().rev().zip((0..=*last).rev()).for_each(|(record, at)| record.number = at);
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

fn count(pages: impl Iterator<Item = NonZeroU32>) -> u64 {
    pages.map(|records| u64::from(records.get())).sum()
}

fn key_of(number: u64) -> String {
    format!("{number:020}")
}

impl Toolbox {
    /// Up to `limit` audit records whose numbers are past `after`, oldest first.
    pub async fn audit_after(&self, after: u64, limit: usize) -> Result<Vec<AuditRecord>> {
        self.0.audit.read(Scan::default().after(Some(key_of(after))), limit, |number| number > after).await
    }

    /// Up to `limit` audit records, newest first, whose numbers are below `before` if that is given.
    pub async fn audit_before(&self, before: Option<u64>, limit: usize) -> Result<Vec<AuditRecord>> {
        // The page of the first that is wanted can end a whole page later.
        let start = before.map(|before| key_of(before.saturating_add(PAGE_RECORDS.into())));
        let wanted = |number| before.is_none_or(|before| number < before);
        self.0.audit.read(Scan::default().backwards().after(start), limit, wanted).await
    }
}
