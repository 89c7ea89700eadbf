//! The audit log: one record of every call, refused ones too.
//!
//! Records are gathered in a [batch](batch) and written once a second. A call that can change something is also
//! noted in a [journal](journal) before it is sent, so that it has a record even if its process dies first.

mod batch;
mod journal;
mod log;
mod observe;
mod retention;

use std::sync::Arc;

use kitbag_core::{
    Error, ErrorCode, Input, JsonText, LoadoutName, Result, Revision, RunId, RunOnceKey, ToolResult,
};
use kitbag_ports::{CallKind, CallOutcome, Caller, Timestamp, TraceContext};
pub(crate) use log::Log;
pub(crate) use observe::Found;
use observe::Observed;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

/// An input or an output that is longer is recorded by its size alone.
const MAX_CONTENT_BYTES: usize = 64 << 10;
const MAX_NAME_BYTES: usize = 600;

/// The record of one call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AuditRecord {
    /// Its place in the log, from 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub number: u64,
    /// When the call began.
    #[cfg_attr(feature = "schemars", schemars(with = "kitbag_core::TimeSchema"))]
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
    /// Why its outcome is not `ok`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code: Option<ErrorCode>,
    /// The HTTP status that it failed with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    /// Who said yes to it, if it needed an approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approved_by: Option<Arc<str>>,
    /// How many refusals it stands for, if that is more than one. Where they differ, `who` or `action` is `*`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: Option<u64>,
    /// How long it took.
    pub duration_ms: f64,
    /// The size of its input.
    pub input_bytes: usize,
    /// The size of its result.
    pub output_bytes: usize,
    /// Its run-once key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<RunOnceKey>,
    /// The run of the script that made it, or that it began.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<RunId>,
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

/// The record of a call that is under way. Dropping it without [`Self::close`] records the call as cancelled.
pub(crate) struct Entry {
    log: Arc<Log>,
    began: Instant,
    keeps_content: bool,
    record: Option<AuditRecord>,
    /// Its number in the journal, once it has been noted there.
    noted_as: Option<u64>,
    trace: Option<TraceContext>,
    watch: Option<Box<Observed>>,
}

/// The view that a call is made through, as far as its record needs it.
pub(crate) struct Scope {
    pub(crate) loadout: Option<LoadoutName>,
    pub(crate) revision: Revision,
    /// Whether inputs and outputs are recorded.
    pub(crate) keeps_content: bool,
}

impl Entry {
    pub(crate) fn open(
        log: &Arc<Log>,
        Scope { loadout, revision, keeps_content }: Scope,
        kind: CallKind,
        asked: &str,
        caller: &dyn Caller,
    ) -> Self {
        let record = AuditRecord {
            number: 0,
            time: Timestamp::now(),
            who: caller.who(),
            loadout,
            revision,
            action: asked[..asked.floor_char_boundary(MAX_NAME_BYTES)].to_owned(),
            outcome: CallOutcome::Cancelled,
            code: Some(ErrorCode::Cancelled),
            status: None,
            approved_by: None,
            count: None,
            duration_ms: 0.0,
            input_bytes: 0,
            output_bytes: 0,
            key: None,
            run: None,
            replayed: false,
            input: None,
            output: None,
        };

        Self {
            log: log.clone(),
            began: Instant::now(),
            keeps_content,
            record: Some(record),
            noted_as: None,
            trace: caller.trace(),
            watch: Observed::of(log, kind, caller),
        }
    }

    /// Tells the observers that the call begins. It gives the trace context to pass on to the tool.
    pub(crate) fn begin(&mut self, found: Found<'_>) -> Option<TraceContext> {
        let watched = self.watch.as_mut().zip(self.record.as_ref());
        let own =
            watched.and_then(|(watch, record)| watch.begin(&self.log, record, found, self.trace.as_ref()));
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

    pub(crate) fn input_bytes(&self) -> usize {
        self.record.as_ref().map_or(0, |record| record.input_bytes)
    }

    pub(crate) fn name(&mut self, action: &str, key: Option<&RunOnceKey>) {
        if let Some(record) = &mut self.record {
            action.clone_into(&mut record.action);
            record.key = key.cloned();
        }
    }

    /// Sets the run that the call belongs to, unless that is set already.
    pub(crate) fn in_run(&mut self, run: &RunId) {
        if let Some(record) = &mut self.record {
            record.run.get_or_insert_with(|| run.clone());
        }
    }

    pub(crate) fn replay(&mut self) {
        if let Some(record) = &mut self.record {
            record.replayed = true;
        }
    }

    pub(crate) fn approved_by(&mut self, approver: Arc<str>) {
        if let Some(record) = &mut self.record {
            record.approved_by = Some(approver);
        }
    }

    /// Journals the record that the call gets if this process dies. If this fails, the call must not be sent.
    pub(crate) async fn note(&mut self) -> Result<()> {
        let (Some(record), None) = (&self.record, self.noted_as) else { return Ok(()) };
        let unfinished =
            AuditRecord { outcome: CallOutcome::Failed, code: Some(ErrorCode::Uncertain), ..record.clone() };
        let number = *self.noted_as.insert(self.log.next_note());
        self.log.note(number, unfinished).await.map_err(|error| {
            error.context(format!("`{}` was not sent, since the audit log cannot be written", record.action))
        })
    }

    /// Records that the tool reported a failure. Pass the result as `described` if Kitbag's own driver wrote its
    /// `_meta`, which then supplies the error code and the HTTP status.
    pub(crate) fn tool_failed(&mut self, described: Option<&ToolResult>) {
        let Some(record) = &mut self.record else { return };
        let code = described.and_then(|result| result.meta(ToolResult::ERROR_CODE));
        (record.outcome, record.code) = (CallOutcome::Error, code.or(Some(ErrorCode::ToolError)));
        record.status = described.and_then(|result| result.meta(ToolResult::HTTP_STATUS));
    }

    pub(crate) fn close(mut self, answer: Result<&JsonText, &Error>) {
        let Some(record) = &mut self.record else { return };
        record.output_bytes = answer.map_or(0, |answer| answer.as_str().len());
        record.output =
            answer.ok().filter(|_| self.keeps_content && record.output_bytes <= MAX_CONTENT_BYTES).cloned();
        match answer {
            Ok(_) if record.outcome == CallOutcome::Error => {}
            Ok(_) => (record.outcome, record.code) = (CallOutcome::Ok, None),
            Err(error) => {
                (record.code, record.status) = (Some(error.code()), error.http_status());
                record.outcome = match error.code() {
                    ErrorCode::Cancelled => CallOutcome::Cancelled,
                    code if code.kind() == kitbag_core::ErrorKind::Failed => CallOutcome::Failed,
                    _ => CallOutcome::Refused,
                };
            }
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if let Some(mut record) = self.record.take() {
            let duration = self.began.elapsed();
            record.duration_ms = duration.as_micros() as f64 / 1000.0;
            if let Some(watch) = self.watch.take() {
                watch.end(&self.log, &record, duration, self.trace.as_ref());
            }
            self.log.add(record, self.noted_as);
        }
    }
}
