//! Sessions, runs, messages and events. They are stored as they serialize.

use kitbag_core::{ErrorCode, JsonText, LoadoutName, Revision, RunId, SessionId};
use serde::{Deserialize, Serialize};

use crate::{
    PresenceId, Timestamp,
    model::{FinishReason, Message, Usage},
    script::ScriptWait,
    wake::{Job, Workplace},
};

/// A conversation of the built-in agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Session {
    /// Its id.
    pub id: SessionId,
    /// The start of its first task.
    pub title: String,
    /// The name of the model that it talks to.
    pub model: String,
    /// The revision whose definitions it sees.
    pub revision: Revision,
    /// Its loadout, or `None` for every connected tool.
    pub loadout: Option<LoadoutName>,
    /// The user's own instructions to the model.
    pub instructions: Option<String>,
    /// When it began.
    #[cfg_attr(feature = "schemars", schemars(with = "kitbag_core::TimeSchema"))]
    pub created: Timestamp,
    /// When it was last saved.
    #[cfg_attr(feature = "schemars", schemars(with = "kitbag_core::TimeSchema"))]
    pub updated: Timestamp,
    /// The worker that last took it. It is free once that presence has ended.
    #[cfg_attr(feature = "schemars", schemars(skip))]
    pub worker: Option<PresenceId>,
    /// For a sub-agent, the runs and sessions that wait for it, outermost first. It goes on only as a part of the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ancestors: Vec<Job>,
    /// Where it works.
    #[serde(default)]
    #[cfg_attr(feature = "schemars", schemars(skip))]
    pub workplace: Workplace,
    /// Its last run.
    #[cfg_attr(feature = "schemars", schemars(with = "Option<JsonText>"))]
    pub run: Option<Run>,
    #[cfg_attr(feature = "schemars", schemars(skip))]
    pub(super) version: u64,
    #[cfg_attr(feature = "schemars", schemars(skip))]
    pub(super) last_message: u64,
    #[cfg_attr(feature = "schemars", schemars(skip))]
    pub(super) last_event: u64,
    /// The record that it was read from or saved as.
    #[serde(skip)]
    pub(super) stored: Option<JsonText>,
}

impl Session {
    /// A session that is yet to be saved.
    pub fn new(
        id: SessionId,
        model: impl Into<String>,
        revision: Revision,
        loadout: Option<LoadoutName>,
    ) -> Self {
        let now = Timestamp::now();
        Self {
            id,
            title: String::new(),
            model: model.into(),
            revision,
            loadout,
            instructions: None,
            created: now,
            updated: now,
            worker: None,
            ancestors: Vec::new(),
            workplace: Workplace::default(),
            run: None,
            version: 0,
            last_message: 0,
            last_event: 0,
            stored: None,
        }
    }
}

/// One turn of a session: a task, and the steps that follow from it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Run {
    /// Its number within its session, from 1.
    pub number: u64,
    /// The run's state.
    pub state: RunState,
    /// How many model replies the run has had.
    pub steps: u32,
    /// The step after which the run stops.
    pub max_steps: u32,
    /// The JSON Schema that its answer has to fit.
    pub schema: Option<JsonText>,
    /// Whether the work is done, and the model has been asked for the answer that fits the schema.
    pub is_concluding: bool,
    /// Whether the model may stop to ask the user something.
    pub may_ask: bool,
    /// When it began.
    pub started: Timestamp,
}

impl Run {
    /// A run that begins now.
    pub fn new(number: u64, max_steps: u32) -> Self {
        let (state, started) = (RunState::Running, Timestamp::now());
        Self {
            number,
            state,
            steps: 0,
            max_steps,
            schema: None,
            is_concluding: false,
            may_ask: false,
            started,
        }
    }
}

/// Where a run stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum RunState {
    /// A worker is advancing the run, or was until that worker died.
    Running,
    /// The run goes on once these waits are over.
    Waiting(Vec<Wait>),
    /// The run has ended.
    Ended(Ending),
}

impl RunState {
    /// Whether the run has ended.
    pub fn has_ended(&self) -> bool {
        matches!(self, Self::Ended(_))
    }
}

/// What one call of a run waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Wait {
    /// A person's approval.
    Approval {
        /// The id of the message that will answer the call.
        call: String,
        /// The id of the pending request.
        request: String,
    },
    /// The user's answer.
    Answer {
        /// The id of the message that will answer the call.
        call: String,
        /// What the model asks.
        question: String,
    },
    /// The run of a script, or of an agent that is a tool.
    Run {
        /// The id of the message that will answer the call.
        call: String,
        /// The id of that run.
        run: RunId,
        /// What that run waits for.
        waits: Vec<ScriptWait>,
    },
}

impl Wait {
    /// What the child run waits for, if this is a [`Wait::Run`]. Otherwise it is empty.
    pub fn of_run(&self) -> &[ScriptWait] {
        if let Self::Run { waits, .. } = self { waits } else { &[] }
    }
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Ending {
    /// With an answer.
    Done {
        /// The model's last text.
        text: String,
        /// The answer that fits the run's schema, if it has one.
        object: Option<JsonText>,
    },
    /// At a limit, or with a failure of the model.
    Failed {
        /// The error's code.
        code: ErrorCode,
        /// The error's message.
        message: String,
        /// The next step.
        hint: Option<String>,
    },
    /// At the user's wish.
    Cancelled,
}

/// One message of a history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredMessage {
    /// An id that is unique within the history: at most 512 bytes, without NUL.
    pub id: String,
    /// The message.
    pub message: Message,
}

impl StoredMessage {
    /// A message with this id.
    pub fn new(id: impl Into<String>, message: Message) -> Self {
        Self { id: id.into(), message }
    }
}

/// Something that happened in a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionEvent {
    /// When it happened.
    pub time: Timestamp,
    /// The run's number.
    pub run: u64,
    /// What happened.
    pub what: Happening,
}

impl SessionEvent {
    /// Something that happens now.
    pub fn new(run: u64, what: Happening) -> Self {
        Self { time: Timestamp::now(), run, what }
    }
}

/// The things that happen in a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Happening {
    /// The run began.
    Started,
    /// A worker resumed the run.
    Resumed,
    /// The model replied.
    Replied {
        /// Why the reply ended.
        finish: FinishReason,
        /// The tokens that the reply used.
        usage: Usage,
    },
    /// A request to the model failed, and is made again. Any partial reply is discarded.
    Retrying {
        /// The failure.
        cause: String,
    },
    /// A call was answered.
    Answered {
        /// The name that the model called.
        tool: String,
        /// Whether the call failed.
        is_error: bool,
    },
    /// Tools' answers were cut from the history, which had filled the model's context.
    Shortened,
    /// The run stopped, to wait or because it has ended.
    Stopped(RunState),
}
