//! One catalog of an agent's tools, granted by loadouts and run through one gate.
//!
//! This crate wires the usual adapters into a [`Toolbox`], and re-exports what is needed to use it: the
//! items of `kitbag-core` and `kitbag-engine` at its root, and other crates as modules, such as [`ports`].
//!
//! ```
//! use kitbag::{ActionDefinition, CallRequest, Home, Input, Loadout, SystemTool, ToolResult, ViewRequest};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let greeter = SystemTool::new("greeter".parse()?, "Greets people").action(
//!     ActionDefinition::new("hello".parse()?, "Says hello"),
//!     |_call| async { Ok(ToolResult::text("Hello")) },
//! );
//! let toolbox = Home::new(folder.path()).builder()?.system_tool(greeter).build()?;
//!
//! let view = toolbox.prepare(ViewRequest::given(Loadout::default().grant("greeter".parse()?))).await?;
//! let result = view.call(CallRequest::new("greeter.hello", Input::default())).await?;
//! assert_eq!(result.joined_text(), "Hello");
//! # Ok(())
//! # }
//! ```
//!
//! # Features
//!
//! All are on by default.
//!
//! | feature | adds |
//! | --- | --- |
//! | `redb` | `Home`: state in a folder that many processes share |
//! | `postgres` | state and secrets in PostgreSQL |
//! | `command`, `api`, `mcp` | the drivers for command lines, HTTP and GraphQL APIs, and MCP servers |
//! | `files` | the built-in file tools |
//! | `vault`, `keychain` | secrets in the home, encrypted; their key in the OS keychain |
//! | `backup` | all state and secrets in one file, under a passphrase |
//! | `oauth` | logging in with OAuth |
//! | `models`, `local-models` | model providers and `NamedModels`; those that run in this process, and with them search by meaning |
//! | `agent` | the built-in agent |
//! | `broker` | a home's broker, which holds one copy of a shared server for all its processes |
//! | `registry` | `Registry`, which searches a registry of MCP servers |
//! | `scripts` | `QuickJs`, the engine for scripts, which a program gives to its builder |
//! | `import` | toolbox files |
//! | `stdio-server`, `server` | serving a loadout over MCP on stdio; and over HTTP too, with REST and the console |
//! | `setup` | agents' config files, and projects. It serves the `kitbag` binary, and its API is not promised |
//! | `tracing`, `otlp` | a logger on `tracing`; calls as OpenTelemetry spans |
//!
//! Input is held as `serde_json` values. To keep integers past 64 bits and the order of keys in it, turn
//! on `serde_json`'s `arbitrary_precision` and `preserve_order` in your program, as the `kitbag` binary
//! does. Results are exact either way.

#[cfg(feature = "backup")]
mod backups;
#[cfg(feature = "postgres")]
mod database;
#[cfg(feature = "import")]
mod file;
#[cfg(feature = "redb")]
mod home;
#[cfg(feature = "vault")]
mod keys;
#[cfg(feature = "agent")]
mod named_agents;
#[cfg(feature = "command")]
mod program;
#[cfg(any(feature = "api", feature = "mcp"))]
mod public_only;
#[cfg(feature = "registry")]
mod registry;
#[cfg(feature = "local-models")]
mod search_model;
#[cfg(all(feature = "server", feature = "net"))]
mod team;
mod wiring;

#[cfg(feature = "postgres")]
pub use database::open_postgres;
#[cfg(feature = "import")]
pub use file::{load_toolbox, owner_of_file, read_document};
#[cfg(feature = "redb")]
pub use home::Home;
#[cfg(feature = "agent")]
pub use kitbag_agent as agent;
#[cfg(feature = "api")]
pub use kitbag_api as api;
#[cfg(feature = "backup")]
pub use kitbag_backup::{Backup, Copied, Snapshot};
#[cfg(feature = "broker")]
pub use kitbag_broker as broker;
pub use kitbag_core::{
    Action, ActionDefinition, ActionId, ActionName, AgentSource, ApiRefusal, ApiSource, Argument, AuthScheme,
    BodyEncoding, BodyField, CALL_READ_TOOL, CALL_TOOL, Capture, Catalog, Challenge, Change, CliSource,
    ClientAuth, CommandTarget, Connection, ConnectionStatus, CredentialRef, CredentialScope, DESCRIBE_TOOL,
    Difference, Digest, Drift, Effect, Endpoint, Era, Error, ErrorCode, ErrorKind, Explanation, Exposure,
    FilesSource, GrantType, Grantee, GraphqlSource, GraphqlTarget, Hold, HttpBody, HttpMethod, HttpParameter,
    HttpTarget, HttpUrl, ImportOptions, Input, InputMode, JsonText, JsonType, Limits, Loadout, LoadoutEdit,
    LoadoutLimit, LoadoutName, Location, MAX_EXPOSED_NAME, McpSource, McpTransport, OAuth, ObjectWriter,
    Offer, Offered, Offering, OfferingKind, Offerings, OwnerId, Parameter, ParameterPlace, Passages, Pattern,
    PersonId, Piece, Pins, Place, Process, Protection, ProtocolError, RESULT_TOOL, RUN_TOOL, RateLimit,
    Remedy, Rename, RequestSignature, Result, ResultShape, RetiredKind, RetiredSecret, Revision, Role, Rule,
    RunId, RunOn, RunOnceKey, SEARCH_TOOL, Sandbox, ScheduleName, ScriptTarget, SearchQuery, SearchResults,
    SecretKind, SecretName, SecretSlot, Selector, SentField, SessionId, ShapeLevel, Sharing, Source,
    SourceKind, Step, Style, Subject, Target, Template, Tool, ToolDefinition, ToolEdit, ToolId, ToolResult,
    ToolboxFile, UploadTypes, Verdict, View, Visible, Warning, fill_secrets, nearest, portable_schema,
};
pub use kitbag_engine::{
    AccessGrant, Account, Agents, AuditQuery, AuditRecord, AuditTotals, CallOutcome, CallRequest, CallState,
    CallTotals, Captured, ChildState, ChildTask, ClientHandle, DriftEntry, DriftReport, Edit, HealthSummary,
    IndexProgress, Intent, Item, ItemChange, LastError, LiveView, LoginStep, Loss, ManagePolicy, Manager,
    MirrorOptions, MissingSecret, OfferingRequest, OnLoss, Outcome, OwnCall, OwnTool, OwnToolSpec, OwnTools,
    PendingApproval, PendingTool, Person, PreparedView, Preview, RecoveryPolicy, Refreshed, ResultPart,
    ResultQuery, RunReceiver, Schedule, ScriptAnswer, ScriptCall, ScriptRequest, ScriptRun, ScriptState,
    ScriptWait, SecretPlace, SelfService, ServerEvent, ServerEventKind, ServerEvents, ServerState,
    Subscription, SystemTool, Timetable, ToolHealth, ToolOutline, ToolReport, ToolSummary, Toolbox,
    ToolboxBuilder, Toolboxes, ViewRequest, Weight, Worker, Workspace,
};
#[cfg(feature = "import")]
pub use kitbag_import as import;
#[cfg(feature = "models")]
pub use kitbag_models as models;
#[cfg(feature = "models")]
pub use kitbag_models::NamedModels;
#[cfg(feature = "net")]
pub use kitbag_net as net;
#[cfg(feature = "oauth")]
pub use kitbag_oauth::{OpenIdProvider, OpenIdSettings};
pub use kitbag_ports as ports;
#[cfg(feature = "postgres")]
pub use kitbag_postgres as postgres;
#[cfg(feature = "broker")]
pub use kitbag_process::memory_of_tree;
#[cfg(feature = "oauth")]
pub use kitbag_process::open_browser;
#[cfg(feature = "command")]
pub use kitbag_process::raise_open_files_limit;
#[cfg(feature = "scripts")]
pub use kitbag_quickjs::QuickJs;
#[cfg(feature = "redb")]
pub use kitbag_redb::{Recovered, between_writes, hurry_writes};
#[cfg(feature = "stdio-server")]
pub use kitbag_server as server;
#[cfg(feature = "setup")]
#[doc(hidden)]
pub use kitbag_setup as setup;
#[cfg(feature = "tracing")]
pub use kitbag_tracing as tracing;
#[cfg(feature = "vault")]
pub use kitbag_vault as vault;
#[cfg(feature = "agent")]
pub use named_agents::agents_on_named_models;
#[cfg(feature = "command")]
pub use program::locate_program;
#[cfg(feature = "registry")]
pub use registry::{EntryStatus, FoundServers, Listed, Registry};
#[cfg(all(feature = "server", feature = "net"))]
pub use team::{ApprovalWebhook, DocumentFetcher};
pub use wiring::builder;
#[cfg(feature = "net")]
pub use wiring::with_net;
