//! A run of a script, as it is shown.

use std::{fmt, sync::Arc};

use kitbag_core::{ActionId, ErrorCode, JsonText, LoadoutName, RunId};
use kitbag_ports::{
    Timestamp,
    script::{Fault, ScriptWait},
    wake::{Job, Workplace},
};
use serde::{Deserialize, Serialize};

/// One run of a script.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScriptRun {
    /// Its id.
    #[serde(rename = "run")]
    pub id: RunId,
    /// Where it stands.
    pub state: ScriptState,
    /// What it waits for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<ScriptWait>,
    /// Why it failed, was stopped, or cannot be advanced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Fault>,
    /// Workers have failed again and again to advance it.
    #[serde(rename = "stuck", skip_serializing_if = "std::ops::Not::not")]
    pub is_stuck: bool,
    /// What it returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<JsonText>,
    /// What it logged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<String>,
    /// Its calls, in the order in which it asked for them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ScriptCall>,
    /// The saved script, or the other action, that it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<ActionId>,
    /// The runs and sessions that have called it, outermost first. It goes on only as a part of the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ancestors: Vec<Job>,
    /// Who began it.
    pub who: Arc<str>,
    /// The person whose it is, if one who has signed in began it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person: Option<kitbag_core::PersonId>,
    /// Under which named loadout.
    pub loadout: Option<LoadoutName>,
    /// When it began.
    #[cfg_attr(feature = "schemars", schemars(with = "kitbag_core::TimeSchema"))]
    pub started: Timestamp,
    /// When it was last saved.
    #[cfg_attr(feature = "schemars", schemars(with = "kitbag_core::TimeSchema"))]
    pub updated: Timestamp,
    /// Where it began.
    #[serde(skip)]
    pub workplace: Workplace,
}

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum ScriptState {
    /// A process is advancing it.
    Running,
    /// It holds no process, and goes on once what it waits for has come.
    Waiting,
    /// It has returned.
    Done,
    /// It has thrown, or passed a limit.
    Failed,
    /// It was ended at a person's wish.
    Cancelled,
    /// Its process died or was interrupted. It can be resumed.
    Abandoned,
}

impl ScriptRun {
    /// The run without any field that could contain its input or its tools' answers.
    #[must_use]
    pub fn without_content(mut self) -> Self {
        (self.value, self.logs) = (None, Vec::new());
        self.error = self.error.map(|fault| {
            kitbag_core::Error::new(fault.code, "only the person whose run it is can read why").into()
        });
        self.calls.iter_mut().for_each(|call| call.input = None);
        for wait in &mut self.waits {
            if let ScriptWait::Answer { question, .. } = wait {
                question.clear();
            }
        }
        self
    }
}

impl ScriptState {
    /// Whether the run is over and cannot be resumed.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

impl fmt::Display for ScriptState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// One call of a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScriptCall {
    /// The action, as the script named it.
    pub action: String,
    /// The start of its input, if it can change something.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// What became of it.
    pub outcome: CallState,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<ErrorCode>,
}

/// What became of a script's call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallState {
    /// It succeeded.
    Ok,
    /// It was refused, or failed.
    Failed,
    /// It was sent, and its answer was lost.
    Uncertain,
    /// The run stopped before it was sent.
    NotSent,
    /// The journal has its request, and no result. The audit log may know more.
    Open,
}

impl fmt::Display for CallState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::Uncertain => "uncertain",
            Self::NotSent => "not sent",
            Self::Open => "open",
        })
    }
}
