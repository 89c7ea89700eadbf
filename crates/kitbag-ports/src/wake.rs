//! Wake-ups: what tells a worker that a run can go on, or that a schedule is due.
//!
//! A wake-up is a record on [`SHELF`], so it is written in one batch with the change that causes it. Its key starts with
//! its time. A worker claims it by swapping its own presence in as the holder, and deletes it when the work is done. One
//! whose holder is gone is due again, so each is delivered at least once.

use std::{fmt, path::PathBuf};

use async_trait::async_trait;
use jiff::Timestamp;
use kitbag_core::{OwnerId, Result, RunId, ScheduleName, SessionId};
use serde::{Deserialize, Serialize};

use crate::{Bookmark, PresenceId, Record, Shelf, Write, script::Fault};

/// Where each owner's wake-ups are kept, under `<time>/<job>`.
pub const SHELF: Shelf = Shelf("wakeups");
/// Where each job's [`Setback`] is kept, under the job.
pub const SETBACKS: Shelf = Shelf("setbacks");

/// What a worker needs from a store beyond its records: a query across all owners, and notice of new wake-ups.
#[async_trait]
pub trait WakeUps: Send + Sync {
    /// Each owner that has a record on [`SHELF`], with the least key there.
    async fn earliest(&self) -> Result<Vec<(OwnerId, String)>>;

    /// Waits until a record may have been put on [`SHELF`], through any handle, since this last returned. A store that
    /// cannot tell returns after a fraction of a second. One task at a time waits on a handle, and may drop the future.
    async fn written(&self);
}

/// Something that a worker can advance.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum Job {
    /// The run of a script.
    Run(RunId),
    /// A session of the built-in agent.
    Session(SessionId),
    /// A schedule.
    Schedule(ScheduleName),
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run(id) => write!(f, "run {id}"),
            Self::Session(id) => write!(f, "session {id}"),
            Self::Schedule(name) => write!(f, "schedule {name}"),
        }
    }
}

/// A wake-up, as it is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WakeUp {
    /// What is to be advanced.
    pub job: Job,
    /// The process that has claimed the wake-up, which is not due while that presence lasts.
    pub holder: Option<PresenceId>,
}

impl WakeUp {
    /// The time under which a [watch](Job::watch) is stored. It lies in the past, so the watch is due as soon as its
    /// holder is gone.
    pub const WATCH: Timestamp = Timestamp::UNIX_EPOCH;

    /// The time that a key on [`SHELF`] starts with.
    pub fn time_of(key: &str) -> Option<Timestamp> {
        Timestamp::from_microsecond(key.split_once('/')?.0.parse().ok()?).ok()
    }
}

impl Job {
    /// The write that schedules the job for `time`.
    pub fn wake_at(&self, time: Timestamp) -> Result<Write> {
        self.put(time, None)
    }

    /// The write that schedules the job for now.
    pub fn wake(&self) -> Result<Write> {
        self.wake_at(Timestamp::now())
    }

    /// The write that takes back [`Self::wake_at`].
    pub fn cancel_wake_at(&self, time: Timestamp) -> Write {
        Write::Set { shelf: SHELF, key: self.key_at(time), value: None }
    }

    /// The write that makes the job due if `holder`, the process that is advancing it now, dies.
    pub fn watch(&self, holder: Option<PresenceId>) -> Result<Write> {
        self.put(WakeUp::WATCH, holder)
    }

    /// The writes for a job that has begun to wait or has ended. They delete its [watch](Self::watch) and its [`Setback`].
    pub fn rest(&self) -> [Write; 2] {
        [
            self.cancel_wake_at(WakeUp::WATCH),
            Write::Set { shelf: SETBACKS, key: self.to_string(), value: None },
        ]
    }

    /// The id of the question that the job asks in the call `call`.
    pub fn question_id(&self, call: &str) -> String {
        format!("{:.10}", kitbag_core::Digest::of([&self.to_string(), call]).as_str())
    }

    fn put(&self, time: Timestamp, holder: Option<PresenceId>) -> Result<Write> {
        let value = Some(WakeUp { job: self.clone(), holder }.encode()?);
        Ok(Write::Set { shelf: SHELF, key: self.key_at(time), value })
    }

    fn key_at(&self, time: Timestamp) -> String {
        format!("{:020}/{self}", time.as_microsecond().max(0))
    }
}

/// A job that workers have failed to advance. They try again, less and less often.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Setback {
    /// The job.
    pub job: Job,
    /// How many tries in a row have failed.
    pub failures: u32,
    /// Why the last one did.
    pub error: Fault,
    /// When the next is made.
    #[cfg_attr(feature = "schemars", schemars(with = "kitbag_core::TimeSchema"))]
    pub retry_at: Timestamp,
}

impl Setback {
    /// Whether the job has failed so often that a person should look.
    pub fn is_stuck(&self) -> bool {
        self.failures >= 3
    }
}

/// Where a job began, so that a worker can give it the same tools in the same folder.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Workplace {
    /// The folder in which its tools run, unless they name their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    /// The toolbox file that its catalog mirrors.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    /// The job's revision, if its catalog includes the tools of the folder's project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<Bookmark>,
    /// The session to whose workspace its local tools are confined: the job's own, or an ancestor's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<SessionId>,
}
