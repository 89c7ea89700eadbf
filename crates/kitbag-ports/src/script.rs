//! What runs the code of a script.
//!
//! An engine only computes. Calls, the journal, approvals and the limit on time are the toolbox's.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use kitbag_core::{Error, ErrorCode, JsonText, Limits, Result};
use serde::{Deserialize, Serialize};

/// Runs JavaScript, with no way out of it but its [`Event`]s.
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
    /// `time_left` lets it fail by itself, and so name its line. It is dropped if it takes much longer.
    async fn advance(&mut self, delivery: Option<Delivery>, time_left: Duration) -> Result<()>;

    /// Waits for its next event, without holding up the thread. An error is the engine's own, and ends the script.
    async fn next_event(&mut self) -> Result<Event>;
}

/// What a script starts from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Script {
    /// The body of an async function.
    pub code: Arc<str>,
    /// Its `input`.
    pub input: JsonText,
    /// What its clock shows until a delivery sets it.
    pub time: Timestamp,
    /// Decides its random numbers.
    pub seed: u32,
    /// The limits on its memory, and on the size of one event.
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
    /// It asks for something. Its requests are numbered in this order, from 0.
    Requested(Request),
    /// It has logged a line.
    Logged(String),
    /// Its function has returned this value, or none. Work that it did not wait for goes on.
    Returned(Option<JsonText>),
    /// It can do nothing more until the next delivery.
    Idle,
    /// Its function has thrown, a limit was passed, or a promise was rejected and nothing is left that could handle
    /// that. It is the last event.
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
    /// A request.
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
    /// What `toolbox_search` gives.
    Search,
    /// What `toolbox_describe` gives.
    Describe,
    /// Nothing, once the input's `ms` have passed.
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
    /// What its promise is resolved with, or what it throws.
    pub outcome: Result<JsonText, Fault>,
    /// What the script's clock shows from now on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
}

impl Delivery {
    /// A delivery.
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
    /// The same, on a line.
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
        let error = hint.into_iter().fold(Self::new(code, message), Self::with_hint);
        let error = status.into_iter().fold(error, Self::with_http_status);
        line.into_iter().fold(error, |error, line| error.context(format_args!("line {line}")))
    }
}
