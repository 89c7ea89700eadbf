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
/// A driver holds no policy. When to start and stop a tool, who shares it, grants, validation, deadlines
/// and redaction are the engine's.
#[async_trait]
pub trait ToolDriver: Send + Sync + 'static {
    /// Whether it runs this kind of source.
    fn handles(&self, source: &Source) -> bool;

    /// Makes a tool ready for calls: starts its server, or does nothing where there is none.
    ///
    /// It ends within the source's start timeout. After a failure, or if the future is dropped, nothing
    /// is left running.
    async fn start(&self, launch: Launch) -> Result<Arc<dyn RunningTool>>;

    /// Whether a start of this source with [`Launch::shared_as`] may join a server that other processes use. Stopping
    /// that tool only leaves the server, which goes on until it is idle or [retired](Self::retire).
    fn shares(&self, _source: &Source) -> bool {
        false
    }

    /// Ends the shared servers that an edit has made obsolete, whichever process began them.
    async fn retire(&self, _servers: &[Retired]) {}
}

/// Whose tool a shared server runs, and since which of its restarts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedAs {
    /// Whose catalog defines the tool.
    pub owner: OwnerId,
    /// The generation of its connection.
    pub generation: u64,
}

/// Shared servers of one tool that may take no further client.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retired {
    /// Whose catalog defines the tool.
    pub owner: OwnerId,
    /// The tool.
    pub tool: ToolId,
    /// Those of an earlier generation than this end once their calls have. Without it, all end at once.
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

    /// Does something other than calling an action, and gives the source's MCP result. It is cancelled, and
    /// fails, as [`Self::call`] is and does.
    async fn request(&self, _request: Request) -> Result<JsonText> {
        Err(Error::new(ErrorCode::Unsupported, "the tool has nothing but actions")
            .with_hint("call one of those"))
    }

    /// Says that the folders of the client that it was started for have changed.
    fn roots_changed(&self) {}

    /// The process that serves it, if there is one on this machine that lasts from call to call.
    fn process_id(&self) -> Option<u32> {
        None
    }

    /// Whether it can still take calls. Once false, it stays false, and the engine starts another.
    fn is_running(&self) -> bool;

    /// Ends it, and returns when its processes are gone. Calls in flight fail, and later ones are
    /// `ErrorCode::NotSent`. Stopping twice is harmless, and a stop is never reported as an event.
    async fn stop(&self);
}

/// What a tool is started with.
#[derive(Clone)]
#[non_exhaustive]
pub struct Launch {
    /// The tool, with its capture if it has one.
    pub tool: Arc<Tool>,
    /// Its secrets at this moment.
    pub credentials: Arc<Credentials>,
    /// Variables from the embedding program. They win over the definition's `env`.
    pub extra_env: BTreeMap<String, String>,
    /// A `PATH` to search after the live one.
    pub search_path: Option<String>,
    /// Files and folders that a sandboxed tool must not be able to read, such as Kitbag's home.
    pub private_paths: Vec<std::path::PathBuf>,
    /// The folder of a run that it is confined for. Its definition may name paths in that, although they are private.
    pub workspace: Option<std::path::PathBuf>,
    /// The variables of the process that it is started for, if that is not this one.
    pub variables: Option<BTreeMap<String, String>>,
    /// Set if other processes may use the same server.
    pub shared_as: Option<SharedAs>,
    /// What the tool is told that it may ask for, where it is told once and not with each call.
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
    /// Where it reports what happens outside any call.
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

/// What a source offers.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Discovery {
    /// Its actions, under distinct names. `None` if they are written in the definition.
    pub capture: Option<Capture>,
    /// What was repaired, left out or looks wrong.
    pub warnings: Vec<Warning>,
}

impl Discovery {
    /// A discovery.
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
    /// Its input, which is valid. Defaults are not filled in.
    pub input: Input,
    /// What the loadout has fixed. The input keeps to it; a driver that renames or flattens the input has to
    /// pass what it will send to [`Pins::check_sent`].
    pub pins: Pins,
    /// The caller's `_meta` object, without what belongs to its own connection.
    pub meta: Option<JsonText>,
    /// Who is calling.
    pub caller: Arc<dyn Caller>,
    /// The tool's secrets at this moment. A token can be newer than the one at launch.
    pub credentials: Arc<Credentials>,
    /// Its run-once key, which an HTTP tool sends as `Idempotency-Key`.
    pub key: Option<RunOnceKey>,
    /// What it is a part of.
    pub origin: Origin,
    /// The trace context to pass on to the tool.
    pub trace: Option<TraceContext>,
    /// When the engine gives up, unless progress is reported. A driver needs it only to plan retries.
    pub deadline: Instant,
    /// Where a driver can tell of the output so far, for when the call times out.
    pub output_so_far: OutputSoFar,
}

/// What a call that is still running has printed. The engine adds it, redacted, to the error of a timeout.
#[derive(Clone, Default)]
pub struct OutputSoFar(Arc<OnceLock<Box<dyn Fn() -> String + Send + Sync>>>);

impl OutputSoFar {
    /// Has `read` give the output, in a few kilobytes. The first one that is given stays.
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

/// What a call is a part of. A tool whose source has `originHeaders` is told.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The session.
    pub session: Option<String>,
    /// The run within it.
    pub run: Option<String>,
    /// The agent.
    pub agent: Option<String>,
    /// The runs and sessions that wait for it, from the outermost to the one that makes it. No tool is told of these.
    pub ancestors: Vec<crate::wake::Job>,
}

/// What can be asked of a source beside calling an action.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Operation {
    /// Read the resource at this URI.
    Read(String),
    /// Report changes of the resource at this URI, as [`ToolEvent::ResourceUpdated`]. Asking twice is once.
    Subscribe(String),
    /// Stop that.
    Unsubscribe(String),
    /// Fill a prompt in.
    GetPrompt {
        /// Its name.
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
    /// The caller's `_meta` object, without what belongs to its own connection.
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
    /// It ended without being told to. This is reported once, after `is_running` has become false.
    Ended(Error),
    /// Another process has had it stopped, which is no fault. This stands in place of [`Self::Ended`].
    Stopped,
    /// It says that what it offers has changed.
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
