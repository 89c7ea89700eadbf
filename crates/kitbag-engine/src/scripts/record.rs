//! A run as the store has it: a small record in the clear, and a sealed report of how it last stopped.

use std::sync::Arc;

use kitbag_core::{ActionId, Digest, Error, ErrorCode, JsonText, PersonId, Remedy, Result, RunId};
use kitbag_ports::{
    Bookmark, PresenceId, Record, Timestamp,
    script::Fault,
    wake::{Job, Workplace},
};
use serde::{Deserialize, Serialize};

use super::{ScriptCall, ScriptRun, ScriptState, ScriptWait};
use crate::{
    Toolbox,
    records::{RUN_REPORTS, RUNS, Records, TOKENS},
    view::Grants,
};

/// A run's data comes from many tools, so it is sealed with the toolbox's own key.
pub(super) const SEALED_FOR: &str = "toolbox";
/// Roughly how many bytes a run's record and its index entries take.
pub(super) const RECORD_BYTES: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunRecord {
    pub(super) id: RunId,
    pub(super) status: Status,
    /// The worker that holds the run, for as long as that presence lasts.
    pub(super) worker: Option<PresenceId>,
    pub(super) started: Timestamp,
    pub(super) updated: Timestamp,
    pub(super) who: Arc<str>,
    pub(super) grants: Grants,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) person: Option<PersonId>,
    pub(super) revision: Bookmark,
    pub(super) workplace: Workplace,
    pub(super) action: Option<ActionId>,
    pub(super) ancestors: Vec<Job>,
    /// The digest of the run's code or action, and its input.
    pub(super) identity: Digest,
    pub(super) found_by: Option<FoundBy>,
    /// How many records its journal has.
    pub(super) pages: u32,
    /// What the run counts for against the [limit](crate::run_room) on unfinished runs.
    #[serde(default)]
    pub(super) size: Size,
    /// The key of its request for an approval.
    pub(super) approval: Option<String>,
    /// Whether no caller waits for the run to end.
    pub(super) is_unattended: bool,
    /// The time of the run's stored wake-up, if it has one.
    pub(super) wakes_at: Option<Timestamp>,
}

/// The bytes that an unfinished run has in the store.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Size {
    pub(super) journal: u64,
    /// Its record, its index entries, and the report of how it last stopped.
    pub(super) rest: u64,
}

impl Size {
    pub(super) fn total(self) -> u64 {
        self.journal + self.rest
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Status {
    Running,
    /// The caller interrupted the run, so it continues only when somebody resumes it.
    Paused,
    /// The texts of questions are empty here, since the record is not sealed. The report has them.
    Waiting(Vec<ScriptWait>),
    Done,
    Failed,
    Cancelled,
}

/// The entry by which a later call finds a run.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum FoundBy {
    /// The caller's run-once key.
    Key(String),
    /// A digest of the call. An agent that never got a run's outcome repeats the call, which must not begin a second run.
    SameCall(String),
}

impl FoundBy {
    pub(super) fn slot(&self) -> &str {
        let (Self::Key(slot) | Self::SameCall(slot)) = self;
        slot
    }
}

impl Status {
    pub(super) fn waiting(waits: &[ScriptWait]) -> Self {
        let bare = |wait: &ScriptWait| match wait {
            ScriptWait::Answer { id, .. } => ScriptWait::Answer { id: id.clone(), question: String::new() },
            other => other.clone(),
        };
        Self::Waiting(waits.iter().map(bare).collect())
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

/// The parts of a run that can contain tools' output, and are therefore sealed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Report {
    pub(super) value: Option<JsonText>,
    pub(super) logs: Vec<String>,
    pub(super) error: Option<Fault>,
    pub(super) calls: Vec<ScriptCall>,
    pub(super) waits: Vec<ScriptWait>,
}

/// A record with its stored text, which a swap has to match. The text is `None` until the run is first saved.
#[derive(Clone)]
pub(super) struct Stored {
    pub(super) record: RunRecord,
    pub(super) text: Option<JsonText>,
}

impl Stored {
    pub(super) fn of(text: JsonText) -> Result<Self> {
        Ok(Self { record: RunRecord::decode(&text)?, text: Some(text) })
    }

    pub(super) async fn find(toolbox: &Toolbox, id: &RunId) -> Result<Option<Self>> {
        toolbox.0.records.get(RUNS, id.as_str()).await?.map(Self::of).transpose()
    }

    pub(super) async fn get(toolbox: &Toolbox, id: &RunId) -> Result<Self> {
        Self::find(toolbox, id).await?.ok_or_else(|| unknown_run(id))
    }

    pub(super) async fn has_worker(&self, toolbox: &Toolbox) -> Result<bool> {
        match self.record.worker {
            Some(worker) => toolbox.0.records.is_present(worker).await,
            None => Ok(false),
        }
    }

    /// Its report, unless that has been deleted to make room.
    pub(super) async fn report(&self, toolbox: &Toolbox) -> Result<Option<Report>> {
        let Some(sealed) = toolbox.0.records.get(RUN_REPORTS, self.record.id.as_str()).await? else {
            return Ok(None);
        };
        toolbox.0.secrets.unseal(SEALED_FOR, &sealed).await?.as_ref().map(Report::decode).transpose()
    }
}

impl RunRecord {
    pub(super) fn job(&self) -> Job {
        Job::Run(self.id.clone())
    }

    /// The run or session to wake for this run: its outermost ancestor, or the run itself if it has none.
    pub(super) fn outermost(&self) -> Job {
        self.ancestors.first().cloned().unwrap_or_else(|| self.job())
    }

    pub(super) fn shown(
        &self,
        has_worker: bool,
        Report { value, logs, error, calls, waits }: Report,
    ) -> ScriptRun {
        let (state, waits) = match &self.status {
            Status::Running if has_worker => (ScriptState::Running, Vec::new()),
            Status::Running | Status::Paused => (ScriptState::Abandoned, Vec::new()),
            Status::Waiting(bare) => {
                (ScriptState::Waiting, if waits.is_empty() { bare.clone() } else { waits })
            }
            Status::Done => (ScriptState::Done, Vec::new()),
            Status::Failed => (ScriptState::Failed, Vec::new()),
            Status::Cancelled => (ScriptState::Cancelled, Vec::new()),
        };
        ScriptRun {
            id: self.id.clone(),
            state,
            waits,
            error,
            value,
            logs,
            calls,
            action: self.action.clone(),
            is_stuck: false,
            ancestors: self.ancestors.clone(),
            who: self.who.clone(),
            person: self.person.clone(),
            loadout: self.grants.name().cloned(),
            started: self.started,
            updated: self.updated,
            workplace: self.workplace.clone(),
        }
    }
}

/// Where a run began, unless it is gone or has ended.
pub(crate) async fn workplace_of(records: &Records, id: &RunId) -> Result<Option<Workplace>> {
    let record = records.read::<RunRecord>(RUNS, id.as_str()).await?;
    Ok(record.filter(|it| !it.status.has_ended()).map(|it| it.workplace))
}

/// The access token with which a run was begun.
#[derive(Serialize, Deserialize)]
pub(super) struct Token {
    name: String,
    /// The digest of the token's record, so that a later token of the same name does not pass for it.
    digest: Digest,
}

impl Token {
    /// The stored token of the caller `who`, if it has one. The team server names such a caller `token:NAME` or
    /// `token:NAME/CLIENT`.
    pub(super) async fn of(toolbox: &Toolbox, who: &str) -> Result<Option<Self>> {
        let Some(name) = who.strip_prefix("token:").and_then(|rest| rest.split('/').next()) else {
            return Ok(None);
        };
        let stored = toolbox.0.records.get(TOKENS, name).await?;
        Ok(stored.map(|text| Self { name: name.to_owned(), digest: Digest::of([text.as_str()]) }))
    }

    pub(super) async fn check(&self, toolbox: &Toolbox) -> Result<()> {
        if Self::of(toolbox, &format!("token:{}", self.name))
            .await?
            .is_some_and(|now| now.digest == self.digest)
        {
            return Ok(());
        }
        let message = format!("the token `{}`, which began this run, has been revoked", self.name);
        Err(Error::new(ErrorCode::Forbidden, message)
            .with_hint("begin a new run for the rest, with another token"))
    }
}

pub(crate) fn unknown_run(id: &RunId) -> Error {
    Error::new(ErrorCode::UnknownRun, format!("there is no run `{id}`")).with_remedy(Remedy::ListRuns)
}

/// The prefix of the ids of runs that begin at `time`, which makes ids sort by age.
pub(super) fn id_prefix(time: Timestamp) -> String {
    format!("{:011x}", time.as_millisecond())
}
