//! What runs the actions of one type of tool.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use kitbag_core::{
    Action, Capture, Error, ErrorCode, Input, JsonText, Limits, OfferingKind, OwnerId, Pins, Result,
    RunOnceKey, Source, Tool, ToolId, ToolResult, Warning,
};
use serde::{Deserialize, Serialize};

use crate::{Abilities, Caller, Credentials, Logger, Silent, TraceContext, Unattended};

/// Starts tools of one type.
///
/// A driver holds no policy. The engine decides when a tool starts and stops and who shares it, and it handles
/// grants, validation, deadlines and redaction.
#[async_trait]
pub trait ToolDriver: Send + Sync + 'static {
    /// Whether the driver runs this kind of source.
    fn handles(&self, source: &Source) -> bool;

    /// Makes a tool ready for calls: starts its server, or does nothing where there is none.
    ///
    /// This must return within the source's start timeout. After a failure, or if the future is dropped, nothing is
    /// left running.
    async fn start(&self, launch: Launch) -> Result<Arc<dyn RunningTool>>;

    /// Whether a start of this source with [`Launch::shared_as`] may join a server that other processes use. Stopping
    /// such a tool only disconnects from the server, which runs on until it is idle or [retired](Self::retire).
    fn shares(&self, _source: &Source) -> bool {
        false
    }

    /// Ends the shared servers that an edit has made obsolete, whichever process started them.
    async fn retire(&self, _servers: &[Retired]) {}
}

/// Identifies which shared server of a tool a launch may join.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedAs {
    /// Whose catalog defines the tool.
    pub owner: OwnerId,
    /// The [generation](kitbag_core::Connection::generation) of the tool's connection, which rises when its servers
    /// have to be replaced.
    pub generation: u64,
}

/// Shared servers of one tool that may take no further client.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retired {
    /// Whose catalog defines the tool.
    pub owner: OwnerId,
    /// The tool.
    pub tool: ToolId,
    /// Servers of an earlier generation than this end once their calls have finished. With `None`, all end at once.
    pub before: Option<u64>,
}

/// One started tool. Dropping it ends whatever it runs.
#[async_trait]
pub trait RunningTool: Send + Sync + 'static {
    /// Asks the source what it offers now.
    async fn discover(&self) -> Result<Discovery>;

    /// Runs one action, once. Calls run side by side, and dropping the future cancels the call.
    ///
    /// A failure that the tool reports is a result with `isError`. An error is `ErrorCode::NotSent`,
    /// `StartFailed`, `InvalidInput`, `Held` or `Unauthorized` only if the action provably did not run; a call
    /// whose answer was lost is `ErrorCode::Uncertain`.
    async fn call(&self, call: Call) -> Result<ToolResult>;

    /// Performs an [`Operation`], such as reading a resource, and returns the source's MCP result. Cancellation and
    /// errors work as for [`Self::call`].
    async fn request(&self, _request: Request) -> Result<JsonText> {
        Err(Error::new(ErrorCode::Unsupported, "the tool has nothing but actions")
            .with_hint("call one of those"))
    }

    /// Tells the tool that the roots (working folders) of the client that it was started for have changed.
    fn roots_changed(&self) {}

    /// The id of the process that serves the tool, if there is one on this machine that lasts from call to call.
    fn process_id(&self) -> Option<u32> {
        None
    }

    /// Whether the tool can still take calls. Once false, this stays false, and the engine starts the tool again.
    fn is_running(&self) -> bool;

    /// Stops the tool, and returns when its processes are gone. Calls in flight fail, and later ones are
    /// `ErrorCode::NotSent`. Stopping twice is harmless, and a stop is never reported as an event.
    async fn stop(&self);
}

/// What a tool is started with.
#[derive(Clone)]
#[non_exhaustive]
pub struct Launch {
    /// The tool, with its capture if it has one.
    pub tool: Arc<Tool>,
    /// The tool's secrets at the time of the launch.
    pub credentials: Arc<Credentials>,
    /// Variables from the embedding program. They win over the definition's `env`.
    pub extra_env: BTreeMap<String, String>,
    /// A `PATH` to search after the live one.
    pub search_path: Option<String>,
    /// Files and folders that a sandboxed tool must not be able to read, such as Kitbag's home.
    pub private_paths: Vec<std::path::PathBuf>,
    /// The workspace folder of the run that the tool is confined to. The definition may name paths in this folder,
    /// although it lies within `private_paths`.
    pub workspace: Option<std::path::PathBuf>,
    /// The environment of the process on whose behalf the tool is started, if that is not this process.
    pub variables: Option<BTreeMap<String, String>>,
    /// Set if other processes may use the same server.
    pub shared_as: Option<SharedAs>,
    /// The abilities to announce to a tool that is told them once, at its start, and not with each call.
    pub abilities: Abilities,
    /// Where logs and questions go that belong to no call. There is none if several clients share the
    /// tool, or if its client cannot be reached between calls.
    pub standing: Option<Arc<dyn Caller>>,
    /// The caller whose call starts the tool, if the tool is its client's alone. Without `standing`, it is asked
    /// for the roots that a server wants before it takes that call.
    pub first_caller: Option<Arc<dyn Caller>>,
    /// The limits in force.
    pub limits: Limits,
    /// A logger that is bound to the tool.
    pub logger: Arc<dyn Logger>,
    /// Where the tool reports what happens outside any call.
    pub events: Arc<dyn ToolEvents>,
}

impl Launch {
    /// A launch without secrets, whose log and events go nowhere.
    pub fn new(tool: Arc<Tool>) -> Self {
        Self {
            tool,
            credentials: Arc::default(),
            extra_env: BTreeMap::new(),
            search_path: None,
            private_paths: Vec::new(),
            workspace: None,
            variables: None,
            shared_as: None,
            abilities: Abilities::default(),
            standing: None,
            first_caller: None,
            limits: Limits::default(),
            logger: Arc::new(Silent),
            events: Arc::new(|_| {}),
        }
    }
}

/// The result of [`RunningTool::discover`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Discovery {
    /// What the source offers. The actions' names must be distinct. It is `None` if the actions are written in the
    /// definition.
    pub capture: Option<Capture>,
    /// What was repaired, left out or looks wrong.
    pub warnings: Vec<Warning>,
}

impl Discovery {
    /// A discovery with this capture and these warnings.
    pub fn new(capture: Option<Capture>, warnings: Vec<Warning>) -> Self {
        Self { capture, warnings }
    }
}

/// One call that has passed the gate.
#[derive(Clone)]
#[non_exhaustive]
pub struct Call {
    /// The action.
    pub action: Action,
    /// The input, which has been validated. Defaults are not filled in.
    pub input: Input,
    /// The values that the loadout has pinned. The input already agrees with them, but a driver that renames or
    /// flattens the input has to pass what it will send to [`Pins::check_sent`].
    pub pins: Pins,
    /// The caller's `_meta` object, without the keys that belong to the caller's connection.
    pub meta: Option<JsonText>,
    /// Who is calling.
    pub caller: Arc<dyn Caller>,
    /// The tool's secrets at this moment. A token can be newer than the one at launch.
    pub credentials: Arc<Credentials>,
    /// The call's run-once key, which an HTTP tool sends as `Idempotency-Key`.
    pub key: Option<RunOnceKey>,
    /// The session, run and agent that the call belongs to.
    pub origin: Origin,
    /// The trace context to pass on to the tool.
    pub trace: Option<TraceContext>,
    /// When the engine gives up, unless progress is reported. A driver needs it only to plan retries.
    pub deadline: Instant,
    /// Lets a driver expose the call's partial output, which is reported if the call times out.
    pub output_so_far: OutputSoFar,
}

/// What a call that is still running has printed. The engine adds it, redacted, to the error of a timeout.
#[derive(Clone, Default)]
pub struct OutputSoFar(Arc<OnceLock<Box<dyn Fn() -> String + Send + Sync>>>);

impl OutputSoFar {
    /// Registers `read`, which returns a few kilobytes of the output so far. Only the first registration counts.
    pub fn provide(&self, read: impl Fn() -> String + Send + Sync + 'static) {
        let _ = self.0.set(Box::new(read));
    }

    /// The output, if there is any.
    pub fn read(&self) -> Option<String> {
        self.0.get().map(|read| read()).filter(|text| !text.is_empty())
    }
}

impl Call {
    /// An unattended call without secrets, with a minute to run.
    pub fn new(action: Action, input: Input) -> Self {
        Self {
            action,
            input,
            pins: Pins::default(),
            meta: None,
            caller: Arc::new(Unattended),
            credentials: Arc::default(),
            key: None,
            origin: Origin::default(),
            trace: None,
            deadline: Instant::now() + Duration::from_secs(60),
            output_so_far: OutputSoFar::default(),
        }
    }
}

/// The session, run and agent that a call belongs to. A tool whose source has `originHeaders` is sent them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The session.
    pub session: Option<String>,
    /// The run within the session.
    pub run: Option<String>,
    /// The agent.
    pub agent: Option<String>,
    /// The runs and sessions that wait for the call, from the outermost to the one that makes it. No tool is told of these.
    pub ancestors: Vec<crate::wake::Job>,
}

/// What can be asked of a source beside calling an action.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Operation {
    /// Read the resource at this URI.
    Read(String),
    /// Report changes of the resource at this URI, as [`ToolEvent::ResourceUpdated`]. Subscribing again has no
    /// further effect.
    Subscribe(String),
    /// Stop reporting changes of the resource at this URI.
    Unsubscribe(String),
    /// Fill a prompt in.
    GetPrompt {
        /// The prompt's name.
        name: String,
        /// A JSON object of strings.
        arguments: Option<JsonText>,
    },
    /// Suggest values for an argument. A source that has no completion suggests none.
    Complete {
        /// Whose argument it is: a prompt's or a template's.
        of: OfferingKind,
        /// That prompt's name, or that URI template.
        key: String,
        /// MCP's `argument` object: its `name` and its `value` so far.
        argument: JsonText,
        /// MCP's `context` object.
        context: Option<JsonText>,
    },
}

/// One [`Operation`] that has passed the gate.
#[derive(Clone)]
#[non_exhaustive]
pub struct Request {
    /// What is asked, in the source's own names.
    pub operation: Operation,
    /// The caller's `_meta` object, without the keys that belong to the caller's connection.
    pub meta: Option<JsonText>,
    /// Who is asking.
    pub caller: Arc<dyn Caller>,
    /// The tool's secrets at this moment.
    pub credentials: Arc<Credentials>,
    /// The trace context to pass on to the tool.
    pub trace: Option<TraceContext>,
}

impl Request {
    /// An unattended request without secrets.
    pub fn new(operation: Operation) -> Self {
        Self { operation, meta: None, caller: Arc::new(Unattended), credentials: Arc::default(), trace: None }
    }
}

/// Something that a running tool does outside any call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolEvent {
    /// The tool ended without being told to. This is reported once, after `is_running` has become false.
    Ended(Error),
    /// Another process had the tool stopped, which is not a failure. This is reported in place of [`Self::Ended`].
    Stopped,
    /// The tool says that what it offers has changed.
    Changed,
    /// The resource at this URI has changed.
    ResourceUpdated(String),
}

/// Receives a running tool's events. It must not block.
pub trait ToolEvents: Send + Sync + 'static {
    /// Takes one event.
    fn report(&self, event: ToolEvent);
}

impl<F: Fn(ToolEvent) + Send + Sync + 'static> ToolEvents for F {
    fn report(&self, event: ToolEvent) {
        self(event);
    }
}
