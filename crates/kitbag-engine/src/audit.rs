//! The audit log: one record of every call, refused ones too, written in batches.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use kitbag_core::{Error, ErrorCode, Input, JsonText, LoadoutName, Result, Revision, RunOnceKey};
use kitbag_ports::{
    CallKind, CallOutcome, Caller, Logger, LoggerExt, Manifest, Scan, Shelf, Timestamp, TraceContext, Write,
    fields,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{runtime::Handle, time::Instant};

use crate::{
    PreparedView, Toolbox,
    observe::{Found, Watch},
    records::{Records, encode},
};

const AUDIT: Shelf = Shelf("audit");
/// How long a record waits for others to be written with. It is what a crash can lose.
const BATCH_DELAY: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_secs(5);
/// Records that are held while the store fails. Past it, the oldest are lost, and that is logged.
const MAX_UNWRITTEN: usize = 200_000;
/// An input or an output that is longer is recorded by its size alone.
const MAX_CONTENT_BYTES: usize = 64 << 10;
const MAX_NAME_BYTES: usize = 600;

/// The record of one call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AuditRecord {
    /// Its place in the log, from 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub number: u64,
    /// When the call began.
    pub time: Timestamp,
    /// Who made it.
    pub who: Arc<str>,
    /// Under which named loadout.
    pub loadout: Option<LoadoutName>,
    /// The revision of its view.
    pub revision: Revision,
    /// The action's id, or the name as it was asked for if the view had none of it.
    pub action: String,
    /// How it ended.
    pub outcome: CallOutcome,
    /// Why it was refused, or failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code: Option<ErrorCode>,
    /// How long it took.
    pub duration_ms: f64,
    /// The size of its input.
    pub input_bytes: usize,
    /// The size of its result.
    pub output_bytes: usize,
    /// Its run-once key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<RunOnceKey>,
    /// It was answered from that key, and did not run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replayed: bool,
    /// Its input, if the loadout has `auditContent`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub input: Option<JsonText>,
    /// Its result, likewise.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: Option<JsonText>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) struct Log {
    records: Arc<Records>,
    logger: Arc<dyn Logger>,
    retained: u64,
    unwritten: Mutex<Vec<AuditRecord>>,
    is_scheduled: AtomicBool,
    writing: tokio::sync::Mutex<()>,
}

impl Log {
    pub(crate) fn new(records: Arc<Records>, logger: Arc<dyn Logger>, retained: usize) -> Arc<Self> {
        let (unwritten, is_scheduled, writing) = Default::default();
        Arc::new(Self { records, logger, retained: retained as u64, unwritten, is_scheduled, writing })
    }

    fn add(self: &Arc<Self>, record: AuditRecord) {
        self.unwritten.lock().push(record);
        self.flush_in(BATCH_DELAY);
    }

    fn flush_in(self: &Arc<Self>, delay: Duration) {
        if let Ok(runtime) = Handle::try_current()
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
        let mut batch = std::mem::take(&mut *self.unwritten.lock());
        if batch.is_empty() {
            return;
        }
        if let Err(error) = self.write(&batch).await {
            let mut unwritten = self.unwritten.lock();
            batch.append(&mut unwritten);
            let lost = batch.len().saturating_sub(MAX_UNWRITTEN);
            *unwritten = batch.split_off(lost);
            self.logger
                .error("the audit log cannot be written", fields![error = error.to_string(), lost = lost]);
            if Arc::strong_count(self) > 1 {
                self.flush_in(RETRY_DELAY);
            }
        }
    }

    async fn write(&self, batch: &[AuditRecord]) -> Result<()> {
        let last =
            self.records.scan::<serde::de::IgnoredAny>(AUDIT, &Scan::default().backwards().limit(1)).await?;
        let next =
            last.first().and_then(|(key, _)| key.parse::<u64>().ok()).unwrap_or(0) + batch.len() as u64 + 1;
        let appends = batch.iter().map(|record| Ok(Write::Append { shelf: AUDIT, value: encode(record)? }));
        let mut writes = appends.collect::<Result<Vec<_>>>()?;
        writes.push(Write::DeleteBefore { shelf: AUDIT, key: key_of(next.saturating_sub(self.retained)) });
        self.records.write(writes).await
    }
}

fn key_of(number: u64) -> String {
    format!("{number:020}")
}

impl Toolbox {
    /// Up to `limit` audit records whose numbers are past `after`, oldest first.
    pub async fn audit_after(&self, after: u64, limit: usize) -> Result<Vec<AuditRecord>> {
        self.audit(Scan::default().after(Some(key_of(after))).limit(limit)).await
    }

    /// Up to `limit` audit records, newest first, whose numbers are below `before` if that is given.
    pub async fn audit_before(&self, before: Option<u64>, limit: usize) -> Result<Vec<AuditRecord>> {
        self.audit(Scan::default().backwards().after(before.map(key_of)).limit(limit)).await
    }

    async fn audit(&self, scan: Scan) -> Result<Vec<AuditRecord>> {
        self.0.audit.flush().await;
        let stored = self.0.records.scan::<AuditRecord>(AUDIT, &scan).await?;
        Ok(stored
            .into_iter()
            .map(|(key, record)| AuditRecord { number: key.parse().unwrap_or(0), ..record })
            .collect())
    }
}

/// The record of a call that is under way. If it is dropped unclosed, the call was cancelled.
pub(crate) struct Entry {
    log: Arc<Log>,
    began: Instant,
    keeps_content: bool,
    record: Option<AuditRecord>,
    trace: Option<TraceContext>,
    watch: Option<Box<Watch>>,
}

impl Entry {
    pub(crate) fn open(
        view: &PreparedView,
        newest: &Manifest,
        kind: CallKind,
        asked: &str,
        caller: &dyn Caller,
    ) -> Self {
        let record = AuditRecord {
            number: 0,
            time: Timestamp::now(),
            who: caller.who(),
            loadout: view.0.grants.name().cloned(),
            revision: view.revision(),
            action: asked[..asked.floor_char_boundary(MAX_NAME_BYTES)].to_owned(),
            outcome: CallOutcome::Cancelled,
            code: None,
            duration_ms: 0.0,
            input_bytes: 0,
            output_bytes: 0,
            key: None,
            replayed: false,
            input: None,
            output: None,
        };
        let keeps_content = view.current_loadout(newest).audit_content;
        Self {
            log: view.0.toolbox.0.audit.clone(),
            began: Instant::now(),
            keeps_content,
            record: Some(record),
            trace: caller.trace(),
            watch: Watch::of(&view.0.toolbox, kind, caller),
        }
    }

    /// Tells the observers what the view had for it. It gives the trace context that goes on to the tool.
    pub(crate) fn begin(&mut self, found: Found<'_>) -> Option<TraceContext> {
        let watched = self.watch.as_mut().zip(self.record.as_ref());
        let own = watched.and_then(|(watch, record)| watch.begin(record, found, self.trace.as_ref()));
        own.or_else(|| self.trace.take())
    }

    pub(crate) fn with_input(mut self, input: &Input) -> Self {
        if let Some(record) = &mut self.record {
            record.input_bytes = input.text_len();
            record.input =
                (self.keeps_content && record.input_bytes <= MAX_CONTENT_BYTES).then(|| input.to_json());
        }
        self
    }

    pub(crate) fn name(&mut self, action: &str, key: Option<&RunOnceKey>) {
        if let Some(record) = &mut self.record {
            action.clone_into(&mut record.action);
            record.key = key.cloned();
        }
    }

    pub(crate) fn replay(&mut self) {
        self.record.iter_mut().for_each(|record| record.replayed = true);
    }

    pub(crate) fn close(mut self, answer: Result<&JsonText, &Error>, is_error: bool) {
        let Some(record) = &mut self.record else { return };
        record.code = answer.err().map(Error::code);
        record.output_bytes = answer.map_or(0, |answer| answer.as_str().len());
        record.output =
            answer.ok().filter(|_| self.keeps_content && record.output_bytes <= MAX_CONTENT_BYTES).cloned();
        record.outcome = match record.code {
            None if is_error => CallOutcome::Error,
            None => CallOutcome::Ok,
            Some(ErrorCode::Cancelled) => CallOutcome::Cancelled,
            Some(code) if code.kind() == kitbag_core::ErrorKind::Failed => CallOutcome::Failed,
            Some(_) => CallOutcome::Refused,
        };
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if let Some(mut record) = self.record.take() {
            let duration = self.began.elapsed();
            record.duration_ms = duration.as_micros() as f64 / 1000.0;
            if let Some(watch) = self.watch.take() {
                watch.end(&record, duration, self.trace.as_ref());
            }
            self.log.add(record);
        }
    }
}
