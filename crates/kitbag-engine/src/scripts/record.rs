//! A run as the store has it: a small record in the clear, and a sealed report of how it last stopped.

use std::{path::PathBuf, sync::Arc};

use kitbag_core::{ActionId, Digest, Error, ErrorCode, JsonText, Remedy, Result, RunId};
use kitbag_ports::{Bookmark, PresenceId, Record, Timestamp, script::Fault};
use serde::{Deserialize, Serialize};

use super::{ScriptCall, ScriptRun, ScriptState, ScriptWait};
use crate::{
    Toolbox,
    records::{RUN_REPORTS, RUNS},
    view::Grants,
};

/// What a run leaves is of many tools, so it is sealed with the toolbox's own key.
pub(super) const SEALED_FOR: &str = "toolbox";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunRecord {
    pub(super) id: RunId,
    pub(super) status: Status,
    /// The worker that has it, for as long as that presence lasts.
    pub(super) worker: Option<PresenceId>,
    pub(super) started: Timestamp,
    pub(super) updated: Timestamp,
    pub(super) who: Arc<str>,
    pub(super) grants: Grants,
    pub(super) revision: Bookmark,
    pub(super) folder: Option<PathBuf>,
    pub(super) action: Option<ActionId>,
    pub(super) parent: Option<RunId>,
    /// Of its code or its action, and its input.
    pub(super) identity: Digest,
    pub(super) found_by: Option<FoundBy>,
    /// How many records its journal has.
    pub(super) pages: u32,
    /// The key of its request for an approval.
    pub(super) approval: Option<String>,
    /// The runs that it has begun, and that wait.
    pub(super) children: Vec<RunId>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Status {
    Running,
    /// Its caller interrupted it, so it goes on only when that is asked for.
    Paused,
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
    /// The call itself. An agent that never got a run's end makes the same call again, which must not begin it anew.
    SameCall(String),
}

impl FoundBy {
    pub(super) fn slot(&self) -> &str {
        let (Self::Key(slot) | Self::SameCall(slot)) = self;
        slot
    }
}

impl Status {
    pub(super) fn has_ended(&self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

/// All of a run that can hold what tools said.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Report {
    pub(super) value: Option<JsonText>,
    pub(super) logs: Vec<String>,
    pub(super) error: Option<Fault>,
    pub(super) calls: Vec<ScriptCall>,
}

/// A record, with the text that a change of it has to find in the store.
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
    pub(super) fn shown(&self, has_worker: bool, Report { value, logs, error, calls }: Report) -> ScriptRun {
        let (state, waits) = match &self.status {
            Status::Running if has_worker => (ScriptState::Running, Vec::new()),
            Status::Running | Status::Paused => (ScriptState::Abandoned, Vec::new()),
            Status::Waiting(waits) => (ScriptState::Waiting, waits.clone()),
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
            parent: self.parent.clone(),
            who: self.who.clone(),
            loadout: self.grants.name().cloned(),
            started: self.started,
            updated: self.updated,
            folder: self.folder.clone(),
            is_in_project: self.revision.layer.is_some(),
        }
    }
}

pub(super) fn unknown_run(id: &RunId) -> Error {
    Error::new(ErrorCode::UnknownRun, format!("there is no run `{id}`")).with_remedy(Remedy::ListRuns)
}

/// The start of the ids of the runs that begin at `time`. So ids sort by age.
pub(super) fn id_prefix(time: Timestamp) -> String {
    format!("{:011x}", time.as_millisecond())
}
