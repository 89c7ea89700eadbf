//! What runs the code of a script.
//!
//! A script engine only computes. The toolbox handles calls, the journal, approvals and the time limit.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use kitbag_core::{Error, ErrorCode, JsonText, Limits, Result};
use serde::{Deserialize, Serialize};

/// Runs JavaScript in isolation: a script can affect the outside only through its [`Event`]s.
///
/// A run is resumed by replaying it. So the same [`Script`] and the same deliveries, in the same order, have to give
/// the same events, on any machine and at any time.
#[async_trait]
pub trait ScriptEngine: Send + Sync + 'static {
    /// Makes a script ready, and runs none of it yet. Its first event is [`Event::Idle`], or [`Event::Failed`] if its
    /// code does not parse.
    async fn start(&self, script: Script) -> Result<Box<dyn RunningScript>>;
}

/// One started script. Dropping it ends it at once, whatever it is doing.
#[async_trait]
pub trait RunningScript: Send + 'static {
    /// Lets a script that is idle go on, until it is idle again or has failed. The first time there is no delivery.
    ///
    /// `time_left` lets the engine stop the script itself, and so report the line that it was on. If the script takes
    /// much longer, the toolbox drops it.
    async fn advance(&mut self, delivery: Option<Delivery>, time_left: Duration) -> Result<()>;

    /// Waits for the script's next event, without blocking the thread. An error means that the engine itself failed,
    /// and ends the script.
    async fn next_event(&mut self) -> Result<Event>;
}

/// What a script starts from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Script {
    /// The body of an async function.
    pub code: Arc<str>,
    /// The value of the script's variable `input`.
    pub input: JsonText,
    /// What the script's clock shows until a delivery sets it.
    pub time: Timestamp,
    /// The seed of the script's random numbers.
    pub seed: u32,
    /// The limits on the script's memory, and on the size of one event.
    pub limits: Limits,
}

impl Script {
    /// A script with an empty input, at the start of 1970.
    pub fn new(code: impl Into<Arc<str>>) -> Self {
        let input = JsonText::from_value(&serde_json::json!({}));
        Self { code: code.into(), input, time: Timestamp::UNIX_EPOCH, seed: 0, limits: Limits::default() }
    }
}

/// Something that a script has done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    /// The script asks for something. Its requests are numbered in this order, from 0.
    Requested(Request),
    /// The script has logged a line.
    Logged(String),
    /// The script's function has returned this value, or none. Work that it did not wait for goes on.
    Returned(Option<JsonText>),
    /// The script can do nothing more until the next delivery.
    Idle,
    /// The script's function has thrown, a limit was passed, or a promise was rejected and nothing is left that could
    /// handle that. It is the last event.
    Failed(Fault),
}

/// What a script asks of the toolbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Request {
    /// What is to be done.
    pub operation: Operation,
    /// The arguments, which should be an object.
    pub input: JsonText,
    /// The line of the script that asks.
    pub line: Option<u32>,
}

impl Request {
    /// A request that was made on `line` of the script.
    pub fn new(operation: Operation, input: JsonText, line: Option<u32>) -> Self {
        Self { operation, input, line }
    }
}

/// The things that a script can ask for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Operation {
    /// A call of the action with this id.
    Call(String),
    /// A search, as by `toolbox_search`.
    Search,
    /// An action's description, as from `toolbox_describe`.
    Describe,
    /// A pause of the input's `ms` milliseconds.
    Sleep,
    /// A person's answer to the input's `question`.
    Ask,
    /// A sub-agent's answer to the input's `task`.
    Agent,
}

/// The answer to one request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Delivery {
    /// The request's number.
    pub request: u32,
    /// The value that the request's promise resolves to, or the error that rejects it.
    pub outcome: Result<JsonText, Fault>,
    /// What the script's clock shows from now on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
}

impl Delivery {
    /// A delivery that leaves the script's clock as it is.
    pub fn new(request: u32, outcome: Result<JsonText, Fault>) -> Self {
        Self { request, outcome, time: None }
    }
}

/// One thing that a run waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum ScriptWait {
    /// A person's approval of some calls.
    Approval {
        /// The id of the pending request.
        id: String,
        /// The actions that it covers, each once.
        actions: Vec<String>,
        /// How many calls it covers.
        calls: u32,
    },
    /// A person's answer.
    Answer {
        /// Tells it from the run's other questions.
        id: String,
        /// What is asked. A list of runs leaves it empty.
        question: String,
    },
    /// The end of a sleep.
    Timer {
        /// When that is.
        #[cfg_attr(feature = "schemars", schemars(with = "kitbag_core::TimeSchema"))]
        until: Timestamp,
    },
    /// Only a process: it can go on now.
    Worker,
}

impl ScriptWait {
    /// When a worker has to look at a run with these waits, even if no person does anything.
    pub fn first_due<'a>(waits: impl IntoIterator<Item = &'a Self>) -> Option<Timestamp> {
        let due = |wait: &Self| match wait {
            Self::Timer { until } => Some(*until),
            Self::Worker => Some(Timestamp::now()),
            Self::Approval { .. } | Self::Answer { .. } => None,
        };
        waits.into_iter().filter_map(due).min()
    }
}

/// An error on its way into a script or out of one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(rename = "ScriptFault"))]
#[non_exhaustive]
pub struct Fault {
    /// Kitbag's code. An error of the script's own is `script_error`.
    pub code: ErrorCode,
    /// The cause.
    pub message: String,
    /// The line of the script where it was thrown, or where the call was made that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The HTTP status that a call failed with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The next step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Fault {
    /// Sets the line.
    #[must_use]
    pub fn at(self, line: Option<u32>) -> Self {
        Self { line, ..self }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let (status, hint) = (error.http_status(), error.hint().map(str::to_owned));
        Self { code: error.code(), message: error.to_string(), line: None, status, hint }
    }
}

impl From<Fault> for Error {
    fn from(Fault { code, message, line, status, hint }: Fault) -> Self {
        let mut error = Self::new(code, message);
        if let Some(hint) = hint {
            error = error.with_hint(hint);
        }
        if let Some(status) = status {
            error = error.with_http_status(status);
        }
        if let Some(line) = line {
            error = error.context(format_args!("line {line}"));
        }
        error
    }
}
